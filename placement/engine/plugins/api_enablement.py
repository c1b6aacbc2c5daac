"""A cluster must serve the resource's API, but an API list that cannot be trusted removes no workload."""

from collections.abc import Iterator, Sequence
from typing import Literal, cast

from placement.engine.arrays import Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Arguments, DetailedFilter, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model import cluster
from placement.model.dependencies import some_of


class APIEnablementArguments(Arguments):
    sticky: Literal["IncompleteDiscovery", "Always"] = "IncompleteDiscovery"
    """When a target that lacks the API passes all the same: while its API list is incomplete, or always."""


class APIEnablement(DetailedFilter):
    reads = Reads(OfBinding.RULES, OfCluster.APIS)
    arguments_type = APIEnablementArguments
    arguments: APIEnablementArguments

    def key(self, cycle: Cycle) -> tuple[str, str]:
        return cycle.spec.resource.api_version, cycle.spec.resource.kind

    def filter(self, key: tuple[str, str], fleet: Fleet) -> Iterator[Refusal]:
        sticky = True if self.arguments.sticky == "Always" else ~fleet.having("discovered")
        yield Refusal(~serving(fleet, *key), "cluster(s) did not have the API resource", sticky=sticky)

    def detail(self, cycle: Cycle, slots: Sequence[int]) -> str:
        (version, kind), fleet = self.key(cycle), cycle.fleet
        served = fleet.remember((versions_of, kind), lambda: versions_of(fleet, kind))
        others = [other for other, clusters in served.items() if clusters[list(slots)].any()]
        return f"asks for {version} {kind}" + (f", found it in {some_of(others)}" if others else "")


def versions_of(fleet: Fleet, kind: str) -> dict[str, Mask]:
    """Each API version in which some cluster serves a kind, in order, with the clusters that do."""
    enablements = cast(dict[cluster.APIEnablement, set[int]], fleet.values("api"))
    versions = {each.group_version for each in enablements if any(one.kind == kind for one in each.resources)}
    return {version: serving(fleet, version, kind) for version in sorted(versions)}


def serving(fleet: Fleet, version: str, kind: str) -> Mask:
    """The clusters that are known to serve a kind in this API version."""
    enablements = [
        enablement
        for enablement in cast(dict[cluster.APIEnablement, set[int]], fleet.values("api"))
        if enablement.group_version == version and any(each.kind == kind for each in enablement.resources)
    ]
    return fleet.having("api", enablements)
