"""The one function that decides a binding: fallback groups, evictions, and the guards that keep workloads running."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import numpy as np

from placement.engine.arrays import Mask, where
from placement.engine.attempt import Attempt, attempt
from placement.engine.faults import Faults
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.engine.framework.interfaces import PluginError
from placement.engine.plugins.profiles import Profile, build_profiles
from placement.engine.stages.spread.constraints import Spread
from placement.model.demand import Demand
from placement.model.errors import InputError
from placement.model.placement import AffinityTerm
from placement.model.profiles import ProfileSettings
from placement.model.quantity import times
from placement.model.targets import NOTHING, BindingState, Reservation


class Engine:
    """The profiles. It keeps nothing between decisions, and leaves the fleet as it found it."""

    def __init__(self, profiles: Mapping[str, ProfileSettings] | None = None, default: str = "default") -> None:
        self.profiles = build_profiles(profiles or {})
        if default not in self.profiles:
            raise InputError(f"unknown profile {default!r}; known are {', '.join(self.profiles)}")
        self.default = default
        self._faults = Faults()

    def profile(self, scheduler_name: str) -> Profile | None:
        return self.profiles.get(self.default if scheduler_name in ("", "default-scheduler") else scheduler_name)

    def decide(self, fleet: Fleet, request: Request) -> Decision:
        if not (request.state.targets or request.state.usage):
            return self.trace(Cycle(fleet, request))[0]
        with own_replicas_discounted(fleet, request.state):
            return self.trace(Cycle(fleet, request))[0]

    def trace(self, cycle: Cycle) -> tuple[Decision, Attempt | None]:
        """Decide, and also give the attempt that the decision reports. Any exception fails this binding alone."""
        profile = self.profile(cycle.spec.scheduler_name)
        if profile is None:
            known = ", ".join(self.profiles)
            return _error(
                cycle, f"schedulerName {cycle.spec.scheduler_name!r} is not a profile; known are {known}"
            ), None
        try:
            outcome = _evict(profile, cycle) if cycle.request.leave else _try_groups(profile, cycle)
        except Exception as error:
            return _error(cycle, self._faults.report(cycle.key, error)), None
        return outcome.decision, outcome


@contextmanager
def own_replicas_discounted(fleet: Fleet, state: BindingState) -> Iterator[None]:
    """Suppose that the binding takes up exactly its held replicas at their present size, whatever runs now."""
    demand, held, key = Demand.of(state.binding), state.binding.spec.held, state.key
    with fleet.trial():
        for name in sorted(state.targets.keys() | state.usage.keys()):
            if (slot := fleet.slots.get(name)) is None:
                continue
            target, usage = state.targets.get(name), state.usage.get(name)
            seen, assumed = usage.requested if usage else NOTHING, target.assumed if target else NOTHING
            running = {each: max(seen.get(each, 0), assumed.get(each, 0)) for each in seen.keys() | assumed.keys()}
            booked = fleet.capacity.reservation(slot, key)
            reserved = booked.amounts if booked else NOTHING
            wanted = times(demand.request, held.get(name, 0))
            taken = {each: running.get(each, 0) + reserved.get(each, 0) for each in running.keys() | reserved.keys()}
            if taken != wanted:
                kept = Reservation(demand, wanted, held[name]) if wanted else None
                fleet.suppose(slot, key, kept, demand, running, usage.nodes if usage else {})
        yield


def _error(cycle: Cycle, message: str) -> Decision:
    recorded = cycle.binding.status.scheduler_observing_affinity_name
    return Decision("SchedulerError", f"{message}.{_stay(cycle)}", cycle.held, recorded, waits_for="eligibility")


def _stay(cycle: Cycle) -> str:
    if gone := sorted(cycle.held.keys() - cycle.fleet.slots.keys()):
        return f" The present targets stay listed, though there is no cluster {', '.join(gone)}."
    return " The present targets stay." if cycle.held else ""


def _evict(profile: Profile, cycle: Cycle) -> Attempt:
    """Leave as many of the targets as have a destination: all together, or else one at a time."""
    leave = cycle.request.leave

    def leaving(targets: Mapping[str, int]) -> Attempt:
        trial = cycle.clone()
        trial.request = dataclasses.replace(cycle.request, leave=targets)
        return _try_groups(profile, trial)

    outcome = leaving(leave)
    if outcome.decision.placed:
        return outcome
    left: dict[str, int] = {}
    blocked, failure, best = {}, outcome.decision, leaving(left)
    for name in sorted(leave):
        outcome = leaving(left | {name: leave[name]}) if len(leave) > 1 else outcome
        if outcome.decision.placed:
            left[name], best = leave[name], outcome
        else:
            blocked[name] = outcome.decision.message.removesuffix(_stay(cycle))
    best.decision.blocked = blocked
    best.decision.waits_for = "capacity" if best.decision.waits_for == "capacity" else failure.waits_for
    return best


def _try_groups(profile: Profile, cycle: Cycle) -> Attempt:
    pinned = _pinned(profile, cycle)
    failure: Attempt | None = None
    frozen: set[str] = set()
    for term in _terms(profile, cycle):
        trial = cycle
        if term is not None:
            trial = cycle.clone()
            trial.affinity = term
        outcome = attempt(profile, trial, pinned)
        if cycle.steady and outcome.passed.frozen is not None:
            frozen.update(outcome.passed.name(position) for position in where(outcome.passed.frozen).tolist())
        if outcome.decision.placed and cycle.held and (objection := _objection(outcome, frozen, pinned)):
            outcome.decision = Decision("Unschedulable", objection, {}, waits_for="capacity")
        if outcome.decision.placed:
            outcome.decision.affinity_name = term.affinity_name if term else ""
            return outcome
        failure = failure or outcome
        if outcome.decision.waits_for == "capacity":
            failure.decision.waits_for = "capacity"
        if outcome.decision.reason == "SchedulerError":  # It is not known that this group is hopeless.
            failure = outcome
            break
    assert failure is not None
    decision = failure.decision
    decision.affinity_name = cycle.binding.status.scheduler_observing_affinity_name
    if not (decision.reason == "NoClusterFit" and profile.options.clear_targets_when_none_fit):
        decision.targets, decision.message = cycle.held, decision.message + _stay(cycle)
    return failure


def _terms(profile: Profile, cycle: Cycle) -> tuple[AffinityTerm | None, ...]:
    terms = cycle.placement.cluster_affinities
    if not terms:
        return (None,)
    names, recorded = [term.affinity_name for term in terms], cycle.binding.status.scheduler_observing_affinity_name
    start = 0 if cycle.fresh or cycle.request.fail_back or recorded not in names else names.index(recorded)
    return terms[start:] + (terms[:start] if profile.options.wrap_fallback_groups else ())


def _pinned(profile: Profile, cycle: Cycle) -> Mask | None:
    pinned = None
    for name, plugin in profile.pinners:
        try:
            if (mask := plugin.pin(cycle)) is not None and mask.any():
                pinned = mask if pinned is None else pinned | mask
        except Exception as error:
            raise PluginError(name, error) from error
    return pinned


def _objection(outcome: Attempt, frozen: set[str], pinned: Mask | None) -> str:
    """Why a valid placement must not replace the present one, if it must not."""
    cycle, targets = outcome.passed.cycle, outcome.decision.targets
    held, slots = cycle.held, cycle.fleet.slots
    lost = sorted(name for name in held if targets.get(name, -1) < min(held[name], cycle.replicas))
    if not lost:
        return ""
    moved = any(count > held.get(name, -1) for name, count in targets.items())
    for name in lost:
        if pinned is not None and name in slots and pinned[slots[name]] and (moved or not cycle.divided):
            return f"the workload's data is on {name}; set spec.extensions.allowLeavingData to move it."
        if moved and targets.get(name, 0) < cycle.request.leave.get(name, 0):
            return f"only moving the replicas that run on {name} too would place it."
        if name in frozen and moved and held[name] + (not cycle.divided):
            return f"only moving it off {name}, a sticky target, would place it; reschedule it to allow that."
    evicted = [name for name in lost if name in cycle.request.leave]
    if evicted and not cycle.divided and len(targets.keys() - held.keys()) < len(evicted):
        passed = outcome.passed
        whole = [name for name, count in targets.items() if count == cycle.replicas]
        ready = np.logical_and(cycle.fleet.named(whole), cycle.fleet.having("ready"))[passed.slots]
        if not Spread(passed).enough(where(ready)):
            return "no cluster can replace it, and the other targets that are ready do not meet the constraints."
    return ""
