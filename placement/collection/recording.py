"""Stores what a probe, a listing or a watch found. Each function works inside its caller's one transaction.

Those that return a Member leave it to the caller to store that.
"""

import logging
from collections.abc import Callable
from datetime import datetime

from placement.collection import conditions
from placement.collection.claim_memory import wake_those_freed, with_remembered_claims
from placement.collection.reservations import Span, observe_pods, placed_on
from placement.collector.listing import Listing
from placement.collector.probe import Probe
from placement.kube.faults import CredentialsError
from placement.model.cluster import Cluster, ClusterStatus
from placement.settings import Settings
from placement.store import clusters, inventory, members, workloads
from placement.store.db.database import Transaction
from placement.store.members import Member

logger = logging.getLogger(__name__)


class SetAsideError(Exception):
    """The cluster's own row cannot be read, which is reported elsewhere. Nothing is recorded until it is replaced."""


def record_probe(tx: Transaction, settings: Settings, member: Member, probe: Probe, *, listing_due: bool) -> Member:
    """With `listing_due`, figures were to be taken now, so they are stale if the probe rules that out."""
    cluster = _cluster(tx, member)
    if probe.uid and not member.uid:
        twin = members.with_uid(tx, probe.uid)
        if twin:
            refusal = CredentialsError(f"this cluster is already joined as {twin.cluster}; delete one of them")
            probe = Probe.failed(refusal)
        else:
            member = member._replace(uid=probe.uid)

    status, differs_since = cluster.status, None
    if not cluster.mirrored:  # For a delivery, what matters is whether Karmada can reach it.
        threshold = settings.ready_threshold_seconds
        status, differs_since = conditions.with_readiness(status, probe, member.differs_since, threshold, tx.now)
        status = conditions.with_apis(status, probe, tx.now)
        if probe.version:
            status = status.replace(kubernetes_version=probe.version)
    member = member._replace(differs_since=differs_since)
    if probe.tells_health:
        member = member._replace(probe_ok=probe.ok)
    if listing_due and not may_be_listed(member, probe):
        status = conditions.with_stale_figures(status, conditions.LISTING_FAILED, probe.discovery_failure, tx.now)
    _put(tx, cluster, status)
    return member


def may_be_listed(member: Member, probe: Probe) -> bool:
    """Whether a probe that has been recorded lets figures be taken. A listing checks only a UID that is known."""
    may_be_a_duplicate = probe.too_busy and not member.uid
    return bool(member.probe_ok) and not may_be_a_duplicate


def record_listing(
    tx: Transaction, settings: Settings, member: Member, listing: Listing, span: Span | None = None
) -> Member:
    """Reservations shrink together with the figures that now show their pods, so room is never counted twice.

    The figures are as of the end of `span`, which by default runs from the last measurement until now.
    """
    span = span or Span(member.measured_at, tx.now)
    cluster = _cluster(tx, member)
    scope = listing.scope
    changed = inventory.put_nodes(tx, cluster.name, listing.nodes, scope.nodes if scope else None)
    if scope is None or scope.rules_or_storage:
        parts = {name: getattr(listing, name) for name in ("quotas", "storage", "limit_ranges", "runtime_classes")}
        changed |= inventory.put_parts(tx, cluster.name, parts)
    to_store = with_remembered_claims(tx, cluster.name, listing)
    before = workloads.put(tx, cluster.name, to_store.usage, to_store.scope)
    wake_those_freed(tx, cluster.name, before, to_store)

    # Time counts against every reservation. While it stands still, only those whose pods changed need a look.
    only_changes = scope is not None and span.until == member.measured_at
    placed = placed_on(tx, cluster.name, before.keys() | listing.ended_jobs if only_changes else None)
    changed |= observe_pods(tx, settings, cluster.name, placed, span, before, listing.ended_jobs)
    changed |= _is_usable_again(settings, member, span, tx.now)

    status = cluster.status.replace(
        node_summary=listing.node_summary,
        resource_summary=listing.resource_summary,
        extensions=listing.topology.over(cluster.status.extensions),
    )
    _put(tx, cluster, conditions.with_current_figures(status, listing, tx.now), changed=changed)
    return member._replace(measured_at=span.until)


def record_no_change(tx: Transaction, settings: Settings, member: Member, span: Span) -> Member:
    """A watch has shown that the stored figures still held at the end of the span."""
    changed = observe_pods(tx, settings, member.cluster, placed_on(tx, member.cluster, None), span, {})
    if changed or _is_usable_again(settings, member, span, tx.now):
        cluster = _cluster(tx, member)
        _put(tx, cluster, cluster.status, changed=True)
    return member._replace(measured_at=span.until)


def record_stale(tx: Transaction, member: Member, reason: str, cause: str) -> None:
    record_status(tx, member, lambda status: conditions.with_stale_figures(status, reason, cause, tx.now))


def record_status(tx: Transaction, member: Member, change: Callable[[ClusterStatus], ClusterStatus]) -> None:
    cluster = _cluster(tx, member)
    _put(tx, cluster, change(cluster.status))


def _is_usable_again(settings: Settings, member: Member, span: Span, now: datetime) -> bool:
    """Figures that had grown too old to use are news even when they are the same."""
    if member.measured_at is None:
        return True
    was_too_old = (now - member.measured_at).total_seconds() > settings.capacity_max_age_seconds
    return was_too_old and span.until != member.measured_at


def _cluster(tx: Transaction, member: Member) -> Cluster:
    cluster = clusters.get(tx, member.cluster)
    assert cluster, "a member's row goes with its cluster"
    if cluster.unreadable:
        raise SetAsideError
    return cluster


def _put(tx: Transaction, cluster: Cluster, status: ClusterStatus, *, changed: bool = False) -> None:
    """A revision is taken only if the status differs, or if something else that the scheduler reads has `changed`."""
    if not changed and status.document() == cluster.status.document():
        return
    clusters.put(tx, cluster, cluster.replace(status=status))
    for new in status.conditions:
        old = cluster.condition(new.type)
        if old is None or (old.status, old.reason) != (new.status, new.reason):
            fields = {"condition": new.type, "status": new.status, "reason": new.reason, "detail": new.message}
            level = logging.INFO if new.status == "True" else logging.WARNING
            logger.log(level, "A cluster condition changed", extra={"cluster": cluster.name, **fields})
