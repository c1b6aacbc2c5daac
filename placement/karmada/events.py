"""The Kubernetes events that Karmada's scheduler records for a decision, on the binding and on its resource."""

import uuid
from datetime import datetime

from placement.karmada.control_plane import Copy
from placement.karmada.remote import RemoteBinding, timestamp
from placement.karmada.statuses import Verdict
from placement.model import kinds
from placement.model.base import Document
from placement.model.meta import Key

_LONGEST_MESSAGE = 1024
_LONGEST_NAME_PREFIX = 200


def events_of(key: Key, copy: Copy, verdict: Verdict, source: str, now: datetime) -> list[tuple[str, Document]]:
    """Each with the path to post it to."""
    remote = RemoteBinding(key, copy)
    kind, resource = kinds.of_binding(key), remote.spec.get("resource") or {}
    binding = {"apiVersion": kind.api_version, "kind": kind.name, **remote.key._asdict(), "uid": remote.copy.uid}
    message = verdict.message
    if verdict.is_success:
        targets = ", ".join(f"{entry['name']}:{entry.get('replicas', 0)}" for entry in remote.clusters)
        message += f" Result: {{{targets}}}"

    events = []
    for about in (binding, {field: resource[field] for field in binding if field in resource}):
        namespace = about.get("namespace") or "default"
        name = f"{remote.key.name[:_LONGEST_NAME_PREFIX].rstrip('.-')}.{uuid.uuid4().hex[:16]}"
        event = {
            "apiVersion": "v1",
            "kind": "Event",
            "metadata": {"name": name, "namespace": namespace},
            "involvedObject": about,
            "type": "Normal" if verdict.is_success else "Warning",
            "reason": "ScheduleBindingSucceed" if verdict.is_success else "ScheduleBindingFailed",
            "message": message[:_LONGEST_MESSAGE],
            "source": {"component": source},
            "reportingComponent": source,
            "firstTimestamp": timestamp(now),
            "lastTimestamp": timestamp(now),
            "count": 1,
        }
        events.append((f"/api/v1/namespaces/{namespace}/events", event))
    return events
