"""Transactions, revisions and waiting, on both databases."""

import gc
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import psycopg
import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError

from placement.model.errors import InputError, PlacementError, UnavailableError
from placement.model.targets import BindingState
from placement.store import bindings, clusters, log, tables
from placement.store.db import postgresql
from placement.store.db.database import Store
from tests.builders import binding, cluster

LONG = 60


def add(store, name):
    with store.write() as tx:
        return int(clusters.put(tx, None, cluster(name)).metadata.resource_version)


def names(store):
    with store.read() as tx:
        return [each.name for each in clusters.load(tx)]


def test_a_failed_write_leaves_nothing_and_uses_up_no_revision(store):
    first = add(store, "a")
    with pytest.raises(ZeroDivisionError), store.write() as tx:
        clusters.put(tx, None, cluster("b"))
        raise ZeroDivisionError
    assert names(store) == ["a"]
    assert add(store, "c") == first + 1


def test_a_dry_run_is_rolled_back_and_wakes_no_one(store):
    first = add(store, "a")
    with store.write(dry_run=True) as tx:
        clusters.put(tx, None, cluster("b"))
    assert names(store) == ["a"]
    assert store.wait(first, 0) == first


def test_a_reader_keeps_its_snapshot_and_blocks_no_writer(store):
    first = add(store, "a")
    with store.read() as tx:
        add(store, "b")
        assert ([each.name for each in clusters.load(tx)], tx.revision) == (["a"], first)


def test_garbage_collection_waits_until_a_write_has_ended(store):
    with pytest.raises(ZeroDivisionError), store.write():
        assert not gc.isenabled()
        raise ZeroDivisionError
    assert gc.isenabled()


def test_misuse_fails_at_once(store):
    with store.read() as tx, pytest.raises(RuntimeError, match=r"inside Store\.write"):
        tx.next_revision()
    with store.write(), pytest.raises(RuntimeError, match="nested"), store.write():
        pass


def test_foreign_keys_are_enforced(store):
    with pytest.raises(IntegrityError), store.write() as tx:
        tx.insert_many(tables.cluster_labels, [{"cluster": "nowhere", "key": "a", "value": "b"}])


def test_times_written_in_bulk_compare_with_those_in_queries(store, clock):
    whole, later = clock(), clock() + timedelta(microseconds=1)
    with store.write() as tx:
        tx.insert_many(tables.blind_spells, [{"began": whole, "ended": later}])
        row = tables.blind_spells.c
        assert tx.execute(select(row.began, row.ended).where(row.began == whole, row.ended > whole)).all() == [
            (whole, later)
        ]


def test_without_a_clock_the_time_is_the_real_one(database_url):
    with Store.open(database_url) as store, store.write() as tx:
        assert tx.now.tzinfo is UTC
        assert abs(tx.now - datetime.now(UTC)) < timedelta(minutes=10)


def test_revision_order_is_commit_order(database_url):
    """A reader that follows the log while several connections write never finds a gap that is filled later."""
    writers, each = 4, 25

    def write(number):
        with Store.open(database_url) as own:
            return [add(own, f"c{number}-{index}") for index in range(each)]

    with Store.open(database_url) as store, ThreadPoolExecutor(writers) as pool:
        start = last = store.wait(0, 0)
        written = pool.map(write, range(writers))
        while last < start + writers * each:
            assert store.wait(last, LONG) > last
            with store.read() as tx:
                seen = [event.revision for event in log.since(tx, last, limit=1000)]
                assert seen == list(range(last + 1, tx.revision + 1))
                last = tx.revision
        assert sorted(revision for batch in written for revision in batch) == list(range(start + 1, last + 1))


def test_a_reader_sees_the_whole_of_a_result_with_150_clusters(database_url):
    results = [{f"{side}{index:03}": 1 for index in range(150)} for side in "ab"]
    states = [BindingState.as_given(binding("web", 150, on=result)) for result in results]
    with Store.open(database_url) as writer, Store.open(database_url) as reader, ThreadPoolExecutor(1) as pool:
        with writer.write() as tx:
            bindings.put(tx, [(None, states[0])])
        done = threading.Event()

        def flip():
            turn = 0
            while not done.is_set():
                with writer.write() as tx:
                    bindings.put(tx, [(states[turn], states[turn := 1 - turn])])

        flipping, revisions = pool.submit(flip), set()
        try:
            while len(revisions) < 25 and not flipping.done():
                with reader.read() as tx:
                    document = bindings.get(tx, states[0].key).spec.held
                    rows = dict(tx.execute(text("SELECT cluster, replicas FROM placements")).all())
                    revisions.add(tx.revision)
                assert document == rows
                assert rows in results
        finally:
            done.set()
        flipping.result()


def test_waiting_ends_with_a_write_by_another_connection(store, database_url):
    latest = add(store, "a")
    assert store.wait(latest - 1, LONG) == store.wait(latest, 0) == latest
    with Store.open(database_url) as other, ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(store.wait, latest, LONG)
        assert add(other, "b") == waiter.result()


def test_waiting_does_not_spin_after_a_restore_to_an_earlier_revision(store, eventually):
    latest = add(store, "a")
    with store.write() as tx:
        tx.execute(tables.revisions.update().values(latest=latest - 1))
    eventually(lambda: store.wait(latest - 1, 0) == latest - 1)


def test_closing_the_store_ends_a_wait(store):
    with ThreadPoolExecutor(1) as pool:
        waiter = pool.submit(store.wait, 10**9, 10 * LONG)
        store.close()
        assert waiter.result(LONG) == 1


def test_sqlite_commits_are_durable_and_its_folder_is_made(tmp_path):
    with Store.open(f"sqlite:///{tmp_path}/new/folder/p.db") as store, store.read() as tx:
        assert tx.execute(text("PRAGMA journal_mode")).scalar() == "wal"
        assert tx.execute(text("PRAGMA synchronous")).scalar() == 2


@pytest.mark.parametrize("scheme", ["postgres", "postgresql", "postgresql+psycopg"])
def test_every_usual_postgresql_scheme_works(postgres_url, scheme):
    with Store.open(postgres_url.replace("postgresql", scheme, 1)) as store:
        assert names(store) == []


def test_an_outage_is_reported_and_then_forgotten(postgres, postgres_url):
    with Store.open(postgres_url) as store, ThreadPoolExecutor(1) as pool:
        latest = add(store, "a")
        waiter = pool.submit(store.wait, latest, LONG)
        with pytest.raises(UnavailableError), store.write() as tx:
            clusters.put(tx, None, cluster("lost"))
            postgres.stop(crash=True)
        with pytest.raises(UnavailableError, match="is unavailable"):
            names(store)
        postgres.start()
        with Store.open(postgres_url) as other:
            assert add(other, "b") == waiter.result()
        assert names(store) == ["a", "b"]


def test_a_stalled_writer_is_cut_off_and_cannot_commit(postgres_url, monkeypatch):
    with Store.open(postgres_url) as stalled, Store.open(postgres_url) as other:
        with pytest.raises(UnavailableError), stalled.write() as tx:
            clusters.put(tx, None, cluster("lost"))
            monkeypatch.setattr(postgresql, "STALL_SECONDS", 0.5)
            add(other, "a")
        assert names(stalled) == ["a"]


def test_a_writer_stalled_in_the_middle_of_a_statement_is_cut_off(postgres_url, monkeypatch):
    monkeypatch.setattr(postgresql, "STALL_SECONDS", 0.5)
    with Store.open(postgres_url) as store, psycopg.connect(postgres_url, application_name="placement") as stalled:
        stalled.execute("SELECT latest FROM revisions FOR UPDATE")
        with pytest.raises(psycopg.OperationalError), stalled.cursor().copy("COPY leases FROM STDIN"):
            add(store, "a")
        assert names(store) == ["a"]


def test_a_long_write_that_keeps_working_is_waited_for(postgres_url, monkeypatch):
    with Store.open(postgres_url) as busy, Store.open(postgres_url) as other, ThreadPoolExecutor(1) as pool:
        with busy.write() as tx:
            monkeypatch.setattr(postgresql, "STALL_SECONDS", 1.0)
            waiter = pool.submit(add, other, "second")
            tx.execute(text("SELECT pg_sleep(2)"))
            first = int(clusters.put(tx, None, cluster("first")).metadata.resource_version)
        assert waiter.result() == first + 1


@pytest.mark.parametrize(
    ("url", "error", "words"),
    [
        ("postgresql://me:hunter2@127.0.0.1:{port}/db", UnavailableError, "127.0.0.1"),
        ("postgresql://me@127.0.0.1:{port}/db?password=hunter2", UnavailableError, "unavailable"),
        ("postgresql://me:hunter2@127.0.0.1:{port}/db?colour=red", PlacementError, "colour"),
        ("postgresql://me:x@hunter2@127.0.0.1:{port}/db", InputError, "%40"),
        ("postgresql://me:hunter2/db", InputError, "cannot read it"),
        ("mysql://me:hunter2@127.0.0.1:{port}/db", InputError, "only SQLite and PostgreSQL"),
        ("me:hunter2", InputError, "cannot read it"),
        ("sqlite://", InputError, "needs a file"),
        ("sqlite:///:memory:", InputError, "needs a file"),
    ],
)
def test_a_bad_url_is_explained_without_its_password(url, error, words, postgres):
    with pytest.raises(error, match=words) as raised:
        Store.open(url.format(port=postgres.port))
    assert "hunter2" not in str(raised.value)
    assert raised.value.__cause__ is None


def test_a_path_that_cannot_hold_a_database_is_named(tmp_path):
    notes = tmp_path / "notes.txt"
    notes.write_text("not a database, " * 100)
    with pytest.raises(PlacementError, match=r"notes\.txt: file is not a database"):
        Store.open(f"sqlite:///{notes}")
    with pytest.raises(PlacementError, match="cannot make its folder"):
        Store.open(f"sqlite:///{notes}/p.db")
    assert notes.read_text() == "not a database, " * 100


def test_a_thread_that_writes_without_pause_does_not_keep_another_waiting(sqlite_url):
    """The other may be renewing a lease. Each of its writes waits for the one under way, and for no more."""
    done, written = threading.Event(), []

    def write(who):
        with store.write():
            written.append(who)

    def write_without_pause():
        while not done.is_set():
            write("busy")

    with Store.open(sqlite_url) as store, ThreadPoolExecutor(1) as pool:
        busy = pool.submit(write_without_pause)
        overtaken = []
        for _ in range(41):
            before = len(written)
            write("lease")
            overtaken.append(written.index("lease", before) - before)
        done.set()
        busy.result()
    assert sorted(overtaken)[30] <= 1  # Now and then a thread loses the processor before it has joined the queue.
