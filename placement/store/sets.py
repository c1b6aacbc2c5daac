"""The table `binding_sets`. It lies outside the documents, so that no edit of a binding can forge or lose a row."""

from collections.abc import Collection
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from placement.model.meta import Key
from placement.store import targets
from placement.store.db.transaction import Transaction
from placement.store.tables import binding_sets, bindings


class Membership(NamedTuple):
    """A binding was applied as part of a set."""

    key: Key
    set_name: str
    scope: str
    """The namespace that the apply was limited to, or nothing."""


class SetSize(NamedTuple):
    name: str
    scope: str
    bindings: int


def members(tx: Transaction, set_name: str) -> list[Membership]:
    return _where(tx, binding_sets.c.name == set_name)


def of_bindings(tx: Transaction, keys: Collection[Key]) -> list[Membership]:
    return _where(tx, tx.among_keys(bindings, keys)) if keys else []


def sizes(tx: Transaction, namespaces: Collection[str] = ()) -> list[SetSize]:
    """Every set that has a binding, in these namespaces if any are given. Once for each scope, in order of name."""
    named = binding_sets.c["name", "scope"]
    query = select(*named, func.count()).group_by(*named).order_by(*named)
    if namespaces:
        query = query.join_from(binding_sets, bindings).where(bindings.c.namespace.in_(namespaces))
    return [SetSize(*row) for row in tx.execute(query)]


def add(tx: Transaction, new: Collection[Membership]) -> None:
    columns = ("binding_id", "name", "scope")
    tx.insert_many(binding_sets, [dict(zip(columns, row, strict=True)) for row in _rows(tx, new)])


def remove(tx: Transaction, ended: Collection[Membership]) -> None:
    tx.delete_many(binding_sets, _rows(tx, ended))


def _where(tx: Transaction, test: ColumnElement[bool]) -> list[Membership]:
    query = select(bindings.c.namespace, bindings.c.name, binding_sets.c.name, binding_sets.c.scope)
    rows = tx.execute(query.join_from(binding_sets, bindings).where(test)).all()
    return sorted(Membership(Key(namespace, name), set_name, scope) for namespace, name, set_name, scope in rows)


def _rows(tx: Transaction, memberships: Collection[Membership]) -> list[tuple[int, str, str]]:
    if not memberships:
        return []
    ids = targets.binding_ids(tx, [each.key for each in memberships])
    return [(ids[each.key], each.set_name, each.scope) for each in memberships]
