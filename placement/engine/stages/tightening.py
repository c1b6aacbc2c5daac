"""Narrows the caps and floors of a Divided workload by what its strategy and its present targets allow."""

from collections.abc import Iterator

import numpy as np

from placement.engine.arrays import Ints, zeros
from placement.engine.stages.candidates import Candidates


def tightened(passed: Candidates) -> Candidates:
    """The candidates with the bounds that selection and division have to keep."""
    cap = passed.cap
    if passed.cycle.votes_by_room:
        # Where room gives the votes, it is a limit even in a profile that does not enforce capacity.
        cap = np.minimum(cap, passed.room)
    if passed.weight is not None:
        cap = np.where(passed.weight > 0, cap, np.minimum(cap, _allowed_without_weight(passed)))
    floor = passed.floor
    if passed.frozen is not None or passed.pinned is not None:
        floor = _protecting_floor(passed, cap)
    return passed.with_bounds(cap, floor)


def _allowed_without_weight(passed: Candidates) -> Ints:
    """How many replicas each cluster may have if no static weight matches it: only those that a rule puts there."""
    cycle = passed.cycle
    allowed = zeros(len(passed))
    if cycle.placement.spread_constraints:
        allowed += 1  # A minGroups may need a replica there.
    if passed.options.keep_held_replicas and cycle.steady:
        allowed = np.maximum(allowed, passed.held)
    if passed.frozen is not None:
        allowed = np.maximum(allowed, np.where(passed.frozen, passed.held, 0))
    if passed.floor is not None:
        allowed = np.maximum(allowed, passed.floor)
    return allowed


def _protecting_floor(passed: Candidates, cap: Ints) -> Ints:
    """Floors that keep replicas where they should stay. Each wish is granted whole, or not if replicas run out."""
    cycle = passed.cycle
    floor = zeros(len(passed)) if passed.floor is None else passed.floor
    scaling_down = sum(cycle.held.values()) > cycle.replicas
    for wish in _wishes_in_a_scale_down(passed) if scaling_down else _wishes(passed):
        raised = np.maximum(floor, np.minimum(wish, cap))
        if raised.sum() <= cycle.replicas:
            floor = raised
    return floor


def _wishes(passed: Candidates) -> Iterator[Ints]:
    """Frozen and pinned targets keep what they hold. The most important wish comes first."""
    if passed.frozen is not None:
        yield np.where(passed.frozen, passed.held, 0)
    if passed.pinned is not None:
        yield np.where(passed.pinned, passed.held, 0)
        yield np.where(passed.pinned, 1, 0)  # Data on a cluster that is not a target yet draws a replica.


def _wishes_in_a_scale_down(passed: Candidates) -> Iterator[Ints]:
    """A scale-down may take any replica. It takes those of the targets in `request.stay` last."""
    cycle = passed.cycle
    held = np.where(cycle.fleet.named(cycle.request.stay)[passed.slots], passed.held, 0)
    if held.any():
        yield held
        yield np.minimum(held, 1)
        yield np.where(np.arange(len(held)) == held.argmax(), 1, 0)
