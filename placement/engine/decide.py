"""The engine's entrance: one binding and a fleet go in, and a decision comes out.

From here a decision goes through `leaving` if it has evictions, then `fallback` for its groups, and `attempt` for each.
"""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager

from placement.engine import messages
from placement.engine.attempt import Attempt
from placement.engine.fallback import try_groups
from placement.engine.faults import Faults
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.engine.leaving import leave_targets
from placement.engine.plugins.profiles import Profile, build_profiles
from placement.model.demand import Demand
from placement.model.errors import InputError
from placement.model.profiles import ProfileSettings
from placement.model.quantity import Amounts, times
from placement.model.targets import NOTHING, BindingState, Reservation


class Engine:
    """Decides bindings by its profiles. No decision depends on an earlier one, or changes the fleet."""

    def __init__(self, profiles: Mapping[str, ProfileSettings] | None = None, default: str = "default") -> None:
        self.profiles = build_profiles(profiles or {})
        if default not in self.profiles:
            raise InputError(f"unknown profile {default!r}; known are {', '.join(self.profiles)}")
        self.default = default
        self.faults = Faults()

    def profile(self, scheduler_name: str) -> Profile | None:
        """The profile that a binding's `schedulerName` picks, or None if there is no such profile."""
        if scheduler_name in ("", "default-scheduler"):
            return self.profiles[self.default]
        return self.profiles.get(scheduler_name)

    def decide(self, fleet: Fleet, request: Request) -> Decision:
        """Where the binding should run. Any exception fails this binding alone, and leaves it its targets."""
        takes_up_room = request.state.targets or request.state.usage
        if request.pods_a_replica or not takes_up_room:
            return self.trace(Cycle(fleet, request))[0]
        with own_replicas_discounted(fleet, request.state):
            return self.trace(Cycle(fleet, request))[0]

    def trace(self, cycle: Cycle) -> tuple[Decision, Attempt | None]:
        """Decide, and also give the attempt that the decision reports. The caller discounts the binding's replicas."""
        name = cycle.spec.profile_name
        profile = self.profile(name)
        if profile is None:
            return _error(cycle, f"schedulerName {name!r} is not a profile; known are {', '.join(self.profiles)}"), None
        try:
            outcome = leave_targets(profile, cycle) if cycle.request.leave else try_groups(profile, cycle)
        except Exception as error:
            return _error(cycle, self.faults.report(cycle.key, error)), None
        if profile.disabled and outcome.decision.placed:
            outcome.decision.message += messages.fields_ignored(profile.name, profile.ignored_fields(cycle.spec))
        return outcome.decision, outcome


@contextmanager
def own_replicas_discounted(fleet: Fleet, state: BindingState) -> Iterator[None]:
    """Suppose that the binding takes up exactly its held replicas at their present size, whatever runs now.

    Limiters count a cluster's room as its held replicas plus those that fit beside them. That would be wrong while
    pods of an older size, surplus pods or a nomination of the binding's own are in the cluster's figures.
    """
    demand, held = Demand.of(state.binding), state.binding.spec.held
    exact: set[Hashable] = set()  # Targets with one row and no pods are looked at once.
    with fleet.trial():
        for name in sorted((state.targets.keys() | state.usage.keys()) & fleet.slots.keys()):
            slot = fleet.slots[name]
            booked = fleet.capacity.reservation(slot, state.key)
            likeness = name if name in state.usage else (id(state.targets[name]), id(booked), held.get(name))
            if likeness in exact:
                continue
            running = in_the_figures(state, name)
            taken_up = _sum(running, booked.amounts) if booked else running
            wanted = times(demand.request, held.get(name, 0))
            if taken_up == wanted:
                exact.add(likeness)
            else:
                reservation = Reservation(demand, wanted, held[name]) if wanted else None
                nodes = state.usage[name].nodes if name in state.usage else {}
                fleet.suppose(slot, state.key, reservation, demand, running, nodes)
        yield


def in_the_figures(state: BindingState, cluster: str) -> Amounts:
    """What the cluster's figures include of the binding: its pods that were seen, or more if more is assumed."""
    seen = state.usage[cluster].requested if cluster in state.usage else NOTHING
    assumed = state.targets[cluster].assumed if cluster in state.targets else NOTHING
    return {each: max(seen.get(each, 0), assumed.get(each, 0)) for each in seen.keys() | assumed.keys()}


def _sum(one: Amounts, other: Amounts) -> Amounts:
    return {each: one.get(each, 0) + other.get(each, 0) for each in one.keys() | other.keys()}


def _error(cycle: Cycle, message: str) -> Decision:
    return Decision(
        "SchedulerError",
        f"{message}.{messages.targets_stay(cycle)}",
        cycle.held,
        affinity_name=cycle.binding.status.scheduler_observing_affinity_name,
        waits_for="eligibility",
    )
