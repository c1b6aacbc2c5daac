"""Prunes every kind of history, and the revision log, in steps short enough that no writer notices."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from placement.service import capacity_history
from placement.settings import Settings
from placement.store import cluster_changes, clusters, history, log
from placement.store.db.database import Store

_ROWS_A_STEP = 5000
_SECONDS_A_DAY = 86400
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Pruned:
    """How many rows went."""

    history: int
    events: int


def prune(store: Store, settings: Settings, stopping: Callable[[], bool] = lambda: False) -> Pruned:
    """A binding that exists keeps its latest history row, however old. Any number of daemons may do this at once."""
    with store.write() as tx:
        history_before = _ago(tx.now, settings.history_retention_days * _SECONDS_A_DAY)
        events_before = _ago(tx.now, settings.log_retention_seconds)
        clusters.forget_deletions(tx, history_before)

    def prune_history() -> int:
        with store.read() as tx:  # The search passes over the row that each binding keeps, so it takes no lock.
            ids = history.expired(tx, history_before, _ROWS_A_STEP)
        if ids:
            with store.write() as tx:
                history.delete(tx, ids)
        return len(ids)

    def prune_events() -> int:
        with store.write() as tx:
            return log.prune(tx, events_before, _ROWS_A_STEP)

    def prune_cluster_changes() -> int:
        with store.write() as tx:
            return cluster_changes.prune(tx, history_before, _ROWS_A_STEP)

    _repeat(prune_cluster_changes, stopping)
    capacity_history.thin(store, history_before, stopping)
    return Pruned(_repeat(prune_history, stopping), _repeat(prune_events, stopping))


def _repeat(step: Callable[[], int], stopping: Callable[[], bool]) -> int:
    """Run the step until it finds less than a full load, and add up the rows that went."""
    total = 0
    while True:
        count = step()
        total += count
        if count < _ROWS_A_STEP or stopping():
            return total


def _ago(now: datetime, seconds: float) -> datetime:
    """A setting that means "for ever" reaches back further than a datetime can."""
    return now - timedelta(seconds=min(seconds, (now - _EPOCH).total_seconds()))
