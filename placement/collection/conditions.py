"""Sets the conditions of a joined cluster from what the collector found. Each function returns a new status."""

from collections.abc import Sequence
from datetime import datetime

from placement.collector.listing import Listing
from placement.collector.probe import Probe
from placement.model.cluster import (
    BAD_CREDENTIALS,
    CAPACITY_CURRENT,
    COMPLETE_API_ENABLEMENTS,
    READY,
    STORAGE_CURRENT,
    ClusterStatus,
)
from placement.model.meta import find_condition, with_condition

WATCHED = "Watched"
OWN_CONDITIONS = (CAPACITY_CURRENT, STORAGE_CURRENT, WATCHED)
"""Those that a collector sets even on a mirrored cluster."""

LISTING_FAILED = "ListingFailed"
WATCH_INTERRUPTED = "WatchInterrupted"
_LIST_ONLY = "ListOnly"

_NAMES_IN_A_MESSAGE = 10


def with_readiness(
    status: ClusterStatus, probe: Probe, differs_since: datetime | None, threshold_seconds: float, now: datetime
) -> tuple[ClusterStatus, datetime | None]:
    """Ready flips once every probe has disagreed with it for the threshold. The first applies at once.

    Also returns since when probes have disagreed.
    """
    if not probe.tells_health:
        return status, None
    ready = find_condition(status.conditions, READY)
    disagrees = ready is not None and ready.status != str(probe.ok)
    if disagrees:
        differs_since = min(differs_since or now, now)  # The clock may have been set back.
        if (now - differs_since).total_seconds() < threshold_seconds:
            return status, differs_since
    elif ready and ready.reason == BAD_CREDENTIALS and probe.reason != BAD_CREDENTIALS:
        # Failover counts from this time, and nothing was known of the cluster's health while we were locked out.
        restarted = ready.replace(last_transition_time=now.replace(microsecond=0))
        status = status.replace(conditions=tuple(restarted if each is ready else each for each in status.conditions))
    return _set(status, READY, probe.ok, probe.reason, probe.message, now), None


def with_apis(status: ClusterStatus, probe: Probe, now: datetime) -> ClusterStatus:
    if probe.apis is None:
        message = f"{probe.discovery_failure}; the last good list is kept"
        return _set(status, COMPLETE_API_ENABLEMENTS, False, "Failed", message, now)
    status = status.replace(api_enablements=probe.apis.served)
    failed = probe.apis.failed
    if not failed:
        return _set(status, COMPLETE_API_ENABLEMENTS, True, "Complete", "every API group answered", now)
    message = f"no answer from {', '.join(failed[:_NAMES_IN_A_MESSAGE])}"
    if len(failed) > _NAMES_IN_A_MESSAGE:
        message += f" and {len(failed) - _NAMES_IN_A_MESSAGE} more"
    return _set(status, COMPLETE_API_ENABLEMENTS, False, "Partial", message, now)


def with_current_figures(status: ClusterStatus, listing: Listing, now: datetime) -> ClusterStatus:
    reason, message = "Complete", "nodes, pods and quotas were listed"
    if listing.gaps:
        reason, message = "Partial", f"nodes and pods were listed, but not {'; '.join(listing.gaps)}"
    if listing.refusals:
        message += f"; admission rules are not all known, because of {'; '.join(listing.refusals)}"
    status = _set(status, CAPACITY_CURRENT, True, reason, message, now)
    if listing.storage is None:
        return _stale(status, STORAGE_CURRENT, LISTING_FAILED, listing.storage_failure, now)
    return _set(status, STORAGE_CURRENT, True, "Complete", "classes, volumes and claims were listed", now)


def with_stale_figures(status: ClusterStatus, reason: str, cause: str, now: datetime) -> ClusterStatus:
    watching = find_condition(status.conditions, WATCHED)
    if watching and watching.reason != _LIST_ONLY:
        status = _set(status, WATCHED, False, WATCH_INTERRUPTED, f"{cause}; no changes are being stored", now)
    status = _stale(status, CAPACITY_CURRENT, reason, cause, now)
    return _stale(status, STORAGE_CURRENT, reason, cause, now)


def watched(status: ClusterStatus, unwatched: Sequence[str], now: datetime) -> ClusterStatus:
    """Its pods are watched. `unwatched` says why some other kinds are not."""
    if unwatched:
        message = f"pods are watched, but these are listed at intervals: {'; '.join(unwatched)}"
        return _set(status, WATCHED, True, "Partial", message, now)
    return _set(status, WATCHED, True, "Complete", "changes are stored as they happen", now)


def listed_only(status: ClusterStatus, cause: str, now: datetime) -> ClusterStatus:
    return _set(status, WATCHED, False, _LIST_ONLY, f"{cause}; it is listed at intervals instead", now)


def without_watched(status: ClusterStatus) -> ClusterStatus:
    """For a cluster that no daemon attends to."""
    return status.replace(conditions=tuple(each for each in status.conditions if each.type != WATCHED))


def awaiting_first_listing(status: ClusterStatus) -> ClusterStatus:
    """For a mirrored cluster that is joined now. Karmada's summary would no longer be kept up, so it goes."""
    return status.replace(resource_summary=None, node_summary=None, extensions=status.extensions.replace(joined=True))


def _stale(status: ClusterStatus, kind: str, reason: str, cause: str, now: datetime) -> ClusterStatus:
    return _set(status, kind, False, reason, f"{cause}; any figures shown are stale", now)


def _set(status: ClusterStatus, kind: str, holds: bool, reason: str, message: str, now: datetime) -> ClusterStatus:
    return status.replace(conditions=with_condition(status.conditions, kind, holds, reason, message, now))
