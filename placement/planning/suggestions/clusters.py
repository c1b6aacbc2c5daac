"""Remedies that put a cluster which the binding selects back into service, or give it an API."""

from collections.abc import Iterator
from functools import partial

from placement.engine.arrays import Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.plugins.api_enablement import serving
from placement.model.base import Document
from placement.model.cluster import READY, APIEnablement, APIResource, Cluster
from placement.model.meta import with_condition
from placement.model.reports import SuggestedChange
from placement.model.taints import NOT_READY, UNREACHABLE
from placement.planning.suggestions.remedies import MOST_OF_A_KIND, Case, Remedy, Severity


def remedies(case: Case) -> Iterator[Remedy]:
    fleet = case.fleet
    readable = case.selected & ~fleet.having("unreadable")

    def names(among: Mask) -> list[str]:
        return [fleet.names[slot] for slot in case.roomiest(readable & among)[:MOST_OF_A_KIND]]

    # A cluster that the binding is being drained from is meant to be left.
    for name in names(fleet.having("maintenance") & ~fleet.named(case.spec.held)):
        yield Remedy(Severity.RESTORATION, f"uncordon {name}", partial(_uncordon, fleet, name))
    for name in names(~fleet.having("ready")):
        yield Remedy(Severity.RESTORATION, f"ready {name}", partial(_make_ready, case, name))

    needed = [case.binding, *(each.binding for each in case.situation.neighbours.dependencies(case.binding))]
    for version, kind in dict.fromkeys((each.spec.resource.api_version, each.spec.resource.kind) for each in needed):
        for name in names(~serving(fleet, version, kind)):
            yield Remedy(
                Severity.INSTALLATION, f"install {version} {kind} {name}", partial(_install, fleet, name, version, kind)
            )


def _put(fleet: Fleet, cluster: Cluster) -> None:
    fleet.put(cluster, fleet.inventories[fleet.slots[cluster.name]])


def _uncordon(fleet: Fleet, name: str, _spec: Document, _size: int) -> SuggestedChange:
    cluster = fleet.clusters[fleet.slots[name]]
    _put(
        fleet, cluster.replace(spec=cluster.spec.replace(extensions=cluster.spec.extensions.replace(maintenance=None)))
    )
    ending = ", which ends its drain" if cluster.maintenance == "Draining" else ""
    return SuggestedChange(action="Uncordon", cluster=name, description=f"uncordon the cluster {name}{ending}")


def _make_ready(case: Case, name: str, _spec: Document, _size: int) -> SuggestedChange:
    cluster = case.fleet.clusters[case.fleet.slots[name]]
    conditions = with_condition(cluster.status.conditions, READY, True, "", "", case.situation.now)
    taints = tuple(taint for taint in cluster.spec.taints if taint.key not in (NOT_READY, UNREACHABLE))
    status, spec = cluster.status.replace(conditions=conditions), cluster.spec.replace(taints=taints)
    _put(case.fleet, cluster.replace(status=status, spec=spec))
    return SuggestedChange(action="MakeReady", cluster=name, description=f"get the cluster {name} ready again")


def _install(fleet: Fleet, name: str, version: str, kind: str, _spec: Document, _size: int) -> SuggestedChange:
    cluster = fleet.clusters[fleet.slots[name]]
    served = (
        *cluster.status.api_enablements,
        APIEnablement(group_version=version, resources=(APIResource(kind=kind),)),
    )
    _put(fleet, cluster.replace(status=cluster.status.replace(api_enablements=served)))
    api = f"{version} {kind}"
    return SuggestedChange(action="InstallAPI", cluster=name, subject=api, description=f"have {name} serve {api}")
