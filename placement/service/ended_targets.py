"""Tells the targets that remain only as the record of a Job that has finished.

A finished Job blocks no drain, so its cluster may be deleted. Its target stays, or the Job would be placed again, and
so do the targets that its dependencies inherit from it.
"""

from placement.model.dependencies import parents_on
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.store import bindings
from placement.store.db.database import Transaction


def has_ended_on(tx: Transaction, key: Key, cluster: str) -> bool:
    """Whether it is a Job that has finished on the cluster, or is there only for the sake of such Jobs.

    A parent may be a dependency itself, so this goes up through the parents. Any doubt about one of them means no.
    """
    seen: set[Key] = set()
    to_check = {key}
    found_a_finished_job = False
    while to_check:
        states = bindings.states(tx, to_check)
        if len(states) < len(to_check):
            return False
        seen |= to_check
        parents: set[Key] = set()
        for state in states.values():
            if _has_finished_on(state, cluster):
                found_a_finished_job = True
                continue
            inherited_from = _inherited_from(state, cluster)
            if not inherited_from:
                return False
            parents.update(inherited_from)
        to_check = parents - seen
    return found_a_finished_job


def _has_finished_on(state: BindingState, cluster: str) -> bool:
    return cluster in state.targets and state.targets[cluster].finished


def _inherited_from(state: BindingState, cluster: str) -> list[Key]:
    """The parents that it follows to the cluster. There are none if its own placement put it there."""
    binding = state.binding
    is_inherited = binding.spec.only_follows or cluster in binding.status.extensions.inherited
    return parents_on(binding, cluster) if is_inherited else []
