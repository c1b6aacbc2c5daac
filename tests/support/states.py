"""A small fleet with a binding in each state that is easily taken for a healthy one."""

from contextlib import closing
from datetime import timedelta

from placement.model.meta import Key, with_condition
from placement.model.targets import BindingState
from placement.service import objects
from placement.service.scheduling import StoredScheduler
from placement.store import bindings
from tests.builders import EQUAL, binding, cluster, on_only

STATES = {
    "blocked": "EvictionBlocked",
    "edited": "Pending",
    "fine": "Scheduled",
    "grown": "Overcommitted",
    "huge": "Unschedulable",
    "moving": "Moving",
    "orphaned": "ClusterDown",
    "short": "Shortfall",
    "stalled": "MoveStalled",
    "stranded": "ClusterDown",
    "suspended": "Suspended",
}


def in_every_state(store, settings):
    def settle(*given):
        objects.apply(store, settings, given, "test")
        with closing(StoredScheduler(store, settings, "test")) as scheduler:
            scheduler.settle(None)

    def on(place, name, replicas=2, cpu=1, strategy=EQUAL, **fields):
        return binding(name, replicas, cpu, strategy, placement=on_only(place), **fields)

    settle(
        *(cluster(name, 20) for name in ("roomy", "old", "dying")),
        *(cluster(name, 4) for name in ("small", "tight")),
        *(on("roomy", name) for name in ("edited", "fine", "suspended")),
        *(on("old", name) for name in ("blocked", "moving", "stalled")),
        on("dying", "stranded"),
        on("small", "grown"),
        on("tight", "short", strategy=None),
        on("roomy", "huge", 99),
    )
    settle(
        cluster("old", 20, extensions={"maintenance": "Draining"}),
        cluster("dying", 20, ready=False),
        *(on("roomy", name) for name in ("moving", "stalled")),
        on("roomy", "suspended", suspension={"scheduling": True}),
        on("gone", "orphaned", on={"gone": 2}, suspension={"scheduling": True}),
        on("small", "grown", cpu=3),
        on("tight", "short", 9, strategy=None),
    )
    _stall(store, Key("default", "stalled"))
    objects.apply(store, settings, [on("roomy", "edited", 3)], "test")


def _stall(store, key):
    """Only a cluster whose pods are traced stalls a move. tests/web/test_running_fleet.py has one that does."""
    with store.write() as tx:
        old = bindings.states(tx, [key])[key]
        status = old.binding.status
        conditions = with_condition(status.conditions, "MoveStalled", True, "", "", tx.now - timedelta(hours=1))
        stalled = old.binding.replace(status=status.replace(conditions=conditions))
        bindings.put(tx, [(old, BindingState(stalled, old.targets))])
