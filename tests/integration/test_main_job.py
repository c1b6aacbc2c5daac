"""The main job from end to end: the real commands with default settings, on members whose pods run."""

import pytest

from tests.builders import EQUAL
from tests.released import MEMBER_RULES
from tests.support import objects
from tests.support.programs import eventually

WEB = objects.workload("Deployment", "web", 6, "500m", namespace="shop")
HALF_ON_EACH = {"web-deployment": {"a": 3, "b": 3}}


def join_and_apply(operator, a, b):
    for member in (a, b):
        member.create_all(objects.node("n1", 2), objects.node("n2", 2))
    operator.join(a=a, b=b)
    policy = {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "PropagationPolicy",
        "metadata": {"name": "web", "namespace": "shop"},
        "spec": {
            "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}],
            "placement": {"replicaScheduling": EQUAL},
        },
    }
    operator.apply(WEB, policy)


def used(operator, resource):
    return dict(operator.sql(f"SELECT cluster, used FROM cluster_capacity WHERE resource = '{resource}'"))


def reserved_cpu(operator):
    return dict(operator.sql("SELECT cluster, reserved FROM reservations WHERE resource = 'cpu'"))


def test_a_drain_takes_no_ready_pod_away_before_its_replacement_is_ready(running_fleet, operator):
    a, b = running_fleet.take(2)
    join_and_apply(operator, a, b)
    assert operator.sync() == HALF_ON_EACH
    deployer = running_fleet.deployer(operator.serve_with_defaults().url, a=a, b=b)
    deployer.add("shop/web-deployment", WEB)
    eventually(lambda: running_fleet.ready("shop/web") == 6)

    recording = running_fleet.record()
    b.kubelet.start_seconds = float("inf")
    operator.run("drain", "a", "--no-wait")
    eventually(lambda: used(operator, "cpu")["b"] == 3)  # The collector has seen all six pods there.
    operator.settle()
    deployer.sync_now()
    b.catch_up()
    assert (a.ready("shop/web"), b.ready("shop/web"), b.bound("shop/web")) == (3, 3, 6)
    assert operator.placements("Draining") == {"web-deployment": {"a": 3}}

    b.kubelet.start_seconds = 0
    eventually(lambda: not a.exists(WEB) and not a.pods("shop/web"))
    assert b.ready("shop/web") == recording.fewest_ready("shop/web") == 6


def test_members_with_the_released_list_only_rights_get_workloads_and_say_so(running_fleet, operator):
    a, b = running_fleet.take(2)
    with a.granting(MEMBER_RULES), b.granting(MEMBER_RULES):
        join_and_apply(operator, a, b)
        daemon = operator.serve_with_defaults()
        running_fleet.deployer(daemon.url, a=a, b=b).add("shop/web-deployment", WEB)
        eventually(lambda: (a.ready("shop/web"), b.ready("shop/web")) == (3, 3))
        eventually(lambda: operator.reasons("Watched") == {"a": "ListOnly", "b": "ListOnly"})
        operator.run("sync")  # The daemon's own next listing is a minute away.
        eventually(lambda: not reserved_cpu(operator))
        assert daemon.stop() == 0


@pytest.mark.last
@pytest.mark.parametrize("database_url", [pytest.param("sqlite", marks=pytest.mark.long), "postgresql"], indirect=True)
def test_beside_2000_pods_a_deployment_runs_and_its_reservation_ends_within_10_seconds(
    database_url, running_fleet, operator
):
    a, b = running_fleet.take(2, crowd=2000)
    join_and_apply(operator, a, b)
    daemon = operator.serve_with_defaults()
    eventually(lambda: operator.placements() == HALF_ON_EACH, 120)
    assert used(operator, "pods") == {"a": 2000, "b": 0}
    assert reserved_cpu(operator) == {"a": 1.5, "b": 1.5}

    running_fleet.deployer(daemon.url, a=a, b=b).add("shop/web-deployment", WEB)
    eventually(lambda: (a.ready("shop/web"), b.ready("shop/web")) == (3, 3))

    def has_noticed():
        return not reserved_cpu(operator) and operator.sql("SELECT ready_replicas FROM placements") == [(3,), (3,)]

    eventually(has_noticed, seconds=10)
    assert daemon.stop() == 0
