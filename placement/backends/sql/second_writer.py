"""A second process that stores first placements, as the scheduler's loop sees it. `writing_process.py` is its program.

In a thread, making the documents would take turns with deciding. Should the process fail, the loop goes on without it.
"""

import logging
import pickle
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime

from placement.backends.sql import writing_process
from placement.backends.sql.lease import Lease
from placement.backends.sql.snapshot import Snapshot
from placement.backends.sql.view import SqlView
from placement.backends.sql.writing_process import Choice, Order, Receipt, Setup
from placement.model.meta import Key
from placement.planning.first_placements import FirstPlacement
from placement.store.db.database import Store

logger = logging.getLogger(__name__)


class SqlSecondWriter:
    """It writes under the scheduler's lease, and ends when its pipe does. Close it before giving the lease up."""

    def __init__(self, store: Store, snapshot: Snapshot, lease: Lease) -> None:
        self._store, self._snapshot, self._lease = store, snapshot, lease
        self._in_hand: set[Key] = set()
        self._revisions: list[range] = []
        """Those that it has written in this run."""
        # With -P nothing is imported from the working folder. In a session of its own it gets no Ctrl-C.
        command = [sys.executable, "-P", "-c", f"from {writing_process.__name__} import main; main()"]
        self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self._send(Setup(store.url, lease.holder, lease.seconds))

    @property
    def is_usable(self) -> bool:
        """Only the loop's own writes record the time for which evictions are paused."""
        return self._process.returncode is None and not self._lease.evictions_paused

    @contextmanager
    def run(self) -> Iterator[None]:
        self._revisions = []
        try:
            yield
        finally:
            if self._in_hand:
                self.close()

    @contextmanager
    def look_further(self) -> Iterator[SqlView]:
        with self._store.read() as tx:
            yield SqlView(tx, self._snapshot, passing_over=self._in_hand)

    def hand_over(self, batch: Sequence[FirstPlacement], now: datetime) -> None:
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
            logger.warning("Going on without the second process", extra={"cause": receipt.failure})
            self.close()
        self._revisions.append(receipt.revisions)
        return receipt.stored == handed_over

    def confirm(self) -> None:
        for revisions in self._revisions:
            self._snapshot.wrote(revisions)

    def close(self) -> None:
        """A batch that it is storing is stored whole or not at all."""
        self._in_hand = set()
        with suppress(BrokenPipeError), self._process:  # Leaving it closes the pipes, and waits.
            self._process.kill()
        self._process.wait()

    def _send(self, message: Setup | Order) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):  # It has ended, which shows when its receipt is awaited.
            pickle.dump(message, self._process.stdin)
            self._process.stdin.flush()

    def _receive(self) -> Receipt:
        assert self._process.stdout is not None
        try:
            receipt: Receipt = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            return Receipt(failure="it was ended, perhaps for lack of memory")
        return receipt
