"""The one scheduling loop. The daemon, `sync`, `schedule`, `simulate` and `explain` all run it, over some Backend."""

import copy
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import NamedTuple, Self

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.errors import PlacementError
from placement.model.work import SCHEDULER, Cause, Wake
from placement.planning.outlook import Outlook
from placement.planning.situation import PlanningOptions
from placement.scheduler.backend import Backend, Planned, View
from placement.scheduler.batches import Batch, BatchPlanner, Observer, Planners, report_fault
from placement.scheduler.bulk import SecondWriter, place_in_bulk
from placement.scheduler.cluster_wakes import wakes_for_changes, wakes_for_outlook
from placement.scheduler.pacing import Paces
from placement.scheduler.retries import Retries
from placement.scheduler.rules import RuleBook
from placement.scheduler.step_calls import StepCalls


class RateLimits(NamedTuple):
    moves_per_minute: int
    failovers_per_minute: int


@dataclass(frozen=True, slots=True)
class LoopOptions:
    planning: PlanningOptions
    batch_size: int
    limits: RateLimits | None
    """None for a preview, which shows where things end and not how fast they get there."""


class Scheduler:
    """Takes a batch from the backend, plans it, and hands the plans back. Not safe to share between threads."""

    def __init__(
        self,
        engine: Engine,
        backend: Backend,
        options: LoopOptions,
        observer: Observer | None = None,
        second_writer: SecondWriter | None = None,
    ) -> None:
        self._engine, self._backend, self._options, self._observer = engine, backend, options, observer
        self._rules = RuleBook()
        self._retries = Retries(engine, self._rules)
        self._pace = Paces(*options.limits) if options.limits else None
        self._step_calls = StepCalls()
        self._fleet: Fleet | None = None
        self._followed_outlook: Outlook | None = None
        self._has_just_woken = False
        self._second_writer = second_writer
        self._expects_new_bindings = True
        """Whether a run in bulk is worth a try: at the start, and after a full batch that all went the short way."""
        self._suspects = 0
        """After a batch could not be committed, this many bindings go one at a time, to find the one at fault."""

    def step(self) -> bool:
        """Queue the bindings that changes concern, or else plan and commit one batch. Says whether there may be more.

        The two take turns, so a steady stream of changes cannot hold up decisions.
        """
        self._backend.working_on(None)
        with ExitStack() as looking:
            view = looking.enter_context(self._backend.view())
            self._notice(view)
            skips_following, self._has_just_woken = self._has_just_woken, False
            if not skips_following and self._follow(view, looking):
                self._has_just_woken = True
                return True
            did_work = self._work_in_bulk(view, looking) or self._work(view, looking)
        return did_work or skips_following or self._retries.has_something_to_offer

    def fork(self) -> Self:
        """A scheduler that goes on from here by itself, for a trial of the backend that will be taken back."""
        twin = copy.copy(self)
        twin._retries, twin._step_calls = self._retries.copy(), self._step_calls.copy()
        return twin

    def _notice(self, view: View) -> None:
        if view.fleet is not self._fleet:
            self._retries.start(view)
            self._fleet, self._followed_outlook = view.fleet, None
        self._retries.notice(view)
        for key in view.take_deleted():
            self._retries.forget(key)
            if self._pace:
                self._pace.leave(key, moved=False)

    def _follow(self, view: View, looking: ExitStack) -> bool:
        """Says whether anything had to be written. The view is then out of date, and has been ended."""
        changes = view.cluster_changes()
        heartbeat = partial(self._backend.working_on, None)
        retries = self._retries.wakes(view)
        calls = self._step_calls.due(view.fleet, view.outlook.now)
        wakes = [
            *wakes_for_changes(self._engine, view, self._rules, changes, heartbeat),
            *wakes_for_outlook(view, self._followed_outlook),
            *self._wakes_for_time(view),
            *retries,
        ]
        if calls:
            wakes.append(Wake(Cause.RETRIED, SCHEDULER, retry=True, keys=calls))
        must_write = bool(changes.names or wakes)
        if must_write:
            looking.close()
            self._backend.follow(changes, wakes)
        self._followed_outlook = view.outlook
        self._retries.offered(retries)
        self._step_calls.called(view.fleet, calls, view.outlook.now)
        if self._pace:
            self._pace.called()
        return must_write

    def _wakes_for_time(self, view: View) -> list[Wake]:
        wakes = [Wake(Cause.RETRIED, SCHEDULER, timer_due=True)] if view.is_a_timer_due() else []
        movers = self._pace.to_call(view.outlook.now) if self._pace else None
        if movers:
            wakes.append(Wake(Cause.RETRIED, SCHEDULER, keys=movers))
        return wakes

    def _work_in_bulk(self, view: View, looking: ExitStack) -> bool:
        """Says whether it was tried. The view has then been ended."""
        writer = self._second_writer
        if not (writer and writer.is_usable and self._expects_new_bindings) or self._retries.must_see_every_plan:
            return False
        looking.close()
        self._retries.queue_is_busy()
        self._expects_new_bindings = place_in_bulk(view, self._planners(), writer, self._options.batch_size)
        return True

    def _work(self, view: View, looking: ExitStack) -> bool:
        """Plan a batch and commit it. Says whether the queue held anything."""
        # Should a commit go through although it seems to fail, the backend's next view brings its plans back.
        with view.fleet.trial() as trial:
            batch = self._plan_batch(view)
            self._backend.working_on(None)
            looking.close()
            committed = self._commit(batch.planned, view.outlook.now) if batch.planned else []
            all_committed = len(committed) == len(batch.planned)
            if all_committed:
                trial.keep()
        if not all_committed:
            _book(view.fleet, committed)

        self._leave_the_line(committed)
        if batch.failure and all_committed:
            self._backend.give_up(*batch.failure)
        if batch.emptied_the_queue and all_committed:
            self._retries.queue_ran_dry()
        return bool(batch.planned) or not batch.emptied_the_queue

    def _plan_batch(self, view: View) -> Batch:
        self._retries.queue_is_busy()
        planner = BatchPlanner(view, self._planners())
        batch = planner.plan(1 if self._suspects else self._options.batch_size)
        is_unusual = planner.went_the_long_way or batch.failure or self._suspects
        self._expects_new_bindings = not (is_unusual or batch.emptied_the_queue)
        return batch

    def _planners(self) -> Planners:
        return Planners(
            self._engine,
            self._options.planning,
            self._retries,
            self._step_calls,
            self._pace,
            self._observer,
            self._backend.working_on,
        )

    def _commit(self, batch: list[Planned], now: datetime) -> list[Planned]:
        """One binding that cannot be stored must stall no other, so a failed batch is tried again one by one."""
        try:
            committed = self._backend.commit(batch)
        except PlacementError:
            raise
        except Exception as error:
            self._suspects = len(batch) if len(batch) > 1 else 0
            if len(batch) == 1:
                self._backend.give_up(*report_fault(batch[0].queued, error, now))
            return []
        self._suspects = max(0, self._suspects - len(committed))
        return committed

    def _leave_the_line(self, committed: list[Planned]) -> None:
        for planned in committed:
            if self._pace and not planned.deferred:
                self._pace.leave(planned.queued.key, moved=planned.plan.takes_replicas_away)


def _book(fleet: Fleet, committed: list[Planned]) -> None:
    """Book again the plans that stand, from a batch that was taken back as a whole."""
    for planned in committed:
        for plan in planned.plan.parts:
            fleet.book(plan.new, plan.old.targets)
        for step in planned.plan.rebalance_steps:
            fleet.earmarks.put(step)
