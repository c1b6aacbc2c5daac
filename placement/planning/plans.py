"""What planning works with, and what it gives."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Decision, Request, WaitsFor
from placement.model.binding import SCHEDULED, Binding
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.planning.evictions import Evictions, Watch
from placement.planning.outcomes import Outcome
from placement.settings import Settings

SCHEDULER = "scheduler"
"""The actor of what no user asked for."""

Residents = Callable[[Binding], Iterable[BindingState]]
"""Gives the bindings that this one might preempt."""


@dataclass(slots=True)
class Plan:
    """What one binding is to become, and what should wake it next."""

    old: BindingState
    new: BindingState
    cause: Cause
    actor: str
    decision: Decision | None = None
    note: str = ""
    """For history: whom it preempted, or who preempted it."""
    waits_for: WaitsFor | None = None
    review_at: datetime | None = None
    victims: list["Plan"] = field(default_factory=list)
    freed: set[int] = field(default_factory=set)

    @property
    def extends(self) -> bool:
        return bool(self.decision and self.decision.extends)

    @property
    def moves(self) -> bool:
        """Whether any target loses replicas."""
        before = self.old.binding.spec.clusters
        after = self.new.binding.spec.held if before else {}
        return any(after.get(target.name, -1) < target.replicas for target in before)

    def history(self, now: datetime) -> HistoryEntry | None:
        old, new = self.old.binding, self.new.binding
        was, scheduled = old.condition(SCHEDULED), new.condition(SCHEDULED)
        before, after = old.spec.held, new.spec.held
        if scheduled is None or (was and was.reason == scheduled.reason and before == after and not self.note):
            return None
        message = scheduled.message if self.note in scheduled.message else f"{scheduled.message} {self.note}"
        return HistoryEntry(new.key, now, self.cause, self.actor, scheduled.reason, message, before, after)


@dataclass(slots=True)
class Context:
    """With no watch there are no timers: nothing is evicted, fails back or drains."""

    engine: Engine
    fleet: Fleet
    settings: Settings
    now: datetime
    watch: Watch | None = None
    residents: Residents = lambda _: ()
    nominates: bool = False
    """A preemptor waits for its victims' pods to end. Otherwise it is placed as if they had."""


class Draft(NamedTuple):
    """A plan while it is being made."""

    plan: Plan
    request: Request
    due: Evictions
    outcome: Outcome
