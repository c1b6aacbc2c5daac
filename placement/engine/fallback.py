"""Tries a binding's fallback groups in turn, until one gives a placement that may replace the present one."""

from typing import cast

from placement.engine import messages
from placement.engine.arrays import Mask, where
from placement.engine.attempt import Attempt, attempt
from placement.engine.framework.cycle import Cycle, Decision
from placement.engine.framework.interfaces import PLUGIN_FAULTS, PluginError
from placement.engine.objections import objection
from placement.engine.plugins.profiles import Profile
from placement.model.placement import AffinityTerm


def try_groups(profile: Profile, cycle: Cycle, only: AffinityTerm | None = None) -> Attempt:
    """The first attempt that succeeds, or else the failure to report. A binding with no groups has one attempt."""
    with_data = _pinned(profile, cycle)
    pinned = _and_where_it_stays(cycle, with_data)
    sticky_targets: set[str] = set()  # It grows, since a later group must not be a way off an earlier one's target.
    failures: list[Attempt] = []
    objected = None
    for group in (only,) if only else _groups_in_order(profile, cycle):
        outcome = attempt(profile, cycle if group is None else cycle.in_group(group), pinned)
        passed = outcome.passed
        if cycle.steady and passed.frozen is not None:
            sticky_targets.update(passed.name(position) for position in where(passed.frozen).tolist())
        if outcome.decision.placed and cycle.held:
            refusal = objection(outcome, sticky_targets, with_data)
            if refusal:
                outcome.decision = Decision("Unschedulable", refusal, {}, waits_for="capacity")
                objected = objected or outcome
        if outcome.decision.placed:
            outcome.decision.affinity_name = group.affinity_name if group else ""
            return outcome
        if outcome.decision.reason == "SchedulerError":  # This group may not be hopeless, so no later one is tried.
            return _reported(profile, cycle, [outcome], outcome.decision.message)
        failures.append(outcome)
    if objected:  # That a group would have taken it, but for an objection, says more than why the others failed.
        return _reported(profile, cycle, [objected, *failures], objected.decision.message)
    return _reported(profile, cycle, failures, _message_of_all(failures))


def pinned_clusters(profile: Profile, cycle: Cycle) -> Mask | None:
    """The clusters that hold the workload's data, and the targets where it has to stay."""
    return _and_where_it_stays(cycle, _pinned(profile, cycle))


def _groups_in_order(profile: Profile, cycle: Cycle) -> tuple[AffinityTerm | None, ...]:
    """From the recorded group on, so that a binding that has fallen back does not return unasked."""
    groups = cycle.placement.cluster_affinities
    if not groups:
        return (None,)
    names = [group.affinity_name for group in groups]
    recorded = cycle.binding.status.scheduler_observing_affinity_name
    if cycle.fresh or cycle.request.fail_back or recorded not in names:
        return groups
    start = names.index(recorded)
    if profile.options.wrap_fallback_groups:
        return groups[start:] + groups[:start]
    return groups[start:]


def _pinned(profile: Profile, cycle: Cycle) -> Mask | None:
    """The clusters that hold the workload's data, or None if there is none."""
    pinned = None
    for name, plugin in profile.pinners:
        try:
            clusters = plugin.pin(cycle)
            if clusters is not None and clusters.any():
                pinned = clusters if pinned is None else pinned | clusters
        except PLUGIN_FAULTS as error:
            raise PluginError(name, error) from error
    return pinned


def _and_where_it_stays(cycle: Cycle, with_data: Mask | None) -> Mask | None:
    if not cycle.request.stay:
        return with_data
    staying = cycle.fleet.named(cycle.request.stay)
    return staying if with_data is None else staying | with_data


def _message_of_all(failures: list[Attempt]) -> str:
    if len(failures) == 1:
        return failures[0].decision.message
    groups = [cast(AffinityTerm, each.passed.cycle.affinity) for each in failures]
    by_name = {group.affinity_name: each.decision.message for group, each in zip(groups, failures, strict=True)}
    return messages.of_each_group(by_name)


def _reported(profile: Profile, cycle: Cycle, failures: list[Attempt], message: str) -> Attempt:
    """The first failure, with the targets and the recorded group that the binding is left with."""
    first = failures[0]
    reason = first.decision.reason
    targets: dict[str, int] = {}
    clears_targets = reason == "NoClusterFit" and profile.options.clear_targets_when_none_fit
    if not clears_targets:
        targets = cycle.held
        message += messages.targets_stay(cycle)
    room_could_help = any(each.decision.waits_for == "capacity" for each in failures)
    decision = Decision(
        reason,
        message,
        targets,
        affinity_name=cycle.binding.status.scheduler_observing_affinity_name,
        waits_for="capacity" if room_could_help else "eligibility",
    )
    return Attempt(decision, first.eligible, first.passed)
