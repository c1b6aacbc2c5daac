"""How many replicas one cluster would have to hold for a binding to fit, if no other cluster changed."""

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, filled, zeros
from placement.engine.stages.candidates import Candidates
from placement.engine.stages.spread.constraints import Spread


def closing_the_gap(passed: Candidates) -> Ints:
    """For each candidate. It is at least what makes a cluster useful, since a minGroups may need a full one."""
    cycle = passed.cycle
    if not (cycle.divided and len(passed)):
        return filled(len(passed), cycle.least_useful)
    room, spread = np.minimum(passed.cap, cycle.replicas), Spread(passed)
    together = _room_of_best_choice_with(np.arange(len(passed)), room, spread.most)
    for domain in spread.domains:
        if domain.bounded:
            together = np.minimum(together, _room_of_best_choice_with(domain.codes[:, 0], room, domain.most))
    held_elsewhere = together - room
    return np.maximum(cycle.replicas - held_elsewhere, 1)


def _room_of_best_choice_with(groups: Ints, room: Ints, most: int) -> Ints:
    """For each candidate, the room in its own group and in the roomiest others, up to `most` groups in all."""
    if most >= UNLIMITED:
        return filled(len(room), int(room.sum()))
    by_group = zeros(int(groups.max()) + 1)
    np.add.at(by_group, groups, room)
    roomiest = np.sort(by_group)[::-1][:most]
    lost_by_swapping_in = np.maximum(roomiest[-1] - by_group[groups], 0)
    return np.asarray(roomiest.sum() - lost_by_swapping_in)
