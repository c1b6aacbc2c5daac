"""Keeps joined clusters collected: finds those that are due, and claims them under a lease.

A cluster's lease is held only while a read of it is under way, so any number of collectors share the fleet.
"""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from placement.collection.reads import Reads
from placement.model.errors import UnavailableError
from placement.settings import Settings
from placement.store import members
from placement.store.db.database import Store
from placement.store.members import Member

_BACKLOG = 4
"""Probes claimed ahead, as a multiple of the concurrency. The rest are left for other collectors."""
_POLL_SECONDS = 0.05
_CLOSE_SECONDS = 5


class Collector:
    """`holder` must differ between processes. Call `tick` or `collect_all` from one thread at a time."""

    def __init__(self, store: Store, settings: Settings, holder: str) -> None:
        self._store, self._settings, self._holder = store, settings, holder
        self._stop = threading.Event()
        self._reads = Reads(store, settings, holder, self._stop)
        self._renewed_at: datetime | None = None

    @property
    def busy(self) -> set[str]:
        """The clusters that are being read."""
        return self._reads.clusters

    def tick(self) -> None:
        """Start the reads that are due, and renew the leases of those under way. It waits for no member."""
        known, now = self._survey()
        period = timedelta(seconds=self._settings.probe_interval_seconds)

        def turn(member: Member) -> datetime:
            # Members that fail give way, so that however many there are, those that answer keep their pace.
            return (member.probed_at or now - period) + (period if member.probe_ok is False else timedelta())

        self._claim(sorted(known, key=turn), now, at_once=False)

    def collect_all(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Probe and list every joined cluster once. A read that another collector begins meanwhile counts."""
        known, began = self._survey()
        unclaimed, now, total = {member.cluster for member in known}, began, len(known)
        self._reads.failure = None
        while True:
            waiting = [each for each in known if each.cluster in unclaimed and not _collected_after(each, began)]
            unclaimed = {member.cluster for member in waiting} - self._claim(waiting, now, at_once=True)
            left = unclaimed | self.busy
            if self._reads.failure:
                raise self._reads.failure
            if progress and total:
                progress(total - len(left), total)
            if not left or self._stop.wait(_POLL_SECONDS):
                return
            known, now = self._survey()

    def close(self) -> None:
        """Reads under way are dropped, their credential plugins are ended, and the leases are given up."""
        self._stop.set()
        self._reads.keep_connections(())
        # A commit may be stuck on the database. The leases then run out by themselves.
        if self._renewed_at and self._reads.turn.acquire(timeout=_CLOSE_SECONDS):
            try:
                with suppress(UnavailableError), self._store.write() as tx:
                    members.release(tx, self._holder)
            finally:
                self._reads.turn.release()

    def _survey(self) -> tuple[list[Member], datetime]:
        self._reads.advance()
        with self._store.read() as tx:
            known, now = members.load(tx), tx.now
        self._reads.keep_connections(known)
        return known, now

    def _claim(self, known: Sequence[Member], now: datetime, *, at_once: bool) -> set[str]:
        def wanted(member: Member, now: datetime) -> bool:
            return (at_once or self._is_due(member, now)) and self._is_free(member, now)

        room = max(_BACKLOG * self._settings.collector_concurrency - self._reads.backlog, 0)
        chosen = [member.cluster for member in known if wanted(member, now)][:room]
        renew = self.busy and _has_passed(self._settings.lease_seconds / 3, self._renewed_at, now)
        if not (chosen or renew):
            return set()

        with self._reads.turn:
            if self._stop.is_set():
                return set()
            with self._store.write() as tx:
                busy = self.busy
                locked = {member.cluster: member for member in members.lock(tx, {*chosen, *busy})}
                claimed = {name: locked[name] for name in chosen if name in locked and wanted(locked[name], tx.now)}
                ours = {name for name in busy if name in locked and locked[name].holder == self._holder}
                members.hold(tx, claimed.keys() | ours, self._holder, self._settings.lease_seconds)
            self._renewed_at = tx.now
            for member in claimed.values():
                then_list = (
                    not self._reads.under_way(member, "listing") if at_once else self._needs_listing(member, tx.now)
                )
                self._reads.start(member, tx.now, then_list=then_list)
        return set(claimed)

    def _is_free(self, member: Member, now: datetime) -> bool:
        if member.held_by_another(self._holder, now) or self._reads.under_way(member, "probe"):
            return False
        # A listing that has lost its lease must end first. Taking the lease back would let it commit old figures.
        return member.holder == self._holder or not self._reads.under_way(member, "listing")

    def _is_due(self, member: Member, now: datetime) -> bool:
        return _has_passed(self._settings.probe_interval_seconds, member.probed_at, now) or (
            bool(member.probe_ok) and self._needs_listing(member, now)
        )

    def _needs_listing(self, member: Member, now: datetime) -> bool:
        due = _has_passed(self._settings.listing_interval_seconds, member.listed_at, now)
        return due and not self._reads.under_way(member, "listing")


def _has_passed(seconds: float, since: datetime | None, now: datetime) -> bool:
    """Also when the clock has been set back, which must not stop collection until it has caught up."""
    return since is None or not 0 <= (now - since).total_seconds() < seconds


def _collected_after(member: Member, moment: datetime) -> bool:
    latest = member.listed_at if member.probe_ok else member.probed_at
    return latest is not None and latest > moment
