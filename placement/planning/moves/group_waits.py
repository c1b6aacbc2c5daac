"""Has the members of an affinity group leave their old cluster together, once all of their replacements run."""

from collections.abc import Sequence, Set

from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Group
from placement.planning.moves.handover import Terms, handover
from placement.planning.moves.live_size import as_recorded
from placement.planning.situation import Situation


def fellow_members(situation: Situation, state: BindingState) -> Sequence[BindingState]:
    """The other members of its affinity group that have targets. There are none if its profile heeds no such group."""
    binding, groups = state.binding, state.binding.spec.workload_affinity_groups
    profile = situation.engine.profile(binding.spec.profile_name)
    if not (groups and groups.affinity_group and profile and situation.has_timers_for(binding)):
        return ()
    if "affinityGroup" in profile.ignored_fields(binding.spec):
        return ()
    members = situation.fleet.groups.members(Group("affinity", state.key.namespace, groups.affinity_group))
    return situation.neighbours.named([key for key in members if key != state.key])


def awaited_members(situation: Situation, members: Sequence[BindingState], leaving: Set[str]) -> dict[str, str]:
    """For each of the clusters `leaving` that a member needs while its replacement starts, what is waited for."""
    awaited: dict[str, str] = {}
    for member in members:
        if leaving <= awaited.keys():
            break
        if member.binding.status.extensions.moving is None:
            continue
        held = member.binding.spec.held
        for task in handover(situation, member, held, Terms(listed_as=as_recorded(member, held).raised)).tasks:
            if not task.suppress_deletion:
                awaited.setdefault(task.from_cluster, f"the replacement of its group's {member.key.name}")
    return awaited


def members_that_wait(members: Sequence[BindingState]) -> tuple[Key, ...]:
    return tuple(member.key for member in members if member.binding.spec.graceful_eviction_tasks)
