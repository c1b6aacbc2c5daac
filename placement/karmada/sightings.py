"""Holds a binding's targets against what Karmada reports of them, as a collector does against the pods that it sees.

Karmada says how many pods a workload has, and apart from that what a whole cluster has allocated. So a reservation
cannot end when its pods are reported. It ends at the first summary after that, which has them in it.
"""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from datetime import datetime, timedelta
from typing import NamedTuple

from placement.collection.reservations import after_sighting, has_turned, what_planning_reads
from placement.karmada import reports
from placement.karmada.adoption import with_given_up
from placement.karmada.membership import Membership
from placement.karmada.remote import RemoteBinding
from placement.model.base import Document
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.meta import Key
from placement.model.mirroring import Healthy, is_counted_by_karmada
from placement.model.quantity import Amounts, excess, times
from placement.model.targets import BindingState, Target

_SUMMARY_SECONDS = 30
"""Karmada measures a cluster every 10 seconds, and writes a summary only if that differs."""

_NO_PODS = Usage()


class Sighted(NamedTuple):
    state: BindingState
    concerns_planning: bool
    again_in: float | None
    """The seconds after which time alone may change a reservation."""


class _Awaited(NamedTuple):
    """What some reported pods use, until a summary shows it."""

    amounts: Amounts
    since: float
    is_in_the_summary: bool = False


class Sightings:
    def __init__(self, members: Membership, reservation_timeout_seconds: float) -> None:
        self._members = members
        self._timeout = timedelta(seconds=reservation_timeout_seconds)
        self._patience = min(_SUMMARY_SECONDS, reservation_timeout_seconds)
        self._awaited: defaultdict[str, dict[Key, _Awaited]] = defaultdict(dict)

    def take_summary(self, cluster: str) -> list[Key]:
        """Note that the cluster has new figures, and return the bindings that waited for them."""
        waiting = {key: each for key, each in self._awaited.pop(cluster, {}).items() if not each.is_in_the_summary}
        self._awaited[cluster] = {key: each._replace(is_in_the_summary=True) for key, each in waiting.items()}
        return list(waiting)

    def sight(
        self, old: BindingState, remote: RemoteBinding, delivered: Mapping[str, int], now: datetime, *, is_new: bool
    ) -> Sighted:
        """A binding that `is_new` to us may have run for long, so whatever pods it has are in the summaries."""
        binding, reported = old.binding, remote.reports
        request = Demand.of(binding).request
        usage, rows = self._usage(old, reported, delivered), dict(old.targets)
        waits = []
        for name in old.targets.keys() & self._members.summarised:
            report, pods = reported.get(name, {}), usage.get(name)
            row = _after_report(old, name, report, pods, now)
            if is_new and report.get("applied") is False and pods is None:
                row = row.released(request)  # A failed update hides the status of pods that may well run.
            running = _replicas_seen(binding, report, pods, delivered.get(name, 0))
            row, summary_in = self._counting(old.key, name, row, request, running, at_once=is_new)
            is_delivered = name in delivered and delivered[name] >= row.replicas
            rows[name], timeout_in = self._expiring(row, request, now) if is_delivered else (row, None)
            waits += [summary_in, timeout_in]

        new = BindingState(_with_health(binding, remote, delivered, now), rows, usage)
        return Sighted(new, _concerns_planning(old, new), min(filter(None, waits), default=None))

    def _usage(
        self, state: BindingState, reported: Mapping[str, Document], delivered: Mapping[str, int]
    ) -> dict[str, Usage]:
        """An entry with no status says nothing new. No entry at all means that the workload is not there."""
        usage = {
            name: pods for name, pods in state.usage.items() if name in reported or name not in self._members.summarised
        }
        for name in reported.keys() & self._members.summarised:
            pods = reports.counted_pods(state.binding.workload, reported[name], delivered.get(name, 0))
            if pods is not None:
                usage[name] = pods
        return usage

    def _counting(
        self, key: Key, name: str, row: Target, request: Amounts, running: int, *, at_once: bool
    ) -> tuple[Target, float | None]:
        """The row, with these replicas taken off its reservation if the summary has them. If not, how long to wait."""
        shown = times(request, min(running, row.replicas))
        awaited = self._awaited[name].pop(key, None)
        if running >= row.replicas:
            row = row._replace(not_observed=False)
        if row.finished or not excess(shown, row.assumed):
            return row, None

        now = time.monotonic()
        if awaited is None or awaited.amounts != shown:
            awaited = _Awaited(shown, now)
        left = awaited.since + self._patience - now
        if not (at_once or awaited.is_in_the_summary or left <= 0):
            self._awaited[name][key] = awaited
            return row, left
        assumed = {resource: max(units, row.assumed.get(resource, 0)) for resource, units in shown.items()}
        return row._replace(assumed=assumed).reserving(request, None), None

    def _expiring(self, row: Target, request: Amounts, now: datetime) -> tuple[Target, float | None]:
        """A reservation whose pods do not show up ends in time."""
        if not excess(row.reserved, times(request, row.nominated)):
            return row, None
        left = ((row.grown_at or now - self._timeout) + self._timeout - now).total_seconds()
        if left > 0:
            return row, left
        return row.released(request)._replace(not_observed=True), None


def _after_report(state: BindingState, name: str, report: Document, pods: Usage | None, now: datetime) -> Target:
    workload, row = state.binding.workload, state.targets[name]
    if pods is None:
        return row
    row = after_sighting(row, workload, Demand.of(state.binding).request, pods, state.usage.get(name, pods), now)
    return row._replace(started=True) if reports.job_has_begun(workload, report) else row


def _replicas_seen(binding: Binding, report: Document, pods: Usage | None, delivered: int) -> int:
    if is_counted_by_karmada(binding.workload):
        return pods.replicas if pods else 0
    return delivered if reports.is_healthy(report) else 0


def _with_health(binding: Binding, remote: RemoteBinding, delivered: Mapping[str, int], now: datetime) -> Binding:
    """With what planning needs of Karmada's reports, beyond the counts of pods."""
    if binding.spec.is_read_only:
        return binding
    noted = binding.status.extensions
    has_counted_pods = is_counted_by_karmada(binding.workload) and binding.spec.replica_count > 0
    is_of_use = binding.spec.extensions.mirrored == "Decided" and not has_counted_pods
    healthy = _healthy_targets(binding, remote, delivered, now) if is_of_use else ()
    evicted = tuple(sorted(remote.evicted))
    being_deleted = set(noted.karmada.evicted).difference(evicted, delivered)  # Their eviction tasks have just ended.
    noted = with_given_up(noted, dict.fromkeys(being_deleted, 0), now)
    karmada = noted.karmada.updated(evicted=evicted, healthy=tuple(healthy))
    return binding.updated(status=binding.status.updated(extensions=noted.updated(karmada=karmada)))


def _healthy_targets(
    binding: Binding, remote: RemoteBinding, delivered: Mapping[str, int], now: datetime
) -> Iterator[Healthy]:
    earlier = {each.cluster: each for each in binding.status.extensions.karmada.healthy}
    for name, report in sorted(remote.reports.items()):
        if not (name in delivered and reports.is_healthy(report)):
            continue
        if name in earlier and earlier[name].replicas >= delivered[name]:
            yield earlier[name].updated(replicas=delivered[name])
        elif not binding.spec.is_dispatching_suspended(name):
            yield Healthy(cluster=name, replicas=delivered[name], since=now)
        elif name in earlier:  # The member has not been given the new count.
            yield earlier[name]


def _concerns_planning(old: BindingState, new: BindingState) -> bool:
    was, noted = old.binding.status.extensions, new.binding.status.extensions
    if was.karmada.evicted != noted.karmada.evicted:
        return True
    is_moving = noted.moving or new.binding.spec.graceful_eviction_tasks
    if is_moving and (old.usage != new.usage or was.karmada != noted.karmada):
        return True
    return any(
        what_planning_reads(row) != what_planning_reads(old.targets[name])
        or has_turned(new.binding.workload, old.usage.get(name, _NO_PODS), new.usage.get(name, _NO_PODS))
        for name, row in new.targets.items()
    )
