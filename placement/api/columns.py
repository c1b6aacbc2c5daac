"""The columns that `kubectl get` prints for each kind. Scripts read them by position, so a new one goes last."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, NamedTuple

from placement.api.wording import age, assigned_use, notable_conditions, overall_use
from placement.model import kinds
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import READY, Cluster
from placement.model.dependencies import some_of
from placement.model.kinds import StoredKind
from placement.model.meta import UNREADABLE
from placement.model.objects import Object

_MOST_TARGETS = 5


class Column(NamedTuple):
    """`cell` gives an object's value in the column. A `wide` column is printed only with `-o wide`."""

    name: str
    description: str
    cell: Callable[[Any], str | int | None]
    wide: bool = False
    type: str = "string"


def columns_of(kind: StoredKind) -> tuple[Column, ...]:
    """A kind with no columns of its own gets a name and an age, as in Kubernetes."""
    return _COLUMNS.get(kind.name, (NAME_COLUMN, _AGE_COLUMN))


def _age(stored: Object) -> str:
    created = stored.metadata.creation_timestamp
    if created is None:
        return ""
    return age((datetime.now(UTC) - created).total_seconds())


def _part_of_condition(condition_type: str, part: str) -> Callable[[Object], str]:
    """A cell with the status, reason or message of a condition. It is empty where the object lacks the condition."""

    def cell(stored: Object) -> str:
        condition = stored.condition(condition_type)
        return getattr(condition, part) if condition else ""

    return cell


def _readiness(cluster: Cluster) -> str:
    return UNREADABLE if cluster.unreadable else str(cluster.ready)


def _source(cluster: Cluster) -> str:
    return cluster.source


def _ready_nodes(cluster: Cluster) -> str:
    nodes = cluster.status.node_summary
    return f"{nodes.ready_num}/{nodes.total_num}" if nodes else ""


def _replicas(binding: Binding) -> int | None:
    return binding.spec.replica_count if binding.spec.is_workload else None


def _targets(binding: Binding) -> str:
    """As `east=3,west=2`, or names alone for a plain resource. A long list is cut short, and says so."""
    spec = binding.spec
    shown = spec.clusters[:_MOST_TARGETS]
    if spec.is_workload:
        text = ",".join(f"{target.name}={target.replicas}" for target in shown)
    else:
        text = ",".join(target.name for target in shown)
    left_out = len(spec.clusters) - len(shown)
    return f"{text} +{left_out} more" if left_out else text


def _draining(binding: Binding) -> str:
    return ",".join(binding.leaving)


def _parents(binding: Binding) -> str:
    return some_of(entry.name for entry in binding.spec.required_by)


def _conditions(binding: Binding) -> str:
    return ",".join(condition.type for condition in notable_conditions(binding))


NAME_COLUMN = Column("Name", "The object's name.", lambda stored: stored.metadata.name)
_AGE_COLUMN = Column("Age", "The time since it was created.", _age)
_CLUSTER_COLUMNS = (
    NAME_COLUMN,
    Column("Ready", "Whether it answers and is healthy.", _readiness),
    Column("Version", "Of Kubernetes.", lambda cluster: cluster.status.kubernetes_version),
    Column("Provider", "Who runs it.", lambda cluster: cluster.provider),
    Column("Region", "Where it is.", lambda cluster: cluster.region),
    Column("Maintenance", "Cordoned or Draining.", lambda cluster: cluster.maintenance),
    _AGE_COLUMN,
    Column("Source", "Who owns its status.", _source, wide=True),
    Column("Nodes", "Ready nodes, of all nodes.", _ready_nodes, wide=True),
    Column("Reason", "Of the Ready condition.", _part_of_condition(READY, "reason"), wide=True),
    Column("Endpoint", "Its API server.", lambda cluster: cluster.spec.api_endpoint, wide=True),
)
_BINDING_COLUMNS = (
    NAME_COLUMN,
    Column("Scheduled", "Whether it is placed.", _part_of_condition(SCHEDULED, "status")),
    Column("Reason", "Of the last decision.", _part_of_condition(SCHEDULED, "reason")),
    Column("Replicas", "How many were asked for.", _replicas, type="integer"),
    Column("Clusters", "Its targets.", _targets),
    _AGE_COLUMN,
    Column("Kind", "Of the resource that is placed.", lambda binding: binding.spec.resource.kind, wide=True),
    Column("Priority", "Higher goes first.", lambda binding: binding.spec.priority, wide=True, type="integer"),
    Column("Draining", "Targets with replicas that run until their replacements do.", _draining, wide=True),
    Column("Message", "Of the last decision.", _part_of_condition(SCHEDULED, "message"), wide=True),
    Column("Conditions", "What else holds of it, such as Overcommitted.", _conditions),
    Column("Follows", "The bindings that need it wherever they are.", _parents, wide=True),
)
_QUOTA_COLUMNS = (
    NAME_COLUMN,
    Column("Overall", "What is held of each cap on the whole fleet.", overall_use),
    Column("Assignments", "The same for single clusters.", assigned_use),
    _AGE_COLUMN,
)

_COLUMNS = {
    kinds.FEDERATED_QUOTA.name: _QUOTA_COLUMNS,
    kinds.CLUSTER.name: _CLUSTER_COLUMNS,
    kinds.RESOURCE_BINDING.name: _BINDING_COLUMNS,
    kinds.CLUSTER_RESOURCE_BINDING.name: _BINDING_COLUMNS,
}
