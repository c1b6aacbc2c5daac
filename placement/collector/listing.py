"""The slower, full look at a member: its nodes with their pods folded in, its workloads, quotas and storage."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.collector.nodes import Topology, node_summary, read_node, resource_summary
from placement.collector.owners import trace
from placement.collector.pods import UNFINISHED, PodFold
from placement.collector.quotas import list_quotas
from placement.collector.storage import list_storage
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import ReadError, expecting
from placement.kube.shapes import NODE, POD
from placement.model.base import Document
from placement.model.cluster import NodeSummary, ResourceSummary
from placement.model.inventory import Node, Quota, Storage, Usage, Workload


@dataclass(frozen=True, slots=True)
class Listing:
    """Nodes and pods are whole. `quotas` and `storage` are None where they could not be listed."""

    nodes: tuple[Node, ...]
    node_summary: NodeSummary
    resource_summary: ResourceSummary
    topology: Topology
    usage: Mapping[Workload, Usage]
    quotas: tuple[Quota, ...] | None = ()
    storage: Storage | None = None
    gaps: tuple[str, ...] = ()
    """Why quotas or some owners are missing."""
    storage_failure: str = ""


def list_member(connection: Connection, deadline: Deadline) -> Listing:
    """Raises ReadError unless every node and every pod was read."""
    try:
        return _list(connection, deadline)
    except ReadError as error:
        if error.status != 410:
            raise
    # The snapshot that the pages came from has expired. Going on from a newer one could count a pod twice.
    return _list(connection, deadline)


def _list(connection: Connection, deadline: Deadline) -> Listing:
    found: list[Node] = []
    topology = Topology()

    def note_node(item: Document) -> None:
        found.append(read_node(item))
        topology.add(item)

    connection.visit("/api/v1/nodes", deadline, note_node, shape=NODE)
    pods = PodFold(found)
    connection.visit("/api/v1/pods", deadline, pods.add, shape=POD, query=UNFINISHED)
    usage, gaps = trace(connection, pods, deadline)

    # These follow the pods, so that a pod which ends a reservation is already in their figures.
    quotas, storage, storage_failure = None, None, ""
    try:
        quotas = list_quotas(connection, deadline.share(0.5))
    except ReadError as error:
        gaps.append(str(error))
    try:
        storage = list_storage(connection, deadline)
    except ReadError as error:
        storage_failure = str(error)

    nodes = pods.nodes()
    with expecting("/api/v1/nodes"):
        summaries = node_summary(nodes), resource_summary(nodes, pods.unbound)
    return Listing(nodes, *summaries, topology, usage, quotas, storage, tuple(gaps), storage_failure)
