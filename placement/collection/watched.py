"""Decides when and what to store of a member that is being watched."""

import time
from datetime import datetime, timedelta

from placement.collection import conditions, recording
from placement.collection.reservations import Span, kinds_to_confirm
from placement.collection.timing import has_passed
from placement.collection.writing import MemberWriter
from placement.collector.listing import Listing
from placement.collector.storage import VOLUME_KIND
from placement.collector.watching import MemberWatch
from placement.metrics import COLLECTION_FAILURES
from placement.settings import Settings
from placement.store.db.database import Transaction
from placement.store.members import Member

_PACE_SECONDS = 1.5
"""A member that keeps changing is stored at every second tick. Each time, every scheduler reloads it."""


class WatchedMember:
    """`unstored_listing` is when the listing behind the watch began, until its figures have been stored."""

    def __init__(
        self,
        watch: MemberWatch,
        writer: MemberWriter,
        settings: Settings,
        term: float,
        unstored_listing: datetime | None,
    ) -> None:
        self.watch = watch
        self.unstored_listing = unstored_listing
        self._writer = writer
        self._settings = settings
        self._term = term
        self._taken_at: datetime | None = None
        """When the figures that were last stored, or that wait to be, were taken from the watch."""
        self._measured_at = writer.row.measured_at
        """What the row must say, unless someone has put other figures in the store."""
        self._stale_because = ""
        """What the conditions say, for as long as they call the figures stale."""
        self._said_unwatched: list[str] | None = None
        """The kinds that the condition Watched names. None unless we have set it to true and it still is."""
        self._paused = False

    @property
    def _store_has_our_figures(self) -> bool:
        """It may not if the database was restored, or if a commit that seemed to fail did not."""
        return self._writer.row.measured_at == self._measured_at

    def pause(self) -> None:
        """After a failed probe, which has marked the figures as stale. Nothing is stored until `resume`."""
        self._paused = True
        self._stale_because, self._said_unwatched = "a probe failed", None

    def resume(self) -> None:
        self._paused = False

    def store(self, now: datetime) -> None:
        if self._paused:
            return
        self._advance_and_store(now)
        if self.watch.is_confirmed:  # The other kinds have stood still meanwhile, and must not lose another tick.
            self._advance_and_store(now)

    def _advance_and_store(self, now: datetime) -> None:
        watch = self.watch
        watch.advance()
        if not self._store_has_our_figures:
            watch.fold.unstored()

        if watch.failure:
            self._store_failure(watch.failure)
        elif self._changes_are_due(now):
            self._store_changes(now)
        if watch.has_begun and not self._stale_because and watch.unwatched != self._said_unwatched:
            self._say_watched(watch.unwatched)

    def is_due_as_unchanged(self, now: datetime) -> bool:
        """Whether it is time to note that the stored figures still hold. That is done for many members at once."""
        is_quiet = self.watch.is_consistent and not (self.watch.fold.has_news or self._stale_because)
        if not (is_quiet and self._store_has_our_figures):
            return False
        return self._span(self._writer.row, now).until != self._measured_at

    def record_unchanged(self, tx: Transaction, row: Member) -> Member:
        """Call `committed` afterwards."""
        return recording.record_no_change(tx, self._settings, row, self._span(row, tx.now))

    def committed(self) -> None:
        self._measured_at = self._writer.row.measured_at

    def _changes_are_due(self, now: datetime) -> bool:
        watch = self.watch
        if not watch.is_consistent or not (watch.fold.has_news or self._stale_because):
            return False
        if self.unstored_listing and not watch.has_begun:
            return False  # Some kinds would go back to how they were when they were listed.
        pace = min(_PACE_SECONDS, self._settings.listing_interval_seconds)
        return watch.is_confirmed or has_passed(pace, self._taken_at, now)

    def _store_changes(self, now: datetime) -> None:
        listing = self.watch.fold.listing()
        taken_at = self._taken_at if self.watch.is_confirmed else now
        with self._writer.write() as tx:
            if self._has_to_wait(tx, listing):
                self._taken_at = now
                return
            span = self._span(self._writer.row, tx.now)
            self._writer.row = recording.record_listing(tx, self._settings, self._writer.row, listing, span)
            self._note_listing()
        self.watch.fold.stored()
        self.committed()
        self._taken_at, self._stale_because, self.unstored_listing = taken_at, "", None

    def _has_to_wait(self, tx: Transaction, listing: Listing) -> bool:
        """Ask the kinds that must not lag behind these figures to prove themselves current, if there are any."""
        if self.watch.is_confirmed:
            return False
        kinds = kinds_to_confirm(tx, self._writer.row.cluster, listing)
        if self.watch.fold.awaits_volumes():
            kinds.add(VOLUME_KIND)
        self.watch.confirm(kinds)
        return not self.watch.is_consistent

    def _span(self, row: Member, now: datetime) -> Span:
        """The observed time since the last measurement. It is empty until half a term has gone by.

        Moving `measured_at` means a look at every target on the cluster, which is too much for each small change.
        """
        current = now - timedelta(seconds=time.monotonic() - self.watch.current_at)
        if self._stale_because or row.measured_at is None:
            return Span(current, current)  # While it was stale, pods were not being looked for.
        clock_was_set_back = row.measured_at > now
        if self.unstored_listing or clock_was_set_back or (current - row.measured_at).total_seconds() >= self._term / 2:
            return Span(row.measured_at, current)
        return Span(row.measured_at, row.measured_at)

    def _store_failure(self, cause: str) -> None:
        if cause == self._stale_because and not self.unstored_listing:
            return
        with self._writer.write() as tx:
            recording.record_stale(tx, self._writer.row, conditions.WATCH_INTERRUPTED, cause)
            self._note_listing()
        COLLECTION_FAILURES.labels(self._writer.row.cluster, "watch").inc()
        self._stale_because, self.unstored_listing, self._said_unwatched = cause, None, None

    def _note_listing(self) -> None:
        if self.unstored_listing:
            self._writer.update(listed_at=self.unstored_listing)

    def _say_watched(self, unwatched: list[str]) -> None:
        with self._writer.write() as tx:
            recording.record_status(tx, self._writer.row, lambda status: conditions.watched(status, unwatched, tx.now))
        self._said_unwatched = unwatched
