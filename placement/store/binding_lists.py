"""Bindings by their state, for lists. Nothing here reads a document, or more than a page of rows."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, case, func, literal_column, select, union

from placement.model.binding import SCHEDULED
from placement.model.meta import Key
from placement.model.states import CLUSTER_DOWN, GIVE_WAY_TO_CLUSTER_DOWN
from placement.store.db.transaction import Transaction
from placement.store.overview import ready_clusters
from placement.store.tables import bindings, targets

# Written out as in ix_bindings_state: a database uses a partial index only when it can see that the test matches.
_NOTABLE = bindings.c.state != literal_column("'Scheduled'")


class BindingFilter(NamedTuple):
    """Any of `namespaces`, with `text` in `namespace/name`, and a target on `cluster`. An empty part tests nothing."""

    namespaces: tuple[str, ...] = ()
    text: str = ""
    cluster: str = ""

    def tests(self) -> list[ColumnElement[bool]]:
        of = bindings.c
        tests: list[ColumnElement[bool]] = []
        if self.namespaces:
            tests.append(of.namespace.in_(self.namespaces))
        if self.text:
            tests.append((of.namespace + "/" + of.name).contains(self.text, autoescape=True))
        if self.cluster:
            tests.append(of.id.in_(select(targets.c.binding_id).where(targets.c.cluster == self.cluster)))
        return tests


class BindingRow(NamedTuple):
    """`message` and `since` are of the Scheduled condition, and None until it is decided."""

    key: Key
    state: str
    kind: str
    replicas: int | None
    priority: int
    message: str | None
    since: datetime | None
    targets: Mapping[str, int]
    """What must run now, by cluster, in order of name."""
    draining: Set[str]


class BindingsByState:
    """For one transaction. The states are those of the view `binding_overview`.

    That view looks at the targets of every binding. This starts from the few clusters that are down, and from an index
    of the few bindings that are anything but Scheduled.
    """

    def __init__(self, tx: Transaction, wanted: BindingFilter) -> None:
        self._tx, self._tests = tx, wanted.tests()
        down = target_clusters(tx) - ready_clusters(tx)
        stranded = select(targets.c.binding_id).where(tx.among(targets.c.cluster, down), targets.c.state == "Active")
        gives_way = bindings.c.state.in_(GIVE_WAY_TO_CLUSTER_DOWN) & bindings.c.id.in_(stranded)
        self._state = case((gives_way, CLUSTER_DOWN), else_=bindings.c.state)
        self._is_notable = bindings.c.id.in_(union(select(bindings.c.id).where(_NOTABLE).correlate(None), stranded))

    def counts(self) -> dict[str, int]:
        """Of the states that occur."""
        notable = select(self._state.label("state")).where(self._is_notable, *self._tests).subquery()
        query = select(notable.c.state, func.count()).group_by(notable.c.state)
        counts = {row[0]: row[1] for row in self._tx.execute(query)}
        total = self._tx.execute(select(func.count()).select_from(bindings).where(*self._tests)).scalar_one()
        rest = total - sum(counts.values())
        return counts | {SCHEDULED: rest} if rest else counts

    def rows(self, state: str, offset: int, limit: int) -> list[BindingRow]:
        """Some of those in one state, in order of key."""
        of = bindings.c
        is_in_it = ~self._is_notable if state == SCHEDULED else self._is_notable & (self._state == state)
        ids = select(of.id).where(is_in_it, *self._tests).order_by(of.namespace, of.name).offset(offset).limit(limit)
        chosen = list(self._tx.execute(ids).scalars())
        query: Select[*tuple[Any, ...]] = select(
            *of["id", "namespace", "name", "kind", "replicas", "priority", "message", "since"]
        )
        rows = self._tx.execute(query.where(self._tx.among(of.id, chosen)).order_by(of.namespace, of.name)).all()
        listed, draining = _listed_targets(self._tx, chosen)
        return [
            BindingRow(
                Key(namespace, name), state, kind, replicas, priority, message, since, listed[its_id], draining[its_id]
            )
            for its_id, namespace, name, kind, replicas, priority, message, since in rows
        ]


def target_clusters(tx: Transaction) -> set[str]:
    """Those that some target names. It hops along the index from one to the next, since each has thousands of rows."""
    cluster = targets.c.cluster
    first = select(func.min(cluster).label("name")).cte("names", recursive=True)
    following = select(func.min(cluster)).where(first.c.name < cluster).scalar_subquery()
    names = first.union_all(select(following).where(first.c.name.is_not(None)))
    return set(tx.execute(select(names.c.name).where(names.c.name.is_not(None))).scalars())


def _listed_targets(tx: Transaction, ids: Iterable[int]) -> tuple[dict[int, dict[str, int]], dict[int, set[str]]]:
    """By binding id: the replicas of each cluster, and which of the clusters are draining."""
    of = targets.c
    query = select(of.binding_id, of.cluster, of.replicas, of.state).order_by(of.cluster)
    listed: dict[int, dict[str, int]] = defaultdict(dict)
    draining: dict[int, set[str]] = defaultdict(set)
    for its_id, cluster, replicas, state in tx.execute(
        query.where(tx.among(of.binding_id, ids), of.state != "Nominated")
    ):
        listed[its_id][cluster] = replicas
        if state == "Draining":
            draining[its_id].add(cluster)
    return listed, draining
