"""Turns the snapshot's news into pending work: only the bindings that a change concerns."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from placement.backends.sql.snapshot import News, Snapshot
from placement.engine.concerns import Changes, reachable, representative
from placement.engine.fleet.groups import Group
from placement.model.cluster import Cluster, ResourceSummary
from placement.model.objects import decode_binding, decode_cluster
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.evictions import Watch
from placement.planning.plans import SCHEDULER
from placement.store import clusters, queue, scheduling
from placement.store.db.database import Transaction

_MOST_REPRESENTATIVES = 20_000

Why = tuple[Cause, str]
"""A cause and an actor."""


@dataclass(slots=True)
class Followup:
    """What to queue. It is worked out in a read, so that the write which follows is short."""

    seen: dict[str, str | None] = field(default_factory=dict)
    upset: dict[Why, list[str]] = field(default_factory=lambda: defaultdict(list))
    targeted: dict[tuple[Why, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    opened: dict[Why, list[str]] = field(default_factory=lambda: defaultdict(list))
    roomier: list[str] = field(default_factory=list)
    groups: list[Group] = field(default_factory=list)
    all_waiting: bool = False
    timers: bool = False

    def __bool__(self) -> bool:
        return bool(self.seen or self.upset or self.roomier or self.groups or self.all_waiting or self.timers)

    def write(self, tx: Transaction) -> None:
        for why, digests in self.opened.items():
            queue.add(tx, scheduling.wanting_clusters(tx, digests), *why)
        for (why, name), digests in self.targeted.items():
            queue.add(tx, scheduling.targeting(tx, [name], digests), *why)
        for why, names in self.upset.items():
            queue.add(tx, scheduling.targeting(tx, names), *why)
        scheduling.put_followed(tx, self.seen)
        retries = [scheduling.wanting_room(tx, self.roomier)] if self.roomier else []
        retries += [scheduling.wanting_groups(tx, self.groups)] if self.groups else []
        retries += [scheduling.waiting()] if self.all_waiting else []
        retries += [scheduling.due(tx)] if self.timers else []
        for ids in retries:
            queue.add(tx, ids, Cause.RETRIED, SCHEDULER)
        if self.timers:
            scheduling.clear_due(tx)


class Follower:
    """`pulse` is called during long work, to keep the lease."""

    def __init__(self, snapshot: Snapshot, pulse: Callable[[], None]) -> None:
        self._snapshot, self._pulse = snapshot, pulse
        self._representatives: dict[str, BindingState] = {}
        self._watch: Watch | None = None

    def followup(self, tx: Transaction) -> Followup:
        snapshot, found = self._snapshot, Followup(timers=scheduling.any_due(tx))
        news, watch, fleet = snapshot.news, snapshot.watch, snapshot.fleet
        if news.everything or news.clusters:
            self._compare(tx, None if news.everything else news.clusters, found)
        # Nothing is known of room that came free while another scheduler was active, or of changed settings.
        found.all_waiting = news.everything
        if news.freed and not news.everything:
            freed = list(news.freed)
            waiting = self._rules(tx, scheduling.digests(tx, waiting_for_room=True)).items()
            found.roomier = [key for key, state in waiting if reachable(snapshot.engine, fleet, state)[freed].any()]
        found.groups = list(fleet.groups.changed)
        before = None if news.everything else self._watch
        if before is None or (before.paused and not watch.paused):
            held_back = [cluster.name for cluster in fleet.clusters.values() if cluster.may_evict]
            found.all_waiting = True
        else:
            held_back = list(before.recovering - watch.recovering)
        if held_back:
            found.upset[Cause.RETRIED, SCHEDULER] += held_back
        return found

    def is_behind(self, tx: Transaction) -> bool:
        """Whether some cluster has changed in a way that no scheduler has followed yet."""
        self._snapshot.refresh(tx)
        shapes = {cluster.name: _shape(cluster) for cluster in self._snapshot.fleet.clusters.values()}
        return shapes != scheduling.followed(tx, None)

    def followed(self) -> None:
        """The last followup has been committed."""
        self._watch, self._snapshot.news = self._snapshot.watch, News()
        self._snapshot.fleet.groups.changed.clear()

    def _compare(self, tx: Transaction, names: set[str] | None, found: Followup) -> None:
        fleet, known = self._snapshot.fleet, scheduling.followed(tx, names)
        for name in {*known, *fleet.slots} if names is None else names:
            cluster = fleet.get(name)
            if (shape := None if cluster is None else _shape(cluster)) != known.get(name):
                found.seen[name] = shape
        if not found.seen:
            return
        old = {name: decode_cluster(known[name]) for name in found.seen if name in known}
        new = {name: fleet.clusters[fleet.slots[name]] for name, shape in found.seen.items() if shape}
        changes, actors = Changes(self._snapshot.engine, old, new), clusters.actors(tx, found.seen)
        causes = {name: changes.cause(name) for name in found.seen}
        why = {
            name: (cause, SCHEDULER if cause is Cause.CLUSTER_STATUS else actors.get(name, SCHEDULER))
            for name, cause in causes.items()
        }
        for name in changes.upset:
            found.upset[why[name]].append(name)
        if not (changes.names and scheduling.any_decided(tx)):
            return
        for digest, state in self._rules(tx, scheduling.digests(tx)).items():
            self._pulse()
            concern = changes.concern(state)
            for name in concern.targets:
                found.targeted[why[name], name].append(digest)
            if concern.opened:
                found.opened[why[concern.opened]].append(digest)

    def _rules(self, tx: Transaction, digests: dict[str, int]) -> dict[str, BindingState]:
        known = self._representatives
        if len(known) > max(_MOST_REPRESENTATIVES, 2 * len(digests)):
            known.clear()
        if missing := [its_id for digest, its_id in digests.items() if digest not in known]:
            for document in scheduling.documents(tx, missing):
                with suppress(ValueError, KeyError):  # A document that cannot be read is reported when it is decided.
                    binding = decode_binding(document)
                    known[binding.spec.eligibility_digest] = representative(binding)
        return {digest: known[digest] for digest in digests if digest in known}


def _shape(cluster: Cluster) -> str:
    """The cluster without what changes at every listing."""
    extensions = cluster.status.extensions.replace(inventory=None)
    measured = cluster.status.resource_summary and ResourceSummary()
    status = cluster.status.replace(resource_summary=measured, node_summary=None, extensions=extensions)
    return cluster.replace(metadata=cluster.metadata.replace(resource_version=""), status=status).encode().decode()
