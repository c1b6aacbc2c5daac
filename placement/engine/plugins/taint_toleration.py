"""Taints, not being ready, and a cordon keep new work away. Whether a target is evicted is decided elsewhere."""

from collections.abc import Iterator
from typing import cast

from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin, Refusal
from placement.model.placement import Placement
from placement.model.taints import Taint, repels


class TaintToleration(Plugin):
    def key(self, cycle: Cycle) -> Placement:
        return cycle.placement  # One hash, where its tolerations would take one each.

    def filter(self, key: Placement, fleet: Fleet) -> Iterator[Refusal]:
        for taint in sorted(cast(dict[Taint, set[int]], fleet.values("taint")), key=str):
            if repels(taint, key.cluster_tolerations):
                reason = f"cluster(s) had untolerated taint {{{taint}}}"
                yield Refusal(fleet.having("taint", [taint]), reason, sticky=True)
        yield Refusal(fleet.having("maintenance"), "cluster(s) were cordoned", sticky=True)
