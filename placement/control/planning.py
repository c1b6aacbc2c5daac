"""Plans one binding against a fleet and books the result, with no I/O. The daemon and the dry runs share this."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from placement.control.draining import drains
from placement.control.evictions import Evictions, Watch, evictions
from placement.control.outcomes import Outcome, is_finished, recorded
from placement.engine.cycle import Decision, Request, WaitsFor
from placement.engine.decide import Engine
from placement.engine.fleet import Fleet
from placement.engine.preemption import may_preempt, preempt
from placement.model.binding import SCHEDULED, Binding
from placement.model.extensions import Backoff, Nomination
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry
from placement.settings import Settings

SCHEDULER = "scheduler"
"""The actor of what no user asked for."""

_FAILURES = (Cause.CLUSTER_FAILURE, Cause.APPLICATION_FAILURE)
_ADOPTED = "Adopted where it runs. It stays there until it is edited or rescheduled."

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
class Planner:
    """With no watch there are no timers: nothing is evicted, fails back or drains."""

    engine: Engine
    fleet: Fleet
    settings: Settings
    now: datetime
    watch: Watch | None = None
    residents: Residents = lambda _: ()
    nominates: bool = False
    """A preemptor waits for its victims' pods to end. Otherwise it is placed as if they had."""

    def request(self, state: BindingState, fresh: bool = False) -> tuple[Request, Evictions]:
        """What the engine is to be asked, given the time."""
        due = evictions(state, self.fleet, self.watch, self.settings) if self.watch and state.targets else Evictions()
        request = Request(state, fresh or state.binding.fresh, due.leave)
        if backoffs := self._backoffs(request):
            request.avoid = frozenset(each.cluster for each in backoffs if each.until > self.now)
        return request, due

    def left_alone(self, request: Request) -> tuple[bool, Decision | None]:
        """Whether the binding is not to be decided at all, and what then stands as its decision."""
        binding = request.state.binding
        if binding.spec.suspended or (
            request.state.targets and is_finished(request.state.targets) and not request.fresh
        ):
            return True, None
        adopted = binding.status.extensions.adopted_generation
        if not adopted or adopted != binding.metadata.generation or request.fresh or request.leave:
            return False, None
        held, group = binding.spec.held, binding.status.scheduler_observing_affinity_name
        return (
            (True, Decision("Success", _ADOPTED, held, group))
            if held.keys() <= self.fleet.slots.keys()
            else (False, None)
        )

    def plan(self, state: BindingState, cause: Cause, actor: str, fresh: bool = False) -> Plan:
        """Should this raise, nothing stays booked."""
        plan = Plan(state, state, cause, actor)
        try:
            self._complete(plan, fresh or (cause is Cause.RESCHEDULED and not state.binding.status.last_scheduled_time))
        except Exception:
            self.undo(plan)
            raise
        return plan

    def undo(self, plan: Plan) -> None:
        """Take a plan's bookings back. Later plans must be undone first."""
        for each in (plan, *reversed(plan.victims)):
            self.fleet.book(each.old, each.new.targets)

    def _complete(self, plan: Plan, fresh: bool) -> None:
        state, binding = plan.old, plan.old.binding
        request, due = self.request(state, fresh)
        outcome = Outcome(None, binding.spec.graceful_eviction_tasks, binding.status.extensions, fresh=request.fresh)
        alone, plan.decision = self.left_alone(request)
        if not alone:
            plan.decision = self._decide(plan, request, due, outcome)
            plan.waits_for = plan.waits_for or plan.decision.waits_for
        elif plan.decision and plan.cause is Cause.CREATED:
            plan.cause = Cause.ADOPTED
        outcome.decision = plan.decision
        if self.watch and state.targets:
            targets = plan.decision.targets if plan.decision else binding.spec.held
            draining = drains(state, targets, due.causes, self.fleet, self.watch, self.settings)
            outcome.tasks, outcome.extensions = draining.tasks, outcome.extensions.updated(arriving=draining.arriving)
            due.upcoming += draining.upcoming
        plan.review_at = min(due.upcoming, default=None)
        plan.new = recorded(state, outcome, self.now)
        plan.freed |= self.fleet.book(plan.new, state.targets)

    def _decide(self, plan: Plan, request: Request, due: Evictions, outcome: Outcome) -> Decision:
        binding = request.state.binding
        decision = self.engine.decide(self.fleet, request)
        if binding.spec.extensions.fail_back and self.watch:
            decision = self._fail_back(plan, request, decision, due, outcome, self.watch)
        if binding.status.extensions.nomination or may_preempt(binding, decision):
            decision = self._preempt(plan, request, decision, due, outcome)
        left = {name: due.causes[name] for name in due.leave if decision.placed and name not in decision.blocked}
        if left:
            plan.cause = Cause.DRAINED if Cause.DRAINED in left.values() else next(iter(left.values()))
            plan.actor = plan.actor if plan.cause in (Cause.DRAINED, Cause.TAINTED) else SCHEDULER
        backoffs = self._backoffs(request, [name for name, cause in left.items() if cause in _FAILURES])
        due.upcoming += [each.until for each in backoffs if each.until > self.now]
        digest = binding.spec.placement_digest if decision.placed else outcome.extensions.scheduled_placement
        outcome.extensions = outcome.extensions.updated(
            scheduled_placement=digest, backoffs=backoffs, adopted_generation=0
        )
        return decision

    def _backoffs(self, request: Request, failed: Iterable[str] = ()) -> tuple[Backoff, ...]:
        """Each failure doubles the wait. They are forgotten after a long calm, or when the user asks for a change."""
        binding, settings = request.state.binding, self.settings
        known = binding.status.extensions
        if not (known.backoffs or failed):
            return ()
        asked = request.fresh or known.scheduled_placement != binding.spec.placement_digest
        horizon = self.now - timedelta(seconds=settings.max_backoff_seconds)
        backoffs = {each.cluster: each for each in known.backoffs if each.until > horizon and not asked}
        for name in failed:
            failures = backoffs[name].failures + 1 if name in backoffs else 1
            seconds = min(settings.backoff_seconds * 2 ** min(failures - 1, 40), settings.max_backoff_seconds)
            backoffs[name] = Backoff(cluster=name, failures=failures, until=self.now + timedelta(seconds=seconds))
        return tuple(backoffs.values())

    def _fail_back(
        self, plan: Plan, request: Request, decision: Decision, due: Evictions, outcome: Outcome, watch: Watch
    ) -> Decision:
        spec, since = request.state.binding.spec, outcome.extensions.preferred_since
        assert spec.extensions.fail_back is not None
        groups = [term.affinity_name for term in spec.rules.cluster_affinities]
        earlier = groups[: groups.index(decision.affinity_name)] if decision.affinity_name in groups else []
        outcome.extensions = outcome.extensions.updated(preferred_since=None)
        if not earlier:
            return decision
        plan.waits_for = "capacity"
        back = self.engine.decide(
            self.fleet, Request(request.state, False, request.leave, request.avoid, fail_back=True)
        )
        homes = [self.fleet.get(name) for name in back.targets]
        if not back.placed or back.shortfall or back.affinity_name not in earlier or watch.paused:
            return decision
        if not all(cluster and cluster.ready for cluster in homes):
            return decision
        since = max([since or self.now, *(each.ready_since for each in homes if each and each.ready_since)])
        when = watch.due(since, spec.extensions.fail_back.after_seconds)
        if when > self.now:
            due.upcoming.append(when)
            outcome.extensions = outcome.extensions.updated(preferred_since=since)
            return decision
        plan.cause, plan.actor = Cause.FAIL_BACK, SCHEDULER
        plan.waits_for = None if back.affinity_name == groups[0] else "capacity"
        return back

    def _preempt(self, plan: Plan, request: Request, decision: Decision, due: Evictions, outcome: Outcome) -> Decision:
        state = request.state
        nomination, outcome.extensions = outcome.extensions.nomination, outcome.extensions.updated(nomination=None)
        if not may_preempt(state.binding, decision) or (nomination and nomination.until <= self.now):
            return decision
        if nomination:
            outcome.nominated = {name: target.nominated for name, target in state.targets.items() if target.nominated}
        else:
            residents = {each.key: each for each in self.residents(state.binding)}
            if (wanted := preempt(self.engine, self.fleet, request, residents.values())) is None:
                return decision
            plan.victims += (self._shrink(residents[key], lost, state.key) for key, lost in wanted.victims.items())
            plan.freed.update(*(victim.freed for victim in plan.victims))
            plan.note = f"Preempted {', '.join(map(str, wanted.victims))}."
            decision = self.engine.decide(self.fleet, request) if self.nominates else wanted
            if decision.placed and not decision.shortfall:
                return decision
            growth = {name: count - decision.targets.get(name, 0) for name, count in wanted.targets.items()}
            outcome.nominated = {name: count for name, count in growth.items() if count > 0}
            until = self.now + timedelta(seconds=self.settings.nomination_timeout_seconds)
            nomination = Nomination(clusters=tuple(sorted(outcome.nominated)), until=until)
        outcome.extensions = outcome.extensions.updated(nomination=nomination)
        due.upcoming.append(nomination.until)
        decision.message += f" Room is kept for it on {', '.join(nomination.clusters)} while preempted pods end."
        return decision

    def _shrink(self, state: BindingState, lost: Mapping[str, int], preemptor: Key) -> Plan:
        binding = state.binding
        targets = {name: count - lost.get(name, 0) for name, count in binding.spec.held.items()}
        note = f"Preempted by {preemptor} on {', '.join(lost)}."
        decision = Decision("Unschedulable", note, targets, binding.status.scheduler_observing_affinity_name)
        nominated = {name: target.nominated for name, target in state.targets.items() if target.nominated}
        extensions = binding.status.extensions.updated(adopted_generation=0)
        new = recorded(state, Outcome(decision, binding.spec.graceful_eviction_tasks, extensions, nominated), self.now)
        freed = self.fleet.book(new, state.targets)
        return Plan(state, new, Cause.PREEMPTED, SCHEDULER, decision, note, "capacity", freed=freed)
