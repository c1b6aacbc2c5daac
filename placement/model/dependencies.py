"""Which binding needs which. A *parent* is a binding that needs another one, its *dependency*, wherever it runs.

A parent declares its dependencies by resource, in `extensions.dependencies`. A binding imported from Karmada has only
the other side: its `requiredBy` names its parents.
"""

from collections.abc import Iterable

from placement.model.binding import Binding
from placement.model.binding_parts import BindingSnapshot
from placement.model.inventory import Workload
from placement.model.meta import Key

_MOST_NAMED = 5


def declared_resources(parent: Binding) -> set[Workload]:
    """The resources that it says it needs, named as `Binding.workload` names a binding's own."""
    declared = parent.spec.extensions.dependencies
    if not declared or parent.spec.propagate_deps is False:
        return set()
    namespace = parent.workload_namespace
    return {Workload(namespace, each.name, each.api_version.rpartition("/")[0], each.kind) for each in declared}


def parent_key(dependency: Binding, entry: BindingSnapshot) -> Key:
    """An entry of `requiredBy` that gives no namespace is in the dependency's own."""
    return Key(entry.namespace or dependency.metadata.namespace, entry.name)


def listed_parents(dependency: Binding) -> set[Key]:
    return {parent_key(dependency, entry) for entry in dependency.spec.required_by}


def parents_on(dependency: Binding, cluster: str) -> list[Key]:
    """Those that it lists as being on this cluster."""
    there = [entry for entry in dependency.spec.required_by if any(each.name == cluster for each in entry.clusters)]
    return [parent_key(dependency, entry) for entry in there]


def some_of(subjects: Iterable[object]) -> str:
    """Names the first few, each once, and counts the rest. One Secret may have thousands of parents."""
    names = list(dict.fromkeys(map(str, subjects)))
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def declares(parent: Binding, dependency: Binding) -> bool:
    """Only a plain resource of the same namespace can be declared. A workload is placed by its own rules."""
    same_namespace = parent.metadata.namespace == dependency.metadata.namespace
    return same_namespace and not dependency.spec.is_workload and dependency.workload in declared_resources(parent)


def needs(parent: Binding, dependency: Binding) -> bool:
    if parent.key == dependency.key:
        return False
    if declares(parent, dependency):
        return True
    if parent.key not in listed_parents(dependency):
        return False
    if parent.unreadable:  # What it declares is not known, and doubt removes nothing.
        return True
    was_declared = parent.key.name in dependency.status.extensions.declared_by
    speaks_for_itself = parent.spec.extensions.dependencies is not None or parent.spec.propagate_deps is False
    return not (was_declared or speaks_for_itself)
