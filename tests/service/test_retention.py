"""Old history and old events go, and what is still needed stays."""

import pytest

from placement.model.errors import ExpiredError, NotFoundError
from placement.model.meta import Key
from placement.model.work import HistoryEntry
from placement.service import objects, retention
from placement.settings import Settings
from placement.store import history, log
from tests.builders import binding, cluster

DAY = 86400
WEB, API, GONE = (Key("default", name) for name in ("web", "api", "gone"))


def record(store, key, *messages):
    with store.write() as tx:
        history.add(
            tx, [HistoryEntry(key, tx.now, "Edited", "ann", "Success", text, {}, {"a": 1}) for text in messages]
        )


def messages(store, key, limit=None):
    return [entry.message for entry in objects.history(store, key, limit)]


def test_a_binding_keeps_its_latest_history_however_old(store, clock, monkeypatch):
    monkeypatch.setattr(retention, "_ROWS_A_STEP", 2)
    settings = Settings(history_retention_days=10)
    objects.apply(store, settings, [binding("web"), binding("api")], "ann")
    for key in (WEB, API, GONE):
        record(store, key, "first", "second")
    clock.advance(9 * DAY)
    record(store, API, "third", "fourth")
    assert retention.prune(store, settings).history == 0
    assert messages(store, API, limit=3) == ["second", "third", "fourth"]

    clock.advance(2 * DAY)
    assert retention.prune(store, settings).history == 5
    assert (messages(store, WEB), messages(store, API)) == (["second"], ["third", "fourth"])
    with pytest.raises(NotFoundError):
        messages(store, GONE)


def test_the_log_is_whole_after_what_was_pruned(store, settings, clock, monkeypatch):
    monkeypatch.setattr(retention, "_ROWS_A_STEP", 2)
    old = objects.apply(store, settings, map(cluster, "abcde"), "ann")
    edge = int(old[-1].object.metadata.resource_version)
    clock.advance(settings.log_retention_seconds + 1)
    objects.apply(store, settings, [cluster("new")], "ann")

    assert retention.prune(store, settings).events == 5
    assert retention.prune(store, settings).events == 0
    with store.read() as tx:
        assert [event.key.name for event in log.since(tx, edge, limit=10)] == ["new"]
        with pytest.raises(ExpiredError):
            log.since(tx, edge - 1, limit=10)

    clock.advance(settings.log_retention_seconds + 1)
    assert retention.prune(store, settings).events == 1
    with store.read() as tx:
        assert log.since(tx, tx.revision, limit=10) == []


def test_the_longest_retention_keeps_everything(store, clock):
    settings = Settings(history_retention_days=1e9, log_retention_seconds=1e9)
    objects.apply(store, settings, [cluster("a")], "ann")
    record(store, GONE, "kept")
    clock.advance(1000 * DAY)
    assert retention.prune(store, settings) == retention.Pruned(0, 0)
