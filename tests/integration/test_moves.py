"""Routine operations on members whose pods run. None costs a Ready pod, and no Job runs twice.

A restore is in test_restore.py, and a Kafka with its volumes in test_staying_with_data.py.
"""

from types import SimpleNamespace

import httpx
import pytest

from tests.builders import AGGREGATED, DYNAMIC, EQUAL, on_only, weights
from tests.support import objects
from tests.support.applications import policy
from tests.support.commands import run_cli
from tests.support.kube import location
from tests.support.programs import eventually
from tests.support.running.deployer import ignoring_min_replicas

GRACE_SECONDS = 6


@pytest.fixture
def start(running_fleet, operator):
    """`start("ab")` gives members of these names, joined and with a daemon and a deployer."""

    def start_them(names, offers=None, grace_seconds=GRACE_SECONDS):
        members = dict(zip(names, running_fleet.take(len(names)), strict=True))
        for member in members.values():
            member.create(objects.node("n1", 32, offers=offers))
        operator.join(**members)
        daemon = operator.serve(grace_period_seconds=grace_seconds)
        eventually(lambda: operator.reasons("CapacityCurrent").keys() == set(names))
        return SimpleNamespace(**members, url=daemon.url, deployer=running_fleet.deployer(daemon.url, **members))

    return start_them


def divided(*workloads, strategy=EQUAL, **fields):
    return policy(*workloads, placement={"replicaScheduling": strategy}, **fields)


def seen_ready(operator, binding):
    return dict(operator.sql(f"SELECT cluster, ready_replicas FROM placements WHERE binding = '{binding}'"))


def test_a_reschedule_onto_a_new_cluster_and_a_change_of_weights_cost_no_ready_pod(start, running_fleet, operator):
    fleet = start("ab")
    web = objects.workload("Deployment", "web", 8)
    operator.run("cordon", "b")
    operator.apply(web, divided(web))
    fleet.deployer.add("web-deployment", web)
    eventually(lambda: seen_ready(operator, "web-deployment") == {"a": 8})
    fleet.b.kubelet.slow("web", 2)
    recording = running_fleet.record()

    operator.run("uncordon", "b")
    assert "a=8      a=4,b=4" in operator.run("reschedule", "web-deployment", "--dry-run")
    assert operator.placements()["web-deployment"] == {"a": 8}
    operator.run("reschedule", "web-deployment")
    eventually(lambda: (fleet.a.ready("web"), fleet.b.ready("web")) == (4, 4))

    operator.apply(web, divided(web, strategy=weights(a=1, b=7)))
    eventually(lambda: (fleet.a.ready("web"), fleet.b.ready("web")) == (1, 7))
    assert recording.fewest_ready("web") == 8


def autoscaler(name, least, most):
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": name},
        "minReplicas": least,
        "maxReplicas": most,
    }
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler", "metadata": metadata, "spec": spec}


def scaled_up_to(fleet, operator, pods, **deploying):
    """The members have no metrics, so their autoscalers only keep to the bounds. The test plays the load."""
    web, hpa = objects.workload("Deployment", "web"), autoscaler("web", 4, 30)
    del web["spec"]["replicas"]
    operator.apply(web, hpa, divided(web))
    fleet.deployer.add("web-deployment", web, hpa, **deploying)
    for name, count in pods.items():
        member = getattr(fleet, name)
        eventually(lambda member=member: member.exists(hpa))
        member.request("PATCH", location(web), {"spec": {"replicas": count}})
    eventually(lambda: seen_ready(operator, "web-deployment") == pods)


def test_a_drain_replaces_all_the_pods_of_an_autoscaled_app(start, running_fleet, operator):
    fleet = start("abc", grace_seconds=120)  # The autoscalers act only every 15 seconds.
    scaled_up_to(fleet, operator, {"a": 10, "b": 10, "c": 4})
    recording = running_fleet.record()
    operator.run("drain", "a", "--timeout", 90)
    eventually(lambda: not fleet.a.pods("web"))
    assert recording.fewest_ready("web") == 24


def test_a_drain_ends_though_the_consumer_ignores_the_raised_minimum(start, operator):
    fleet = start("ab")
    scaled_up_to(fleet, operator, {"a": 6, "b": 4}, render=ignoring_min_replicas)
    operator.run("drain", "a", "--timeout", 60)
    eventually(lambda: not fleet.a.pods("web") and fleet.b.ready("web") == 4)


def test_a_drain_waits_for_a_gpu_job_swaps_a_cron_job_and_no_apply_runs_the_job_again(
    start, running_fleet, operator, sqlite_url
):
    fleet = start("ab", offers={"nvidia.com/gpu": "1"})
    train = objects.job("train")
    train["spec"]["template"]["spec"]["containers"][0]["resources"] = {"limits": {"nvidia.com/gpu": "1"}}
    schedule = {"schedule": "0 0 29 2 *", "jobTemplate": {"spec": objects.job("report")["spec"]}}
    report = objects.job("report") | {"kind": "CronJob", "spec": schedule}
    application = train, report, divided(train, report, strategy=AGGREGATED)
    recording = running_fleet.record()
    operator.run("cordon", "b")
    operator.apply(*application)
    fleet.deployer.add("train-job", train)
    fleet.deployer.add("report-cronjob", report)
    eventually(lambda: seen_ready(operator, "train-job") == {"a": 1} and fleet.a.exists(report))
    operator.run("uncordon", "b")

    waited = run_cli("drain", "a", "--timeout", GRACE_SECONDS + 1, env={"PLACEMENT_DATABASE_URL": sqlite_url})
    assert (waited.returncode, "waiting for its Job to finish" in waited.stdout) == (3, True)
    assert (fleet.a.exists(report), fleet.b.exists(report), fleet.deployer.errors) == (False, True, {})
    assert not operator.sql(
        "SELECT 1 FROM revision_log WHERE name = 'report-cronjob' AND document LIKE '%fromCluster%'"
    )

    fleet.a.kubelet.finish("train")
    assert "cluster a drained" in operator.run("drain", "a", "--timeout", 60)
    operator.run("reschedule", "--all")
    operator.run("delete", "binding", "train-job")
    operator.apply(*application)
    operator.settle()
    fleet.deployer.sync_now()
    assert not fleet.b.exists(train)
    assert recording.starts("train") == {fleet.a: 1}


def test_a_move_whose_replacements_never_turn_ready_is_seen_everywhere_and_taken_back(start, running_fleet, operator):
    fleet = start("ab")
    web = objects.workload("Deployment", "web", 4)
    operator.run("cordon", "b")
    operator.apply(web, divided(web))
    fleet.deployer.add("web-deployment", web)
    eventually(lambda: seen_ready(operator, "web-deployment") == {"a": 4})
    fleet.b.kubelet.never_ready("web")
    recording = running_fleet.record()
    operator.run("uncordon", "b")
    operator.run("drain", "a", "--no-wait")

    awaited = "replicas on b to be Ready (0 of 4)"
    eventually(lambda: operator.sql("SELECT stalled, waiting_for FROM moves") == [(True, awaited)])
    for command in (("get", "bindings"), ("explain", "web-deployment")):
        assert f"MoveStalled: The move is waiting for {awaited}." in operator.run(*command)
    assert "placement_stalled_moves 1.0" in httpx.get(f"{fleet.url}/metrics", trust_env=False).text

    assert "taken back" in operator.run("drain", "--abort", "a")
    eventually(lambda: not fleet.b.exists(web))
    assert operator.placements()["web-deployment"] == {"a": 4}
    assert (operator.sql("SELECT * FROM moves"), recording.fewest_ready("web")) == ([], 4)


def test_two_apps_swap_full_members_within_max_unavailable(start, running_fleet, operator):
    fleet = start("ab")
    x, y = (objects.workload("Deployment", name, 4, cpu=8) for name in "xy")

    def sent(**homes):
        for app in (x, y):
            name = app["metadata"]["name"]
            placement = {"replicaScheduling": EQUAL, "clusterAffinity": {"clusterNames": [homes[name]]}}
            own = policy(app, placement=placement, extensions={"disruption": {"maxUnavailable": 1}})
            yield from (app, own | {"metadata": own["metadata"] | {"name": name}})

    operator.apply(*sent(x="a", y="b"))
    for app in (x, y):
        fleet.deployer.add(f"{app['metadata']['name']}-deployment", app)
    eventually(
        lambda: (seen_ready(operator, "x-deployment"), seen_ready(operator, "y-deployment")) == ({"a": 4}, {"b": 4})
    )
    recording = running_fleet.record()
    operator.apply(*sent(x="b", y="a"))
    eventually(lambda: (fleet.b.ready("x"), fleet.a.ready("y")) == (4, 4), seconds=120)
    assert (recording.fewest_ready("x"), recording.fewest_ready("y")) == (3, 3)


def test_a_rebalance_costs_no_ready_pod_starts_what_waited_and_leaves_nothing_to_do(start, running_fleet, operator):
    fleet = start("abc")
    for name, price in (("a", "0.01"), ("b", "0.02"), ("c", "0.09")):
        stored = operator.json("get", "cluster", name)
        operator.apply(stored | {"spec": stored["spec"] | {"extensions": {"prices": {"cpu": price}}}})
    web, train = objects.workload("Deployment", "web", 12, cpu=2), objects.workload("Deployment", "train", 1, cpu=30)
    operator.apply(web, divided(web, strategy=DYNAMIC))
    fleet.deployer.add("web-deployment", web)
    eventually(lambda: seen_ready(operator, "web-deployment") == {"a": 4, "b": 4, "c": 4})
    operator.apply(train, policy(train, name="train", placement=on_only("a")))
    fleet.deployer.add("train-deployment", train)
    fleet.b.kubelet.slow_from_now("web", 2)
    recording = running_fleet.record()

    printed = operator.run("rebalance", "--timeout", "120")

    assert ("Becomes placeable: 1 binding" in printed, printed.endswith("Rebalanced.\n")) == (True, True), printed
    eventually(lambda: fleet.a.ready("train") == 1)
    eventually(lambda: seen_ready(operator, "web-deployment") == operator.placements()["web-deployment"])
    eventually(lambda: (fleet.c.pods("web"), running_fleet.ready("web")) == ([], 12))
    assert recording.fewest_ready("web") == 12
    assert operator.run("rebalance").startswith("Nothing to move.")
