"""Works out which of a set's bindings are to be deleted, and which have to stay. It reads, and writes nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.manifests.omissions import Unbound
from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, listed_parents, needs
from placement.model.errors import InputError, Problem
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.propagation.names import Identity, identity_of
from placement.service.partial_files import needs_of_an_unseen_pod
from placement.service.uncounting import dropped_needs, stops_being_counted, way_to_count
from placement.store import bindings, dependencies, sets
from placement.store.db.database import Transaction
from placement.store.sets import Membership


class Kept(NamedTuple):
    """A binding that a set no longer makes, and why it is not deleted."""

    binding: Binding
    reason: str


@dataclass(frozen=True, slots=True)
class Pruning:
    """What becomes of the bindings that a set no longer makes. Each list is in order of key."""

    deleted: Sequence[Binding] = ()
    kept: Sequence[Kept] = ()
    ended: Sequence[Membership] = ()
    """The memberships of those that live on in another set. The rest of `kept` stay, for a later prune to delete."""


def plan_pruning(
    tx: Transaction, dropped: Collection[Membership], given: Sequence[Binding] = (), unbound: Sequence[Unbound] = ()
) -> Pruning:
    """`dropped` are the memberships that the set gives up, and `given` the bindings that are applied along with that.

    Raises InputError if a binding would be deleted although its resource is among the `unbound`, or because a
    workload that needs it is no longer read as one.
    """
    stale = bindings.by_key(tx, {each.key for each in dropped})
    other_sets = _other_sets(tx, dropped)
    reasons = {key: f"it is also in set {', '.join(names)}" for key, names in other_sets.items()}
    orphans = {key: binding for key, binding in stale.items() if key not in reasons}
    in_files = _still_in_files(orphans.values(), given, unbound)
    _require_no_lost_policy(orphans, in_files)

    for key, binding in orphans.items():
        if binding.unreadable:
            reasons[key] = "it cannot be read, so what needs it is not known; delete it by name"
    unwanted = {key: binding for key, binding in orphans.items() if key not in reasons}
    for key, parent in _still_needed(tx, unwanted, given).items():
        reasons[key] = f"{parent} needs it"
    deleted = [stale[key] for key in sorted(stale) if key not in reasons]
    _require_no_lost_flag(tx, deleted, given, in_files)
    _require_no_lost_description(tx, deleted, given)

    return Pruning(
        deleted=deleted,
        kept=[Kept(stale[key], reasons[key]) for key in sorted(reasons)],
        ended=[each for each in dropped if each.key in other_sets],
    )


def _other_sets(tx: Transaction, dropped: Collection[Membership]) -> dict[Key, list[str]]:
    """The sets that each of these bindings would still be in."""
    remaining = set(sets.of_bindings(tx, {each.key for each in dropped})).difference(dropped)
    found = defaultdict(list)
    for each in sorted(remaining):
        found[each.key].append(f"{each.set_name} (-n {each.scope})" if each.scope else each.set_name)
    return found


def _still_in_files(
    stale: Collection[Binding], given: Sequence[Binding], unbound: Sequence[Unbound]
) -> dict[Key, Unbound]:
    """The resource of each stale binding whose manifest is in the files, though they give it no binding."""
    if not (stale and unbound):
        return {}
    resources = {}
    for each in unbound:
        resources[each.namespace, Identity.of(each.api_version.rpartition("/")[0], each.kind, each.name)] = each
    for binding in given:  # The files may hold both a manifest and a ready-made binding for it.
        resources.pop((binding.key.namespace, identity_of(binding)), None)
    found = {binding.key: resources.get((binding.key.namespace, identity_of(binding))) for binding in stale}
    return {key: resource for key, resource in found.items() if resource}


def _require_no_lost_policy(stale: Mapping[Key, Binding], in_files: Mapping[Key, Unbound]) -> None:
    """A resource that is still there has most likely lost its policy by mistake, as through a mistyped label."""
    problems = []
    for key, resource in sorted(in_files.items()):
        had_a_policy = not stale[key].spec.only_follows
        if had_a_policy:
            message = (
                f"{resource.kind} {resource.name} is still in the files but no policy gives it a binding, so "
                f"{key} would be pruned; restore its policy, remove its manifest, or delete the binding by name"
            )
            problems.append(Problem(message, place=resource.place))
    if problems:
        raise InputError(problems)


def _require_no_lost_flag(
    tx: Transaction, deleted: Sequence[Binding], given: Sequence[Binding], in_files: Mapping[Key, Unbound]
) -> None:
    """To a dependency that has no policy, its parent's `propagateDeps` is one. The parent's pods may still use it."""
    at_risk = [binding for binding in deleted if binding.key in in_files]
    if not at_risk:
        return
    declaring = dependencies.declaring(tx, {binding.workload for binding in at_risk})
    without_the_flag = {binding.key for binding in given if not binding.spec.propagate_deps}
    problems = []
    for binding in at_risk:
        resource, parents = in_files[binding.key], without_the_flag.intersection(declaring.get(binding.workload, ()))
        if parents:
            message = (
                f"{resource.kind} {resource.name} is still in the files but {min(parents)} has lost propagateDeps, so "
                f"{binding.key} would be pruned; restore that, give it a policy, or delete the binding by name"
            )
            problems.append(Problem(message, place=resource.place))
    if problems:
        raise InputError(problems)


def _require_no_lost_description(tx: Transaction, deleted: Sequence[Binding], given: Sequence[Binding]) -> None:
    """Only its kind's description finds what a workload names outside a pod template. Its pods still use that."""
    plain = {binding.key: binding for binding in given if not binding.spec.is_workload}
    if not (deleted and plain):
        return
    declaring = dependencies.declaring(tx, {binding.workload for binding in deleted})
    stored = bindings.by_key(tx, plain.keys() & set().union(*declaring.values()))
    lost = {key: dropped_needs(old, plain[key]) for key, old in stored.items() if stops_being_counted(old, plain[key])}
    problems = []
    for binding in deleted:
        parents = [key for key in declaring.get(binding.workload, ()) if binding.workload in lost.get(key, ())]
        if parents:
            parent = plain[min(parents)]
            message = (
                f"{parent.key} would turn from a counted workload into a plain resource, so {binding.key}, which it "
                f"needs, would be pruned; {way_to_count(parent)} or, if you mean it, apply once without --prune"
            )
            problems.append(Problem(message))
    if problems:
        raise InputError(problems)


def _still_needed(tx: Transaction, unwanted: Mapping[Key, Binding], given: Sequence[Binding]) -> dict[Key, Key]:
    """For each unwanted binding that a remaining one needs, one such parent. What is kept keeps what it needs too."""
    parents = _parents(tx, unwanted, given)
    needed: dict[Key, Key] = {}
    while True:
        to_be_deleted = unwanted.keys() - needed.keys()
        remaining = {key: parents[key] - to_be_deleted for key in to_be_deleted}
        newly_needed = {key: min(keys) for key, keys in remaining.items() if keys}
        if not newly_needed:
            return needed
        needed |= newly_needed


def _parents(tx: Transaction, unwanted: Mapping[Key, Binding], given: Sequence[Binding]) -> dict[Key, set[Key]]:
    """The bindings that need each of the unwanted ones, once `given` are applied."""
    if not unwanted:
        return {}
    declaring: dict[Workload, list[Key]] = defaultdict(list)
    declaring |= dependencies.declaring(tx, {binding.workload for binding in unwanted.values()})
    for binding in given:
        for resource in declared_resources(binding):
            declaring[resource].append(binding.key)

    candidates = {key: listed_parents(binding).union(declaring[binding.workload]) for key, binding in unwanted.items()}
    stored = bindings.by_key(tx, set().union(*candidates.values()))
    applied = stored | {binding.key: binding for binding in given}

    def keeps(parent: Key, dependency: Binding) -> bool:
        if parent not in applied:
            return False
        unseen = needs_of_an_unseen_pod(stored[parent], applied[parent]) if parent in stored else ()
        return dependency.workload in unseen or needs(applied[parent], dependency)

    return {key: {parent for parent in keys if keeps(parent, unwanted[key])} for key, keys in candidates.items()}
