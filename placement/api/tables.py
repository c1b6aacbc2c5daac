"""The `Table` form of objects, which is what `kubectl get` prints."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

import orjson

from placement.api.kinds import Resource
from placement.model.base import Document
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import READY, Cluster
from placement.model.objects import KINDS, Object

IncludeObject = Literal["None", "Metadata", "Object"]


def age(seconds: float) -> str:
    """A duration in its largest unit that counts at least two, as kubectl has it."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= 2 * length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(int(seconds), 0)}s"


def target_list(targets: Mapping[str, int], counted: bool, most: int) -> str:
    shown = [f"{name}={replicas}" if counted else name for name, replicas in list(targets.items())[:most]]
    return ",".join(shown) + (f" +{len(targets) - most} more" if len(targets) > most else "")


def _age(item: Object) -> str:
    created = item.metadata.creation_timestamp
    return age((datetime.now(UTC) - created).total_seconds()) if created else ""


def _condition(item: Object, kind: str, part: str) -> str:
    return getattr(item.condition(kind), part, "")


def _nodes(cluster: Cluster) -> str:
    nodes = cluster.status.node_summary
    return f"{nodes.ready_num}/{nodes.total_num}" if nodes else ""


def _draining(binding: Binding) -> str:
    return ",".join(task.from_cluster for task in binding.spec.graceful_eviction_tasks)


class _Column(NamedTuple):
    name: str
    description: str
    cell: Callable[[Any], str | int | None]
    wide: bool = False
    type: str = "string"


_NAME = _Column("Name", "The object's name.", lambda item: item.metadata.name)
_AGE = _Column("Age", "The time since it was created.", _age)
_CLUSTER_COLUMNS = (
    _NAME,
    _Column("Ready", "Whether it answers and is healthy.", lambda cluster: str(cluster.ready)),
    _Column("Version", "Of Kubernetes.", lambda cluster: cluster.status.kubernetes_version),
    _Column("Provider", "Who runs it.", lambda cluster: cluster.provider),
    _Column("Region", "Where it is.", lambda cluster: cluster.region),
    _Column("Maintenance", "Cordoned or Draining.", lambda cluster: cluster.maintenance),
    _AGE,
    _Column("Source", "Who owns its status.", lambda cluster: "joined" if cluster.joined else "declared", wide=True),
    _Column("Nodes", "Ready nodes, of all nodes.", _nodes, wide=True),
    _Column("Reason", "Of the Ready condition.", lambda cluster: _condition(cluster, READY, "reason"), wide=True),
    _Column("Endpoint", "Its API server.", lambda cluster: cluster.spec.api_endpoint, wide=True),
)
_BINDING_COLUMNS = (
    _NAME,
    _Column("Scheduled", "Whether it is placed.", lambda binding: _condition(binding, SCHEDULED, "status")),
    _Column("Reason", "Of the last decision.", lambda binding: _condition(binding, SCHEDULED, "reason")),
    _Column(
        "Replicas",
        "How many were asked for.",
        lambda binding: binding.spec.replica_count if binding.spec.is_workload else None,
        type="integer",
    ),
    _Column("Clusters", "Its targets.", lambda binding: target_list(binding.spec.held, binding.spec.is_workload, 5)),
    _AGE,
    _Column("Kind", "Of the resource that is placed.", lambda binding: binding.spec.resource.kind, wide=True),
    _Column("Priority", "Higher goes first.", lambda binding: binding.spec.priority, wide=True, type="integer"),
    _Column("Draining", "Former targets that still run it.", _draining, wide=True),
    _Column("Message", "Of the last decision.", lambda binding: _condition(binding, SCHEDULED, "message"), wide=True),
)


@dataclass(frozen=True, slots=True)
class Table:
    """Renders stored documents of one kind as rows."""

    resource: Resource
    api_version: str
    include: IncludeObject

    @classmethod
    def asked_for(cls, accept: str, resource: Resource, include: IncludeObject) -> "Table | None":
        """A table, if the Accept header prefers one to plain JSON."""
        for choice in accept.replace(" ", "").split(","):
            media_type, *parameters = choice.split(";")
            if media_type == "application/json" and not any(each.startswith("as=") for each in parameters):
                break
            for version in ("v1", "v1beta1"):
                if {"as=Table", f"v={version}"} <= set(parameters):
                    return cls(resource, f"meta.k8s.io/{version}", include)
        return None

    @property
    def _columns(self) -> tuple[_Column, ...]:
        return _BINDING_COLUMNS if self.resource.is_binding else _CLUSTER_COLUMNS

    def head(self, metadata: Document) -> Document:
        """The table without its rows."""
        definitions = [
            {
                "name": column.name,
                "type": column.type,
                "format": "name" if column is _NAME else "",
                "description": column.description,
                "priority": int(column.wide),
            }
            for column in self._columns
        ]
        return {"kind": "Table", "apiVersion": self.api_version, "metadata": metadata, "columnDefinitions": definitions}

    def row(self, stored: str | bytes) -> Document:
        document = orjson.loads(stored)
        item = KINDS[self.resource.kind].model_validate(document)
        row: Document = {"cells": [column.cell(item) for column in self._columns]}
        if self.include == "Object":
            row["object"] = document
        elif self.include == "Metadata":
            metadata = document["metadata"]
            row["object"] = {"kind": "PartialObjectMetadata", "apiVersion": self.api_version, "metadata": metadata}
        return row

    def of_one(self, stored: str | bytes) -> bytes:
        revision = orjson.loads(stored)["metadata"]["resourceVersion"]
        return orjson.dumps(self.head({"resourceVersion": revision}) | {"rows": [self.row(stored)]})
