"""Karmada delivers `spec.clusters` at once, so a move is written in steps."""

from tests.builders import weights
from tests.support.commands import run_cli
from tests.support.karmada.plane import now
from tests.support.programs import eventually


def test_a_drain_gives_up_replicas_as_karmada_reports_others_ready(karmada, bridge, operator, settled, sqlite_url):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 4})
    bridge()
    operator.run("drain", "a", "--no-wait")
    karmada.wait_for("web", a=4, b=4)
    karmada.report("web", a=4, b=(0, 4))
    settled()
    assert karmada.targets("web") == {"a": 4, "b": 4}
    karmada.report("web", a=4, b=(3, 4))
    karmada.wait_for("web", a=1, b=4)
    karmada.report("web", a=1, b=4)
    assert "cluster a drained" in operator.run("drain", "a", "--timeout", 30)
    assert karmada.targets("web") == {"b": 4}
    assert "placement/move" not in karmada.get("web")["metadata"]["annotations"]

    karmada.running("theirs", {"b": 1}, schedulerName="default-scheduler")
    settled()
    blocked = run_cli("drain", "b", env={"PLACEMENT_DATABASE_URL": sqlite_url})
    assert (blocked.returncode, "theirs" in blocked.stdout) == (3, True)


def test_an_edit_of_the_weights_and_a_rebalancer_move_in_steps(karmada, bridge):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 8})
    bridge()
    karmada.edit("web", rescheduleTriggeredAt=now())
    karmada.wait_for("web", a=8, b=4)
    karmada.report("web", a=8, b=4)
    karmada.wait_for("web", a=4, b=4)
    web = karmada.get("web")
    assert web["status"]["lastScheduledTime"] >= web["spec"]["rescheduleTriggeredAt"]

    karmada.report("web", a=4, b=4)
    karmada.edit("web", placement=karmada.placement(weights(a=1, b=7)))
    karmada.wait_for("web", a=4, b=7)
    karmada.report("web", a=4, b=7)
    karmada.wait_for("web", a=1, b=7)


def test_a_lost_database_goes_on_with_a_move(karmada, bridge, operator, settled, tmp_path):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 4})
    daemon = bridge()
    karmada.edit("web", placement=karmada.placement(only=["b"]))
    karmada.wait_for("web", a=4, b=4)
    karmada.report("web", a=4, b=(0, 4))
    daemon.kill()
    for file in tmp_path.glob("placement.db*"):
        file.unlink()

    bridge()
    settled()
    assert karmada.targets("web") == {"a": 4, "b": 4}
    assert operator.placements("Draining")["web"] == {"a": 4}
    karmada.report("web", a=4, b=4)
    karmada.wait_for("web", b=4)


def test_an_eviction_is_refilled_and_acknowledged_only_once_the_replacements_run(karmada, bridge, settled):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 2, "b": 2})
    bridge()
    karmada.evict("web", "a")
    eventually(lambda: karmada.targets("web") == {"b": 4})
    settled()
    assert not karmada.is_acknowledged("web")  # Karmada still calls b healthy, with its old 2 replicas.
    karmada.report("web", a=2, b=4)
    karmada.wait_for("web", b=4)

    karmada.edit("web", gracefulEvictionTasks=None)
    karmada.wait_for("web", b=4)
    karmada.edit("web", rescheduleTriggeredAt=now())
    settled()
    assert karmada.targets("web") == {"a": 2, "b": 4}  # The pods that are still reported on a are ending.


def test_the_last_copy_is_not_acknowledged_away_and_keeps_its_dependency(karmada, bridge, settled):
    karmada.cluster("a")
    karmada.running("web", {"a": 2}, metadata=karmada.policy("web", ""))
    parent = {"namespace": karmada.namespace, "name": "web"}
    karmada.binding("settings", kind="ConfigMap", placement=None, metadata={"labels": {}}, requiredBy=[parent])
    bridge()
    karmada.evict("web", "a")
    eventually(lambda: karmada.targets("settings") == {"a": 0})
    settled()
    assert (karmada.targets("web"), karmada.scheduled("web")["status"]) == ({}, "False")
    assert not karmada.is_acknowledged("web")

    karmada.policy("web", "mistyped: true")
    eventually(lambda: karmada.scheduled("web")["reason"] == "SchedulerError")
    settled()
    assert karmada.targets("settings") == {"a": 0}

    karmada.policy("web", "")
    karmada.cluster("b")
    karmada.wait_for("web", b=2)
    assert karmada.targets("settings") == {"a": 0}
    karmada.edit("web", gracefulEvictionTasks=None)
    eventually(lambda: karmada.targets("settings") == {})
    assert "placement/pinned" not in karmada.get("settings")["metadata"].get("annotations", {})


def test_nothing_moves_while_dispatching_is_suspended(karmada, bridge, operator, settled):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 2}, suspension={"dispatching": True})
    bridge()
    operator.run("drain", "a", "--no-wait")
    karmada.edit("web", placement=karmada.placement(only=["b"]), rescheduleTriggeredAt=now())
    settled()
    assert karmada.targets("web")["a"] == 2
    karmada.edit("web", suspension=None)
    karmada.wait_for("web", a=2, b=2)


def test_a_kind_whose_pods_are_not_counted_leaves_once_karmada_calls_the_new_copy_healthy(
    karmada, bridge, operator, settled
):
    karmada.clusters("a", "b")
    karmada.binding("widget", 2, kind="Widget", on={"a": 2})

    def report(**health):
        entries = [{"clusterName": name, "applied": True, "health": value} for name, value in health.items()]
        karmada.set_status("widget", aggregatedStatus=entries)

    report(a="Healthy")
    bridge(grace_period_seconds=1)
    operator.run("drain", "a", "--no-wait")
    karmada.wait_for("widget", a=2, b=2)
    report(a="Healthy", b="Unhealthy")
    eventually(lambda: "MoveStalled" in karmada.scheduled("widget")["message"])
    assert karmada.targets("widget") == {"a": 2, "b": 2}
    report(a="Healthy", b="Healthy")
    karmada.wait_for("widget", b=2)


def test_a_divided_job_is_never_started_elsewhere(karmada, bridge, operator, settled):
    karmada.clusters("a", "b")
    states = {
        "not-begun": {},
        "running": {"active": 1},
        "done": {"conditions": [{"type": "Complete", "status": "True"}]},
    }
    for name, status in states.items():
        karmada.binding(name, 1, kind="Job", on={"a": 1})
        karmada.set_status(name, aggregatedStatus=[{"clusterName": "a", "applied": True, "status": status}])
    bridge()
    operator.run("drain", "a", "--no-wait")
    settled()
    assert [karmada.targets(name) for name in states] == [{"a": 1}] * 3


def test_a_target_whose_dispatching_is_suspended_takes_nothing_over(karmada, bridge, operator):
    karmada.clusters("a", "b")
    suspension = {"dispatchingOnClusters": {"clusterNames": ["b"]}}
    karmada.binding("widget", 4, kind="Widget", on={"a": 2, "b": 2}, suspension=suspension)
    healthy = [{"clusterName": name, "applied": True, "health": "Healthy"} for name in "ab"]
    karmada.set_status("widget", aggregatedStatus=healthy)
    bridge(grace_period_seconds=1)
    operator.run("drain", "a", "--no-wait")
    eventually(lambda: "MoveStalled" in karmada.scheduled("widget")["message"])
    assert karmada.targets("widget")["a"] == 2


def test_a_move_that_another_scheduler_has_undone_is_not_taken_up_again(karmada, bridge, operator, settled):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 4})
    bridge()
    operator.run("drain", "a", "--no-wait")
    karmada.wait_for("web", a=4, b=4)
    karmada.edit("web", schedulerName="default-scheduler", clusters=[{"name": "a", "replicas": 4}])
    settled()
    operator.run("uncordon", "a")
    karmada.edit("web", schedulerName="placement")
    settled()
    assert karmada.targets("web") == {"a": 4}


def test_an_autoscaled_workload_moves_at_the_size_that_karmada_reports(karmada, bridge, operator, settled):
    karmada.clusters("a", "b")
    karmada.binding("web", 2, on={"a": 2}, metadata=karmada.policy("web", "autoscaled: true"))
    karmada.report("web", a=6)
    bridge()
    operator.run("drain", "a", "--no-wait")
    karmada.wait_for("web", a=2, b=6)
    karmada.report("web", a=6, b=(2, 6))
    settled()
    assert "a" in karmada.targets("web")
    karmada.report("web", a=6, b=6)
    eventually(lambda: "a" not in karmada.targets("web"))
