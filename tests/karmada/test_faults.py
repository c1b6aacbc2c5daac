"""A result is pending until Karmada has it. No fault loses one, or has it written twice."""

import threading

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
