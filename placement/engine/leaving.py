"""Decides a binding that is asked to leave some of its targets. It leaves only those that have a destination."""

from collections.abc import Mapping

from placement.engine import messages
from placement.engine.attempt import Attempt
from placement.engine.fallback import try_groups
from placement.engine.framework.cycle import Cycle
from placement.engine.plugins.profiles import Profile

MAX_TRIES = 100
"""How many parts of an eviction one decision tries, when the whole of it fails."""


def leave_targets(profile: Profile, cycle: Cycle) -> Attempt:
    """Leave all the targets in `request.leave` together, or else as many as possible, and name the rest as blocked."""
    together = try_groups(profile, cycle.leaving(cycle.request.leave))
    if together.decision.placed:
        return together
    best, blocked = _leave_some(profile, cycle, together)
    best.decision.blocked = blocked
    if best.decision.waits_for != "capacity":
        best.decision.waits_for = together.decision.waits_for
    return best


def _leave_some(profile: Profile, cycle: Cycle, together: Attempt) -> tuple[Attempt, Mapping[str, str]]:
    """The attempt that leaves most, and why each other target cannot be left as well.

    Each try adds to the targets that could be left so far. It adds one, unless there are more targets than tries. Then
    the smallest go first, and each success doubles the number that the next try adds.
    """
    leave = cycle.request.leave
    best = try_groups(profile, cycle.leaving({}))
    if len(leave) == 1:
        return best, dict.fromkeys(leave, _cause(cycle, together))

    many = len(leave) > MAX_TRIES
    untried = sorted(leave)
    if many:
        untried.sort(key=lambda name: cycle.held.get(name, 0) - leave[name])
    left: dict[str, int] = {}
    blocked: dict[str, str] = {}
    stride = 1
    for _ in range(MAX_TRIES):
        if not untried:
            break
        added = {name: leave[name] for name in untried[:stride]}
        outcome = try_groups(profile, cycle.leaving(left | added))
        if outcome.decision.placed:
            best, left, untried = outcome, left | added, untried[stride:]
            if many:
                stride *= 2
        elif len(added) > 1:
            stride = 1
        else:
            blocked[untried.pop(0)] = _cause(cycle, outcome)
    return best, blocked | dict.fromkeys(untried, _cause(cycle, together))


def _cause(cycle: Cycle, failure: Attempt) -> str:
    return failure.decision.message.removesuffix(messages.targets_stay(cycle))
