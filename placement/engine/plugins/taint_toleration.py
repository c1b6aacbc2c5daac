"""Taints, not being ready, and a cordon keep new work away. Whether a target is evicted is decided elsewhere."""

from collections.abc import Iterator
from typing import cast

from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model.placement import Placement
from placement.model.taints import NOT_READY, UNREACHABLE, Taint, repels


class OutOfService(Plugin):
    """Refuses the clusters that are cordoned, not ready, or tainted with NoExecute.

    No profile is without it. Workloads are evicted from such clusters in every profile, and would otherwise be placed
    there again at once.
    """

    reads = Reads(OfBinding.RULES, OfCluster.TAINTS)

    def heeds(self, taint: Taint) -> bool:
        """Whether a binding has to tolerate this taint."""
        return taint.effect == "NoExecute" or taint.key in (NOT_READY, UNREACHABLE)

    def key(self, cycle: Cycle) -> Placement:
        return cycle.placement  # One hash, where its tolerations would take one each.

    def filter(self, key: Placement, fleet: Fleet) -> Iterator[Refusal]:
        for taint in sorted(cast(dict[Taint, set[int]], fleet.values("taint")), key=str):
            if self.heeds(taint) and repels(taint, key.cluster_tolerations):
                reason = f"cluster(s) had untolerated taint {{{taint}}}"
                yield Refusal(fleet.having("taint", [taint]), reason, sticky=True)
        yield Refusal(fleet.having("maintenance"), "cluster(s) were cordoned", sticky=True)


class TaintToleration(OutOfService):
    """Also heeds every other taint."""

    def heeds(self, taint: Taint) -> bool:
        return True
