"""The guards that keep workloads running: why a valid placement must not replace the present one."""

from collections.abc import Set

from placement.engine.arrays import Mask, where
from placement.engine.attempt import Attempt
from placement.engine.framework.cycle import Cycle
from placement.engine.stages.spread.constraints import Spread


def objection(outcome: Attempt, sticky_targets: Set[str], with_data: Mask | None) -> str | None:
    """The reason to refuse a placement that takes replicas off a present target, if there is one."""
    cycle, targets = outcome.passed.cycle, outcome.decision.targets
    losers = _losers(cycle, targets)
    if not losers:
        return None
    others_grew = any(name not in cycle.held or count > cycle.held[name] for name, count in targets.items())
    # A Divided workload that only shrinks is being scaled down, and may give up any replica.
    is_a_move = others_grew or not cycle.divided

    fleet, leave = cycle.fleet, cycle.request.leave
    for name in losers:
        is_left = is_a_move or _is_dropped_by_the_rules(outcome, name)
        loses_only_what_failed = targets.get(name, 0) == leave.get(name, 0) > 0
        if name in cycle.request.stay and is_left and not loses_only_what_failed:
            return cycle.request.stay[name]
        slot = fleet.slots.get(name)
        holds_data = slot is not None and with_data is not None and with_data[slot]
        if holds_data and is_left:
            return f"the workload's data is on {name}; set spec.extensions.allowLeavingData to move it."
        unreadable = slot is not None and fleet.clusters[slot].unreadable
        if unreadable and is_a_move and name not in leave:
            return f"only moving it off {name}, whose stored record cannot be read, would place it."
        loses_running_replicas = targets.get(name, 0) < leave.get(name, 0)
        if loses_running_replicas and others_grew:
            return f"only moving the replicas that run on {name} too would place it."
        holds_something = cycle.held[name] > 0 or not cycle.divided  # A plain resource is held with 0 replicas.
        if name in sticky_targets and others_grew and holds_something:
            return f"only moving it off {name}, a sticky target, would place it; reschedule it to allow that."

    evicted = [name for name in losers if name in leave]
    replacements = targets.keys() - cycle.held.keys()
    if not cycle.divided and len(replacements) < len(evicted) and not _ready_targets_suffice(outcome):
        return "no cluster can replace it, and the other targets that are ready do not meet the constraints."
    if outcome.decision.shortfall and max(targets.values()) < _largest_copy(cycle):
        return f"only {', '.join(sorted(targets))} would be left, with no room for as many replicas as it has now."
    return None


def _is_dropped_by_the_rules(outcome: Attempt, name: str) -> bool:
    """An edit, a lost label or an eviction may come together with a scale-down, and must not pass for one."""
    passed, cycle = outcome.passed, outcome.passed.cycle
    if name in outcome.decision.targets or not cycle.held[name]:
        return False
    is_a_candidate = name in cycle.fleet.slots and cycle.fleet.slots[name] in passed.slots
    return not (cycle.steady and is_a_candidate)


def _largest_copy(cycle: Cycle) -> int:
    """The most replicas that a Duplicated binding has, and still wants, on one cluster that exists."""
    return max((min(held, cycle.replicas) for name, held in cycle.held.items() if name in cycle.fleet.slots), default=0)


def _losers(cycle: Cycle, targets: dict[str, int]) -> list[str]:
    """The present targets that are dropped, or that shrink further than the binding's own size makes them."""
    return sorted(
        name for name, held in cycle.held.items() if name not in targets or targets[name] < min(held, cycle.replicas)
    )


def _ready_targets_suffice(outcome: Attempt) -> bool:
    """Whether the Duplicated targets that are ready and have all the replicas meet every minGroups by themselves."""
    passed, cycle = outcome.passed, outcome.passed.cycle
    complete = [name for name, count in outcome.decision.targets.items() if count == cycle.replicas]
    serving = cycle.fleet.named(complete) & cycle.fleet.having("ready")
    return Spread(passed).enough(where(serving[passed.slots]))
