"""Where the store keeps each registered kind, and how it loads objects of that kind."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Table, true

from placement.model import kinds
from placement.model.meta import Key
from placement.model.objects import Object
from placement.store import bindings, clusters, quotas, tables
from placement.store.db.transaction import Transaction


@dataclass(frozen=True, slots=True, eq=False)
class KindTable:
    """One kind's table, which has the columns `name`, `document`, `checksum` and perhaps `namespace`."""

    table: Table
    own_rows: ColumnElement[bool]
    """Picks this kind's rows, where kinds share a table."""
    also_checksummed: tuple[str, ...]
    """The columns that `checksum` covers after `document`."""
    labels: Table
    """Has a row with `key` and `value` for each label."""
    own_labels: ColumnElement[bool]
    """Joins `labels` to `table`."""
    load: Callable[[Transaction, Sequence[Key]], Mapping[Key, Object]]
    """The objects that have these keys, less those that do not exist, with stand-ins for the unreadable."""


def _bindings_where(own_rows: ColumnElement[bool]) -> KindTable:
    return KindTable(
        table=tables.bindings,
        own_rows=own_rows,
        also_checksummed=("footprint",),
        labels=tables.binding_labels,
        own_labels=tables.binding_labels.c.binding_id == tables.bindings.c.id,
        load=bindings.by_key,
    )


_TABLES = {
    kinds.CLUSTER.name: KindTable(
        table=tables.clusters,
        own_rows=true(),
        also_checksummed=(),
        labels=tables.cluster_labels,
        own_labels=tables.cluster_labels.c.cluster == tables.clusters.c.name,
        load=clusters.by_key,
    ),
    kinds.RESOURCE_BINDING.name: _bindings_where(tables.bindings.c.namespace != ""),
    kinds.CLUSTER_RESOURCE_BINDING.name: _bindings_where(tables.bindings.c.namespace == ""),
    kinds.FEDERATED_QUOTA.name: KindTable(
        table=tables.quotas,
        own_rows=true(),
        also_checksummed=(),
        labels=tables.quota_labels,
        own_labels=(tables.quota_labels.c.namespace == tables.quotas.c.namespace)
        & (tables.quota_labels.c.name == tables.quotas.c.name),
        load=quotas.by_key,
    ),
}


def table_of(kind: str) -> KindTable:
    if kind not in _TABLES:
        raise kinds.UnregisteredKindError(kind, __name__)
    return _TABLES[kind]
