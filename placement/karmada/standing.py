"""Says whether the targets that we have stored for a binding still count, or Karmada's replace them."""

from collections.abc import Mapping, Set
from enum import Enum, auto

from placement.karmada.outbox import Pending
from placement.karmada.patches import takes_replicas_away
from placement.model.demand import Demand
from placement.model.mirroring import WRITE_REFUSED
from placement.model.quantity import PODS
from placement.model.targets import BindingState


class Standing(Enum):
    AGREED = auto()
    AHEAD = auto()
    """Karmada has an earlier result, and nobody has changed that."""
    OVERTAKEN = auto()
    """Someone else has changed Karmada's targets, or ours can no longer be trusted. We decide again from Karmada's."""


def by_targets(
    state: BindingState,
    wanted: Mapping[str, int],
    delivered: Mapping[str, int],
    last_delivered: Mapping[str, int],
    evicted: Set[str],
    pending: Pending | None,
) -> Standing:
    """By who has written what. `wanted` is what we would write, and `delivered` what Karmada has."""
    if not evicted.isdisjoint(state.binding.listed):
        return Standing.OVERTAKEN
    if delivered == wanted:
        return Standing.AGREED
    is_our_own_write = pending is not None and pending.may_have_written(delivered)
    return Standing.AHEAD if delivered == last_delivered or is_our_own_write else Standing.OVERTAKEN


def is_outdated(state: BindingState, takes_away: bool, pending: Pending | None, *, is_doubted: bool) -> bool:
    """For a result that is ahead. One that `is_doubted` was decided on what may no longer hold, whatever its age."""
    was_refused = state.binding.condition(WRITE_REFUSED) is not None
    if is_doubted and (takes_away or was_refused):
        return True
    if pending is None:
        return False
    has_lost_its_room = was_refused and pending.is_admitted  # It gave that back, so it has to be fitted again.
    return has_lost_its_room or pending.is_stale(takes_replicas_away=takes_away)


def serving(state: BindingState) -> dict[str, int]:
    """By cluster, the pods that are Ready or, where they are not counted, those of what Karmada calls healthy."""
    pods_of_a_replica = Demand.of(state.binding).request.get(PODS, 1)
    healthy = {
        each.cluster: max(1, each.replicas * pods_of_a_replica)
        for each in state.binding.status.extensions.karmada.healthy
    }
    return healthy | {name: pods.ready for name, pods in state.usage.items() if pods.ready}


def has_lost_its_footing(
    state: BindingState, wanted: Mapping[str, int], delivered: Mapping[str, int], rests_on: Mapping[str, int]
) -> bool:
    """Whether an unwritten result ends replicas, and fewer serve on its other targets than when it was decided."""
    if not takes_replicas_away(delivered, wanted):
        return False
    now, pods_of_a_replica = serving(state), Demand.of(state.binding).request.get(PODS, 1)
    taking_over = {name: replicas for name, replicas in wanted.items() if replicas >= delivered.get(name, 0)}
    return any(
        now.get(name, 0) < min(rests_on.get(name, 0), max(1, replicas * pods_of_a_replica))
        for name, replicas in taking_over.items()
    )
