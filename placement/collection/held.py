"""One member while this collector holds it: which read comes next, and storing what the last one found.

    probe -> listing -> watch      where the member allows it; probes go on, and a fresh listing comes now and then
    probe -> listing               every listing interval where it does not, and once for `sync`

All of this runs on the thread that ticks. An outcome is let go only after its commit, so an outage loses none.
"""

import random
from datetime import datetime, timedelta

from placement.collection import conditions, recording
from placement.collection.reads import MemberReads, Read
from placement.collection.sharing import CollectorLease
from placement.collection.timing import has_passed
from placement.collection.watched import WatchedMember
from placement.collection.writing import MemberWriter
from placement.collector.full_listing import FullListing
from placement.collector.probe import Probe
from placement.collector.reader import Reader
from placement.kube.faults import ReadError
from placement.model.cluster import BAD_CREDENTIALS
from placement.settings import Settings
from placement.store.members import Member

_NO_FILES = "the collector may open no more files; raise its limit, or add a collector"


class HeldMember:
    """With `once` it is probed and listed one time, and never watched."""

    def __init__(
        self, row: Member, settings: Settings, lease: CollectorLease, reads: MemberReads, *, once: bool
    ) -> None:
        self.writer = MemberWriter(row, lease)
        self.once = once
        self.watched: WatchedMember | None = None
        self.probed_at: datetime | None = None
        """When the last probe that has ended began. The row is told in batches."""
        self._settings = settings
        self._reads = reads
        self._reader = Reader(row.kubeconfig, row.context, row.proxy_path)
        self._probing: Read[Probe] | None = None
        self._listing: Read[FullListing | ReadError] | None = None
        self._last_probe_began: datetime | None = None
        self._head_start = timedelta()
        self._recorded: tuple[Probe, bool] | None = None
        """The last probe that was stored, and whether it left the figures stale."""
        self._probe_is_for_a_listing = False
        self._may_be_listed = False
        self._needs_listing = True
        self._relist_seconds = settings.relist_interval_seconds * random.uniform(0.75, 1)

    @property
    def row(self) -> Member:
        return self.writer.row

    @property
    def is_busy(self) -> bool:
        """A probe or a listing is under way, or has yet to be stored."""
        return bool(self._probing or self._listing)

    def bring_forward(self, share: float) -> None:
        """Begin its second probe early by this share of the interval, so that not all members are probed at once."""
        self._head_start = timedelta(seconds=share * self._settings.probe_interval_seconds)

    def is_due(self, now: datetime) -> bool:
        """Whether to probe it. A listing follows only a probe that found the right cluster ready."""
        if self._probing:
            return False
        if has_passed(self._settings.probe_interval_seconds, self._last_probe_began, now):
            return True
        was_asked_for = self.row.listed_at is None
        return (self._may_be_listed or was_asked_for) and self._listing_is_due(now)

    def turn(self, now: datetime) -> datetime:
        """Members that fail give way, so that however many there are, those that answer keep their pace."""
        interval = timedelta(seconds=self._settings.probe_interval_seconds)
        last = self._last_probe_began or now - interval
        return last + interval if self.row.probe_ok is False else last

    def probe(self, now: datetime) -> None:
        self._last_probe_began = now - self._head_start
        self._head_start = timedelta()
        self._probe_is_for_a_listing = self._listing_is_due(now)
        self._probing = self._reads.probe(self._reader, self.row, now)

    def store(self, now: datetime) -> None:
        """Store what has come in since the last call."""
        try:
            self._store(now)
        except recording.SetAsideError:
            self.start_over(now)
            self._needs_listing = True

    def start_over(self, now: datetime) -> None:
        """After an outcome that could not be stored. The attempt counts, or the next would be due at once."""
        self._probing = self._listing = self._recorded = None
        self._needs_listing = self._may_be_listed = False
        self._end_watch()
        with self.writer.write():
            self.writer.update(listed_at=now)

    def mark_stale(self, cause: str) -> None:
        with self.writer.write() as tx:
            recording.record_stale(tx, self.row, conditions.LISTING_FAILED, cause)

    def close(self) -> None:
        self._end_watch()
        self._reader.close()

    def _listing_is_due(self, now: datetime) -> bool:
        if self._listing or (self.watched and self.watched.unstored_listing):
            return False
        interval = self._relist_seconds if self.watched else self._settings.listing_interval_seconds
        return self._needs_listing or has_passed(interval, self.row.listed_at, now)

    def _store(self, now: datetime) -> None:
        if self._probing and self._probing.outcome:
            self._store_probe(self._probing.outcome, self._probing.began)
            self._probing = None
        if self._listing and self._listing.outcome:
            self._store_listing(self._listing.outcome, self._listing.began)
            self._listing = None
        if self.watched:
            self._store_watch(self.watched, now)

    def _store_probe(self, probe: Probe, began: datetime) -> None:
        figures_due = self._probe_is_for_a_listing or self.watched is not None
        if self._is_news(probe, figures_due):
            with self.writer.write() as tx:
                self.writer.row = recording.record_probe(tx, self._settings, self.row, probe, listing_due=figures_due)
                self.writer.update(probed_at=began)
                if figures_due and not recording.may_be_listed(self.row, probe):
                    self.writer.update(listed_at=began)  # The attempt has failed, and `sync` may be waiting to hear.
            self._recorded = probe, figures_due
        self.probed_at = began
        self._may_be_listed = recording.may_be_listed(self.row, probe)

        if self._may_be_listed:
            if self.watched:
                self.watched.resume()
            if self._probe_is_for_a_listing:
                self._listing = self._reads.list(self._reader, self.row, began)
        elif self.watched and self._may_have_lost_its_history(probe):
            self._end_watch()
            self._needs_listing = True
        elif self.watched:
            # A probe may fail because either end is overloaded, and making every connection anew would add to that.
            self.watched.pause()
        elif figures_due:
            self._needs_listing = True

    def _may_have_lost_its_history(self, probe: Probe) -> bool:
        """Whether it may be another cluster now, or has been down long enough to come back from a backup.

        A watch would not notice either. One from a version that its server has yet to reach is silent and ends on time.
        """
        is_unready = self.row.probe_ok is False and self.row.differs_since is None
        return is_unready or probe.reason == BAD_CREDENTIALS

    def _is_news(self, probe: Probe, figures_due: bool) -> bool:
        """Nearly every probe finds what the last one did, and then the cluster is not even read."""
        if self._recorded is None or self.row.differs_since:
            return True
        last, figures_were_due = self._recorded
        is_a_duplicate = probe.uid and not self.row.uid  # Its twin may have been deleted by now.
        if probe != last or is_a_duplicate:
            return True
        rules_out_figures = figures_due and not recording.may_be_listed(self.row, probe)
        return rules_out_figures and (not figures_were_due or self.row.listed_at is None)

    def _store_listing(self, outcome: FullListing | ReadError, began: datetime) -> None:
        if isinstance(outcome, ReadError):
            with self.writer.write() as tx:
                self.writer.update(listed_at=began)
                if not self.watched:  # A watch knows for itself whether it is current.
                    recording.record_stale(tx, self.row, conditions.LISTING_FAILED, str(outcome))
        elif self.watched:
            # The old watch has stored changes that came after this listing. It is stored once it has caught up.
            self._end_watch()
            self._begin_watch(outcome, unstored_listing=began)
        else:
            with self.writer.write() as tx:
                self.writer.row = recording.record_listing(tx, self._settings, self.row, outcome.fold.listing())
                self.writer.update(listed_at=began)
                if self.once:
                    recording.record_status(tx, self.row, conditions.without_watched)
            outcome.fold.stored()
            if not self.once:
                self._begin_watch(outcome, unstored_listing=None)
        self._needs_listing = False

    def _begin_watch(self, listing: FullListing, unstored_listing: datetime | None) -> None:
        watch = self._reads.watch(self._reader, self.row, listing)
        if watch is None:
            self._say_listed_only(_NO_FILES)
            return
        self.watched = WatchedMember(watch, self.writer, self._settings, self._reads.longest_term, unstored_listing)
        if not self._may_be_listed:  # A probe failed while it was being listed.
            self.watched.pause()
            self._recorded = None

    def _store_watch(self, watched: WatchedMember, now: datetime) -> None:
        refusal = watched.watch.refusal
        if refusal:
            self._say_listed_only(refusal)
            self._end_watch()
        else:
            watched.store(now)

    def _say_listed_only(self, cause: str) -> None:
        with self.writer.write() as tx:
            recording.record_status(tx, self.row, lambda status: conditions.listed_only(status, cause, tx.now))

    def _end_watch(self) -> None:
        if self.watched:
            self._reads.end(self.watched.watch)
        self.watched = None
