"""What the web page and the metrics show of the fleet."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from placement.backends.sql import health
from placement.model import kinds
from placement.model.comparisons import Difference
from placement.model.federated_quota import Cap
from placement.model.meta import Key
from placement.service.cluster_overview import ResourceTotals
from placement.store import karmada, listing, moves, overview, quotas, rebalances
from placement.store.binding_lists import BindingFilter
from placement.store.db.database import Store, Transaction
from placement.store.karmada import BridgeRow
from placement.store.moves import MoveRow
from placement.store.overview import ClusterRow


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
    bindings: int
    waiting: Mapping[str | None, int]
    queued: int
    queued_since: datetime | None
    scheduler_active: bool
    evictions_paused: bool
    unreadable: Mapping[str, int]
    """By kind, how many of the objects that this process has tried to read are unreadable."""
    moves: int
    stalled_moves: int
    karmada: KarmadaVitals | None = None


def vitals(store: Store) -> Vitals:
    paused = health.evictions_paused(store)
    with store.read() as tx:
        queued, queued_since = overview.pending_work(tx)
        under_way, stalled = moves.count(tx)
        return Vitals(
            now=tx.now,
            clusters=overview.cluster_rows(tx),
            bindings=overview.count_bindings(tx),
            waiting=overview.count_waiting(tx),
            queued=queued,
            queued_since=queued_since,
            scheduler_active=overview.scheduler_active(tx),
            evictions_paused=paused,
            unreadable={kind: len(listing.known_unreadable(tx, kind)) for kind in kinds.KINDS},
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


def unreadable_keys(store: Store) -> dict[str, list[Key]]:
    """By kind, the objects that this process has tried to read, and could not."""
    with store.read() as tx:
        return {kind: sorted(listing.known_unreadable(tx, kind)) for kind in kinds.KINDS}


class Alarms(NamedTuple):
    """What casts doubt on every page."""

    now: datetime
    scheduler_active: bool
    evictions_paused: bool
    karmada_doubt: str


def alarms(store: Store) -> Alarms:
    paused = health.evictions_paused(store)
    with store.read() as tx:
        bridge = karmada.bridge(tx)
        return Alarms(tx.now, overview.scheduler_active(tx), paused, bridge.doubt(tx.now) if bridge else "")


class MoveList(NamedTuple):
    rows: Sequence[MoveRow]
    total: int
    stalled: int
    draining: Sequence[str]
    """The clusters that are."""
    pending_steps: int
    """Of a rebalance."""


def move_list(store: Store, wanted: BindingFilter, offset: int, limit: int) -> MoveList:
    with store.read() as tx:
        rows, (total, stalled) = moves.page(tx, wanted.tests(), offset, limit), moves.count(tx, wanted.tests())
        return MoveList(rows, total, stalled, overview.draining_clusters(tx), rebalances.progress(tx).pending)


class CapRow(NamedTuple):
    namespace: str
    cap: Cap
    totals: ResourceTotals
    waiting: int
    """How many bindings of the namespace wait for quota."""


def cap_list(store: Store, namespaces: Collection[str]) -> list[CapRow]:
    """The caps of these namespaces, or with none given of all. The fullest come first."""
    with store.read() as tx:
        accounts, waiting = quotas.accounts(tx, namespaces or None), overview.count_over_quota(tx)
    rows = [
        CapRow(namespace, cap, ResourceTotals(cap.hard, account.used[cap.scope], 0), waiting.get(namespace, 0))
        for namespace, account in accounts.items()
        for cap in account.all_caps
    ]
    return sorted(rows, key=lambda row: (row.totals.free_share, row.namespace, row.cap))


class DifferenceList(NamedTuple):
    """The last comparison with Karmada. `counts` is by kind."""

    bridge: BridgeRow | None
    rows: Sequence[Difference]
    counts: Counter[str]
    pending: int


def difference_list(store: Store, namespaces: Collection[str]) -> DifferenceList:
    with store.read() as tx:
        found = [each for each in karmada.load_differences(tx) if not namespaces or each.key.namespace in namespaces]
        found.sort(key=lambda each: each.rank)
        counts = Counter[str](each.kind for each in found)
        return DifferenceList(karmada.bridge(tx), found, counts, karmada.count_pending(tx))
