"""When a binding may go back to where it failed: backoff and fail-back."""

from collections.abc import Iterable
from datetime import timedelta

from placement.engine.framework.cycle import Decision, Request
from placement.model.extensions import Backoff
from placement.model.work import Cause
from placement.planning.evictions import Watch
from placement.planning.plans import SCHEDULER, Context, Draft


def backoffs(context: Context, request: Request, failed: Iterable[str] = ()) -> tuple[Backoff, ...]:
    """Each failure doubles the wait. They are forgotten after a long calm, or when the user asks for a change."""
    binding, settings = request.state.binding, context.settings
    known = binding.status.extensions
    if not (known.backoffs or failed):
        return ()
    asked = request.fresh or known.scheduled_placement != binding.spec.placement_digest
    horizon = context.now - timedelta(seconds=settings.max_backoff_seconds)
    kept = {each.cluster: each for each in known.backoffs if each.until > horizon and not asked}
    for name in failed:
        failures = kept[name].failures + 1 if name in kept else 1
        seconds = min(settings.backoff_seconds * 2 ** min(failures - 1, 40), settings.max_backoff_seconds)
        kept[name] = Backoff(cluster=name, failures=failures, until=context.now + timedelta(seconds=seconds))
    return tuple(kept.values())


def fail_back(context: Context, draft: Draft, decision: Decision, watch: Watch) -> Decision:
    """The decision for an earlier fallback group once that is due, and until then the one given."""
    plan, request, due, outcome = draft
    spec, since = request.state.binding.spec, outcome.extensions.preferred_since
    assert spec.extensions.fail_back is not None
    groups = [term.affinity_name for term in spec.rules.cluster_affinities]
    earlier = groups[: groups.index(decision.affinity_name)] if decision.affinity_name in groups else []
    outcome.extensions = outcome.extensions.updated(preferred_since=None)
    if not earlier:
        return decision
    plan.waits_for = "capacity"
    back = context.engine.decide(
        context.fleet, Request(request.state, False, request.leave, request.avoid, fail_back=True)
    )
    homes = [context.fleet.get(name) for name in back.targets]
    if not back.placed or back.shortfall or back.affinity_name not in earlier or watch.paused:
        return decision
    if not all(cluster and cluster.ready for cluster in homes):
        return decision
    since = max([since or context.now, *(each.ready_since for each in homes if each and each.ready_since)])
    when = watch.due(since, spec.extensions.fail_back.after_seconds)
    if when > context.now:
        due.upcoming.append(when)
        outcome.extensions = outcome.extensions.updated(preferred_since=since)
        return decision
    plan.cause, plan.actor = Cause.FAIL_BACK, SCHEDULER
    plan.waits_for = None if back.affinity_name == groups[0] else "capacity"
    return back
