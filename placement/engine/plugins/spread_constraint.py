"""A cluster must have each field or label that the binding is spread by."""

from collections.abc import Iterator

from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads


class SpreadConstraint(Plugin):
    reads = Reads(OfBinding.RULES, OfCluster.LABELS | OfCluster.LOCATION)

    def key(self, cycle: Cycle) -> tuple[str, ...] | None:
        domains = [each.domain for each in cycle.placement.spread_constraints if each.domain != "cluster"]
        return tuple(domains) if domains else None

    def filter(self, key: tuple[str, ...], fleet: Fleet) -> Iterator[Refusal]:
        for domain in key:
            # A joined cluster's place is not known until its nodes have been listed.
            sticky = False if domain.startswith("label ") else fleet.having("unlocated")
            yield Refusal(~fleet.having(domain), f"cluster(s) did not have the {domain} to spread by", sticky=sticky)
