"""A second process that stores first placements, as the scheduler's loop sees it. `writing_process.py` is its program.

In a thread, making the documents would take turns with deciding. Should the process fail, the loop goes on without it.
"""

import logging
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from multiprocessing import Pipe
from subprocess import DEVNULL, Popen
from typing import Self

from placement.backends.sql import writing_process
from placement.backends.sql.lease import Lease, LeaseLostError
from placement.backends.sql.snapshot import Snapshot
from placement.backends.sql.view import SqlView
from placement.backends.sql.writing_process import Choice, Order, Receipt, Setup
from placement.model.meta import Key
from placement.planning.first_placements import FirstPlacement
from placement.store.db.database import Store

logger = logging.getLogger(__name__)

_GOING_ON = "Going on without the second process"


class SqlSecondWriter:
    """It writes under the scheduler's lease, and ends when its pipe does. Close it before giving the lease up."""

    def __init__(self, store: Store, snapshot: Snapshot, lease: Lease) -> None:
        self._store, self._snapshot, self._lease = store, snapshot, lease
        self._in_hand: set[Key] = set()
        self._revisions: list[range] = []
        """Those that it has written in this run."""
        self._pipe, its_end = Pipe()
        # With -P nothing is imported from the working folder. In a session of its own it gets no Ctrl-C.
        command = [sys.executable, "-P", "-c", f"from {writing_process.__name__} import main; main()"]
        with its_end:
            self.process = Popen(
                command, stdin=its_end.fileno(), stdout=DEVNULL, stderr=DEVNULL, start_new_session=True
            )
        self._send(Setup(store.url, lease.holder, lease.seconds))

    @classmethod
    def started(cls, store: Store, snapshot: Snapshot, lease: Lease) -> Self | None:
        try:
            return cls(store, snapshot, lease)
        except OSError as error:
            logger.warning(_GOING_ON, extra={"cause": f"it cannot be started: {error.strerror}"})
            return None

    @property
    def is_usable(self) -> bool:
        """Only the loop's own writes record the time for which evictions are paused."""
        return not (self._pipe.closed or self._lease.evictions_paused)

    @contextmanager
    def run(self) -> Iterator[None]:
        self._revisions = []
        try:
            yield
        finally:
            if self._in_hand:
                self.close()

    @contextmanager
    def look_further(self) -> Iterator[SqlView | None]:
        with self._store.read() as tx:
            only_we_have_written = tx.revision == (self._snapshot.revision or 0) + sum(map(len, self._revisions))
            yield SqlView(tx, self._snapshot, passing_over=self._in_hand) if only_we_have_written else None

    def hand_over(self, batch: Sequence[FirstPlacement], now: datetime) -> None:
        if not self._lease.held:  # It was given up because the loop seemed to have hung.
            raise LeaseLostError("the lease was given up")
        if not batch:
            return
        self._in_hand = {first.queued.key for first in batch}
        choices = [Choice(each.queued, each.state.binding.metadata.resource_version, each.decision) for each in batch]
        generations = {each.name: each.metadata.generation for each in self._snapshot.fleet.clusters.values()}
        self._send(Order(choices, now, self._snapshot.revision, generations))

    def wait(self) -> bool:
        if not self._in_hand:
            return True
        receipt = self._receive()
        handed_over, self._in_hand = len(self._in_hand), set()
        if receipt.failure:
            logger.warning(_GOING_ON, extra={"cause": receipt.failure})
            self.close()
        self._revisions.append(receipt.revisions)
        return receipt.stored == handed_over

    def confirm(self) -> None:
        for revisions in self._revisions:
            self._snapshot.wrote(revisions)

    def close(self) -> None:
        """A batch that it is storing is stored whole or not at all."""
        self._in_hand = set()
        self._pipe.close()
        self.process.kill()
        self.process.wait()

    def _send(self, message: Setup | Order) -> None:
        with suppress(OSError):  # It has ended, which shows when its receipt is awaited.
            self._pipe.send(message)

    def _receive(self) -> Receipt:
        try:
            receipt: Receipt = self._pipe.recv()
        except (EOFError, OSError):
            return Receipt(failure=f"it ended with status {self.process.wait()}")
        return receipt
