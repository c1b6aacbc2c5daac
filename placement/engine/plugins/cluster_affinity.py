"""A cluster must match the binding's affinity, or one of that group's overflow entries."""

from collections.abc import Iterator, Sequence

import numpy as np

from placement.engine.arrays import Ints, Mask
from placement.engine.fleet.criteria import Criterion, criteria
from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import DetailedFilter, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model import placement
from placement.model.dependencies import some_of

_MOST_CRITERIA = 3


class ClusterAffinity(DetailedFilter):
    reads = Reads(OfBinding.RULES, OfCluster.LABELS | OfCluster.LOCATION)
    selects_clusters = True

    def key(self, cycle: Cycle) -> tuple[placement.ClusterAffinity, ...] | None:
        return None if cycle.affinity is None else (cycle.affinity, *cycle.overflow)

    def filter(self, key: tuple[placement.ClusterAffinity, ...], fleet: Fleet) -> Iterator[Refusal]:
        matching, undecided = fleet.nobody(), fleet.nobody()
        for affinity in key:
            matching |= matched(fleet, affinity)
            undecided |= _may_yet_match(fleet, affinity)
        reason = "cluster(s) did not match the placement cluster affinity constraint"
        yield Refusal(~matching, reason, sticky=undecided)

    def detail(self, cycle: Cycle, slots: Sequence[int]) -> str:
        """Of several clusters, it speaks of those that fail the fewest tests."""
        fleet, affinity = cycle.fleet, cycle.affinity
        assert affinity is not None
        unmet = fleet.remember((criteria, affinity), lambda: {each: ~each.met(fleet) for each in criteria(affinity)})
        refused = np.array(slots, np.int64)
        failed_tests = np.sum([failing[refused] for failing in unmet.values()], axis=0)
        nearest = refused[failed_tests == failed_tests.min()]
        by_test = ((criterion, nearest[failing[nearest]]) for criterion, failing in unmet.items())
        contrasts = [_contrast(fleet, criterion, failing) for criterion, failing in by_test if len(failing)]
        return "; ".join(contrasts[:_MOST_CRITERIA])


def _contrast(fleet: Fleet, criterion: Criterion, slots: Ints) -> str:
    """As `asks for env=production, found env=prod`."""
    if criterion.source == "name":
        unknown = [name for name in criterion.values if name not in fleet.slots and criterion.operator == "In"]
        return f"asks for {criterion}" + (f", and there is no cluster {some_of(unknown)}" if unknown else "")
    values = sorted({value for slot in slots.tolist() for value in criterion.values_of(fleet.clusters[slot])})
    found = some_of(f"{criterion.key}={value}" for value in values) or f"no {criterion.topic}"
    return f"asks for {criterion}, found {found}"


def _may_yet_match(fleet: Fleet, affinity: placement.ClusterAffinity) -> Mask:
    """Joined clusters whose nodes have not been listed yet, and that match but for a field that the nodes may give."""
    lacks_a_field = fleet.nobody()
    if not (affinity.field_selector and fleet.values("unlocated")):
        return lacks_a_field
    for test in affinity.field_selector.match_expressions:
        lacks_a_field |= ~fleet.having(test.key)
    matches_otherwise = matched(fleet, affinity.replace(field_selector=None))
    return lacks_a_field & fleet.having("unlocated") & matches_otherwise
