"""Bindings as the web page shows them: lists by state, and all about one."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.backends.sql.relatives import relatives
from placement.model import kinds
from placement.model.binding import Binding
from placement.model.errors import NotFoundError
from placement.model.meta import UNREADABLE, Key
from placement.model.objects import Object
from placement.model.states import CALM, state_of
from placement.model.targets import BindingState
from placement.model.work import HistoryEntry
from placement.service.cluster_overview import no_such_cluster
from placement.store import bindings, clusters, history, listing, overview
from placement.store.binding_lists import BindingFilter, BindingRow, BindingsByState, target_clusters
from placement.store.db.database import Store, Transaction

__all__ = ["ANY_TROUBLE", "MOST_HISTORY", "BindingFilter", "binding_detail", "binding_list", "count_by_state"]

ANY_TROUBLE = "Needs attention"
MOST_HISTORY = 1000


class BindingList(NamedTuple):
    """`states` counts the bindings that the filter leaves, and `total` those of them in the state asked for."""

    rows: Sequence[BindingRow]
    states: Mapping[str, int]
    total: int
    ready_clusters: frozenset[str]


def binding_list(store: Store, wanted: BindingFilter, state: str, offset: int, limit: int) -> BindingList:
    """By state, those with something wrong first, and then by key. An empty `state` is for all."""
    with store.read() as tx:
        is_unknown = wanted.cluster and wanted.cluster not in {*clusters.names(tx), *target_clusters(tx)}
        if is_unknown:
            raise no_such_cluster(tx, wanted.cluster)
        by_state = BindingsByState(tx, wanted)
        counts = _in_order(by_state.counts())
        shown = {each: count for each, count in counts.items() if _is_asked_for(each, state)}
        rows: list[BindingRow] = []
        for each, count in shown.items():
            if offset < count and len(rows) < limit:
                rows += by_state.rows(each, offset, limit - len(rows))
            offset = max(0, offset - count)
        return BindingList(_marked(tx, rows), counts, sum(shown.values()), overview.ready_clusters(tx))


def count_by_state(store: Store) -> dict[str, int]:
    with store.read() as tx:
        return _in_order(BindingsByState(tx, BindingFilter()).counts())


def _is_asked_for(state: str, asked: str) -> bool:
    return state not in CALM if asked == ANY_TROUBLE else asked in ("", state)


def _in_order(counts: Mapping[str, int]) -> dict[str, int]:
    return {state: counts[state] for state in (*sorted(counts.keys() - set(CALM)), *CALM) if state in counts}


def _marked(tx: Transaction, rows: Sequence[BindingRow]) -> list[BindingRow]:
    """A row whose document is unreadable says so. Its columns still show what was last written."""
    stand_ins: dict[Key, Object] = {}
    for kind in kinds.BINDING_KINDS:
        stand_ins |= listing.unreadable_among(tx, kind.name, [row.key for row in rows])
    conditions = {key: each.condition(UNREADABLE) for key, each in stand_ins.items()}
    return [
        row._replace(state=UNREADABLE, message=condition.message) if (condition := conditions.get(row.key)) else row
        for row in rows
    ]


class BindingDetail(NamedTuple):
    stored: BindingState
    history: Sequence[HistoryEntry]
    """The latest MOST_HISTORY changes, newest first."""
    dependencies: Sequence[Binding]
    ready_clusters: frozenset[str]

    def state_of(self, binding: Binding) -> str:
        return state_of(binding, self.ready_clusters)


def binding_detail(store: Store, key: Key) -> BindingDetail:
    with store.read() as tx:
        state = bindings.states(tx, [key]).get(key)
        if state is None:
            raise NotFoundError(f'binding "{key}" not found')
        dependencies = [each.binding for each in relatives(tx, [state.binding])[key].dependencies]
        return BindingDetail(state, history.of(tx, key, MOST_HISTORY)[::-1], dependencies, overview.ready_clusters(tx))
