"""What a binding becomes when its running targets replace its record: its document and its target rows."""

from datetime import datetime

from placement.model.binding import SCHEDULED, Binding
from placement.model.demand import Demand
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import with_condition
from placement.model.quantity import Amounts, excess
from placement.model.targets import BindingState, Target
from placement.planning.completions import completion_shares
from placement.service.running_targets import RunningTargets

MESSAGE = "Its targets were overwritten with what runs."


def as_adopted(state: BindingState, running: RunningTargets, now: datetime) -> BindingState:
    """With these targets, no move under way and no decision due, and marked so that the scheduler leaves it."""
    binding, generation = state.binding, state.binding.metadata.generation
    spec = binding.spec.with_targets(running.replicas)
    # A reschedule counts as done once the last decision is no older than the request.
    this_second = now.replace(microsecond=0)
    scheduled = [each for each in binding.status.conditions if each.type == SCHEDULED]
    status = binding.status.replace(
        scheduler_observed_generation=generation,
        last_scheduled_time=max(this_second, spec.reschedule_triggered_at or this_second),
        conditions=with_condition(tuple(scheduled), SCHEDULED, True, "Success", MESSAGE, now, generation),
        extensions=_notes(binding, running),
    )
    request = Demand.of(binding).request
    rows = {name: _row(state, name, running, request, now) for name in running.replicas}
    return BindingState(binding.replace(spec=spec, status=status), rows, state.usage)


def _notes(binding: Binding, running: RunningTargets) -> BindingStatusExtensions:
    """Only the notes that are still true are carried over, which leaves out all about moves and preemption."""
    before = binding.status.extensions
    return BindingStatusExtensions().replace(
        scheduled_placement=binding.spec.placement_digest,
        adopted_generation=binding.metadata.generation,
        backoffs=before.backoffs,
        declared_by=before.declared_by,
        completions=completion_shares(binding, running.replicas, ()) if before.completions else (),
    )


def _row(state: BindingState, name: str, running: RunningTargets, request: Amounts, now: datetime) -> Target:
    """It reserves only what its pods do not take up yet. What was assumed of pods that cannot be seen still holds."""
    replicas, usage = running.replicas[name], state.usage.get(name)
    old = state.targets.get(name, Target(replicas))
    active = old._replace(
        replicas=replicas,
        state="Active",
        nominated=0,
        desired=None,
        finished=name in running.finished,
        unready_since=None,
    )
    row = active.reserving(request, usage)
    return row._replace(grown_at=now, waited=0) if excess(row.reserved, old.reserved) else row


def doubts_about_completions(old: Binding, new: Binding) -> tuple[str, ...]:
    """Pods do not show a Job's completions. Kubernetes refuses a wrong count, so the Job itself comes to no harm."""
    spec = new.spec
    if spec.extensions.completions is None or not spec.divided or len(spec.clusters) < 2:
        return ()
    recorded = {share.cluster for share in old.status.extensions.completions}
    ran_undivided = not recorded and bool(old.spec.clusters)
    newcomers = sorted(spec.held.keys() - recorded)
    given = {share.cluster for share in new.status.extensions.completions}
    one_took_all_that_was_freed = len(newcomers) == 1 and newcomers[0] in given
    if ran_undivided or not newcomers or one_took_all_that_was_freed:
        return ()
    where = ", ".join(newcomers)
    return (f"its share of completions on {where} cannot be seen; a consumer that sets another fails to sync it",)
