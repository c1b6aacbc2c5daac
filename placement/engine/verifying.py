"""Judges targets that were chosen elsewhere, as by a rebalance: whether they fit, and whether they would stand."""

import dataclasses
from collections.abc import Collection, Mapping
from typing import NamedTuple

from placement.engine.arrays import where
from placement.engine.decide import Engine, own_replicas_discounted
from placement.engine.fallback import pinned_clusters
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.framework.interfaces import PluginError
from placement.engine.stages.candidates import Candidates, candidates
from placement.engine.stages.filtering import eligibility
from placement.model.targets import BindingState


class Objection(NamedTuple):
    why: str
    short_of_room: tuple[str, ...] = ()
    """The clusters that cannot hold their replicas now, where nothing else is wrong."""


def candidates_in(
    engine: Engine, fleet: Fleet, request: Request, group: str, among: Collection[str] | None = None
) -> Candidates | None:
    """The clusters that a binding may have in one fallback group, or those `among` some. None if a plugin fails."""
    cycle = Cycle(fleet, request)
    profile = engine.profile(cycle.spec.profile_name)
    if profile is None:
        return None
    for term in cycle.placement.cluster_affinities:
        if term.affinity_name == group:
            cycle = cycle.in_group(term)
    try:
        eligible, pinned = eligibility(profile, cycle), pinned_clusters(profile, cycle)
        if among is not None:
            wanted = fleet.named(among)
            slots = eligible.slots[wanted[eligible.slots]]
            eligible = dataclasses.replace(eligible, open=eligible.open & wanted, slots=slots)
        if request.ignores_room:
            return candidates(profile, cycle, eligible, pinned)
        with own_replicas_discounted(fleet, request.state):
            return candidates(profile, cycle, eligible, pinned)
    except PluginError as error:
        engine.faults.report(cycle.key, error)
        return None


def objection_to(
    engine: Engine, fleet: Fleet, request: Request, targets: Mapping[str, int], group: str
) -> Objection | None:
    """Why the binding cannot go to these targets now, with its present replicas still running. None if it can."""
    held = request.state.binding.spec.held
    passed = candidates_in(engine, fleet, request, group, among={*targets, *held})
    if passed is None:
        return Objection("a plugin failed")
    caps = {passed.name(position): cap for position, cap in enumerate(passed.cap.tolist())}
    refused = sorted(targets.keys() - caps.keys())
    if refused:
        return Objection(f"it may not be on {refused[0]}")
    losing = [name for name in _kept_targets(passed) if targets.get(name, 0) < held[name]]
    if losing:
        return Objection(f"it has to stay on {losing[0]}")
    if not _would_stand(engine, fleet, request, targets, group):
        return Objection("its rules do not allow those targets")
    short = tuple(sorted(name for name, count in targets.items() if count > caps[name]))
    return Objection(f"{short[0]} has no room for it", short) if short else None


def _kept_targets(passed: Candidates) -> list[str]:
    """The present targets that may lose no replica: sticky ones, those with its data, and those that have to stay."""
    cycle = passed.cycle
    pinned = [] if passed.pinned is None else where(passed.pinned).tolist()
    frozen = [] if passed.frozen is None else where(passed.frozen).tolist()
    return sorted({passed.name(position) for position in (*pinned, *frozen)} & cycle.held.keys())


def _would_stand(engine: Engine, fleet: Fleet, request: Request, targets: Mapping[str, int], group: str) -> bool:
    """The engine is shown these as the present targets, and keeps them if they meet every rule.

    A Duplicated binding may add further copies to them.
    """
    binding = request.state.binding
    noted = binding.status.extensions.updated(scheduled_placement=binding.spec.placement_digest)
    supposed = binding.replace(
        spec=binding.spec.with_targets(targets).replace(reschedule_triggered_at=None),
        status=binding.status.replace(scheduler_observing_affinity_name=group, extensions=noted),
    )
    state = BindingState(supposed, request.state.targets, request.state.usage)
    as_placed = dataclasses.replace(request, state=state, fresh=False, redivide=False, ignores_room=True)
    decision, _ = engine.trace(Cycle(fleet, as_placed))
    return decision.placed and decision.affinity_name == group and targets.items() <= decision.targets.items()
