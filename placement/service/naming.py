"""Gives the bindings from files the names under which they are stored. `propagation/names.py` has the rules."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.model.binding import Binding
from placement.model.dependencies import parent_key
from placement.model.meta import Key
from placement.model.objects import Object
from placement.propagation.names import Identity, identity_of, new_keys, possible_keys, renamed
from placement.store import bindings
from placement.store.db.database import Store, Transaction
from placement.store.db.transaction import chunks


class Named(NamedTuple):
    """Objects in the order given, and the keys of those among them that give no replica count."""

    objects: list[Object]
    unsized: frozenset[Key]


def as_stored(tx: Transaction, objects: Sequence[Object], unsized: Collection[Key] = ()) -> Named:
    """The objects under the names that they have in the database, or will get there."""
    stored: dict[Key, Identity] = {}
    for chunk in chunks(_bindings_among(objects), bindings.BINDINGS_A_STEP):
        found = bindings.resources(tx, [key for binding in chunk for key in possible_keys(binding)])
        stored |= {key: Identity.of(each.group, each.kind, each.name) for key, each in found.items()}
    return _named(objects, unsized, stored)


def as_in_store(store: Store, objects: Sequence[Object]) -> list[Object]:
    """As `as_stored`, for a caller that holds no transaction."""
    with store.read() as tx:
        return as_stored(tx, objects).objects


def as_among(existing: Iterable[Object], objects: Sequence[Object], unsized: Collection[Key] = ()) -> Named:
    """As `as_stored`, with other objects in place of the database."""
    return _named(objects, unsized, {binding.key: identity_of(binding) for binding in _bindings_among(existing)})


def _bindings_among(objects: Iterable[Object]) -> list[Binding]:
    return [each for each in objects if isinstance(each, Binding)]


def _named(objects: Sequence[Object], unsized: Collection[Key], stored: Mapping[Key, Identity]) -> Named:
    moves = new_keys(_bindings_among(objects), stored)
    if not moves:
        return Named(list(objects), frozenset(unsized))
    moved = [_moved(each, moves) if isinstance(each, Binding) else each for each in objects]
    return Named(moved, frozenset(moves.get(key, key) for key in unsized))


def _moved(binding: Binding, moves: Mapping[Key, Key]) -> Binding:
    """The binding with its new name, and with those of the parents that it lists."""
    entries = []
    for entry in binding.spec.required_by:
        parent = parent_key(binding, entry)
        entries.append(entry.updated(name=moves.get(parent, parent).name))
    binding = binding.updated(spec=binding.spec.updated(required_by=tuple(entries)))
    return renamed(binding, moves.get(binding.key, binding.key).name)
