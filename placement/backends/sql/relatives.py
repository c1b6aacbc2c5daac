"""Finds the parents and the dependencies of many bindings at once, so that planning costs no query for each."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, listed_parents
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.store import bindings, dependencies
from placement.store.db.database import Transaction


class Relatives(NamedTuple):
    """In order of key. Either side may hold a binding that turns out not to be related any more."""

    parents: Sequence[Binding] = ()
    dependencies: Sequence[BindingState] = ()


_NONE = Relatives()


def relatives(tx: Transaction, among: Sequence[Binding]) -> Mapping[Key, Relatives]:
    parent_keys, dependency_keys = _parent_keys(tx, among), _dependency_keys(tx, among)
    parents = bindings.by_key(tx, set().union(*parent_keys.values()))
    states = bindings.states(tx, set().union(*dependency_keys.values()))
    found = dict.fromkeys((binding.key for binding in among), _NONE)
    for key in parent_keys.keys() | dependency_keys.keys():
        found[key] = Relatives(
            [parents[each] for each in sorted(parent_keys.get(key, ())) if each in parents],
            [states[each] for each in sorted(dependency_keys.get(key, ()))],
        )
    return found


def _parent_keys(tx: Transaction, among: Sequence[Binding]) -> dict[Key, set[Key]]:
    found = {binding.key: listed_parents(binding) for binding in among if binding.spec.required_by}
    plain = [binding for binding in among if not binding.spec.is_workload]
    declaring = dependencies.declaring(tx, {binding.workload for binding in plain})
    for binding in plain:
        if binding.workload in declaring:
            found.setdefault(binding.key, set()).update(declaring[binding.workload])
    return found


def _dependency_keys(tx: Transaction, among: Sequence[Binding]) -> dict[Key, set[Key]]:
    found = {key: set(keys) for key, keys in dependencies.listing(tx, [binding.key for binding in among]).items()}
    declared = {binding.key: declared_resources(binding) for binding in among if binding.spec.extensions.dependencies}
    of_resource = dependencies.of_resources(tx, set().union(*declared.values()))
    for key, resources in declared.items():
        for resource in resources:
            found.setdefault(key, set()).update(of_resource.get(resource, ()))
    return found
