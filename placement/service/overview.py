"""What the web page and the metrics show of the fleet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from placement.backends.sql import health
from placement.model.cluster import Cluster
from placement.model.errors import NotFoundError
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import HistoryEntry
from placement.settings import Settings
from placement.store import bindings, clusters, history, overview
from placement.store.db.database import Store
from placement.store.overview import BindingFilter, BindingRow, ClusterRow, Room

__all__ = ["BindingFilter", "Room"]

PAGE = 50


@dataclass(frozen=True, slots=True)
class Vitals:
    """The whole fleet in figures. `waiting` is by reason, None standing for not decided yet."""

    now: datetime
    clusters: Sequence[ClusterRow]
    stale: frozenset[str]
    bindings: int
    waiting: Mapping[str | None, int]
    queued: int
    queued_since: datetime | None
    scheduler_active: bool
    evictions_paused: bool


def vitals(store: Store, settings: Settings) -> Vitals:
    paused = health.evictions_paused(store)
    with store.read() as tx:
        rows = overview.cluster_rows(tx)
        return Vitals(
            tx.now,
            rows,
            frozenset(row.name for row in rows if _is_stale(row, tx.now, settings)),
            overview.count_bindings(tx),
            overview.count_waiting(tx),
            *overview.pending_work(tx),
            overview.scheduler_active(tx),
            paused,
        )


def _is_stale(row: ClusterRow, now: datetime, settings: Settings) -> bool:
    if not row.joined:
        return False
    too_old = row.measured_at is None or (now - row.measured_at).total_seconds() > settings.capacity_max_age_seconds
    return too_old or not row.current


@dataclass(frozen=True, slots=True)
class ClusterList:
    vitals: Vitals
    rows: Sequence[ClusterRow]
    rooms: Mapping[str, Mapping[str, Room]]
    matching: int


def cluster_list(store: Store, settings: Settings, text: str, offset: int) -> ClusterList:
    """One page of the clusters with this text in their name, provider or region, those that need attention first."""
    fleet = vitals(store, settings)
    found = [row for row in fleet.clusters if text in f"{row.name} {row.provider} {row.region}".lower()]
    found.sort(key=lambda row: (row.ready, row.name not in fleet.stale, not row.maintenance))
    rows = found[offset : offset + PAGE]
    with store.read() as tx:
        return ClusterList(fleet, rows, overview.rooms(tx, rows), len(found))


@dataclass(frozen=True, slots=True)
class ClusterDetail:
    now: datetime
    cluster: Cluster
    row: ClusterRow
    stale: bool
    rooms: Mapping[str, Room]


def cluster_detail(store: Store, settings: Settings, name: str) -> ClusterDetail:
    with store.read() as tx:
        cluster = clusters.get(tx, name)
        if cluster is None:
            raise NotFoundError(f'cluster "{name}" not found')
        [row] = overview.cluster_rows(tx, name)
        return ClusterDetail(tx.now, cluster, row, _is_stale(row, tx.now, settings), overview.rooms(tx, [row])[name])


class Cursor(NamedTuple):
    """A place in the list of bindings, which has the waiting ones and then the placed ones."""

    placed: bool = False
    after: Key | None = None


@dataclass(frozen=True, slots=True)
class BindingList:
    """`total` and `waiting` count all bindings of the filter's namespaces, whatever else it tests."""

    now: datetime
    rows: Sequence[BindingRow]
    next: Cursor | None
    total: int
    waiting: int


def binding_list(store: Store, wanted: BindingFilter, cursor: Cursor) -> BindingList:
    with store.read() as tx:
        rows = overview.binding_rows(tx, wanted, waiting=not cursor.placed, after=cursor.after, limit=PAGE + 1)
        if not cursor.placed and len(rows) <= PAGE:
            rows += overview.binding_rows(tx, wanted, waiting=False, after=None, limit=PAGE + 1 - len(rows))
        more = Cursor(rows[PAGE - 1].reason == "Success", rows[PAGE - 1].key) if len(rows) > PAGE else None
        waiting = sum(overview.count_waiting(tx, wanted.namespaces).values())
        return BindingList(tx.now, rows[:PAGE], more, overview.count_bindings(tx, wanted.namespaces), waiting)


@dataclass(frozen=True, slots=True)
class BindingDetail:
    """`history` is the latest page of it, newest first."""

    now: datetime
    state: BindingState
    history: Sequence[HistoryEntry]


def binding_detail(store: Store, key: Key) -> BindingDetail:
    with store.read() as tx:
        state = bindings.states(tx, [key]).get(key)
        if state is None:
            raise NotFoundError(f'binding "{key}" not found')
        return BindingDetail(tx.now, state, history.of(tx, key, limit=PAGE)[::-1])
