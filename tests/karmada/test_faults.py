"""A result is pending until Karmada has it. No fault loses one, or has it written twice."""

import threading

import pytest

from tests.support.karmada.gate import quota_of
from tests.support.programs import eventually


def pending(operator):
    return [name for (name,) in operator.sql("SELECT binding FROM karmada_bindings WHERE pending")]


def test_a_quota_refusal_is_reported_and_retried_but_a_move_still_goes_in_smaller_steps(
    karmada, bridge, gate, operator
):
    karmada.clusters("a", "b")
    karmada.binding("web", 4, on={"a": 4}, placement=karmada.placement(only=["a"]))
    karmada.report("web", a=4)
    gate.rule = quota_of(5)
    bridge()
    karmada.edit("web", replicas=6)
    eventually(lambda: karmada.scheduled("web")["reason"] == "QuotaExceeded")
    assert "allows 5" in karmada.scheduled("web")["message"]
    assert (karmada.targets("web"), karmada.is_acknowledged("web"), pending(operator)) == ({"a": 4}, False, ["web"])
    eventually(lambda: "WriteRefused" in operator.run("get", "bindings", "-n", karmada.namespace))

    gate.rule = quota_of(8)
    karmada.wait_for("web", a=6)
    karmada.report("web", a=6)
    karmada.edit("web", placement=karmada.placement(only=["b"]))

    def has_moved():
        targets = karmada.targets("web")
        assert 6 <= sum(targets.values()) <= 8 or totals.append(targets)
        karmada.report("web", **targets)
        return targets == {"b": 6}

    totals = []
    eventually(has_moved, every=0.3)
    assert totals == []
    eventually(lambda: karmada.scheduled("web")["reason"] == "Success" and not pending(operator))


def test_an_edit_between_a_decision_and_its_write_wins(karmada, bridge, gate):
    karmada.clusters("a", "b")
    written = []

    def edit_first(old, new):
        if new["spec"].get("clusters") and new["spec"]["replicas"] == 2:
            karmada.edit("web", replicas=6, placement=karmada.placement(only=["b"]))
        elif new["spec"].get("clusters") != old["spec"].get("clusters"):
            written.append(new["spec"]["clusters"])

    gate.rule = edit_first
    karmada.binding("web", 2)
    bridge()
    karmada.wait_for("web", b=6)
    assert written == [[{"name": "b", "replicas": 6}]]


def test_a_daemon_killed_in_mid_write_loses_nothing_and_a_standby_writes_nothing_twice(
    karmada, bridge, gate, settled, database_url
):
    karmada.clusters("a", "b")
    names = [f"web-{number}" for number in range(20)]
    writes, is_writing, may_go_on = [], threading.Event(), threading.Event()

    def hold_the_tenth(old, new):
        if new["spec"].get("clusters") != old["spec"].get("clusters"):
            writes.append(new["metadata"]["name"])
            if len(writes) >= 10:
                is_writing.set()
                may_go_on.wait(20)

    gate.rule = hold_the_tenth
    leader = bridge()
    standby = bridge(wait=False)
    for name in names:
        karmada.binding(name, 2)
    assert is_writing.wait(20)
    assert "Took the scheduler's lease" not in standby.output()
    leader.kill()
    may_go_on.set()
    for name in names:
        karmada.wait_for(name, a=1, b=1)
    settled()
    assert {karmada.get(name)["metadata"]["generation"] for name in names} == {2}


def test_without_the_right_to_write_a_result_waits_and_says_why(karmada, bridge, operator):
    karmada.cluster("a")
    karmada.take_write_rights()
    karmada.binding("web", 2)
    bridge()
    eventually(lambda: "we lack the right to patch it" in operator.run("get", "bindings", "-n", karmada.namespace))
    assert pending(operator) == ["web"]
    karmada.grant_write_rights()
    karmada.wait_for("web", a=2)
    eventually(lambda: "WriteRefused" not in operator.run("get", "bindings", "-n", karmada.namespace))


def test_a_step_is_not_sent_again_once_its_replacements_have_failed(karmada, bridge, gate, operator, settled):
    karmada.clusters("a", "b")
    karmada.running("web", {"a": 4})
    bridge()
    operator.run("drain", "a", "--no-wait")
    karmada.wait_for("web", a=4, b=4)
    has_failed = threading.Event()

    def fail_before_the_write(old, new):
        if len(new["spec"]["clusters"]) == 1 and not has_failed.is_set():
            karmada.report("web", a=4, b=(0, 4))
            has_failed.set()

    gate.rule = fail_before_the_write
    karmada.report("web", a=4, b=4)
    assert has_failed.wait(20)
    settled()
    assert karmada.targets("web") == {"a": 4, "b": 4}
    karmada.report("web", a=4, b=4)
    karmada.wait_for("web", b=4)


def test_refused_replicas_hold_no_room_and_are_fitted_again_when_the_quota_allows_them(karmada, bridge, gate):
    karmada.cluster("a", cpu=10)
    gate.rule = quota_of(5)
    karmada.binding("large", 10)
    bridge()
    eventually(lambda: karmada.scheduled("large").get("reason") == "QuotaExceeded")
    karmada.binding("small", 2)
    karmada.wait_for("small", a=2)
    gate.rule = quota_of(20)
    eventually(lambda: karmada.scheduled("large")["reason"] == "Unschedulable")
    assert karmada.targets("large") == {}


def test_no_victim_gives_way_until_the_quota_allows_its_preemptor(karmada, bridge, gate, operator):
    karmada.cluster("a", cpu=10, used=4)
    karmada.running("victim", {"a": 4})
    gate.rule = quota_of(5)
    bridge()
    preempting = karmada.policy("urgent", "preemptionPolicy: PreemptLowerPriority")
    karmada.binding("urgent", 10, schedulePriority={"priority": 100}, metadata=preempting)
    eventually(lambda: "WriteRefused" in operator.run("get", "bindings", "-n", karmada.namespace))
    assert karmada.targets("victim") == {"a": 4}

    gate.rule = quota_of(10)
    eventually(lambda: not any(karmada.targets("victim").values()))
    karmada.report("victim", a=0)
    karmada.measure("a", cpu=10, used=0)
    karmada.wait_for("urgent", a=10)


def test_a_namespace_that_is_at_its_quota_still_fails_over(karmada, bridge, gate):
    karmada.clusters("a", "b", "c")
    karmada.running("web", {"a": 4}, failover={"cluster": {}})
    gate.rule = quota_of(4)
    bridge(failover_toleration_seconds=1)
    karmada.take_down("a")
    karmada.wait_for("web", b=2, c=2)


def test_a_drain_starts_nothing_of_a_refused_result_on_the_cluster_that_it_empties(karmada, bridge, gate, operator):
    karmada.clusters("a", "b")
    gate.rule = quota_of(2)
    karmada.binding("web", 4)
    bridge()
    eventually(lambda: karmada.scheduled("web").get("reason") == "QuotaExceeded")
    eventually(lambda: operator.json("explain", "-n", karmada.namespace, "web")["reason"] == "QuotaExceeded")
    operator.run("drain", "a", "--no-wait")
    eventually(lambda: operator.placements().get("web") == {"b": 4} and not operator.placements("Draining"))
    gate.rule = quota_of(4)
    karmada.wait_for("web", b=4)
    assert karmada.get("web")["metadata"]["generation"] == 2


@pytest.mark.parametrize("loss", ["delete_cluster", "take_down"])
def test_an_unwritten_step_is_given_up_when_the_cluster_of_its_replacements_is_lost(
    karmada, bridge, gate, operator, settled, loss
):
    karmada.clusters("a", "b", "c")
    karmada.running("web", {"a": 4}, placement=karmada.placement(only=["a", "b"]))
    bridge()
    operator.run("drain", "a", "--no-wait")
    karmada.wait_for("web", a=4, b=4)
    was_tried, is_open = threading.Event(), threading.Event()

    def fail_to_drop_a(old, new):
        if "a" not in [each["name"] for each in new["spec"].get("clusters", ())] and not is_open.is_set():
            was_tried.set()
            return {"code": 503, "message": "try again"}
        return None

    gate.rule = fail_to_drop_a
    karmada.report("web", a=4, b=4)
    assert was_tried.wait(20)
    getattr(karmada, loss)("b")
    eventually(lambda: not operator.sql("SELECT 1 FROM cluster_overview WHERE cluster = 'b' AND ready"))
    is_open.set()
    settled()
    assert karmada.targets("web").get("a") == 4
