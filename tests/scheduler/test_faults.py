"""A fault in a plugin, in planning or in a stored column holds up no other binding, and passes when its cause does."""

import sys

import pytest
from sqlalchemy import text

from placement.model.errors import InputError
from placement.plugin import OfBinding, OfCluster, Predicate, Reads
from placement.scheduler import batches
from placement.service.scheduling import StoredScheduler
from placement.store.db.database import Store
from tests.builders import EQUAL, binding, cluster, groups
from tests.support.live import Live

FAILS_OVER = {"placement": {"clusterAffinities": groups("a", "b")}, "failover": {"cluster": {}}}


@pytest.fixture
def fail_once(monkeypatch):
    usual = batches.plan_binding

    def failing(*_):
        monkeypatch.setattr(batches, "plan_binding", usual)
        raise MemoryError

    return lambda: monkeypatch.setattr(batches, "plan_binding", failing)


def test_a_fault_that_passes_cancels_no_failover(live, fail_once):
    live.apply(*(cluster(name, 9) for name in "abc"), binding("web", 2, 1, EQUAL, **FAILS_OVER))
    fail_once()
    live.apply(cluster("a", 9, ready=False))
    assert live.sql("SELECT reason FROM unscheduled_bindings") == [("SchedulerError",)]
    live.wait(90)
    assert live.sql("SELECT reason FROM unscheduled_bindings") == []
    live.wait(live.settings.failover_toleration_seconds)
    assert live.held() == {"b": 2}


@pytest.mark.parametrize(
    "damage",
    [
        "UPDATE queue SET cause = 'x', queued_at = 'x'",
        "UPDATE bindings SET review_at = 'x', waits_for = 'capacity'",
        "UPDATE targets SET grown_at = 7",
        "UPDATE blind_spells SET ended = 'x'",
    ],
)
def test_a_column_that_sqlite_let_be_damaged_stops_nothing(sqlite_url, clock, damage):
    with Store.open(sqlite_url, clock=clock) as store:
        live = Live(store, clock)
        live.apply(cluster("a", 9), binding("old", 1, 1))
        live.apply(binding("old", 2, 1), settle=False)
        with store.write() as tx:
            tx.execute(text(damage))
        live.restart()
        live.apply(binding("new", 1, 1))
        assert (live.held("old"), live.held("new")) == ({"a": 2}, {"a": 1})


@pytest.mark.parametrize(
    ("reading", "checking", "said"),
    [
        (lambda: "any", lambda: sys.exit("no config"), "plugin Outside failed: SystemExit: no config"),
        (dict, tuple, "plugin Outside failed: TypeError: unhashable type"),
        (lambda: "any", lambda: "cluster(s) were unlucky", "2 cluster(s) were unlucky"),
    ],
    ids=["exits", "unhashable key", "returns one reason"],
)
def test_a_plugins_slip_is_told_in_the_bindings_condition(live, with_plugin, reading, checking, said):
    class Slips(Predicate):
        def read(self, binding):
            return reading()

        def check(self, key, cluster):
            return checking()

    live.restart(profiles=with_plugin(Slips))
    live.apply(cluster("a", 9), binding("web", 1, 1))
    live.apply(cluster("b", 9, labels={"new": "yes"}))
    assert said in live.binding().condition("Scheduled").message


def test_a_plugin_that_cannot_start_is_named(live, with_plugin):
    class Broken(Predicate):
        def __init__(self, arguments):
            raise OSError("missing file")

    with pytest.raises(InputError, match=r"plugins\.Outside: cannot start it: OSError: missing file"):
        StoredScheduler(live.store, type(live.settings)(profiles=with_plugin(Broken)), "holder")


def test_reads_refuses_its_parts_the_wrong_way_round():
    with pytest.raises(TypeError, match="an OfBinding and then an OfCluster"):
        Reads(OfCluster.LABELS, OfBinding.LABELS)
