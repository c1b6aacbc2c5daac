"""What a member's objects add up to: its nodes with their pods folded in, its workloads, quotas and storage."""

from collections.abc import Mapping
from dataclasses import dataclass

from placement.collector.nodes import Topology
from placement.model.cluster import NodeSummary, ResourceSummary
from placement.model.inventory import LimitRange, Node, Quota, RuntimeClass, Storage, Usage, Workload


@dataclass(frozen=True, slots=True)
class Scope:
    """What has changed since the figures were last stored. A node or workload named here and not given is gone."""

    nodes: frozenset[str] = frozenset()
    workloads: frozenset[Workload] = frozenset()
    rules_or_storage: bool = False


@dataclass(frozen=True, slots=True)
class Listing:
    """With a `scope`, `nodes` and `usage` hold only what it names. All else is always whole.

    `quotas`, `storage`, `limit_ranges` and `runtime_classes` are None where they could not be read.
    """

    nodes: tuple[Node, ...]
    node_summary: NodeSummary
    resource_summary: ResourceSummary
    topology: Topology
    usage: Mapping[Workload, Usage]
    quotas: tuple[Quota, ...] | None = ()
    storage: Storage | None = None
    gaps: tuple[str, ...] = ()
    """Why some owners or rules are missing."""
    storage_failure: str = ""
    limit_ranges: tuple[LimitRange, ...] | None = None
    runtime_classes: tuple[RuntimeClass, ...] | None = None
    refusals: tuple[str, ...] = ()
    """Why we may not read those two. An older role does not grant it, which is no fault of the member."""
    scope: Scope | None = None
    ended_jobs: frozenset[Workload] = frozenset()
    """Jobs that have been seen to finish. They may have been cleaned up since, and then have no usage."""
