"""The pages of a daemon whose clusters are joined, and whose pods run."""

from playwright.sync_api import expect

from tests.builders import EQUAL
from tests.support import objects
from tests.support.applications import policy
from tests.support.programs import eventually

GPU = "nvidia.com/gpu"
WITH_A_GPU = {"name": "main", "image": "app", "resources": {"limits": {GPU: 1}}}
A_WHILE = 60_000


def test_a_drain_is_followed_from_its_stall_to_its_end(running_fleet, operator, visit, assert_fits):
    a, b = running_fleet.take(2)
    a.create(objects.node("n1", 32))
    b.create(objects.node("n1", 32, offers={GPU: 1}))
    operator.join(a=a, b=b)
    url = operator.serve(grace_period_seconds=2).url
    eventually(lambda: operator.reasons("CapacityCurrent").keys() == {"a", "b"})
    web, model = (
        objects.workload("Deployment", "web", 4),
        objects.workload("Deployment", "model", 1, containers=[WITH_A_GPU]),
    )
    operator.apply(web, model, policy(web, model, placement={"replicaScheduling": EQUAL}))
    deployer = running_fleet.deployer(url, a=a, b=b)
    deployer.add("web-deployment", web)
    deployer.add("model-deployment", model)
    eventually(lambda: operator.sql("SELECT SUM(ready_replicas) FROM placements") == [(5,)])

    page = visit(url, "/")
    expect(page.locator("#clusters .badges")).to_have_text([f"No {GPU} left", "Ready"])
    expect(page.get_by_role("alert")).to_have_count(0)
    assert_fits(page, "running-clusters")

    b.kubelet.slow_from_now("web", 3600)
    operator.run("drain", "a", "--no-wait")
    page.goto("/ui/clusters/a")
    expect(page.locator("#remaining .wide .badge")).to_have_text(["Stalled"], timeout=A_WHILE)
    binding = visit(url, "/ui/bindings/default/web-deployment")
    expect(binding.locator("#top .badge")).to_have_text(["MoveStalled"])
    expect(binding.locator("#explanation td.wide .badge")).to_have_text(["Chosen", "Draining"])
    assert_fits(binding, "running-binding")
    assert a.ready("web") == 2

    b.kubelet.heal("web")
    expect(page.get_by_role("status")).to_contain_text("The drain is done", timeout=A_WHILE)
    assert b.ready("web") == 4
