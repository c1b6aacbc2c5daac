"""Clusters as the web page shows them: their room, and all that calls for attention."""

import difflib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal, NamedTuple

from placement.caching import cached_property
from placement.model.cluster import COMPLETE_API_ENABLEMENTS, READY, STORAGE_CURRENT, Cluster
from placement.model.errors import NotFoundError
from placement.model.meta import UNREADABLE
from placement.model.quantity import CPU, PODS, Amounts, amounts, is_extended, total
from placement.model.selectors import LabelSelector
from placement.settings import Settings
from placement.store import clusters, overview, reserved_sums
from placement.store.db.database import Store, Transaction
from placement.store.overview import ClusterRow

ANY_CONCERN, NO_CONCERN = "Needs attention", "Healthy"

Order = Literal["attention", "name", "location", "scarcest"]


class ResourceTotals(NamedTuple):
    """One resource of one cluster, in integer units, as the view cluster_capacity has it."""

    allocatable: int
    used: int
    reserved: int

    @property
    def free(self) -> int:
        return self.allocatable - self.used - self.reserved

    @property
    def free_share(self) -> float:
        return self.free / max(self.allocatable, 1)


class Concern(NamedTuple):
    """Something about a cluster that an operator should know. Clusters can be filtered by its `kind`."""

    kind: str
    is_grave: bool
    text: str
    detail: str = ""


@dataclass(frozen=True)
class ClusterSummary:
    cluster: Cluster
    measured_at: datetime | None
    is_stale: bool
    rooms: Mapping[str, ResourceTotals]
    """By resource."""

    @cached_property
    def offered(self) -> dict[str, ResourceTotals]:
        """Without those that nodes list at zero as a matter of course, such as huge pages."""
        return {
            resource: room
            for resource, room in self.rooms.items()
            if any(room) or resource in (CPU, "memory", PODS) or is_extended(resource)
        }

    @property
    def scarcest(self) -> str | None:
        """The resource of which the smallest share is free."""
        return min(self.offered, key=lambda resource: self.offered[resource].free_share, default=None)

    @cached_property
    def concerns(self) -> list[Concern]:
        """The grave ones first."""
        unreadable = self.cluster.condition(UNREADABLE)
        if unreadable:
            return [Concern(UNREADABLE, True, UNREADABLE, unreadable.message)]
        found = [*_of_health(self.cluster), *self._of_room(), *_of_service(self.cluster)]
        if self.is_stale:
            found.append(Concern("Stale", False, "Stale", "Its figures are old, or its last listing failed."))
        return sorted(found, key=lambda concern: not concern.is_grave)

    def is_in(self, state: str) -> bool:
        if state in (ANY_CONCERN, NO_CONCERN):
            return bool(self.concerns) == (state == ANY_CONCERN)
        return any(concern.kind == state for concern in self.concerns)

    def _of_room(self) -> Iterator[Concern]:
        over = [resource for resource, room in self.offered.items() if room.free < 0]
        if over:
            yield Concern("Overcommitted", True, "Overcommitted", f"More {', '.join(over)} is taken than it offers.")
        if not _has_no_ready_node(self.cluster):
            for resource, room in self.offered.items():
                if room.free == 0:
                    yield Concern("Full", False, f"No {'pod slots' if resource == PODS else resource} left")


def _has_no_ready_node(cluster: Cluster) -> bool:
    counts, inventory = cluster.status.node_summary, cluster.status.extensions.inventory
    if inventory and inventory.nodes:
        return not any(node.ready for node in inventory.nodes)
    return counts is not None and not counts.ready_num


def _of_health(cluster: Cluster) -> Iterator[Concern]:
    if not cluster.ready:  # The other conditions then fail for the same cause.
        ready = cluster.condition(READY)
        yield Concern("Not ready", True, (ready and ready.reason) or "Not ready", ready.message if ready else "")
        return
    if _has_no_ready_node(cluster):
        yield Concern("No ready node", True, "No ready node")
    for kind, text in ((COMPLETE_API_ENABLEMENTS, "Discovery failed"), (STORAGE_CURRENT, "Storage unread")):
        condition = cluster.condition(kind)
        if condition and condition.status != "True":
            yield Concern(text, False, text, condition.message)


def _of_service(cluster: Cluster) -> Iterator[Concern]:
    evicting = [str(taint) for taint in cluster.spec.taints if taint.effect == "NoExecute"]
    if evicting:
        yield Concern("NoExecute taint", True, "NoExecute taint", ", ".join(evicting))
    if cluster.maintenance:
        yield Concern(cluster.maintenance, False, cluster.maintenance)


class ClusterFilter(NamedTuple):
    """`text` is looked for in the name, the provider and the region. An empty part tests nothing."""

    text: str = ""
    labels: LabelSelector | None = None
    state: str = ""


class ClusterList(NamedTuple):
    """`states` counts the clusters that the filter's text and labels leave."""

    rows: Sequence[ClusterSummary]
    states: Mapping[str, int]
    fleet: Sequence[ClusterSummary]


def _by_attention(summary: ClusterSummary) -> tuple[Any, ...]:
    concerns, cluster = summary.concerns, summary.cluster
    return not cluster.unreadable, cluster.ready, not any(each.is_grave for each in concerns), not concerns


def _by_scarcity(summary: ClusterSummary) -> tuple[Any, ...]:
    resource = summary.scarcest
    return (True, 0) if resource is None else (False, summary.offered[resource].free_share)


_SORT_KEYS: dict[Order, Callable[[ClusterSummary], tuple[Any, ...]]] = {
    "attention": _by_attention,
    "name": lambda summary: (summary.cluster.name,),
    "location": lambda summary: (summary.cluster.provider, summary.cluster.region),
    "scarcest": _by_scarcity,
}


def cluster_list(
    store: Store, settings: Settings, wanted: ClusterFilter, order: Order = "attention", *, reverse: bool = False
) -> ClusterList:
    with store.read() as tx:
        fleet = _summaries(tx, settings, None)
    found = [summary for summary in fleet if _is_wanted(summary.cluster, wanted)]
    states = Counter(kind for summary in found for kind in {concern.kind for concern in summary.concerns})
    in_trouble = sum(bool(summary.concerns) for summary in found)
    counts = {ANY_CONCERN: in_trouble, **dict(sorted(states.items())), NO_CONCERN: len(found) - in_trouble}
    rows = [summary for summary in found if not wanted.state or summary.is_in(wanted.state)]
    return ClusterList(sorted(rows, key=_SORT_KEYS[order], reverse=reverse), counts, fleet)


def cluster_detail(store: Store, settings: Settings, name: str) -> ClusterSummary:
    with store.read() as tx:
        found = _summaries(tx, settings, name)
        if not found:
            raise no_such_cluster(tx, name)
    return found[0]


def no_such_cluster(tx: Transaction, name: str) -> NotFoundError:
    nearest = difflib.get_close_matches(name, sorted(clusters.names(tx)), n=1)
    return NotFoundError(f'cluster "{name}" not found' + (f"; did you mean {nearest[0]}?" if nearest else ""))


def _is_wanted(cluster: Cluster, wanted: ClusterFilter) -> bool:
    has_text = wanted.text in f"{cluster.name} {cluster.provider} {cluster.region}".lower()
    return has_text and (wanted.labels is None or wanted.labels.matches(cluster.metadata.labels))


def _summaries(tx: Transaction, settings: Settings, name: str | None) -> list[ClusterSummary]:
    """Of every cluster in order of name, or of the one that is named."""
    rows = {row.name: row for row in overview.cluster_rows(tx, name)}
    reserved = reserved_sums.by_cluster(tx, name)
    return [
        ClusterSummary(
            cluster,
            rows[cluster.name].measured_at,
            _is_stale(rows[cluster.name], tx.now, settings),
            _rooms(cluster, reserved.get(cluster.name, {})),
        )
        for cluster in clusters.load(tx, None if name is None else [name])
    ]


def _is_stale(row: ClusterRow, now: datetime, settings: Settings) -> bool:
    if not row.joined:
        return False
    too_old = row.measured_at is None or (now - row.measured_at).total_seconds() > settings.capacity_max_age_seconds
    return too_old or not row.current


def _rooms(cluster: Cluster, reserved: Amounts) -> dict[str, ResourceTotals]:
    """By its summary or, for a declared cluster that gives none, by its nodes."""
    figures, inventory = cluster.status.resource_summary, cluster.status.extensions.inventory
    if figures:
        # In a joined cluster, the reservations already cover our own pods that have no node yet.
        parts = (figures.allocated,) if cluster.joined else (figures.allocated, figures.allocating)
        allocatable, used = amounts(figures.allocatable), total(map(amounts, parts))
    else:
        nodes = [node for node in inventory.nodes if node.usable] if inventory else []
        allocatable, used = total(node.allocatable for node in nodes), total(node.requested for node in nodes)
    return {
        resource: ResourceTotals(units, used.get(resource, 0), reserved.get(resource, 0))
        for resource, units in sorted(allocatable.items())
    }
