"""New bindings go a short way, and a long line of them is stored by a second process. No result depends on that."""

import random
import re
import signal
from contextlib import closing

import pytest
from sqlalchemy import text

from placement.backends.sql.second_writer import SqlSecondWriter
from placement.model.meta import Key
from placement.scheduler import batches
from placement.service import objects
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store.db.database import Store
from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    attached,
    binding,
    cluster,
    groups,
    needing,
    node,
    on_only,
    quota,
    spread,
)
from tests.support.live import Live

EVICTING = {"key": "repairs", "effect": "NoExecute"}
FOR_A_TIME = {"clusterTolerations": [{"key": "repairs", "operator": "Exists", "tolerationSeconds": 300}]}
FAILS_OVER = {"cluster": {}, "application": {"decisionConditions": {"tolerationSeconds": 60}}}
SETTINGS = Settings(batch_size=5, lease_seconds=60)

STORED = (
    "SELECT name, document, state, waits_for, extends, review_at, lacks FROM bindings ORDER BY namespace, name",
    "SELECT b.name, t.* FROM targets t JOIN bindings b ON b.id = t.binding_id ORDER BY b.name, t.cluster",
    "SELECT name, cause, actor, reason, message, targets_before, targets_after FROM history ORDER BY id",
    "SELECT revision, event, kind, name FROM revision_log ORDER BY revision",
    "SELECT * FROM queue",
)


def rows(store, query):
    with store.read() as tx:
        return [tuple(row) for row in tx.execute(text(query))]


def all_stored(store):
    """With no uids."""
    return [re.sub(r'"uid":"[-\w]+"', "", repr(row)) for query in STORED for row in rows(store, query)]


def timeless(lines):
    return [re.sub(r"\d{4}-\d\d-\d\d[ T][\d:.]+|datetime\([\d, ]+", "", line) for line in lines]


def fleet():
    with_nodes = cluster("n", inventory={"nodes": [node("n1", 30), node("n2", 45)]})
    return [cluster("a", 150), cluster("b", 100), cluster("t", 90, taints=[EVICTING]), with_nodes]


def ordinary(rng, name):
    strategy = rng.choice([EQUAL, DYNAMIC, AGGREGATED, DUPLICATED])
    fields = rng.choice([{}, {"failover": FAILS_OVER}, {"placement": {"spreadConstraints": [spread("cluster", 1, 2)]}}])
    return binding(name, rng.randint(1, 3), 1, strategy, **fields)


def unusual(rng, name):
    fields = [
        {"placement": FOR_A_TIME},
        {"placement": on_only("nowhere")},
        {"placement": {"clusterAffinities": groups("x", "b")}},
        {"placement": {"clusterAffinities": groups("x", "b")}, "extensions": {"failBack": {"afterSeconds": 60}}},
        {"workloadAffinityGroups": {"antiAffinityGroup": "apart"}},
        {"suspension": {"scheduling": True}},
        {"namespace": "capped"},
        {"on": {"a": 1}},
        needing("conf"),
    ]
    return binding(name, rng.choice([0, 1, 2, 2, 500]), 1, rng.choice([EQUAL, DUPLICATED]), **rng.choice(fields))


def an_import(seed, unusual_share):
    rng = random.Random(seed)
    new = [(unusual if rng.random() < unusual_share else ordinary)(rng, f"app-{number:02}") for number in range(70)]
    return [*fleet(), quota(namespace="capped", cpu=3), *new, attached("conf")]


@pytest.mark.parametrize("seed", range(4))
def test_the_short_way_stores_what_the_long_way_does(seed, tmp_path, sqlite_url, clock, monkeypatch):
    def stored_by(url):
        with Store.open(url, clock=clock) as store:
            Live(store, clock).apply(*an_import(seed, unusual_share=0.5))
            return all_stored(store)

    short = stored_by(sqlite_url)
    monkeypatch.setattr(batches, "is_plainly_new", lambda *_: False)
    assert stored_by(f"sqlite:///{tmp_path / 'long.db'}") == short


def test_the_engine_is_asked_once_about_a_new_binding_that_does_not_fit(live, monkeypatch):
    live.apply(cluster("a", 1))
    engine, asked = live.scheduler._engine, []
    decide = engine.decide
    monkeypatch.setattr(engine, "decide", lambda *given: asked.append(1) or decide(*given))
    live.apply(binding("web", 2, 1, EQUAL))
    assert (live.sql("SELECT reason FROM unscheduled_bindings"), asked) == ([("Unschedulable",)], [1])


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
    assert settle(1, lambda writer: writer._process.send_signal(signal.SIGKILL)) == [5, 5]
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


def test_the_second_process_ends_quietly_when_its_scheduler_has_gone(store, capfd):
    with closing(StoredScheduler(store, SETTINGS, "importer")) as scheduler:
        scheduler.start_a_second_writer()
        process = scheduler._second_writer._process
        process.stdin.close()
        assert process.wait(60) == 0
    assert capfd.readouterr().err == ""
