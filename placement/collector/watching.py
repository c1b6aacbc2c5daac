"""Keeps a member's figures current with one feed for each kind, and says when they are fit to store.

Feeds run apart, so one kind may be ahead of another. Mostly that errs on the safe side: a pod whose node or owner has
not come yet ends no reservation. Two cases do not, and are waited out. While pods are behind, a new node would look
empty. And a pod that ends a reservation must not be stored before the quota or the volume that it has used up.
"""

import math
import time
from collections.abc import Iterable

from placement.collector.full_listing import FullListing
from placement.collector.kinds import AnyKind, spoils_figures
from placement.collector.pods import POD_KIND
from placement.kube.feeds import Feed
from placement.kube.source import Source


class MemberWatch:
    """Goes on from a full listing. Call it from one thread at a time.

    Pods are watched first, and the other kinds once that works: a member that allows no watch is asked for just one.
    """

    def __init__(self, source: Source, listing: FullListing) -> None:
        self.fold = listing.fold
        self._source = source
        self._feeds = {kind: Feed(source, kind, start) for kind, start in listing.starts.items()}
        self._pods = self._feeds[POD_KIND]
        self._running: set[AnyKind] = set()
        self._pods_are_current = False
        self._awaited: dict[AnyKind, float] = {}
        """When each kind was asked to prove itself current. Meanwhile the others stand still, or they would run on."""
        self.is_confirmed = False
        """What `confirm` asked for has come, and nothing newer has been folded in."""
        self.current_at = time.monotonic()
        """By `time.monotonic`: the fold holds every change from before this, in the kinds that can be read."""
        self._start([POD_KIND])

    @property
    def refusal(self) -> str:
        """Why its pods cannot be watched. It is then of no use, and the member has to be listed."""
        return self._pods.standing.unwatched

    @property
    def has_begun(self) -> bool:
        """Whether every kind has caught up since the listing, or has been found unable to."""
        return all(
            feed.standing.watched or feed.standing.unwatched or kind in self.fold.faults
            for kind, feed in self._feeds.items()
        )

    @property
    def unwatched(self) -> list[str]:
        """Why some kinds are listed at intervals."""
        return [feed.standing.unwatched for feed in self._feeds.values() if feed.standing.unwatched]

    @property
    def failure(self) -> str:
        """Why the figures are stale, if they are."""
        for kind, fault in self.fold.faults.items():
            if spoils_figures(kind, fault):
                return str(fault)
        return ""

    @property
    def is_consistent(self) -> bool:
        """Whether the figures may be stored as they are."""
        return self._pods_are_current and not self._awaited

    def advance(self) -> None:
        """Fold in what the feeds have delivered."""
        now = time.monotonic()
        if self._awaited:
            self._take_awaited(now)
            self.is_confirmed = not self._awaited
            return
        self.is_confirmed = False
        self._pods_are_current = self._pods.standing.watched and self._pods.standing.behind_since is None
        self.current_at = min(now, *(self._take(feed, now) for feed in self._feeds.values()))
        if self._pods_are_current:
            self._start_missing()

    def confirm(self, kinds: Iterable[AnyKind]) -> None:
        """Hold the figures until these kinds are known to be at least as new as the pods in them."""
        now = time.monotonic()
        self._awaited = {kind: now for kind in kinds if kind not in self.fold.faults}
        self._start(self._awaited)

    def close(self) -> None:
        for kind in self._running:
            self._feeds[kind].stop()

    def _take(self, feed: Feed[object], now: float) -> float:
        """Returns the time up to which that kind is known, or infinity for one that is not expected to be."""
        # The standing is read first, because the loop writes it last.
        failure, has_fault, current_at = feed.failure(now), bool(feed.standing.fault), feed.standing.current_at
        changes = feed.take()
        if changes:
            self.fold.apply(feed.kind, changes)
        if failure or not has_fault:  # A feed that is still trying to mend itself leaves things as they were.
            self.fold.set_fault(feed.kind, failure)
        was_never_read = current_at == -math.inf
        if was_never_read or feed.kind in self.fold.faults:
            return math.inf
        return current_at

    def _take_awaited(self, now: float) -> None:
        for kind, asked_at in list(self._awaited.items()):
            feed = self._feeds[kind]
            is_confirmed = feed.standing.confirmed_at >= asked_at
            self._take(feed, now)
            if is_confirmed or kind in self.fold.faults:
                del self._awaited[kind]

    def _start_missing(self) -> None:
        if self.fold.has_news:
            for kind in self.fold.owner_kinds():
                if kind not in self._feeds:
                    self._feeds[kind] = Feed(self._source, kind)
        if len(self._running) < len(self._feeds):
            self._start(self._feeds.keys() - self._running)

    def _start(self, kinds: Iterable[AnyKind]) -> None:
        for kind in kinds:
            self._feeds[kind].start()
            self._running.add(kind)
