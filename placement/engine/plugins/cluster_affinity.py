"""A cluster must match the binding's affinity, or one of that group's overflow entries."""

from collections.abc import Iterator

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
        matching, perhaps = fleet.nobody(), fleet.nobody()
        for affinity in key:
            matching |= matched(fleet, affinity)
            if affinity.field_selector and fleet.values("unlocated"):
                # Until a joined cluster's nodes have been listed, a field that it lacks may yet turn out to match.
                for test in affinity.field_selector.match_expressions:
                    perhaps |= ~fleet.having(test.key) & matched(fleet, affinity.replace(field_selector=None))
        reason = "cluster(s) did not match the placement cluster affinity constraint"
        yield Refusal(~matching, reason, sticky=perhaps & fleet.having("unlocated"))
