"""Applies a scale-down to a binding that cannot be placed. Giving replicas up needs no cluster to qualify."""

import dataclasses

from placement.engine.framework.cycle import Decision, Request
from placement.planning.moves.readiness import is_up
from placement.planning.shares import shared_by_weight
from placement.planning.situation import Situation


def scaled_down(situation: Situation, request: Request, failure: Decision) -> Decision:
    """The failure, with the targets that it keeps holding no more than the binding asks for."""
    binding = request.state.binding
    keeps_its_targets = failure.targets == binding.spec.held
    if not (keeps_its_targets and binding.spec.is_workload and situation.has_timers_for(binding)):
        return failure
    return dataclasses.replace(failure, targets=shrunk(situation, request))


def shrunk(situation: Situation, request: Request) -> dict[str, int]:
    """The present targets at the binding's present size. One that loses all stays listed, if its cluster exists."""
    spec = request.state.binding.spec
    held, wanted = spec.held, spec.replica_count
    if not spec.divided:
        counts = {name: min(count, wanted) for name, count in held.items()}
    elif sum(held.values()) <= wanted:
        return held
    else:
        counts = {}
        standing = {name: _standing(situation, request, name) for name in held}
        for tier in sorted(set(standing.values())):
            alike = {name: count for name, count in held.items() if standing[name] == tier}
            counts |= shared_by_weight(wanted - sum(counts.values()), alike, caps=alike)
    # A target on a deleted cluster keeps consumers from reading any count at all.
    return {name: count for name, count in counts.items() if count or name in situation.fleet.slots} or counts


def _standing(situation: Situation, request: Request, name: str) -> tuple[bool, bool, bool]:
    """Replicas are kept first on clusters that are up, and of those, where they are to stay."""
    return name not in situation.fleet.slots, not is_up(situation, name), name not in request.stay
