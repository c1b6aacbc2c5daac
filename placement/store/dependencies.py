"""The tables `needs` and `required_by`. They repeat what bindings' documents say of each other, to be searched by."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from sqlalchemy import ColumnElement, and_, exists, or_, select

from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, listed_parents
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, needs, required_by


def put(tx: Transaction, writes: Mapping[int, tuple[Binding | None, Binding]]) -> None:
    """Each write is by binding id: what was stored, if anything, and what replaces it."""
    redeclared, relisted = {}, {}
    for binding_id, (old, new) in writes.items():
        rewrite_all = old is not None and old.unreadable
        declared, parents = declared_resources(new), listed_parents(new)
        if rewrite_all or declared != (declared_resources(old) if old else set()):
            redeclared[binding_id] = declared
        if rewrite_all or parents != (listed_parents(old) if old else set()):
            relisted[binding_id] = parents

    if redeclared:
        tx.execute(needs.delete().where(tx.among(needs.c.binding_id, redeclared)))
        columns = ("namespace", "name", "api_group", "kind")
        rows = [
            dict(zip(columns, each, strict=True), binding_id=its_id)
            for its_id in redeclared
            for each in redeclared[its_id]
        ]
        tx.insert_many(needs, rows)
    if relisted:
        tx.execute(required_by.delete().where(tx.among(required_by.c.binding_id, relisted)))
        rows = [{**key._asdict(), "binding_id": its_id} for its_id in relisted for key in relisted[its_id]]
        tx.insert_many(required_by, rows)


def declaring(tx: Transaction, resources: Collection[Workload]) -> dict[Workload, list[Key]]:
    """The bindings that say they need each of these resources."""
    if not resources:
        return {}
    resource = needs.c["namespace", "name", "api_group", "kind"]
    query = select(*resource, bindings.c.namespace, bindings.c.name).join_from(needs, bindings)
    names = {(each.name, each.namespace) for each in resources}
    found = defaultdict(list)
    for row in tx.execute(query.where(tx.among_rows([needs.c.name, needs.c.namespace], names))):
        found[Workload(*row[:4])].append(Key(*row[4:]))
    return found


def of_resources(tx: Transaction, resources: Collection[Workload]) -> dict[Workload, list[Key]]:
    """The bindings of each of these plain resources."""
    if not resources:
        return {}
    of = bindings.c
    query = select(of.workload_namespace, of.workload_name, of.api_group, of.kind, of.namespace, of.name)
    names = {(each.name, each.namespace) for each in resources}
    query = query.where(of.replicas.is_(None), tx.among_rows([of.workload_name, of.workload_namespace], names))
    found = defaultdict(list)
    for row in tx.execute(query):
        found[Workload(*row[:4])].append(Key(*row[4:]))
    return found


def listing(tx: Transaction, parents: Collection[Key]) -> dict[Key, list[Key]]:
    """The bindings whose `requiredBy` names each of these."""
    if not parents:
        return {}
    query = select(required_by.c.namespace, required_by.c.name, bindings.c.namespace, bindings.c.name)
    query = query.join_from(required_by, bindings).where(tx.among_keys(required_by, parents))
    found = defaultdict(list)
    for row in tx.execute(query):
        found[Key(*row[:2])].append(Key(*row[2:]))
    return found


def has_dependencies() -> ColumnElement[bool]:
    """A test of a row of `bindings`."""
    names_it = and_(required_by.c.namespace == bindings.c.namespace, required_by.c.name == bindings.c.name)
    return or_(exists().where(needs.c.binding_id == bindings.c.id), exists().where(names_it))
