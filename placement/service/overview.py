"""What the web page and the metrics show of the fleet."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple, TypeVar

from placement.backends.sql import health
from placement.model import kinds
from placement.model.cluster import Cluster
from placement.model.comparisons import Difference
from placement.model.errors import NotFoundError
from placement.model.meta import UNREADABLE, Key
from placement.model.objects import Object
from placement.model.targets import BindingState
from placement.model.work import HistoryEntry
from placement.settings import Settings
from placement.store import bindings, clusters, history, karmada, listing, moves, overview
from placement.store.db.database import Store, Transaction
from placement.store.karmada import BridgeRow
from placement.store.overview import BindingFilter, BindingRow, ClusterRow, ResourceTotals

__all__ = ["BindingFilter", "ResourceTotals"]

PAGE = 50
"""How many rows a page of a list has."""

AnyRow = TypeVar("AnyRow", ClusterRow, BindingRow)


class KarmadaVitals(NamedTuple):
    """`differences` counts by kind."""

    bridge: BridgeRow
    pending: int
    differences: dict[str, int]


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
    unreadable: Mapping[str, int]
    """By kind, how many of the objects that this process has tried to read are unreadable."""
    unreadable_keys: Mapping[str, Sequence[Key]]
    """Which ones those are."""
    moves: int
    stalled_moves: int
    karmada: KarmadaVitals | None = None


def vitals(store: Store, settings: Settings) -> Vitals:
    paused = health.evictions_paused(store)
    with store.read() as tx:
        stand_ins = {kind: listing.known_unreadable(tx, kind) for kind in kinds.KINDS}
        rows = _marked_clusters(overview.cluster_rows(tx), stand_ins[kinds.CLUSTER.name])
        queued, queued_since = overview.pending_work(tx)
        under_way, stalled = moves.count(tx)
        return Vitals(
            now=tx.now,
            clusters=rows,
            stale=frozenset(row.name for row in rows if _is_stale(row, tx.now, settings)),
            bindings=overview.count_bindings(tx),
            waiting=overview.count_waiting(tx),
            queued=queued,
            queued_since=queued_since,
            scheduler_active=overview.scheduler_active(tx),
            evictions_paused=paused,
            unreadable={kind: len(found) for kind, found in stand_ins.items()},
            unreadable_keys={kind: sorted(found) for kind, found in stand_ins.items()},
            moves=under_way,
            stalled_moves=stalled,
            karmada=_karmada_vitals(tx),
        )


def _karmada_vitals(tx: Transaction) -> KarmadaVitals | None:
    bridge = karmada.bridge(tx)
    return KarmadaVitals(bridge, karmada.count_pending(tx), karmada.count_differences(tx)) if bridge else None


def unwatched_grace_periods(store: Store) -> int:
    """The moves that wait for time to pass while no scheduler runs, and so would wait for ever."""
    with store.read() as tx:
        return 0 if overview.scheduler_active(tx) else moves.count_in_grace(tx)


def _marked(row: AnyRow, stored: Object | None) -> AnyRow:
    """The row, saying so if its object is unreadable. Its columns still show what was last written."""
    condition = stored.condition(UNREADABLE) if stored else None
    if condition is None:
        return row
    return row._replace(unreadable=True, reason=condition.reason, message=condition.message)


def _marked_clusters(rows: Sequence[ClusterRow], stand_ins: Mapping[Key, Object]) -> list[ClusterRow]:
    return [_marked(row, stand_ins.get(Key("", row.name))) for row in rows]


def _marked_bindings(tx: Transaction, rows: Sequence[BindingRow]) -> list[BindingRow]:
    stand_ins: dict[Key, Object] = {}
    for kind in (kinds.RESOURCE_BINDING, kinds.CLUSTER_RESOURCE_BINDING):
        stand_ins |= listing.unreadable_among(tx, kind.name, [row.key for row in rows])
    return [_marked(row, stand_ins.get(row.key)) for row in rows]


def _is_stale(row: ClusterRow, now: datetime, settings: Settings) -> bool:
    if not row.joined:
        return False
    too_old = row.measured_at is None or (now - row.measured_at).total_seconds() > settings.capacity_max_age_seconds
    return too_old or not row.current


@dataclass(frozen=True, slots=True)
class ClusterList:
    """One page of clusters. `rooms` is by cluster and resource, and `matching` counts all pages."""

    vitals: Vitals
    rows: Sequence[ClusterRow]
    rooms: Mapping[str, Mapping[str, ResourceTotals]]
    matching: int


def cluster_list(store: Store, settings: Settings, text: str, offset: int) -> ClusterList:
    """One page of the clusters with this text in their name, provider or region, those that need attention first."""
    fleet = vitals(store, settings)
    found = [row for row in fleet.clusters if text in f"{row.name} {row.provider} {row.region}".lower()]
    found.sort(key=lambda row: (not row.unreadable, row.ready, row.name not in fleet.stale, not row.maintenance))
    rows = found[offset : offset + PAGE]
    with store.read() as tx:
        stand_ins = listing.unreadable_among(tx, kinds.CLUSTER.name, [Key("", row.name) for row in rows])
        return ClusterList(fleet, _marked_clusters(rows, stand_ins), overview.resource_totals(tx, rows), len(found))


@dataclass(frozen=True, slots=True)
class ClusterDetail:
    """One cluster. `rooms` is by resource."""

    now: datetime
    cluster: Cluster
    row: ClusterRow
    stale: bool
    rooms: Mapping[str, ResourceTotals]


def cluster_detail(store: Store, settings: Settings, name: str) -> ClusterDetail:
    with store.read() as tx:
        cluster = clusters.get(tx, name)
        if cluster is None:
            raise NotFoundError(f'cluster "{name}" not found')
        [row] = overview.cluster_rows(tx, name)
        totals = overview.resource_totals(tx, [row])[name]
        return ClusterDetail(tx.now, cluster, _marked(row, cluster), _is_stale(row, tx.now, settings), totals)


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
        rows, following = _binding_page(tx, wanted, cursor)
        total = overview.count_bindings(tx, wanted.namespaces)
        waiting = sum(overview.count_waiting(tx, wanted.namespaces).values())
        return BindingList(tx.now, _marked_bindings(tx, rows), following, total, waiting)


def _binding_page(tx: Transaction, wanted: BindingFilter, cursor: Cursor) -> tuple[list[BindingRow], Cursor | None]:
    """The rows from a cursor on, and where the next page starts. One row more is read, to tell if there is one."""
    rows = overview.binding_rows(tx, wanted, waiting=not cursor.placed, after=cursor.after, limit=PAGE + 1)
    waiting_ran_out = not cursor.placed and len(rows) <= PAGE
    if waiting_ran_out:
        rows += overview.binding_rows(tx, wanted, waiting=False, after=None, limit=PAGE + 1 - len(rows))
    if len(rows) <= PAGE:
        return rows, None
    last = rows[PAGE - 1]
    return rows[:PAGE], Cursor(placed=last.reason == "Success", after=last.key)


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


@dataclass(frozen=True, slots=True)
class DifferenceList:
    """One page of the last comparison with Karmada. `counts` is by kind, over all pages."""

    now: datetime
    bridge: BridgeRow | None
    rows: Sequence[Difference]
    counts: Counter[str]
    pending: int


def difference_list(store: Store, namespaces: Collection[str] | None, offset: int) -> DifferenceList:
    with store.read() as tx:
        found = [each for each in karmada.load_differences(tx) if not namespaces or each.key.namespace in namespaces]
        found.sort(key=lambda each: each.rank)
        counts = Counter[str](each.kind for each in found)
        page = found[offset : offset + PAGE]
        return DifferenceList(tx.now, karmada.bridge(tx), page, counts, karmada.count_pending(tx))
