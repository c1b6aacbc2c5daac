"""Keeps what a workload needs wherever the workload is.

A dependency's `requiredBy` holds a copy of each parent's active and draining targets. Its own targets are those of
its placement, if it has one, and those that it *inherits* from these copies. A parent's plan carries a plan for each
dependency that it changes, so that the two are committed together.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED, Binding
from placement.model.binding_parts import BindingSnapshot, TargetCluster
from placement.model.dependencies import declares, needs, parent_key, some_of
from placement.model.meta import Key, without_condition
from placement.model.moves import MOVE_STALLED
from placement.model.targets import BindingState, Target
from placement.planning.outcomes import Outcome, recorded


class Parents(NamedTuple):
    """What a dependency records of the bindings that need it."""

    entries: Mapping[Key, BindingSnapshot]
    declared_by: frozenset[str]
    """The names of those that declare it. The others came with an imported `requiredBy`."""
    awaited: frozenset[Key] = frozenset()
    """Those with no targets yet, for whose sake it leaves no cluster. This is worked out anew, and not recorded."""

    @classmethod
    def as_recorded(cls, dependency: Binding) -> "Parents":
        entries = {parent_key(dependency, entry): entry for entry in dependency.spec.required_by}
        return cls(entries, frozenset(dependency.status.extensions.declared_by))

    def without(self, gone: Iterable[Key]) -> "Parents":
        keys = set(gone)
        entries = {key: entry for key, entry in self.entries.items() if key not in keys}
        return Parents(entries, self.declared_by - {key.name for key in keys}, self.awaited - keys)

    def brought_up_to_date(self, dependency: Binding, parents: Iterable[Binding]) -> "Parents":
        """With a new entry for each of these bindings that needs it, and none for each that does not."""
        entries, declared_by, unplaced = dict(self.entries), set(self.declared_by), []
        for parent in parents:
            if not needs(parent, dependency):
                entries.pop(parent.key, None)
                declared_by.discard(parent.key.name)
                continue
            entries[parent.key] = _entry_for(parent)
            if declares(parent, dependency):
                declared_by.add(parent.key.name)
            if not (entries[parent.key].clusters or parent.spec.only_follows):
                unplaced.append(parent)
        # One that fits nowhere must not pin a shared Secret to every cluster that its other parents have left.
        is_needed_somewhere = any(entry.clusters for entry in entries.values())
        awaited = {each.key for each in unplaced if _is_still_to_be_decided(each) or not is_needed_somewhere}
        return Parents(entries, frozenset(declared_by), frozenset(awaited))

    def on(self, cluster: str) -> "Parents":
        """Only those that are on this cluster."""
        elsewhere = [key for key, entry in self.entries.items() if all(each.name != cluster for each in entry.clusters)]
        return self.without(elsewhere)

    @property
    def clusters(self) -> set[str]:
        return {target.name for entry in self.entries.values() for target in entry.clusters}

    def __str__(self) -> str:
        return some_of(sorted(self.entries))


def current_parents(dependency: Binding, stored: Sequence[Binding]) -> Parents:
    """`stored` has every binding that may be its parent. An imported entry whose parent is not among them stays."""
    return Parents.as_recorded(dependency).brought_up_to_date(dependency, stored)


def own_part(state: BindingState) -> BindingState:
    """The binding without the targets that it only inherits. This is what its own placement is decided on."""
    inherited = state.binding.status.extensions.inherited
    if not inherited:
        return state
    spec = state.binding.spec
    held = {name: count for name, count in spec.held.items() if name not in inherited}
    rows = {name: row for name, row in state.targets.items() if name not in inherited}
    return BindingState(
        state.binding.replace(spec=spec.with_targets(held, spec.graceful_eviction_tasks)), rows, state.usage
    )


def following(
    state: BindingState, own: BindingState, parents: Parents, existing: Container[str], now: datetime
) -> BindingState:
    """The dependency with its own targets as in `own` and with all of its parents', or `state` if that is the same.

    A cluster that is not among `existing` is not added. If it is a target already it stays, as it does for the parent.
    """
    wanted = {name for name in parents.clusters if name in existing or name in state.targets}
    # A renamed workload is a new parent, whose claim must not be removed before it is placed.
    # A suspended dependency still gains clusters, or its parents' new pods could not start.
    loses_nothing = parents.awaited or state.binding.spec.suspended
    if loses_nothing:
        wanted |= _inherited(state.binding)
    if state.binding.spec.only_follows:
        new = _only_on(state, wanted, parents, now)
    else:
        new = _also_on(own, wanted)
    new = _with_parents_recorded(new, parents, only_follows=state.binding.spec.only_follows)
    return state if (new.binding, new.targets) == (state.binding, state.targets) else new


def without_parents(
    state: BindingState, gone: Iterable[Key], remaining: Sequence[Binding], now: datetime
) -> BindingState:
    """The dependency once these parents have been deleted. Of the `remaining`, some may not be on its record yet."""
    dependency, deleted = state.binding, set(gone)
    others = [parent for parent in remaining if parent.key not in deleted]
    parents = Parents.as_recorded(dependency).without(deleted).brought_up_to_date(dependency, others)
    return following(state, own_part(state), parents, (), now)


def decision_of_a_follower(clusters: Iterable[str], parents: Parents) -> Decision:
    """What stands as the decision of a binding that has no placement of its own."""
    targets = dict.fromkeys(sorted(clusters), 0)
    if targets:
        return Decision("Success", f"It is wherever what needs it is: {parents}.", targets)
    if parents.entries:
        return Decision("NoClusterFit", f"What needs it has no targets: {parents}.", targets)
    return Decision("Success", "Nothing needs it, so it has no targets.", targets)


def awaits_its_parents(dependency: Binding, stored: Sequence[Binding]) -> bool:
    """Whether a new follower's parents are all still to be decided. The first of their plans then decides it too."""
    if dependency.condition(SCHEDULED) or dependency.spec.clusters or not stored:
        return False
    undecided = [parent for parent in stored if _is_still_to_be_decided(parent)]
    all_are_stored = len(undecided) >= len(dependency.spec.required_by)
    return all_are_stored and len(undecided) == len(stored) and any(needs(parent, dependency) for parent in stored)


def _is_still_to_be_decided(parent: Binding) -> bool:
    return not (parent.condition(SCHEDULED) or parent.spec.clusters or parent.spec.suspended)


def _inherited(dependency: Binding) -> set[str]:
    return set(dependency.spec.held if dependency.spec.only_follows else dependency.status.extensions.inherited)


def _entry_for(parent: Binding) -> BindingSnapshot:
    """A copy of its active and draining targets, those that it inherits included."""
    draining = [
        TargetCluster(name=task.from_cluster).updated(replicas=task.replicas or 0)
        for task in parent.spec.graceful_eviction_tasks
    ]
    by_name = {target.name: target for target in (*draining, *parent.spec.clusters)}
    clusters = tuple(by_name[name] for name in sorted(by_name))
    return BindingSnapshot(name=parent.key.name).replace(namespace=parent.key.namespace, clusters=clusters)


def _only_on(state: BindingState, clusters: set[str], parents: Parents, now: datetime) -> BindingState:
    """It never drains: its parents do, and it stays for as long as they take."""
    extensions = state.binding.status.extensions.updated(inherited=tuple(sorted(clusters)), arriving=(), moving=None)
    return recorded(state, Outcome(decision_of_a_follower(clusters, parents), (), extensions), now)


def _also_on(own: BindingState, clusters: set[str]) -> BindingState:
    """A plain resource that is leaving a parent's cluster inherits it instead, and then goes when the parent does."""
    binding, spec = own.binding, own.binding.spec
    held, tasks = spec.held, spec.graceful_eviction_tasks
    has_replicas_there = {task.from_cluster for task in tasks if task.replicas}
    inherited = sorted(clusters - held.keys() - has_replicas_there)
    tasks = tuple(task for task in tasks if task.from_cluster not in inherited)

    status = binding.status.updated(extensions=binding.status.extensions.updated(inherited=tuple(inherited)))
    if spec.graceful_eviction_tasks and not tasks:
        status = status.updated(
            extensions=status.extensions.updated(arriving=(), moving=None),
            conditions=without_condition(status.conditions, MOVE_STALLED),
        )
    if inherited:
        spec = spec.with_targets(held | dict.fromkeys(inherited, 0), tasks)
    rows = {**own.targets, **dict.fromkeys(inherited, Target(0))}
    return BindingState(binding.replace(spec=spec, status=status), rows, own.usage)


def _with_parents_recorded(state: BindingState, parents: Parents, *, only_follows: bool) -> BindingState:
    binding = state.binding
    spec = binding.spec.updated(required_by=tuple(parents.entries[key] for key in sorted(parents.entries)))
    if only_follows and not parents.entries:
        # With neither a placement nor a parent it would count as a resource that goes everywhere.
        spec = spec.updated(extensions=spec.extensions.updated(attached=True))
    extensions = binding.status.extensions.updated(declared_by=tuple(sorted(parents.declared_by)))
    new = binding.updated(spec=spec, status=binding.status.updated(extensions=extensions))
    return BindingState(new, state.targets, state.usage)
