"""Where a reservation lies on a cluster's nodes. `packing.py` works that out."""

from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

from placement.engine.arrays import Ints
from placement.engine.capacity.admission import AdmittedPod
from placement.engine.capacity.loads import Load
from placement.engine.capacity.node_set import NodeSet
from placement.model.quantity import Amounts

_ARRIVALS = count()


class Placing(NamedTuple):
    """Some pods of one load on some nodes: `counts[i]` of them on the node at `offsets[i]`."""

    load: Load
    size: Amounts
    offsets: Ints
    counts: Ints


class Turn(NamedTuple):
    """Sorts nominations first, and otherwise by arrival."""

    is_ordinary: bool
    arrival: int


class Packed(NamedTuple):
    """One reservation, and where it lies."""

    turn: Turn
    loads: Sequence[Load]
    leaves: Mapping[str, int] | None
    """For pods that are supposed gone, the names of their nodes, as far as those are known."""
    nodes: NodeSet
    """The set that the offsets are in."""
    firm: Sequence[Placing] = ()
    rest: Sequence[tuple[Load, int]] = ()
    """The loads that were not packed whole, each with the number of its pods that are left."""


class PackedTogether(NamedTuple):
    """One reservation of one load that was packed in several clusters at once. They share this record of it.

    Most reservations are never looked at again, and a `Packed` for each cluster would take more memory.
    """

    turn: Turn
    load: Load
    slots: Sequence[int]
    offsets: Ints
    counts: Ints
    ends: Ints
    """For each of the slots, where its part of `offsets` and `counts` ends."""

    def on(self, slot: int, nodes: NodeSet) -> Packed:
        position = self.slots.index(slot)
        part = slice(self.ends.item(position - 1) if position else 0, self.ends.item(position))
        placing = Placing(self.load, self.load.pod.request, self.offsets[part], self.counts[part])
        left = self.load.pods - sum(placing.counts.tolist())
        firm = (placing,) if len(placing.counts) else ()
        return Packed(self.turn, (self.load,), None, nodes, firm, ((self.load, left),) if left else ())


def next_turn(*, is_ordinary: bool) -> Turn:
    return Turn(is_ordinary, next(_ARRIVALS))


def offsets_of(pod: AdmittedPod, placings: Sequence[Placing]) -> list[int]:
    """The node of each new pod of one component."""
    own = [each for each in placings if each.load.pod is pod and not each.load.is_growth]
    return [offset for each in own for offset in each.offsets.tolist()]
