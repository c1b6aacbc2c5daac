"""A cluster must serve the resource's API, but an API list that cannot be trusted removes no workload."""

from collections.abc import Iterator
from typing import Literal, cast

from placement.engine.arrays import Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Arguments, Plugin, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model import cluster


class APIEnablementArguments(Arguments):
    sticky: Literal["IncompleteDiscovery", "Always"] = "IncompleteDiscovery"
    """When a target that lacks the API passes all the same: while its API list is incomplete, or always."""


class APIEnablement(Plugin):
    reads = Reads(OfBinding.RULES, OfCluster.APIS)
    arguments_type = APIEnablementArguments
    arguments: APIEnablementArguments

    def key(self, cycle: Cycle) -> tuple[str, str]:
        return cycle.spec.resource.api_version, cycle.spec.resource.kind

    def filter(self, key: tuple[str, str], fleet: Fleet) -> Iterator[Refusal]:
        sticky = True if self.arguments.sticky == "Always" else ~fleet.having("discovered")
        yield Refusal(~serving(fleet, *key), "cluster(s) did not have the API resource", sticky=sticky)


def serving(fleet: Fleet, version: str, kind: str) -> Mask:
    """The clusters that are known to serve a kind in this API version."""
    enablements = [
        enablement
        for enablement in cast(dict[cluster.APIEnablement, set[int]], fleet.values("api"))
        if enablement.group_version == version and any(each.kind == kind for each in enablement.resources)
    ]
    return fleet.having("api", enablements)
