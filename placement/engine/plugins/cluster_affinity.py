"""A cluster must match the binding's affinity, or one of that group's overflow entries."""

from collections.abc import Iterator

from placement.engine.arrays import Mask
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model import placement


class ClusterAffinity(Plugin):
    reads = Reads(OfBinding.RULES, OfCluster.LABELS | OfCluster.LOCATION)

    def key(self, cycle: Cycle) -> tuple[placement.ClusterAffinity, ...] | None:
        return None if cycle.affinity is None else (cycle.affinity, *cycle.overflow)

    def filter(self, key: tuple[placement.ClusterAffinity, ...], fleet: Fleet) -> Iterator[Refusal]:
        matching, undecided = fleet.nobody(), fleet.nobody()
        for affinity in key:
            matching |= matched(fleet, affinity)
            undecided |= _may_yet_match(fleet, affinity)
        reason = "cluster(s) did not match the placement cluster affinity constraint"
        yield Refusal(~matching, reason, sticky=undecided)


def _may_yet_match(fleet: Fleet, affinity: placement.ClusterAffinity) -> Mask:
    """Joined clusters whose nodes have not been listed yet, and that match but for a field that the nodes may give."""
    lacks_a_field = fleet.nobody()
    if not (affinity.field_selector and fleet.values("unlocated")):
        return lacks_a_field
    for test in affinity.field_selector.match_expressions:
        lacks_a_field |= ~fleet.having(test.key)
    matches_otherwise = matched(fleet, affinity.replace(field_selector=None))
    return lacks_a_field & fleet.having("unlocated") & matches_otherwise
