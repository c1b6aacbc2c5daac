"""Reads a binding as Karmada has it. Its schema is Karmada's to enforce, and may be newer than ours."""

from datetime import UTC, datetime
from typing import Any

import orjson

from placement.karmada.control_plane import Copy
from placement.model.base import Document
from placement.model.binding import SCHEDULED
from placement.model.exports import APPLIED_PLACEMENT
from placement.model.meta import Key
from placement.model.mirrored_objects import CLUSTER_POLICY_NAME, POLICY_NAME, POLICY_NAMESPACE

_POLICY_ID = "propagationpolicy.karmada.io/permanent-id"
_CLUSTER_POLICY_ID = "clusterpropagationpolicy.karmada.io/permanent-id"
_CLAIMS = (_POLICY_ID, _CLUSTER_POLICY_ID, "binding.karmada.io/managed-by")


def timestamp(moment: datetime) -> str:
    """As Kubernetes writes a time."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class RemoteBinding:
    def __init__(self, key: Key, copy: Copy) -> None:
        document = copy.document()
        self.key, self.copy = key, copy
        self.metadata: Document = document["metadata"]
        self.spec: Document = document.get("spec") or {}
        self.status: Document = document.get("status") or {}
        self.labels: dict[str, str] = self.metadata.get("labels") or {}
        self.annotations: dict[str, str] = self.metadata.get("annotations") or {}

    @property
    def generation(self) -> int:
        return int(self.metadata.get("generation", 0))

    @property
    def is_being_deleted(self) -> bool:
        return bool(self.metadata.get("deletionTimestamp"))

    @property
    def scheduler_name(self) -> str:
        return self.spec.get("schedulerName") or "default-scheduler"

    @property
    def is_claimed(self) -> bool:
        """A dependency is not, nor a binding whose policy was deleted."""
        return any(self.labels.get(label) for label in _CLAIMS)

    @property
    def wants_a_scheduler(self) -> bool:
        is_suspended = (self.spec.get("suspension") or {}).get("scheduling")
        return self.is_claimed and self.spec.get("placement") is not None and not is_suspended

    @property
    def policy(self) -> Key | None:
        """That of a ClusterPropagationPolicy has no namespace."""
        if self.annotations.get(POLICY_NAME):
            return Key(self.annotations.get(POLICY_NAMESPACE) or self.key.namespace, self.annotations[POLICY_NAME])
        if self.annotations.get(CLUSTER_POLICY_NAME):
            return Key("", self.annotations[CLUSTER_POLICY_NAME])
        return None

    @property
    def policy_id(self) -> str:
        return self.labels.get(_POLICY_ID if self.annotations.get(POLICY_NAME) else _CLUSTER_POLICY_ID, "")

    @property
    def clusters(self) -> list[Document]:
        return self.spec.get("clusters") or []

    @property
    def evicting(self) -> dict[str, int]:
        """The replicas that Karmada's own eviction tasks keep running, by cluster."""
        tasks = self.spec.get("gracefulEvictionTasks") or ()
        return {task["fromCluster"]: task.get("replicas") or 0 for task in tasks}

    @property
    def evicted(self) -> set[str]:
        """The clusters that have such a task, and are no target any more."""
        return self.evicting.keys() - {entry["name"] for entry in self.clusters}

    @property
    def reports(self) -> dict[str, Document]:
        """Its `aggregatedStatus`, by cluster."""
        return {entry["clusterName"]: entry for entry in self.status.get("aggregatedStatus") or ()}

    @property
    def conditions(self) -> list[Document]:
        return self.status.get("conditions") or []

    @property
    def scheduled(self) -> Document:
        """Its Scheduled condition, or an empty one."""
        return next((each for each in self.conditions if each.get("type") == SCHEDULED), {})

    @property
    def affinity_name(self) -> str:
        return self.status.get("schedulerObservingAffinityName") or ""

    @property
    def last_scheduled_time(self) -> datetime | None:
        text = self.status.get("lastScheduledTime")
        return datetime.fromisoformat(text) if text else None

    @property
    def reschedule_triggered_at(self) -> datetime | None:
        text = self.spec.get("rescheduleTriggeredAt")
        return datetime.fromisoformat(text) if text else None

    @property
    def applied_placement(self) -> Any:
        """The placement that it was last decided by, or None if that is not recorded."""
        try:
            return orjson.loads(self.annotations.get(APPLIED_PLACEMENT, ""))
        except orjson.JSONDecodeError:
            return None
