"""Keeps the lease of a scheduler that is busy, and lets that of one that has hung run out.

Planning one binding can take longer than a lease. If only the loop renewed it, a standby would take over, begin the
same work, and lose the lease in its turn, for ever. So a second thread renews it, but only for as long as the loop
shows signs of life.
"""

import logging
import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from placement.backends.sql.lease import RENEWALS_A_TERM, Lease, LeaseLostError
from placement.model.errors import UnavailableError
from placement.model.work import Queued

logger = logging.getLogger(__name__)

LEAST_PATIENCE_SECONDS = 15.0
_PATIENCE_IN_TERMS = 3
_FURTHER_PATIENCE = 10
"""Between bindings, a large load or a wait for the database can be slow and yet end. It gets so many times as long."""


class LeaseKeeper:
    """`on_hang` gets the binding in which the loop is stuck, if any, and the seconds for which it has been, once."""

    def __init__(self, lease: Lease, on_hang: Callable[[Queued | None, float], None]) -> None:
        self._lease, self._on_hang = lease, on_hang
        self._signs_of_life = 0
        self._planning: Queued | None = None

    def working_on(self, queued: Queued | None) -> None:
        self._planning = queued
        self._signs_of_life += 1

    @contextmanager
    def running(self) -> Iterator[None]:
        stop = threading.Event()
        thread = threading.Thread(target=self._keep, args=(stop,), name="lease", daemon=True)
        thread.start()
        try:
            yield
        finally:
            stop.set()

    def _keep(self, stop: threading.Event) -> None:
        # Silence is counted in rounds, not by a clock, so that a process that was frozen is not taken for hung.
        interval = self._lease.seconds / RENEWALS_A_TERM / 2
        patience = max(LEAST_PATIENCE_SECONDS, _PATIENCE_IN_TERMS * self._lease.seconds)
        most_silent_rounds = math.ceil(patience / interval)
        last_seen, silent_rounds = self._signs_of_life, 0
        while not stop.wait(interval):
            silent_rounds = silent_rounds + 1 if self._signs_of_life == last_seen else 0
            last_seen, stuck_in = self._signs_of_life, self._planning
            if not self._lease.held:
                continue
            times = 1 if stuck_in else _FURTHER_PATIENCE
            try:
                if silent_rounds < most_silent_rounds:
                    self._lease.renew_if_due()
                elif silent_rounds == most_silent_rounds * times:
                    logger.error("The scheduler has hung", extra={"seconds": patience * times})
                    self._on_hang(stuck_in, patience * times)
            except (UnavailableError, LeaseLostError):
                pass  # The loop meets these too, and deals with them.
            except Exception:
                logger.exception("Cannot keep the scheduler's lease")
