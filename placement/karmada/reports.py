"""Reads one entry of a binding's `aggregatedStatus`, in which Karmada repeats part of a member's own status."""

from typing import Any

from placement.model.base import MAX_INT32, Document
from placement.model.inventory import Usage, Workload
from placement.model.jobs import is_seen_to_finish
from placement.model.mirroring import is_counted_by_karmada

_JOB_ENDINGS = ("Complete", "Failed")


def is_healthy(report: Document) -> bool:
    return report.get("health") == "Healthy"


def counted_pods(workload: Workload, report: Document, delivered: int) -> Usage | None:
    """None where it does not say. What the pods request is not reported, and nor is whether they are Pending."""
    status = report.get("status")
    if not isinstance(status, dict):
        is_whole = is_healthy(report) and is_counted_by_karmada(workload)
        return Usage(replicas=delivered, ready=delivered) if is_whole else None
    if is_seen_to_finish(workload):
        active = _count(status.get("active"))
        return Usage(replicas=active, ready=active, finished=_has_ended(status))
    if is_counted_by_karmada(workload):
        ready = _count(status.get("readyReplicas"))
        return Usage(replicas=max(ready, _count(status.get("replicas"))), ready=ready)
    if (workload.group, workload.kind) == ("batch", "CronJob"):
        runs = len(_entries(status.get("active")))
        return Usage(replicas=runs, ready=runs)
    return None


def job_has_begun(workload: Workload, report: Document) -> bool:
    """A Job has no pod between two attempts."""
    status = report.get("status")
    if not (is_seen_to_finish(workload) and isinstance(status, dict)):
        return False
    return _count(status.get("succeeded")) + _count(status.get("failed")) > 0


def _has_ended(status: Document) -> bool:
    conditions = _entries(status.get("conditions"))
    return any(each.get("type") in _JOB_ENDINGS and each.get("status") == "True" for each in conditions)


def _count(value: Any) -> int:
    """No schema holds for a member's status: an interpreter of the user's may have written it."""
    return value if type(value) is int and 0 <= value <= MAX_INT32 else 0


def _entries(value: Any) -> list[Document]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []
