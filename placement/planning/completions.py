"""Divides a Job's completions along with its replicas.

Kubernetes lets no Job's `completions` change. So a cluster's share is fixed when it becomes a target, and the share of
one that is left can go only to clusters that do not run the Job yet.
"""

import dataclasses
from collections.abc import Container, Mapping

from placement.engine.framework.cycle import Decision, Request
from placement.model.binding import Binding
from placement.model.extensions import CompletionShare
from placement.model.placement import Strategy
from placement.planning.finished_jobs import keeping_finished_parts
from placement.planning.shares import shared_by_weight
from placement.planning.situation import Situation

_FIXED = "its completions are divided and cannot change, so only a new cluster can take over a target's share."
_NOT_DIVIDED_AGAIN = "Each cluster keeps the completions that it was first given; to change them, delete the binding."


def keeping_completions(situation: Situation, request: Request, decision: Decision) -> Decision:
    """For a Job that has shares: the decision, or another if under it a completion would have no cluster to run on."""
    binding = request.state.binding
    if decision.placed and _new_shares(binding, decision.targets) is None:
        decision = _losing_no_share(situation, request, decision)
    if decision.placed and not _is_divided_as_asked(binding):
        return dataclasses.replace(decision, message=f"{decision.message} {_NOT_DIVIDED_AGAIN}")
    return decision


def _losing_no_share(situation: Situation, request: Request, first: Decision) -> Decision:
    binding = request.state.binding
    held = binding.spec.held
    too_few_replicas = binding.spec.replica_count < len(held) and not request.leave
    if too_few_replicas or held.keys() <= first.targets.keys():
        closed = situation.fleet.slots.keys() - held.keys()  # There is nothing for a new cluster to do.
    else:
        closed = held.keys() & first.targets.keys()  # The replicas of a dropped target must go to new clusters.
    narrower = dataclasses.replace(request, avoid=request.avoid.union(closed))
    second = keeping_finished_parts(situation, narrower, situation.engine.decide(situation.fleet, narrower))
    if not second.placed or _new_shares(binding, second.targets) is not None:
        # The engine would blame the other targets for being closed, which only this rule made them.
        return dataclasses.replace(second, blocked=dict.fromkeys(second.blocked, _FIXED))
    if too_few_replicas:
        idle = sorted(held.keys() - second.targets.keys())
        return dataclasses.replace(second, targets=second.targets | dict.fromkeys(idle, 0))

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


def idle_shares(binding: Binding, targets: Mapping[str, int]) -> list[str]:
    """The targets that have completions to run and no replica to run them, though the Job is not paused."""
    if not binding.spec.replica_count:
        return []
    return [name for name, completions in _recorded(binding).items() if completions and targets.get(name) == 0]


def _divides_completions(binding: Binding) -> bool:
    """A Job that runs already with no shares has the completions of its manifest everywhere, and keeps them."""
    spec = binding.spec
    runs_undivided = bool(spec.clusters) and not binding.status.extensions.completions
    is_asked = spec.extensions.completions is not None and spec.rules.strategy is not Strategy.DUPLICATED
    return is_asked and not runs_undivided


def _is_divided_as_asked(binding: Binding) -> bool:
    return _divides_completions(binding) and _total(binding) == binding.spec.extensions.completions


def _total(binding: Binding) -> int:
    recorded = _recorded(binding)
    return sum(recorded.get(name, 0) for name in binding.spec.held)


def _recorded(binding: Binding) -> dict[str, int]:
    return {share.cluster: share.completions for share in binding.status.extensions.completions}


def _new_shares(binding: Binding, targets: Mapping[str, int]) -> dict[str, int] | None:
    """The shares of those targets that have none yet. None if completions would be lost, or none are to be had."""
    if not _divides_completions(binding):
        return {}
    recorded = _recorded(binding)
    newcomers = {name: count for name, count in sorted(targets.items()) if name not in recorded and count > 0}
    if not recorded:
        return shared_by_weight(binding.spec.extensions.completions or 0, newcomers)

    freed = _total(binding) - sum(recorded.get(name, 0) for name in targets)
    if not newcomers:
        return {} if freed == 0 else None
    return shared_by_weight(freed, newcomers) if freed > 0 else None
