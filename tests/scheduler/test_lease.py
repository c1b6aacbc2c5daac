"""A live leader keeps its lease, and a dead or hung one loses it. The lease runs out on a virtual clock."""

import threading

import pytest

from placement.backends.sql import keeper
from placement.plugin import Plugin, Predicate
from placement.service.scheduling import StoredScheduler
from placement.store import leases
from tests.builders import EQUAL, binding, cluster
from tests.support.programs import eventually

LEASE = 0.3


def lease(live):
    with live.store.read() as tx:
        return leases.get(tx)


def test_a_leader_keeps_its_lease_through_a_preemption_that_outlasts_it(live, with_plugin, decisions):
    looks = []

    class Slow(Plugin):
        def limit(self, cycle, slots, held):
            if cycle.key.name == "high":
                live.clock.advance(0.6 * LEASE)
                eventually(lambda: lease(live).renewed_at == live.clock(), every=0.01)
                looks.append(rival.step())

    live.restart(lease_seconds=LEASE, profiles=with_plugin(Slow))
    rival = StoredScheduler(live.store, live.settings, "rival")
    live.apply(cluster("a", 4), *(binding(f"low{number}", 1, 1, EQUAL) for number in range(4)))
    live.apply(binding("high", 2, 1, priority=9, extensions={"preemptionPolicy": "PreemptLowerPriority"}))
    assert (live.held("high"), lease(live).holder) == ({"a": 2}, "scheduler-2")
    assert len(looks) >= 3
    assert not any(looks)


def test_a_hung_leader_loses_its_lease_and_the_binding_that_hung_it_stalls_no_other(live, with_plugin, monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_PATIENCE_SECONDS", 0)
    hung, let_go, visits = threading.Event(), threading.Event(), []

    class Hangs(Plugin):
        def limit(self, cycle, slots, held):
            if cycle.key.name == "poison":
                visits.append(cycle.key)
                let_go.wait(120)

    live.restart(lease_seconds=LEASE, profiles=with_plugin(Hangs))
    live.apply(cluster("a", 9), *(binding(name, 1, 1) for name in ("first", "poison", "last")), settle=False)
    stop = threading.Event()
    stuck = StoredScheduler(live.store, live.settings, "stuck", on_hang=hung.set)
    thread = threading.Thread(target=stuck.run, args=(stop,))
    thread.start()
    try:
        assert hung.wait(60)
        live.settle()
    finally:
        stop.set()
        let_go.set()
        thread.join()
    assert [live.held(name) for name in ("first", "poison", "last")] == [{"a": 1}, {}, {"a": 1}]
    ((reason, message),) = live.sql("SELECT reason, message FROM unscheduled_bindings")
    assert (reason, "made no progress" in message, len(visits)) == ("SchedulerError", True, 1)


@pytest.mark.parametrize("leader_lives", [False, True])
def test_after_the_clock_is_set_back_a_takeover_takes_one_lease(live, leader_lives):
    live.apply(cluster("a"))
    rival = StoredScheduler(live.store, live.settings, "rival")
    live.clock.advance(-3600)
    took_over = []
    for _ in range(4):
        took_over.append(rival.step())
        if leader_lives:
            live.settle()
        live.clock.advance(live.settings.lease_seconds / 3)
    assert took_over == [False, False, False, not leader_lives]


def test_downtime_after_the_clock_was_set_back_counts_towards_no_toleration(live):
    briefly = {"clusterTolerations": [{"key": "out", "operator": "Exists", "tolerationSeconds": 100}]}
    live.apply(cluster("a"), cluster("b"), binding("web", 1, placement=briefly))
    live.clock.advance(-3600)
    live.apply(cluster("a", taints=[{"key": "out", "effect": "NoExecute"}]))
    live.restart(downtime=1000)
    live.wait(60)
    assert sorted(live.held()) == ["a", "b"]
    live.wait(90)
    assert sorted(live.held()) == ["b"]


def test_a_scheduler_that_hangs_between_bindings_says_so_too(live, with_plugin, monkeypatch):
    monkeypatch.setattr(keeper, "LEAST_PATIENCE_SECONDS", 0)
    hung, stop = threading.Event(), threading.Event()

    class Hangs(Predicate):
        def read(self, binding):
            return "any"

        def check(self, key, cluster):
            if cluster.metadata.labels.get("odd"):
                stop.wait(120)
            return ()

    live.restart(lease_seconds=0.1, profiles=with_plugin(Hangs))
    live.apply(cluster("a", 9), binding("web", 1, 1))
    live.scheduler.close()
    live.apply(cluster("a", 9, labels={"odd": "yes"}), settle=False)
    thread = threading.Thread(target=StoredScheduler(live.store, live.settings, "stuck", hung.set).run, args=(stop,))
    thread.start()
    try:
        assert hung.wait(60)
    finally:
        stop.set()
        thread.join()
