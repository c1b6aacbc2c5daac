"""The merge patch that gives Karmada the outcome of a decision, in the status fields that its own scheduler sets."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from placement.karmada import reports
from placement.karmada.remote import RemoteBinding, timestamp
from placement.model.base import MAX_TEXT, Document
from placement.model.binding import SCHEDULED, Binding
from placement.model.inventory import Usage
from placement.model.mirroring import WRITE_REFUSED, is_counted_by_karmada

SUCCESS = "Success"
SCHEDULER_ERROR = "SchedulerError"

_SUCCESS_MESSAGE = "Binding has been scheduled successfully."
"""The words of Karmada's scheduler, so that taking over rewrites no condition."""

_LAG = timedelta(seconds=10)
"""How long Karmada may go on calling a target healthy after it was given more replicas."""


class Verdict(NamedTuple):
    """The Scheduled condition, and what else a success sets."""

    reason: str
    message: str
    affinity_name: str = ""
    acknowledges: bool = False
    """The binding's generation may be recorded as observed."""

    @property
    def is_success(self) -> bool:
        return self.reason == SUCCESS


def verdict_of(binding: Binding, remote: RemoteBinding, targets: Mapping[str, int], now: datetime) -> Verdict | None:
    """None while it has no decision. Karmada knows no other conditions of ours, so the message tells of them."""
    scheduled = binding.condition(SCHEDULED)
    if scheduled is None:
        return None
    others = [each for each in binding.status.conditions if each.type not in (SCHEDULED, WRITE_REFUSED)]
    is_placed = scheduled.status == "True"
    sentences = [_SUCCESS_MESSAGE if is_placed else scheduled.message, *(f"{x.type}: {x.message}" for x in others)]
    message = " ".join(sentences)[:MAX_TEXT]
    if not is_placed:
        return Verdict(scheduled.reason, message)
    group = binding.status.scheduler_observing_affinity_name
    return Verdict(SUCCESS, message, group, acknowledges=not _would_end_a_needed_copy(binding, remote, targets, now))


def status_patch(remote: RemoteBinding, verdict: Verdict, now: datetime) -> Document | None:
    """None if Karmada has it all."""
    status: Document = {}
    if not says_the_same(remote, verdict):
        others = [each for each in remote.conditions if each.get("type") != SCHEDULED]  # The list is replaced whole.
        status["conditions"] = [*others, _condition(remote, verdict, now)]
    if verdict.is_success:
        status |= _of_a_success(remote, verdict, now, is_news=bool(status))
    return {"metadata": {"resourceVersion": remote.copy.version}, "status": status} if status else None


def says_the_same(remote: RemoteBinding, verdict: Verdict) -> bool:
    theirs = remote.scheduled
    ours = (str(verdict.is_success), verdict.reason, verdict.message)
    return (theirs.get("status"), theirs.get("reason"), theirs.get("message")) == ours


def _condition(remote: RemoteBinding, verdict: Verdict, now: datetime) -> Document:
    status, theirs = str(verdict.is_success), remote.scheduled
    since = theirs.get("lastTransitionTime") if theirs.get("status") == status else None
    return {
        "type": SCHEDULED,
        "status": status,
        "reason": verdict.reason,
        "message": verdict.message,
        "lastTransitionTime": since or timestamp(now),
    }


def _of_a_success(remote: RemoteBinding, verdict: Verdict, now: datetime, *, is_news: bool) -> Document:
    status: Document = {}
    if verdict.acknowledges and remote.status.get("schedulerObservedGeneration") != remote.generation:
        status["schedulerObservedGeneration"] = remote.generation
    if remote.affinity_name != verdict.affinity_name:
        status["schedulerObservingAffinityName"] = verdict.affinity_name or None
    last, asked = remote.last_scheduled_time, remote.reschedule_triggered_at
    is_asked_again = last is not None and asked is not None and asked > last
    if is_news or status or last is None or is_asked_again:
        status["lastScheduledTime"] = timestamp(max(now, asked or now))
    return status


def _would_end_a_needed_copy(
    binding: Binding, remote: RemoteBinding, targets: Mapping[str, int], now: datetime
) -> bool:
    """Karmada ends its eviction tasks once the generation is acknowledged and it calls every target healthy.

    That is so of no targets at all. It is also so of one that has just been given more, while its reports lag.
    """
    if not remote.evicting:
        return False
    reported = {name: report for name, report in remote.reports.items() if targets.get(name)}
    is_current = (_is_about(binding, name, report, targets[name], now) for name, report in reported.items())
    return not (targets and all(is_current))


def _is_about(binding: Binding, name: str, report: Document, replicas: int, now: datetime) -> bool:
    """Whether what a report says of a target's health holds for this many replicas.

    One that does not say Healthy ends no task, so for a kind whose pods are not counted it is safe as it is.
    """
    noted = binding.status.extensions
    was_just_lowered = any(x.cluster == name and x.replicas < replicas and now - x.at < _LAG for x in noted.given_up)
    if was_just_lowered:  # The pods that it reports may be those that are ending.
        return False
    if is_counted_by_karmada(binding.workload) and isinstance(report.get("status"), dict):
        pods = reports.counted_pods(binding.workload, report, replicas) or Usage()
        return pods.finished or (pods.ready if reports.is_healthy(report) else pods.replicas) >= replicas
    since = noted.karmada.healthy_since(name, replicas)
    return not reports.is_healthy(report) or (since is not None and now - since >= _LAG)
