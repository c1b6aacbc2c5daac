"""Plans one binding against a fleet and books the result, with no I/O. The daemon and the dry runs share this."""

from placement.engine.framework.cycle import Decision, Request
from placement.engine.preemption import may_preempt
from placement.model.binding import OVERCOMMITTED
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.draining import drains
from placement.planning.evictions import Evictions, evictions, has_timers, outstayed
from placement.planning.nominating import with_preemption
from placement.planning.outcomes import Outcome, is_finished, recorded
from placement.planning.plans import SCHEDULER, Context, Draft, Plan
from placement.planning.returning import backoffs, fail_back

_FAILURES = (Cause.CLUSTER_FAILURE, Cause.APPLICATION_FAILURE)
_FINISHED = "The Job has finished, and is not placed again unless it is rescheduled."
_ADOPTED = "Adopted where it runs. It stays there until it is edited or rescheduled."


class Planner(Context):
    def request(self, state: BindingState, fresh: bool = False) -> tuple[Request, Evictions]:
        """What the engine is to be asked, given the time."""
        due = evictions(state, self.fleet, self.watch, self.settings) if self.watch and state.targets else Evictions()
        request = Request(state, fresh or state.binding.fresh, due.leave)
        if known := backoffs(self, request):
            request.avoid = frozenset(each.cluster for each in known if each.until > self.now)
        if self.watch and (outlived := outstayed(state, self.fleet, self.watch, self.settings)):
            request.avoid |= outlived
        return request, due

    def _left_alone(self, request: Request) -> tuple[bool, Decision | None]:
        """Whether the binding is not to be decided at all, and what then stands as its decision."""
        state, binding = request.state, request.state.binding
        if binding.spec.suspended or request.fresh or not state.targets:
            return binding.spec.suspended, None
        held, status = binding.spec.held, binding.status
        adopted = 0 < status.extensions.adopted_generation == binding.metadata.generation
        if is_finished(state.targets):
            return True, Decision("Success", _FINISHED, held, status.scheduler_observing_affinity_name)
        if adopted and not request.leave and held.keys() <= self.fleet.slots.keys():
            return True, Decision("Success", _ADOPTED, held, status.scheduler_observing_affinity_name)
        return False, None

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
        alone, plan.decision = self._left_alone(request)
        if not alone:
            plan.decision = self._decide(Draft(plan, request, due, outcome))
            plan.waits_for = plan.waits_for or plan.decision.waits_for
        elif plan.decision and plan.cause is Cause.CREATED:
            plan.cause = Cause.ADOPTED
        outcome.decision = plan.decision
        if self.watch and state.targets:
            targets = plan.decision.targets if plan.decision else binding.spec.held
            draining = drains(state, targets, due.causes, self.fleet, self.watch, self.settings)
            outcome.tasks, outcome.extensions = draining.tasks, outcome.extensions.updated(arriving=draining.arriving)
            due.upcoming += draining.upcoming
        plan.new = recorded(state, outcome, self.now)
        if self.watch and plan.new is not state and has_timers(binding):
            due.upcoming += evictions(plan.new, self.fleet, self.watch, self.settings).upcoming
        plan.review_at = min(due.upcoming, default=None)
        plan.freed |= self.fleet.book(plan.new, state.targets)
        if state.targets and (binding.edited or binding.condition(OVERCOMMITTED)):
            outcome.overcommitted = self._overcommitted(plan.new)
            if outcome.overcommitted:
                plan.new, plan.waits_for = recorded(state, outcome, self.now), "capacity"

    def _overcommitted(self, state: BindingState) -> tuple[str, ...]:
        capacity, slots = self.fleet.capacity, self.fleet.slots
        return tuple(
            name
            for name, target in sorted(state.targets.items())
            if target.state == "Active"
            and not target.nominated
            and name in slots
            and capacity.overcommitted(slots[name], state.key)
        )

    def _decide(self, draft: Draft) -> Decision:
        plan, request, due, outcome = draft
        binding = request.state.binding
        decision = self.engine.decide(self.fleet, request)
        if request.state.targets and not request.fresh:
            decision = self._keep_finished(request, decision)
        if binding.spec.extensions.fail_back and self.watch:
            decision = fail_back(self, draft, decision, self.watch)
        if binding.status.extensions.nomination or may_preempt(binding, decision):
            decision = with_preemption(self, draft, decision)
        left = {name: due.causes[name] for name in due.leave if decision.placed and name not in decision.blocked}
        if left:
            plan.cause = Cause.DRAINED if Cause.DRAINED in left.values() else next(iter(left.values()))
            plan.actor = plan.actor if plan.cause in (Cause.DRAINED, Cause.TAINTED) else SCHEDULER
        known = backoffs(self, request, [name for name, cause in left.items() if cause in _FAILURES])
        due.upcoming += [each.until for each in known if each.until > self.now]
        digest = binding.spec.placement_digest if decision.placed else outcome.extensions.scheduled_placement
        outcome.extensions = outcome.extensions.updated(
            scheduled_placement=digest, backoffs=known, adopted_generation=0
        )
        return decision

    def _keep_finished(self, request: Request, decision: Decision) -> Decision:
        """The part of a Job that has ended on one cluster is not placed again, whatever becomes of that cluster."""
        state, spec = request.state, request.state.binding.spec
        done = {name: count for name, count in spec.held.items() if state.targets[name].finished}
        if done.items() <= decision.targets.items():
            return decision
        rest = spec.with_targets({name: count for name, count in spec.held.items() if name not in done})
        if spec.divided:
            rest = rest.replace(
                components=(),
                replica_requirements=spec.requirements,
                replicas=max(0, spec.replica_count - sum(done.values())),
            )
        unfinished = BindingState(state.binding.replace(spec=rest), state.targets, state.usage)
        decision = self.engine.decide(self.fleet, Request(unfinished, False, request.leave, request.avoid.union(done)))
        decision.targets |= done
        return decision
