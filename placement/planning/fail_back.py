"""Takes a binding back to an earlier fallback group, once that has been able to hold it for long enough."""

import dataclasses
from datetime import datetime
from typing import NamedTuple

from placement.engine.framework.cycle import Decision, Request
from placement.planning.moves.group_waits import fellow_members
from placement.planning.situation import Situation


class FailBackStep(NamedTuple):
    """`decision` is the one to go on with: for an earlier group if it `returned`, and otherwise the one given."""

    decision: Decision
    returned: bool = False
    still_away: bool = False
    """It does not end in its first group, so more room elsewhere still concerns it."""
    preferred_since: datetime | None = None
    """Since when an earlier group could have held it."""
    timers: tuple[datetime, ...] = ()


def fail_back(situation: Situation, request: Request, decision: Decision) -> FailBackStep:
    """Try the groups before the one that `decision` ended in. It does nothing for a binding that did not opt in."""
    binding = request.state.binding
    rule = binding.spec.extensions.fail_back
    groups = [term.affinity_name for term in binding.spec.rules.cluster_affinities]
    if rule is None or decision.affinity_name not in groups[1:]:
        return FailBackStep(decision)

    from_the_top = dataclasses.replace(request, fresh=False, fail_back=True)
    others = fellow_members(situation, request.state)
    with situation.fleet.trial():  # The time counts for a member of an affinity group too, though it cannot go alone.
        for each in others:
            situation.fleet.regroup(each.key, None)
        back = situation.engine.decide(situation.fleet, from_the_top)
    earlier_groups = groups[: groups.index(decision.affinity_name)]
    if back.affinity_name not in earlier_groups or not _is_safe(situation, back):
        return FailBackStep(decision, still_away=True)

    since = _usable_since(situation, back, binding.status.extensions.preferred_since)
    due = situation.outlook.due(since, rule.after_seconds)
    if due > situation.now:
        return FailBackStep(decision, still_away=True, preferred_since=since, timers=(due,))
    if others:
        back = situation.engine.decide(situation.fleet, from_the_top)
        if back.affinity_name not in earlier_groups or not _is_safe(situation, back):
            return FailBackStep(decision, still_away=True, preferred_since=since)
    return FailBackStep(back, returned=True, still_away=back.affinity_name != groups[0])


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
