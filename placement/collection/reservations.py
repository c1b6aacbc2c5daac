"""Brings the reservations on one cluster up to date with the pods that a listing saw."""

from collections.abc import Mapping
from datetime import datetime

from placement.model.inventory import Usage, Workload
from placement.model.quantity import Amounts, excess, times
from placement.model.targets import Target
from placement.model.work import Cause
from placement.settings import Settings
from placement.store import members, queue, targets
from placement.store.db.database import Transaction
from placement.store.members import Member

ACTOR = "collector"

_NO_PODS = Usage()


def observe_pods(
    tx: Transaction,
    settings: Settings,
    member: Member,
    usage: Mapping[Workload, Usage],
    before: Mapping[Workload, Usage],
) -> bool:
    """`before` has the last usage of each workload whose usage changed. Says whether any reservation did."""
    writes, concerned, progressed, changed = [], set(), set(), False
    for key, workload, demand, old in targets.on_cluster(tx, member.cluster):
        pods = usage.get(workload, _NO_PODS)
        new = _observed(old, demand.request, pods, settings, member.measured_at, tx.now)
        if new != old:
            writes.append((key, member.cluster, new))
            changed |= (new.reserved, new.assumed) != (old.reserved, old.assumed)
        if (new.not_observed, new.finished) != (old.not_observed, old.finished):
            concerned.add(key)
        if workload in before:
            progressed.add(key)
            if bool(before[workload].pending) != bool(pods.pending):
                concerned.add(key)
    targets.put(tx, writes)
    queue.add(tx, concerned | members.draining(tx, progressed), Cause.OBSERVED, ACTOR)
    return changed


def _observed(
    old: Target, request: Amounts, pods: Usage, settings: Settings, last_listing: datetime | None, now: datetime
) -> Target:
    new = old._replace(finished=old.finished or pods.finished).reserving(request, pods)
    if excess(new.reserved, old.reserved):
        new = new._replace(grown_at=now)
    if not excess(new.reserved, times(request, new.nominated)):  # A nomination has a timeout of its own.
        return new._replace(waited=0)

    since = max(filter(None, (last_listing, new.grown_at)), default=now)
    # A longer gap is an outage, in which the pods could have come and gone unseen.
    watched = min(max((now - since).total_seconds(), 0), 2 * settings.listing_interval_seconds)
    if new.waited + watched < settings.reservation_timeout_seconds:
        return new._replace(waited=new.waited + watched)
    return new.released(request)._replace(not_observed=True)
