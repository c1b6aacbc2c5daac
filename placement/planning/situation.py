"""Everything that planning is given besides the binding itself."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.planning.outlook import Outlook

MAX_RESIDENTS = 2000
"""Preemption looks at this many workloads, lowest priority first."""
MAX_UNSETTLED = 100
"""The search for an exchange of room looks at this many."""


@dataclass(frozen=True, slots=True)
class PlanningOptions:
    """The fields in seconds are the settings of the same names."""

    failover_toleration_seconds: float
    grace_period_seconds: int
    backoff_seconds: float
    max_backoff_seconds: float
    nomination_timeout_seconds: float
    waits: bool = True
    """Bindings wait for victims' pods to end, and for first listings. A preview has no time to, and turns this off."""
    as_karmada_alone: bool = False
    """Under a profile that stands for Karmada's scheduler, nothing is evicted or drained: that scheduler never does."""


class Neighbours(Protocol):
    """The other bindings, which preemption, dependencies and joint moves need to look up."""

    def residents(self, clusters: Collection[str], below_priority: int) -> Sequence[BindingState]:
        """Up to MAX_RESIDENTS workloads with a target on one of these clusters, by priority and then by key."""

    def unsettled(self, clusters: Collection[str]) -> Sequence[BindingState]:
        """Up to MAX_UNSETTLED bindings with a target on one of these that are queued or wait for room, by key."""

    def named(self, keys: Sequence[Key]) -> Sequence[BindingState]:
        """In this order, less those that do not exist."""

    def preemptors(self) -> Sequence[Binding]:
        """The bindings that await room from their victims."""

    def parents(self, binding: Binding) -> Sequence[Binding]:
        """The bindings that declare this one's resource or that its `requiredBy` names, in order of key."""

    def dependencies(self, binding: Binding) -> Sequence[BindingState]:
        """The bindings whose resource this one declares or whose `requiredBy` names it, in order of key."""


def _no_heartbeat() -> None:
    """For a caller that does not need to know that long work is making progress."""


@dataclass(frozen=True, slots=True)
class Situation:
    """The fleet and the moment against which bindings are planned."""

    engine: Engine
    fleet: Fleet
    options: PlanningOptions
    outlook: Outlook
    neighbours: Neighbours
    heartbeat: Callable[[], None] = _no_heartbeat
    """Called now and then during a long search, to show that it has not hung."""

    @property
    def now(self) -> datetime:
        return self.outlook.now

    def has_timers_for(self, binding: Binding) -> bool:
        """Whether evictions, draining and fail-back apply to the binding."""
        if not self.options.as_karmada_alone:
            return True
        profile = self.engine.profile(binding.spec.profile_name)
        return profile is None or not profile.options.schedules_alone
