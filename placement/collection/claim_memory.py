"""Remembers which claims a placed workload's pods have mounted, for as long as those claims stay bound.

Data outlasts the pods that use it: they restart, or are scaled to 0. The memory is in the workload's stored usage, so
it also outlasts the collector. A workload with no target on the cluster is not remembered, or every Job that ever
mounted a shared claim would leave a row behind.
"""

from collections.abc import Collection, Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from placement.collection.reservations import ACTOR, placed_on
from placement.collector.listing import Listing
from placement.model.inventory import Storage, Usage, Workload
from placement.model.work import Cause
from placement.store import queue, workloads
from placement.store.db.database import Transaction

_NO_PODS = Usage()


class UsageToStore(NamedTuple):
    """As in a Listing: a workload that is in `scope` and not in `usage` is gone, and no scope means every workload."""

    usage: Mapping[Workload, Usage]
    scope: Collection[Workload] | None


def with_remembered_claims(tx: Transaction, cluster: str, listing: Listing) -> UsageToStore:
    """The listing's usage, with the stored claims that no pod mounts now and that are still bound."""
    scope = listing.scope.workloads if listing.scope else None
    storage_may_differ = listing.scope is None or listing.scope.rules_or_storage
    stored = workloads.claims_on_cluster(tx, cluster, None if storage_may_differ else scope)
    listed = {workload: names for workload, names in stored.items() if scope is None or workload in scope}
    unlisted = {workload: names for workload, names in stored.items() if workload not in listed}

    usage = {**listing.usage, **_with_unmounted_claims(tx, cluster, listing, listed)}
    shrunk = _without_lost_claims(tx, cluster, listing.storage, unlisted)
    usage |= {workload: pods for workload, pods in shrunk.items() if pods != _NO_PODS}
    return UsageToStore(usage, None if scope is None else scope | shrunk.keys())


def wake_those_freed(tx: Transaction, cluster: str, before: Mapping[Workload, Usage], now: UsageToStore) -> None:
    """Queue the bindings whose last claim on the cluster has gone, since they may be waiting to leave it."""
    freed = {each for each, pods in before.items() if pods.claims and not now.usage.get(each, _NO_PODS).claims}
    queue.add(tx, {placed.key for placed in placed_on(tx, cluster, freed)}, Cause.OBSERVED, ACTOR)


def _with_unmounted_claims(
    tx: Transaction, cluster: str, listing: Listing, stored: Mapping[Workload, Set[str]]
) -> dict[Workload, Usage]:
    """The usage of each workload with a target whose pods now show fewer claims than it has."""
    unmounted = {}
    for workload, names in stored.items():
        pods = listing.usage.get(workload, _NO_PODS)
        if names - set(pods.claims) and not _runs_without_claims(workload, pods):
            unmounted[workload] = names
    with_a_target = {placed.workload for placed in placed_on(tx, cluster, unmounted.keys())}

    found = {}
    for workload, names in _still_bound({each: unmounted[each] for each in with_a_target}, listing.storage).items():
        pods = listing.usage.get(workload, _NO_PODS)
        if names:
            found[workload] = replace(pods, claims=tuple(sorted({*names, *pods.claims})))
    return found


def _runs_without_claims(workload: Workload, pods: Usage) -> bool:
    """Whether its template was edited to mount none. An operator's kind may have other pods that never mounted any."""
    has_one_template = workload.group == "apps"
    return has_one_template and pods.running > 0 and not pods.claims


def _without_lost_claims(
    tx: Transaction, cluster: str, storage: Storage | None, stored: Mapping[Workload, Set[str]]
) -> dict[Workload, Usage]:
    """For workloads whose pods have not changed: the usage of each that has a claim which is no longer bound."""
    left = {workload: names for workload, names in _still_bound(stored, storage).items() if names != stored[workload]}
    usage = workloads.on_cluster(tx, cluster, left.keys())
    return {workload: replace(pods, claims=tuple(sorted(left[workload]))) for workload, pods in usage.items()}


def _still_bound(claims: Mapping[Workload, Set[str]], storage: Storage | None) -> Mapping[Workload, Set[str]]:
    """While storage cannot be read, all are taken to be."""
    if storage is None or not claims:
        return claims
    bound = {(claim.namespace, claim.name) for claim in storage.bound_claims}
    return {each: {name for name in names if (each.namespace, name) in bound} for each, names in claims.items()}
