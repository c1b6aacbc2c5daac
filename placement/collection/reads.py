"""Runs a collector's probes, listings and watches. None of this touches the store."""

import random
import resource
import threading
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Generic, TypeVar

from placement.collector.full_listing import FullListing
from placement.collector.kinds import ALL_KINDS
from placement.collector.lanes import Lane
from placement.collector.probe import Probe, identify
from placement.collector.reader import Reader
from placement.collector.watching import MemberWatch
from placement.kube.deadline import Progress
from placement.kube.faults import ReadError
from placement.kube.source import Source, Timing
from placement.kube.streams import Streams
from placement.metrics import COLLECTION_FAILURES, COLLECTION_SECONDS, start_failure_counts
from placement.settings import Settings
from placement.store.members import Member

T = TypeVar("T")

_BACKLOG = 4
"""Probes begun ahead, as a multiple of the concurrency."""
_LEAST_PATIENCE_SECONDS = 3
_MOST_OPEN_FILES = 2**20


@dataclass(slots=True)
class Read(Generic[T]):
    """A probe or a listing. Its own thread sets `outcome`, and the next tick stores that."""

    began: datetime
    outcome: T | None = None


class MemberReads:
    """Probes and listings have a lane each, so that a large cluster's listing holds up no probe."""

    def __init__(self, settings: Settings, stop: threading.Event) -> None:
        self._settings = settings
        self._probes = Lane("probe", settings.collector_concurrency, stop)
        self._listings = Lane("listing", settings.collector_concurrency, stop)
        self._streams: Streams | None = None
        self._open_files = 0
        self._watches: set[MemberWatch] = set()

    @property
    def room_for_probes(self) -> int:
        return max(_BACKLOG * self._settings.collector_concurrency - self._probes.backlog, 0)

    @property
    def longest_term(self) -> float:
        """The end of a term is what shows that a quiet member is current, so it comes as often as a listing would."""
        return min(self._settings.listing_interval_seconds, self._settings.capacity_max_age_seconds / 3)

    def advance(self) -> None:
        self._probes.advance()
        self._listings.advance()

    def probe(self, reader: Reader, member: Member, now: datetime) -> Read[Probe]:
        read = Read[Probe](now)
        start_failure_counts(member.cluster)

        def run(progress: Progress) -> None:
            with COLLECTION_SECONDS.labels("probe").time():
                probe = reader.probe(member.uid or "", self._settings.probe_timeout_seconds, progress)
            if not probe.ok:
                COLLECTION_FAILURES.labels(member.cluster, "probe").inc()
            read.outcome = probe

        self._probes.submit(run)
        return read

    def list(self, reader: Reader, member: Member, now: datetime) -> Read[FullListing | ReadError]:
        read = Read[FullListing | ReadError](now)
        seconds = self._settings.listing_timeout_seconds, self._settings.probe_timeout_seconds

        def run(progress: Progress) -> None:
            try:
                with COLLECTION_SECONDS.labels("listing").time():
                    read.outcome = reader.list(member.uid or "", *seconds, progress)
            except ReadError as error:
                COLLECTION_FAILURES.labels(member.cluster, "listing").inc()
                read.outcome = error

        self._listings.submit(run)
        return read

    def watch(self, reader: Reader, member: Member, listing: FullListing) -> MemberWatch | None:
        """None if this process may not open that many more connections. Half of its files are kept for other uses."""
        if self._streams is None:
            self._open_files = _raise_limit_of_open_files()
            self._streams = Streams()
        if (len(self._watches) + 1) * len(ALL_KINDS) > self._open_files / 2:
            return None
        timing = Timing(
            term=max(round(self.longest_term * random.uniform(0.8, 1)), 1),  # So that members do not keep step.
            patience=max(self._settings.probe_timeout_seconds, _LEAST_PATIENCE_SECONDS),
            list_interval=self._settings.listing_interval_seconds,
            list_timeout=self._settings.listing_timeout_seconds,
        )
        check = partial(identify, reader.connection, known_uid=member.uid or "")
        watch = MemberWatch(Source(self._streams, reader.connection, timing, self._listings.submit, check), listing)
        self._watches.add(watch)
        return watch

    def end(self, watch: MemberWatch) -> None:
        watch.close()
        self._watches.discard(watch)

    def close(self) -> None:
        if self._streams:
            self._streams.close()


def _raise_limit_of_open_files() -> int:
    """The usual soft limit of 1,024 would do for a few dozen members. Returns the limit that then holds."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = _MOST_OPEN_FILES if hard == resource.RLIM_INFINITY else min(hard, _MOST_OPEN_FILES)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return wanted
    with suppress(OSError, ValueError):  # macOS has a ceiling of its own.
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
        return wanted
    return soft
