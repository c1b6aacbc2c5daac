"""Takes a binding back to an earlier fallback group, or to its static weights, once that has been possible for long."""

import dataclasses
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.planning.moves.group_waits import fellow_members
from placement.planning.situation import Situation
from placement.planning.static_weights import has_static_weights, wanted_shares


class FailBackStep(NamedTuple):
    """`decision` is the one to go on with: the way back if it `returned`, and otherwise the one given."""

    decision: Decision
    returned: bool = False
    still_away: bool = False
    """It does not end where it would rather be, so more room elsewhere still concerns it."""
    preferred_since: datetime | None = None
    """Since when it could have gone back."""
    timers: tuple[datetime, ...] = ()


class _WayBack(NamedTuple):
    """What to ask the engine, and how to judge its answer."""

    request: Request
    is_better: Callable[[Decision], bool]
    is_home: Callable[[Decision], bool]


def fail_back(situation: Situation, request: Request, decision: Decision) -> FailBackStep:
    """An earlier group comes before the weights. It does nothing for a binding that did not opt in."""
    binding = request.state.binding
    rule = binding.spec.extensions.fail_back
    if rule is None:
        return FailBackStep(decision)

    step = _step_back(situation, _to_an_earlier_group(request, decision), decision, rule.after_seconds)
    if not has_static_weights(binding):
        return step
    if not (step.returned or step.preferred_since):
        by_weight = _step_back(situation, _to_its_weights(situation, request, decision), decision, rule.after_seconds)
        step = by_weight._replace(still_away=by_weight.still_away or step.still_away)
    # While a cluster is away its weight counts for nothing. So whatever comes to qualify has to wake the binding.
    return step._replace(decision=dataclasses.replace(step.decision, extends=True))


def _to_an_earlier_group(request: Request, decision: Decision) -> _WayBack | None:
    groups = [term.affinity_name for term in request.state.binding.spec.rules.cluster_affinities]
    if decision.affinity_name not in groups[1:]:
        return None
    earlier_groups = groups[: groups.index(decision.affinity_name)]
    return _WayBack(
        dataclasses.replace(request, fresh=False, fail_back=True),
        is_better=lambda back: back.affinity_name in earlier_groups,
        is_home=lambda back: back.affinity_name == groups[0],
    )


def _to_its_weights(situation: Situation, request: Request, decision: Decision) -> _WayBack | None:
    wanted = wanted_shares(situation, request, decision.affinity_name) if decision.placed else None
    if wanted is None or not wanted.misplaced(decision.targets):
        return None

    def is_better(back: Decision) -> bool:
        is_closer = wanted.misplaced(back.targets) < wanted.misplaced(decision.targets)
        return is_closer and back.affinity_name == decision.affinity_name

    anew = dataclasses.replace(request, fresh=False, redivide=True)
    return _WayBack(anew, is_better, is_home=lambda back: not wanted.misplaced(back.targets))


def _step_back(situation: Situation, way: _WayBack | None, decision: Decision, after_seconds: int) -> FailBackStep:
    if way is None:
        return FailBackStep(decision)

    state = way.request.state
    others = fellow_members(situation, state)
    with situation.fleet.trial():  # The time counts for a member of an affinity group too, though it cannot go alone.
        for each in others:
            situation.fleet.regroup(each.key, None)
        back = situation.engine.decide(situation.fleet, way.request)
    if not (_is_safe(situation, back) and way.is_better(back)):
        return FailBackStep(decision, still_away=True)

    since = _usable_since(situation, back, state.binding.status.extensions.preferred_since)
    due = situation.outlook.due(since, after_seconds)
    if due > situation.now:
        return FailBackStep(decision, still_away=True, preferred_since=since, timers=(due,))
    if others:
        back = situation.engine.decide(situation.fleet, way.request)
        if not (_is_safe(situation, back) and way.is_better(back)):
            return FailBackStep(decision, still_away=True, preferred_since=since)
    return FailBackStep(back, returned=True, still_away=not way.is_home(back))


def _is_safe(situation: Situation, back: Decision) -> bool:
    """Whether the whole workload would land on clusters that are up, at a time when we can trust what we see."""
    clusters = [situation.fleet.get(name) for name in back.targets]
    all_ready = all(cluster is not None and cluster.ready for cluster in clusters)
    return back.placed and not back.shortfall and all_ready and not situation.outlook.paused


def _usable_since(situation: Situation, back: Decision, recorded: datetime | None) -> datetime:
    """The wait starts again whenever one of the clusters has turned ready."""
    since = recorded or situation.now
    for name in back.targets:
        cluster = situation.fleet.get(name)
        if cluster and cluster.ready_since:
            since = max(since, cluster.ready_since)
    return since
