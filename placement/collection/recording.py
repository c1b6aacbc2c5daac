"""Stores what a probe or a listing found. Each function works inside its caller's one transaction."""

import logging
from datetime import datetime, timedelta

from placement.collection.reservations import observe_pods
from placement.collector.listing import Listing
from placement.collector.probe import Probe
from placement.kube.faults import CredentialsError
from placement.model.cluster import (
    BAD_CREDENTIALS,
    CAPACITY_CURRENT,
    COMPLETE_API_ENABLEMENTS,
    READY,
    STORAGE_CURRENT,
    Cluster,
    ClusterStatus,
)
from placement.model.meta import find_condition, with_condition
from placement.settings import Settings
from placement.store import clusters, inventory, members
from placement.store.db.database import Transaction
from placement.store.members import Member

logger = logging.getLogger(__name__)

_LISTING_FAILED = "ListingFailed"
_NAMES_IN_A_MESSAGE = 10


def record_probe(tx: Transaction, settings: Settings, member: Member, probe: Probe, *, listing_due: bool) -> Member:
    """Returns the member's new state, for the caller to store."""
    cluster = _cluster(tx, member)
    if probe.uid and not member.uid:
        if twin := members.with_uid(tx, probe.uid):
            probe = Probe.failed(
                CredentialsError(f"this cluster is already joined as {twin.cluster}; delete one of them")
            )
        else:
            member = member._replace(uid=probe.uid)

    status, differs_since = _with_readiness(cluster.status, probe, member.differs_since, settings, tx.now)
    status = _with_apis(status, probe, tx.now)
    if probe.version:
        status = status.replace(kubernetes_version=probe.version)
    if listing_due and not probe.ok:
        status = _unlisted(status, probe.message, tx.now)
    _put(tx, cluster, status)
    return member._replace(probe_ok=probe.ok, differs_since=differs_since)


def record_listing(tx: Transaction, settings: Settings, member: Member, listing: Listing) -> Member:
    """Reservations shrink together with the figures that now show their pods, so room is never counted twice."""
    cluster = _cluster(tx, member)
    changed = inventory.put_nodes(tx, cluster.name, listing.nodes)
    changed |= inventory.put_quotas_and_storage(tx, cluster.name, listing.quotas, listing.storage)
    before = inventory.put_usage(tx, cluster.name, listing.usage)
    changed |= observe_pods(tx, settings, member, listing.usage, before)
    # Figures that had grown too old to use are news even when they are the same.
    max_age = timedelta(seconds=settings.capacity_max_age_seconds)
    changed |= member.measured_at is None or tx.now - member.measured_at > max_age

    status = cluster.status.replace(
        node_summary=listing.node_summary,
        resource_summary=listing.resource_summary,
        extensions=listing.topology.over(cluster.status.extensions),
    )
    if listing.gaps:
        message = f"nodes and pods were listed, but not {'; '.join(listing.gaps)}"
        status = _set(status, CAPACITY_CURRENT, True, "Partial", message, tx.now)
    else:
        status = _set(status, CAPACITY_CURRENT, True, "Complete", "nodes, pods and quotas were listed", tx.now)
    if listing.storage is None:
        status = _stale(status, STORAGE_CURRENT, listing.storage_failure, tx.now)
    else:
        status = _set(status, STORAGE_CURRENT, True, "Complete", "classes, volumes and claims were listed", tx.now)
    _put(tx, cluster, status, changed=changed)
    return member._replace(measured_at=tx.now)


def record_failed_listing(tx: Transaction, member: Member, cause: str) -> None:
    cluster = _cluster(tx, member)
    _put(tx, cluster, _unlisted(cluster.status, cause, tx.now))


def _with_readiness(
    status: ClusterStatus, probe: Probe, differs_since: datetime | None, settings: Settings, now: datetime
) -> tuple[ClusterStatus, datetime | None]:
    """Ready flips once every probe has disagreed with it for the threshold. The first applies at once."""
    ready = find_condition(status.conditions, READY)
    if ready and ready.status != str(probe.ok):
        differs_since = differs_since or now
        if (now - differs_since).total_seconds() < settings.ready_threshold_seconds:
            return status, differs_since
    elif ready and ready.reason == BAD_CREDENTIALS != probe.reason:
        # Failover counts from this time, and nothing was known of the cluster's health while we were locked out.
        restarted = ready.replace(last_transition_time=now.replace(microsecond=0))
        status = status.replace(conditions=tuple(restarted if each is ready else each for each in status.conditions))
    return _set(status, READY, probe.ok, probe.reason, probe.message, now), None


def _with_apis(status: ClusterStatus, probe: Probe, now: datetime) -> ClusterStatus:
    if probe.apis is None:
        message = f"{probe.discovery_failure}; the last good list is kept"
        return _set(status, COMPLETE_API_ENABLEMENTS, False, "Failed", message, now)
    status = status.replace(api_enablements=probe.apis.served)
    if failed := probe.apis.failed:
        more = f" and {len(failed) - _NAMES_IN_A_MESSAGE} more" if len(failed) > _NAMES_IN_A_MESSAGE else ""
        message = f"no answer from {', '.join(failed[:_NAMES_IN_A_MESSAGE])}{more}"
        return _set(status, COMPLETE_API_ENABLEMENTS, False, "Partial", message, now)
    return _set(status, COMPLETE_API_ENABLEMENTS, True, "Complete", "every API group answered", now)


def _unlisted(status: ClusterStatus, cause: str, now: datetime) -> ClusterStatus:
    return _stale(_stale(status, CAPACITY_CURRENT, cause, now), STORAGE_CURRENT, cause, now)


def _stale(status: ClusterStatus, kind: str, cause: str, now: datetime) -> ClusterStatus:
    return _set(status, kind, False, _LISTING_FAILED, f"{cause}; any figures shown are stale", now)


def _set(status: ClusterStatus, kind: str, holds: bool, reason: str, message: str, now: datetime) -> ClusterStatus:
    return status.replace(conditions=with_condition(status.conditions, kind, holds, reason, message, now))


def _cluster(tx: Transaction, member: Member) -> Cluster:
    cluster = clusters.get(tx, member.cluster)
    assert cluster, "a member's row goes with its cluster"
    return cluster


def _put(tx: Transaction, cluster: Cluster, status: ClusterStatus, *, changed: bool = False) -> None:
    if not changed and status.document() == cluster.status.document():
        return
    clusters.put(tx, cluster, cluster.replace(status=status))
    for new in status.conditions:
        old = cluster.condition(new.type)
        if old is None or (old.status, old.reason) != (new.status, new.reason):
            fields = {"condition": new.type, "status": new.status, "reason": new.reason, "detail": new.message}
            level = logging.INFO if new.status == "True" else logging.WARNING
            logger.log(level, "A cluster condition changed", extra={"cluster": cluster.name, **fields})
