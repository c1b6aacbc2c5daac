"""A workload goes only where the kinds of its dependencies are served. It is never moved off a cluster for that."""

from collections.abc import Iterator

from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.engine.plugins.api_enablement import serving


class DependencyEnablement(Plugin):
    reads = Reads(OfBinding.DEPENDENCIES, OfCluster.APIS)

    def key(self, cycle: Cycle) -> frozenset[tuple[str, str]] | None:
        return cycle.request.dependency_kinds or None

    def filter(self, key: frozenset[tuple[str, str]], fleet: Fleet) -> Iterator[Refusal]:
        for version, kind in sorted(key):
            reason = f"cluster(s) did not serve {version} {kind}, which the workload depends on"
            yield Refusal(~serving(fleet, version, kind), reason, sticky=True)
