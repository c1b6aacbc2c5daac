"""Divides a Job's completions along with its replicas.

Kubernetes lets no Job's `completions` change. So a cluster's share is fixed when it becomes a target, and the share of
one that is left can go only to clusters that do not run the Job yet.
"""

import dataclasses
from collections.abc import Container, Mapping

import numpy as np

from placement.engine.arrays import UNLIMITED, filled
from placement.engine.framework.cycle import Decision, Request
from placement.engine.stages.apportion import apportion
from placement.model.binding import Binding
from placement.model.extensions import CompletionShare
from placement.model.placement import Strategy
from placement.planning.finished_jobs import keeping_finished_parts
from placement.planning.situation import Situation

_FIXED = "its completions are divided and cannot change, so only a new cluster can take over a target's share."


def keeping_completions(situation: Situation, request: Request, decision: Decision) -> Decision:
    """The decision itself if every completion still has a cluster to run on, and otherwise one for which it does."""
    binding = request.state.binding
    if not decision.placed or _new_shares(binding, decision.targets) is not None:
        return decision

    held = binding.spec.held
    drops_a_target = not held.keys() <= decision.targets.keys()
    # The replicas of a dropped target must go to new clusters. With none dropped, there is nothing for a new one to do.
    closed = held.keys() & decision.targets.keys() if drops_a_target else situation.fleet.slots.keys() - held.keys()
    narrower = dataclasses.replace(request, avoid=request.avoid.union(closed))
    second = keeping_finished_parts(situation, narrower, situation.engine.decide(situation.fleet, narrower))
    if not second.placed or _new_shares(binding, second.targets) is not None:
        return second

    group = binding.status.scheduler_observing_affinity_name
    blocked = dict.fromkeys(request.leave, _FIXED)
    return Decision(
        "Unschedulable", f"{_FIXED} The present targets stay.", held, group, (), "capacity", blocked=blocked
    )


def completion_shares(
    binding: Binding, targets: Mapping[str, int], draining: Container[str]
) -> tuple[CompletionShare, ...]:
    """The share of each of these targets, and of each cluster that is still draining."""
    shares = {name: count for name, count in _recorded(binding).items() if name in targets or name in draining}
    if _divides_completions(binding):
        shares |= _new_shares(binding, targets) or {}
    return tuple(CompletionShare(cluster=name, completions=shares[name]) for name in sorted(shares))


def _divides_completions(binding: Binding) -> bool:
    return binding.spec.extensions.completions is not None and binding.spec.rules.strategy is not Strategy.DUPLICATED


def _recorded(binding: Binding) -> dict[str, int]:
    return {share.cluster: share.completions for share in binding.status.extensions.completions}


def _new_shares(binding: Binding, targets: Mapping[str, int]) -> dict[str, int] | None:
    """The shares of those targets that have none yet. None if that would lose completions, or leave one with none."""
    if not _divides_completions(binding):
        return {}
    recorded = _recorded(binding)
    newcomers = {name: count for name, count in sorted(targets.items()) if name not in recorded and count > 0}
    if not recorded:
        return _by_weight(binding.spec.extensions.completions or 0, newcomers)

    total = sum(recorded.get(name, 0) for name in binding.spec.held)
    freed = total - sum(recorded.get(name, 0) for name in targets)
    if not newcomers:
        return {} if freed == 0 else None
    shares = _by_weight(max(freed, 0), newcomers)
    return shares if all(shares.values()) else None


def _by_weight(completions: int, replicas: Mapping[str, int]) -> dict[str, int]:
    """By Webster's method, as replicas are. A tie goes to the first name."""
    if not replicas:
        return {}
    votes = np.array(list(replicas.values()), np.int64)
    won = apportion(completions, votes, filled(len(votes), UNLIMITED), [np.arange(len(votes))])
    return {name: won.get(position, 0) for position, name in enumerate(replicas)}
