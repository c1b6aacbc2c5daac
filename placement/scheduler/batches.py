"""Plans one batch from the head of the queue. Each result is booked in the fleet, so the next binding counts it."""

import logging
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple, Protocol

from placement.engine.decide import Engine
from placement.engine.framework.cycle import Decision
from placement.model.errors import PlacementError
from placement.model.meta import UNREADABLE
from placement.model.targets import BindingState
from placement.model.work import Queued, Wakeups
from placement.planning.first_placements import FirstPlacement, booked, first_decision, is_plain_success, is_plainly_new
from placement.planning.planner import plan_binding
from placement.planning.plans import Plan
from placement.planning.situation import Neighbours, PlanningOptions, Situation
from placement.planning.so_far import SoFar
from placement.scheduler.backend import Planned, View
from placement.scheduler.pacing import Paces
from placement.scheduler.retries import Retries
from placement.scheduler.step_calls import StepCalls

logger = logging.getLogger(__name__)

BATCH_SECONDS = 1.0
"""A batch is committed once planning it has taken this long, so that results and changes keep flowing."""

_RETRY_AFTER_A_FAULT = timedelta(minutes=1)
"""The fault may pass, and it may have kept the binding from leaving a dead cluster."""


class Observer(Protocol):
    def __call__(self, situation: Situation, state: BindingState) -> None:
        """Called just before a binding is planned. It must leave the fleet as it finds it."""


class Failure(NamedTuple):
    """A binding that is impossible to plan or to store, and what to say of it."""

    queued: Queued
    message: str
    retry_at: datetime | None = None


class Batch(NamedTuple):
    planned: list[Planned]
    emptied_the_queue: bool = False
    failure: Failure | None = None


@dataclass(frozen=True, slots=True)
class Planners:
    """What the loop keeps from one batch to the next, and has each planned with."""

    engine: Engine
    options: PlanningOptions
    retries: Retries
    step_calls: StepCalls
    pace: Paces | None
    observer: Observer | None
    working_on: Callable[[Queued | None], None]

    def situation(self, view: View, neighbours: Neighbours, queued: Queued | None = None) -> Situation:
        heartbeat = partial(self.working_on, queued)
        return Situation(self.engine, view.fleet, self.options, view.outlook, neighbours, heartbeat)

    def allow_the_short_way(self, situation: Situation, state: BindingState) -> bool:
        if self.observer or self.retries.has_a_claim_above(state.binding.spec.priority):
            return False
        return is_plainly_new(situation, state)


class BatchPlanner:
    """For one batch."""

    def __init__(self, view: View, planners: Planners) -> None:
        self._view, self._planners, self._retries = view, planners, planners.retries
        self._so_far = SoFar(view)
        self._situation = planners.situation(view, self._so_far)
        self._planned: list[Planned] = []
        self._first_placements: list[tuple[FirstPlacement, float]] = []
        """Those that come after `_planned`, each with the seconds that it took."""
        self._failure: Failure | None = None
        self.went_the_long_way = False

    def plan(self, limit: int) -> Batch:
        deadline, ended_early = time.perf_counter() + BATCH_SECONDS, False
        for queued, stored in self._view.pending(limit):
            ended_early = not self._take_turn(queued, self._so_far.latest(stored)) or time.perf_counter() > deadline
            if ended_early:
                break
        self._finish_first_placements()
        emptied_the_queue = not (ended_early or self._failure) and len(self._planned) < limit
        return Batch(self._planned, emptied_the_queue, self._failure)

    def _take_turn(self, queued: Queued, state: BindingState) -> bool:
        """Says whether the batch may go on."""
        unreadable = state.binding.condition(UNREADABLE)
        if unreadable:
            self._failure = Failure(queued, unreadable.message)
            return False
        try:
            return self._plan_one(queued, state)
        except PlacementError:
            raise
        except Exception as error:
            self._failure = report_fault(queued, error, self._situation.now)
            return False

    def _plan_one(self, queued: Queued, state: BindingState) -> bool:
        began, situation = time.perf_counter(), self._situation
        self._planners.working_on(queued)
        is_new = self._planners.allow_the_short_way(situation, state)
        answer = first_decision(situation, queued, state) if is_new else None
        if answer and is_plain_success(situation, state, answer):
            self._first_placements.append((booked(situation, queued, state, answer), time.perf_counter() - began))
            return True

        self.went_the_long_way = True
        began += self._finish_first_placements()
        planned = None if self._failure else self._plan_unless_outranked(queued, state, answer)
        if planned is None:
            return False
        self._add(planned._replace(seconds=time.perf_counter() - began))
        if situation.fleet.earmarks.pending:
            self._planners.step_calls.called(situation.fleet, [queued.key], situation.now)
        # Victims are queued by the commit, and must have their turn before lower priorities do.
        return not planned.plan.victims

    def _plan_unless_outranked(self, queued: Queued, state: BindingState, answer: Decision | None) -> Planned | None:
        """The long way. None if a waiting binding of higher priority must go first."""
        planners, view, pace = self._planners, self._view, self._planners.pace
        situation = planners.situation(view, self._so_far, queued)
        if planners.observer:
            planners.observer(situation, state)
        with situation.fleet.trial() as trial:
            plan = plan_binding(situation, state, queued.cause, queued.actor, queued.fresh, answer)
            may_be_outranked = self._retries.may_be_outranked(plan)
            turn = pace.later_turn(plan, situation.fleet, situation.now) if pace and not may_be_outranked else None
            if turn is None and not may_be_outranked:
                trial.keep()
        if may_be_outranked:
            must_yield = self._retries.must_yield(view, plan)
            return None if must_yield else self._plan_unless_outranked(queued, state, answer)
        if turn:
            plan = Plan(state, state, queued.cause, queued.actor, Wakeups(review_at=turn))
        return Planned(queued, plan, seconds=0, deferred=turn is not None)

    def _finish_first_placements(self) -> float:
        """Make their plans, and give the seconds that this took. A fault ends the batch at its binding."""
        began, unfinished, self._first_placements = time.perf_counter(), self._first_placements, []
        for position, (first, seconds) in enumerate(unfinished):
            try:
                self._add(Planned(first.queued, first.plan(self._situation.now), seconds))
            except Exception as error:
                self._failure = report_fault(first.queued, error, self._situation.now)
                for dropped, _ in unfinished[position:]:
                    self._view.fleet.unbook(dropped.state.key)
                break
        return time.perf_counter() - began

    def _add(self, planned: Planned) -> None:
        self._retries.record(self._view, planned.plan)
        self._so_far.add(planned.plan)
        self._planned.append(planned)


def report_fault(queued: Queued, error: Exception, now: datetime) -> Failure:
    """Log the traceback, which is no part of what the binding says."""
    logger.error("Cannot decide a binding", extra={"binding": str(queued.key)}, exc_info=error)
    message = f"internal error: {type(error).__name__}; the log has the cause"
    return Failure(queued, message, now + _RETRY_AFTER_A_FAULT)
