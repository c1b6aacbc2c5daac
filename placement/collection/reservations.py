"""Brings the reservations on one cluster up to date with the pods that have been seen there."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.collector.kinds import QUOTA_KIND, STORAGE_KINDS, AnyKind
from placement.collector.listing import Listing
from placement.model.inventory import Usage, Workload
from placement.model.jobs import runs_on_a_schedule, runs_once
from placement.model.quantity import PODS, Amounts, excess, times
from placement.model.targets import Target
from placement.model.work import Cause
from placement.settings import Settings
from placement.store import moves, queue, targets, workloads
from placement.store.db.database import Transaction
from placement.store.targets import Placed

ACTOR = "collector"

_NO_PODS = Usage()


class Span(NamedTuple):
    """The time for which a member has been under observation since it was last measured."""

    since: datetime | None
    until: datetime


def placed_on(tx: Transaction, cluster: str, scope: Collection[Workload] | None) -> list[Placed]:
    """The targets on a cluster: all of them, or those of the workloads in `scope`."""
    if scope is None:
        return targets.on_cluster(tx, cluster)
    if not scope:
        return []
    return [placed for placed in targets.on_cluster(tx, cluster, scope) if placed.workload in scope]


def kinds_to_confirm(tx: Transaction, cluster: str, listing: Listing) -> set[AnyKind]:
    """The kinds whose figures have to take over from a reservation that this listing would shrink."""
    limited_namespaces = {quota.namespace for quota in listing.quotas or ()}
    if not (limited_namespaces or listing.storage):
        return set()
    kinds: set[AnyKind] = set()
    for _, workload, demand, old in placed_on(tx, cluster, listing.usage.keys()):
        new = old.reserving(demand.request, listing.usage[workload])
        if not excess(old.reserved, new.reserved):
            continue
        if workload.namespace in limited_namespaces:
            kinds.add(QUOTA_KIND)
        if demand.claims:
            kinds.update(STORAGE_KINDS)
    return kinds


def observe_pods(
    tx: Transaction,
    settings: Settings,
    cluster: str,
    placed: Sequence[Placed],
    span: Span,
    before: Mapping[Workload, Usage],
    ended_jobs: Collection[Workload] = (),
) -> bool:
    """Hold these targets against the stored usage, and say whether any reservation changed.

    `before` has the last usage of each workload whose usage has just changed.
    """
    usage = workloads.on_cluster(tx, cluster, {each.workload for each in placed})
    writes, concerned, progressed = [], set(), set()
    reservations_changed = False
    for key, workload, demand, old in placed:
        pods = usage.get(workload, _NO_PODS)
        new = old._replace(finished=True) if workload in ended_jobs else old
        new = after_sighting(new, workload, demand.request, pods, before.get(workload, pods), tx.now)
        new = _after_waiting(new, demand.request, settings, span)

        if new != old:
            writes.append((key, cluster, new))
        if (new.reserved, new.assumed) != (old.reserved, old.assumed):
            reservations_changed = True
        if what_planning_reads(new) != what_planning_reads(old):
            concerned.add(key)
        if workload in before:
            progressed.add(key)
            if has_turned(workload, before[workload], pods):
                concerned.add(key)
    targets.put(tx, writes)
    queue.add(tx, concerned | moves.among(tx, progressed), Cause.OBSERVED, ACTOR)
    return reservations_changed


def after_sighting(
    old: Target, workload: Workload, request: Amounts, pods: Usage, earlier: Usage, now: datetime
) -> Target:
    """The target once these pods have been seen in place of the earlier ones."""
    new = old._replace(finished=old.finished or pods.finished).reserving(request, pods)
    return new._replace(
        grown_at=now if excess(new.reserved, old.reserved) else old.grown_at,
        started=old.started or (pods.running > 0 and runs_once(workload)),
        unready_since=_unready_since(new, request, pods, earlier, now),
    )


def _unready_since(target: Target, request: Amounts, pods: Usage, earlier: Usage, now: datetime) -> datetime | None:
    """Each further pod that turns Ready starts the time again, so that a slow rollout is no failure."""
    replicas = target.replicas if target.desired is None else min(target.replicas, target.desired)
    if target.finished or pods.ready >= replicas * request[PODS]:
        return None
    return now if pods.ready > earlier.ready else target.unready_since or now


def what_planning_reads(target: Target) -> tuple[bool, ...]:
    return target.not_observed, target.finished, target.started, target.unready_since is None


def has_turned(workload: Workload, earlier: Usage, pods: Usage) -> bool:
    """Whether pods have begun or ceased to be Pending, or a run that a move may be waiting for has ended."""
    is_a_job = runs_once(workload) or runs_on_a_schedule(workload)
    has_ended_a_run = is_a_job and earlier.running > 0 and not pods.running
    return bool(earlier.pending) != bool(pods.pending) or has_ended_a_run


def _after_waiting(target: Target, request: Amounts, settings: Settings, span: Span) -> Target:
    """Count the span against its reservation, which ends once its pods have been looked for in vain for too long."""
    for_a_nomination = times(request, target.nominated)  # That has a timeout of its own.
    if not excess(target.reserved, for_a_nomination):
        return target._replace(waited=0)

    since = max(filter(None, (span.since, target.grown_at)), default=span.until)
    # A longer gap is an outage, in which the pods could have come and gone unseen.
    observed = min(max((span.until - since).total_seconds(), 0), 2 * settings.listing_interval_seconds)
    waited = target.waited + observed
    if waited < settings.reservation_timeout_seconds:
        return target._replace(waited=waited)
    return target.released(request)._replace(not_observed=True)
