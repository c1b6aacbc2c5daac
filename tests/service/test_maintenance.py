"""Reschedule, cordon and drain ask for work, and say what is left of it."""

from datetime import timedelta

import pytest
from sqlalchemy import text

from placement.model.errors import NotFoundError
from placement.model.meta import Key
from placement.model.targets import BindingState, Target
from placement.service import maintenance, objects
from placement.store import bindings, followed
from tests.builders import binding, cluster

WEB = Key("default", "web")


@pytest.mark.parametrize(("decided_ago", "triggered_in"), [(60, 0), (0, 1), (-60, 61)])
def test_a_reschedule_is_always_later_than_the_last_decision(store, settings, clock, decided_ago, triggered_in):
    status = {"lastScheduledTime": (clock() - timedelta(seconds=decided_ago)).isoformat()}
    objects.apply(store, settings, [binding("web", 1, on={"a": 1}, status=status)], "ann")
    [written] = maintenance.reschedule(store, settings, [WEB, WEB], "bob")
    assert written.object.fresh
    assert written.object.spec.reschedule_triggered_at == clock() + timedelta(seconds=triggered_in)
    with store.read() as tx:
        assert tx.execute(text("SELECT cause, actor FROM pending_bindings")).all() == [("Rescheduled", "bob")]


def test_one_unknown_name_stops_the_whole_request(store, settings):
    objects.apply(store, settings, [cluster("a"), binding("web", 1)], "ann")
    before = objects.page(store, "Cluster").revision
    with pytest.raises(NotFoundError, match="default/typo"):
        maintenance.reschedule(store, settings, [WEB, Key("default", "typo")], "bob")
    with pytest.raises(NotFoundError, match="Cluster typo"):
        maintenance.set_maintenance(store, settings, ["a", "typo"], "Cordoned", "bob")
    with pytest.raises(NotFoundError, match="Cluster typo"):
        maintenance.remaining(store, "typo")
    assert objects.page(store, "Cluster").revision == before


def test_maintenance_lasts_through_an_apply_until_it_is_lifted(store, settings):
    def set_to(state):
        [written] = maintenance.set_maintenance(store, settings, ["a"], state, "bob")
        return written.outcome, written.object.maintenance

    objects.apply(store, settings, [cluster("a", 4)], "ann")
    assert set_to("None") == ("unchanged", "")
    assert set_to("Draining") == ("configured", "Draining")
    assert objects.apply(store, settings, [cluster("a", 4)], "ann")[0].outcome == "unchanged"
    assert set_to("Draining") == ("unchanged", "Draining")
    assert set_to("None") == ("configured", "")


def test_what_remains_on_a_cluster_says_why(store, settings):
    stuck = {"conditions": [{"type": "EvictionBlocked", "status": "True", "message": "nowhere to go"}]}
    for_ever = {"fromCluster": "a", "suppressDeletion": True}
    held = [
        BindingState(binding("blocked", 2, status=stuck), {"a": Target(2)}),
        BindingState(binding("done", 1), {"a": Target(1, finished=True)}),
        BindingState(binding("kept", 1, gracefulEvictionTasks=[for_ever]), {"a": Target(1, "Draining")}),
        BindingState(binding("leaving", 1), {"a": Target(1, "Draining"), "b": Target(1)}),
        BindingState(binding("nominee", 1), {"a": Target(0, "Nominated", nominated=1)}),
        BindingState(binding("paused", 1, suspension={"scheduling": True}), {"a": Target(1)}),
    ]
    with store.write() as tx:
        bindings.put(tx, [(None, state) for state in held])
    objects.apply(store, settings, [cluster("a"), binding("web", 3, on={"a": 3})], "ann")
    assert not any(each.blocked for each in maintenance.remaining(store, "a")), "no scheduler has seen the cluster yet"
    with store.write() as tx:
        followed.put(tx, {"a": cluster("a").encode().decode()}, deleted=())
    assert [(each.key.name, each.replicas, each.blocked, each.why) for each in maintenance.remaining(store, "a")] == [
        ("blocked", 2, True, "nowhere to go"),
        ("kept", 1, True, "its eviction task has suppressDeletion"),
        ("leaving", 1, False, "waiting for its replacement to be ready"),
        ("paused", 1, True, "its scheduling is suspended"),
        ("web", 3, False, "waiting for the scheduler"),
    ]
