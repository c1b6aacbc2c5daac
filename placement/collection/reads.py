"""The probes and listings that one collector has under way, each from its claim to its commit."""

import logging
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from typing import Literal

from placement.collection import recording
from placement.collector.lanes import Lane
from placement.collector.listing import Listing
from placement.collector.reader import Reader
from placement.kube.deadline import Progress
from placement.kube.faults import ReadError
from placement.metrics import COLLECTION_FAILURES, COLLECTION_SECONDS
from placement.model.errors import UnavailableError
from placement.settings import Settings
from placement.store import members
from placement.store.db.database import Store, Transaction
from placement.store.members import Member

logger = logging.getLogger(__name__)

Step = Literal["probe", "listing"]


@dataclass(frozen=True, slots=True, eq=False)
class _Read:
    step: Step
    member: Member
    reader: Reader
    began: datetime


class _DroppedError(Exception):
    """We are stopping, or the cluster was deleted, joined again or taken over while it was being read."""


class Reads:
    """Probes and listings have a lane each, so that a large cluster's listing holds up no probe."""

    def __init__(self, store: Store, settings: Settings, holder: str, stop: threading.Event) -> None:
        self._store, self._settings, self._holder, self._stop = store, settings, holder, stop
        self._lanes = {step: Lane(step, settings.collector_concurrency, stop) for step in ("probe", "listing")}
        self._readers: dict[tuple[str, str], Reader] = {}
        self._reads: dict[tuple[str, Step], _Read] = {}
        self.turn = threading.RLock()
        """Held over each write to a lease and the change to the reads that goes with it, so that the two agree."""
        self.failure: Exception | None = None
        """The last result that could not be stored."""

    @property
    def clusters(self) -> set[str]:
        return {cluster for cluster, _ in self._reads.copy()}

    @property
    def backlog(self) -> int:
        return self._lanes["probe"].backlog

    def under_way(self, member: Member, step: Step) -> bool:
        return (member.cluster, step) in self._reads

    def start(self, member: Member, now: datetime, *, then_list: bool) -> None:
        """Probe a member whose lease we hold. A listing follows only a probe that found the right cluster ready."""
        source = member.kubeconfig, member.context
        reader = self._readers[source] = self._readers.get(source) or Reader(*source)
        self._submit(_Read("probe", member, reader, now), then_list)

    def advance(self) -> None:
        for lane in self._lanes.values():
            lane.advance()

    def keep_connections(self, wanted: Iterable[Member]) -> None:
        """Close those of all other members, unless a read still uses them."""
        if not self._stop.is_set():
            wanted = (*wanted, *(read.member for read in self._reads.copy().values()))
        for source in self._readers.copy().keys() - {(member.kubeconfig, member.context) for member in wanted}:
            if reader := self._readers.pop(source, None):
                reader.close()

    def _submit(self, read: _Read, then_list: bool = False) -> None:
        self._reads[read.member.cluster, read.step] = read
        self._lanes[read.step].submit(partial(self._run, read, then_list))

    def _run(self, read: _Read, then_list: bool, progress: Progress) -> None:
        fields = {"cluster": read.member.cluster, "step": read.step}
        try:
            if read.step == "probe":
                self._probe(read, then_list, progress)
            else:
                self._list(read, progress)
        except _DroppedError:
            logger.debug("A collection was dropped", extra=fields)
        except UnavailableError as error:
            self.failure = error
            logger.warning("A collection was not stored", extra=fields | {"cause": str(error)})
        except Exception as error:
            self.failure = error
            logger.exception("A collection was not stored", extra=fields)
        finally:
            self._end(read)

    def _probe(self, read: _Read, then_list: bool, progress: Progress) -> None:
        with COLLECTION_SECONDS.labels("probe").time():
            probe = read.reader.probe(read.member.uid or "", self._settings.probe_timeout_seconds, progress)
        if not probe.ok:
            COLLECTION_FAILURES.labels(read.member.cluster, "probe").inc()
        with self.turn:
            with self._leased(read) as (tx, member):
                member = recording.record_probe(tx, self._settings, member, probe, listing_due=then_list)
                then_list = then_list and bool(member.probe_ok)
                keep = then_list or self.under_way(member, "listing")
                members.put(tx, _with_lease(member._replace(probed_at=read.began), keep))
            if then_list:
                self._submit(_Read("listing", member, read.reader, read.began))
            self._end(read)

    def _list(self, read: _Read, progress: Progress) -> None:
        seconds = self._settings.listing_timeout_seconds, self._settings.probe_timeout_seconds
        try:
            with COLLECTION_SECONDS.labels("listing").time():
                listing = read.reader.list(read.member.uid or "", *seconds, progress)
        except ReadError as error:
            self._commit_listing(read, str(error))
            return
        try:
            self._commit_listing(read, listing)
        except (_DroppedError, UnavailableError):
            raise
        except Exception:
            # Left at that, it would be due again at once, and its old figures would pass for current.
            self._commit_listing(read, "the listing could not be stored; see the collector's log")
            raise

    def _commit_listing(self, read: _Read, outcome: Listing | str) -> None:
        with self.turn:
            with self._leased(read) as (tx, member):
                if isinstance(outcome, Listing):
                    member = recording.record_listing(tx, self._settings, member, outcome)
                else:
                    COLLECTION_FAILURES.labels(member.cluster, "listing").inc()
                    recording.record_failed_listing(tx, member, outcome)
                members.put(tx, _with_lease(member._replace(listed_at=read.began), self.under_way(member, "probe")))
            self._end(read)

    @contextmanager
    def _leased(self, read: _Read) -> Iterator[tuple[Transaction, Member]]:
        if self._stop.is_set():
            raise _DroppedError
        with self._store.write() as tx:
            member = members.get(tx, read.member.cluster)
            if member is None or member.holder != self._holder:
                raise _DroppedError
            yield tx, member

    def _end(self, read: _Read) -> None:
        with self.turn:
            if self._reads.get((read.member.cluster, read.step)) is read:
                del self._reads[read.member.cluster, read.step]


def _with_lease(member: Member, keep: bool) -> Member:
    return member if keep else member._replace(holder=None, held_until=None)
