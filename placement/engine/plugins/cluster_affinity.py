"""A cluster must match the binding's affinity, or one of that group's overflow entries."""

from collections.abc import Iterator

from placement.engine.cycle import Cycle
from placement.engine.fleet import Fleet
from placement.engine.framework import Plugin, Refusal
from placement.engine.matching import matched
from placement.model import placement


class ClusterAffinity(Plugin):
    def key(self, cycle: Cycle) -> tuple[placement.ClusterAffinity, ...] | None:
        return None if cycle.affinity is None else (cycle.affinity, *cycle.overflow)

    def filter(self, key: tuple[placement.ClusterAffinity, ...], fleet: Fleet) -> Iterator[Refusal]:
        matching = fleet.nobody()
        for affinity in key:
            matching |= matched(fleet, affinity)
        yield Refusal(~matching, "cluster(s) did not match the placement cluster affinity constraint")
