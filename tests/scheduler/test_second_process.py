"""A long line of new bindings is stored by a second process. No result depends on that."""

import math
import re
import signal
import subprocess
import sys
from contextlib import closing
from multiprocessing import Pipe

import pytest
from sqlalchemy import text

from placement.backends.sql.second_writer import SqlSecondWriter
from placement.backends.sql.writing_process import Setup
from placement.model.meta import Key
from placement.scheduler import batches, bulk
from placement.service import objects
from placement.service import sync as syncing
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store.db.database import Store
from tests.builders import EQUAL, binding, cluster, on_only
from tests.support.imports import STORED, an_import, rows, timeless

SETTINGS = Settings(batch_size=5, lease_seconds=60)


@pytest.fixture(autouse=True)
def _no_time_limits(monkeypatch):
    """Where a batch or a run ends must not depend on the speed of the machine."""
    monkeypatch.setattr(batches, "BATCH_SECONDS", math.inf)
    monkeypatch.setattr(bulk, "BATCH_SECONDS", math.inf)
    monkeypatch.setattr(bulk, "_RUN_SECONDS", math.inf)


@pytest.fixture
def store(database_url):
    """On the database's own clock, which is the only one that two processes share."""
    with Store.open(database_url) as opened:
        yield opened


@pytest.fixture
def settle(store, monkeypatch):
    """`settle(number, action)` calls `action(writer)` before that batch is handed over. It gives the batches' sizes."""

    def run(number=None, action=None):
        sizes, hand_over = [], SqlSecondWriter.hand_over

        def watched(writer, batch, now):
            if len(sizes) == number:
                action(writer)
            sizes.append(len(batch))
            hand_over(writer, batch, now)

        monkeypatch.setattr(SqlSecondWriter, "hand_over", watched)
        with closing(StoredScheduler(store, SETTINGS, "importer")) as scheduler:
            scheduler.start_a_second_writer()
            scheduler.settle()
        return sizes

    return run


def twenty_for_room_of(store, cpus):
    given = [binding(f"app-{number:02}", 1, 1, EQUAL) for number in range(20)]
    objects.apply(store, SETTINGS, [*(cluster(name, cpu) for name, cpu in cpus.items()), *given], "tester")


def placed(store):
    return dict(rows(store, "SELECT cluster, sum(replicas) FROM placements GROUP BY cluster"))


def test_a_second_process_stores_what_the_loop_would(store, settle, tmp_path):
    given = an_import(1, unusual_share=0.06)
    objects.apply(store, SETTINGS, given, "tester")
    sizes = settle()
    assert sum(sizes) >= 30
    assert any(0 < size < SETTINGS.batch_size for size in sizes)

    with Store.open(f"sqlite:///{tmp_path / 'alone.db'}") as alone:
        objects.apply(alone, SETTINGS, given, "tester")
        with closing(StoredScheduler(alone, SETTINGS, "importer")) as scheduler:
            scheduler.settle()
        for query in (
            "SELECT name, document, state FROM bindings",
            "SELECT binding, cluster, replicas, state FROM placements",
            "SELECT cluster, resource, reserved FROM cluster_capacity",
            *STORED[2:],
        ):
            ours, theirs = (
                [re.sub(r'"uid":"[-\w]+"', "", repr(row)) for row in rows(each, query)] for each in (store, alone)
            )
            assert sorted(timeless(ours)) == sorted(timeless(theirs))


def test_a_binding_that_is_edited_or_deleted_on_its_way_leaves_no_room_booked(store, settle):
    def meddle(_):
        objects.apply(store, SETTINGS, [binding("app-06", 2, 1, EQUAL)], "tester")
        objects.delete(store, [("ResourceBinding", Key("default", "app-07"))], "tester")

    twenty_for_room_of(store, {"a": 20})
    settle(1, meddle)
    assert placed(store) == {"a": 20}
    assert rows(store, "SELECT binding FROM placements WHERE replicas = 2") == [("app-06",)]
    assert rows(store, "SELECT * FROM unscheduled_bindings") == []


def test_nothing_is_stored_on_a_cluster_that_was_edited_after_the_decision(store, settle):
    before = {}

    def taint(_):
        before.update(placed(store))
        objects.apply(store, SETTINGS, [cluster("a", 20, taints=[{"key": "full", "effect": "NoSchedule"}])], "tester")

    twenty_for_room_of(store, {"a": 20, "b": 20})
    settle(1, taint)
    assert placed(store) == {"a": before["a"], "b": 20 - before["a"]}


def test_the_loop_goes_on_alone_when_the_second_process_is_killed(store, settle, caplog):
    twenty_for_room_of(store, {"a": 18})
    assert settle(1, lambda writer: writer.process.send_signal(signal.SIGKILL)) == [5, 5]
    assert "Going on without the second process" in caplog.messages
    assert placed(store) == {"a": 18}
    assert rows(store, "SELECT binding FROM unscheduled_bindings ORDER BY binding") == [("app-18",), ("app-19",)]


def test_the_second_process_writes_nothing_once_the_lease_is_anothers(store, settle):
    class HandedOverError(Exception):
        pass

    def take_over(writer):
        with store.write() as tx:
            tx.execute(text("UPDATE leases SET holder = 'rival'"))
        wait = writer.wait

        def and_stop():
            raise HandedOverError(wait())

        writer.wait = and_stop

    twenty_for_room_of(store, {"a": 20})
    with pytest.raises(HandedOverError, match="False"):
        settle(1, take_over)
    assert placed(store) == {"a": 5}


@pytest.mark.parametrize(
    ("edited", "targets"),
    [(cluster("b", 10, 10), {}), (cluster("b", 10, ready=False), {}), (cluster("c", 10), {"b": 2, "c": 2})],
    ids=["full", "unready", "joined"],
)
def test_a_binding_is_never_decided_against_a_fleet_that_is_older_than_it(store, settle, edited, targets):
    def meddle(_):
        objects.apply(store, SETTINGS, [edited], "tester")
        late = binding("late", 4, 1, EQUAL, priority=9, placement=on_only("b", "c"))
        objects.apply(store, SETTINGS, [late], "tester")

    early = [binding(f"app-{number:02}", 1, 1, EQUAL, placement=on_only("a")) for number in range(20)]
    objects.apply(store, SETTINGS, [cluster("a", 20), cluster("b", 10), *early], "tester")
    settle(1, meddle)
    assert dict(rows(store, "SELECT cluster, replicas FROM placements WHERE binding = 'late'")) == targets


def test_a_batch_is_handed_over_once_its_time_is_up(store, settle, monkeypatch):
    monkeypatch.setattr(bulk, "BATCH_SECONDS", 0)
    twenty_for_room_of(store, {"a": 20})
    assert max(settle()) == 1
    assert placed(store) == {"a": 20}


def test_the_second_process_ends_when_its_scheduler_has_gone(sqlite_url):
    ours, theirs = Pipe()
    with ours, theirs:
        ours.send(Setup(sqlite_url, "importer", 60))
        command = [sys.executable, "-c", "from placement.backends.sql.writing_process import main; main()"]
        process = subprocess.Popen(command, stdin=theirs.fileno())
    assert process.wait(60) == 0


@pytest.mark.parametrize(("least", "program", "in_bulk"), [(20, None, 20), (21, None, 0), (20, "/no/such/python", 0)])
def test_sync_uses_a_second_process_for_a_large_import_if_it_can(sqlite_url, monkeypatch, least, program, in_bulk):
    sizes, hand_over = [], SqlSecondWriter.hand_over
    monkeypatch.setattr(SqlSecondWriter, "hand_over", lambda *given: sizes.append(len(given[1])) or hand_over(*given))
    monkeypatch.setattr(syncing, "_WORTH_A_SECOND_PROCESS", least)
    monkeypatch.setattr(syncing, "usable_cores", lambda: 2)
    monkeypatch.setattr(sys, "executable", program or sys.executable)
    with Store.open(sqlite_url) as store:
        twenty_for_room_of(store, {"a": 20})
        syncing.sync(store, Settings(), may_use_two_cores=True)
        assert (placed(store), sum(sizes)) == ({"a": 20}, in_bulk)
