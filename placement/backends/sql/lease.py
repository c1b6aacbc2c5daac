"""The scheduler's lease. Only its holder writes results, and every such write begins by renewing it."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from placement.model.errors import PlacementError
from placement.store import leases
from placement.store.db.database import Store, Transaction

logger = logging.getLogger(__name__)

RENEWALS_A_TERM = 3


class LeaseLostError(PlacementError):
    """Another scheduler has taken over."""


class Lease:
    """One holder's claim. The loop and the keeper both renew it, each inside a write, and so never at once."""

    def __init__(self, store: Store, holder: str, seconds: float) -> None:
        self._store, self.holder = store, holder
        self.seconds = seconds
        self.held = False
        self.evictions_paused = False
        """While this is so, the time between renewals is recorded as a blind spell."""
        self._renewed_while_paused = False
        self._sure_until = -math.inf

    @property
    def is_surely_held(self) -> bool:
        """For what is written outside the store, where no fence can check. Any thread may ask."""
        return self.held and time.monotonic() < self._sure_until

    def try_to_take(self) -> bool:
        """A standby calls this often, so it writes only when there is something to do."""
        with self._store.read() as tx:
            lease = leases.get(tx)
        is_anothers = lease is not None and lease.holder != self.holder and not lease.has_lapsed(tx.now)
        if lease and is_anothers and not lease.is_from_the_future(tx.now):
            return False
        with self._store.write() as tx:
            leases.bring_back_to_now(tx)
            taken = leases.hold(tx, self.holder, self.seconds, take=True)
        self.held = taken
        if taken:
            logger.info("Took the scheduler's lease", extra={"holder": self.holder})
        return taken

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """A write that a replaced leader cannot make: it gets LeaseLostError."""
        began = time.monotonic()
        with self._store.write() as tx:
            paused, was_paused = self.evictions_paused, self._renewed_while_paused
            if not (self.held and leases.hold(tx, self.holder, self.seconds, blind=paused or was_paused)):
                raise LeaseLostError("another scheduler has taken over")
            yield tx
        self._renewed_while_paused, self._sure_until = paused, began + self.seconds
        if paused != was_paused:
            logger.warning("Evictions are paused: most of the fleet is unready" if paused else "Evictions have resumed")

    def renew(self) -> None:
        with self.write():
            pass

    def renew_if_due(self) -> None:
        with self._store.read() as tx:
            due = self.is_due(tx)
        if due:
            self.renew()

    def has_unrecorded_blind_time(self, tx: Transaction) -> bool:
        """Whether it must be renewed before any timer is read: a lapse or a pause is recorded only by a renewal."""
        lease = leases.get(tx)
        is_intact = lease is not None and lease.holder == self.holder and not lease.has_lapsed(tx.now)
        return not is_intact or self.evictions_paused != self._renewed_while_paused

    def is_due(self, tx: Transaction) -> bool:
        lease = leases.get(tx)
        if lease is None or lease.is_from_the_future(tx.now):
            return True
        return tx.now - lease.renewed_at >= timedelta(seconds=self.seconds / RENEWALS_A_TERM)

    def release(self) -> None:
        """Give it up, so that another can take it at once."""
        if self.held:
            self.held = False
            with self._store.write() as tx:
                leases.hold(tx, self.holder, 0, blind=self._renewed_while_paused)
