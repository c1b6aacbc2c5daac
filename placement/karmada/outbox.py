"""Remembers, for each binding, what is on its way to Karmada, what was tried, and when to try again.

None of it is stored. A new leader finds what is pending by holding the store against Karmada.
"""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial

from placement.karmada.deliveries import Delivery, Receipt, Refusal
from placement.karmada.events import events_of
from placement.karmada.writer import Writer
from placement.metrics import KARMADA_WRITES
from placement.model.meta import Key

logger = logging.getLogger(__name__)

_RECEIPTS_A_BATCH = 200
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30

_STEP_SECONDS = 60
"""For how long a result that ends replicas is trusted. It rests on others having been Ready when it was decided."""
_RESULT_SECONDS = 1800
"""For how long any result is. Its targets count as running, and so stay where new replicas could no longer go."""


@dataclass(slots=True)
class Pending:
    """One binding of which Karmada lacks something."""

    since: float = field(default_factory=time.monotonic)
    last: Delivery | None = None
    is_in_flight: bool = False
    rests_on: Mapping[str, int] = field(default_factory=dict)
    refusal: Refusal | None = None
    is_admitted: bool = False
    """The last delivery was a trial, and Karmada would have taken it."""
    setbacks: int = 0
    retry_at: float = -math.inf

    def may_have_written(self, targets: Mapping[str, int]) -> bool:
        changes = self.last.changes if self.last and not self.last.is_trial else ()
        return any(change.targets == targets for change in changes)

    def is_stale(self, *, takes_replicas_away: bool) -> bool:
        """A refusal may last for hours, and deciding again each minute would only fill the history."""
        limit = _STEP_SECONDS if takes_replicas_away and not self.refusal else _RESULT_SECONDS
        return time.monotonic() - self.since > limit


class Outbox:
    def __init__(self, writer: Writer, scheduler_name: str) -> None:
        self.pending: dict[Key, Pending] = {}
        self._writer = writer
        self._scheduler_name = scheduler_name
        self._last_fault = ""
        self._in_flight = 0

    @property
    def has_receipts(self) -> bool:
        """While many writes wait their turn, receipts are let gather: each write to the store has a fixed cost."""
        count = self._writer.receipts.qsize()
        return count > 0 and (count >= _RECEIPTS_A_BATCH or self._in_flight < _RECEIPTS_A_BATCH)

    def is_in_flight(self, key: Key) -> bool:
        return key in self.pending and self.pending[key].is_in_flight

    def hold(self, delivery: Delivery) -> Pending:
        """Note that the binding has something to send, from now on if it had not."""
        pending = self.pending.setdefault(delivery.key, Pending())
        pending.rests_on = delivery.rests_on
        return pending

    def send(self, delivery: Delivery) -> float | None:
        """Returns the seconds to wait instead, if this very delivery has only just come to nothing."""
        pending = self.hold(delivery)
        pause = pending.retry_at - time.monotonic()
        if delivery == pending.last and pause > 0:
            return pause
        pending.last, pending.is_in_flight = delivery, True
        self._in_flight += 1
        self._writer.submit(delivery)
        return None

    def settle(self, key: Key) -> None:
        self.pending.pop(key, None)

    def take_receipts(self) -> Iterator[Receipt]:
        while not self._writer.receipts.empty():
            receipt = self._writer.receipts.get()
            self._in_flight -= 1
            self._note(receipt)
            self._log(receipt)
            self._announce(receipt)
            KARMADA_WRITES.labels(receipt.outcome).inc()
            yield receipt

    def close(self) -> None:
        self._writer.close()

    def _note(self, receipt: Receipt) -> None:
        pending, now = self.hold(receipt.delivery), time.monotonic()
        pending.is_in_flight, pending.is_admitted = False, receipt.outcome == "admitted"
        if receipt.outcome in ("written", "admitted", "refused"):
            if receipt.refusal and pending.refusal is None:
                fields = {"binding": str(receipt.delivery.key), "reason": receipt.refusal.reason}
                logger.warning("Karmada refuses a result", extra=fields)
            pending.refusal = receipt.refusal
        if receipt.outcome == "written" and receipt.copy != receipt.delivery.copy:
            pending.since, pending.setbacks = now, 0
        # Even a success starts a pause, so that a write which Karmada keeps undoing cannot spin.
        pending.retry_at = now + min(_FIRST_PAUSE_SECONDS * 2 ** min(pending.setbacks, 10), _LONGEST_PAUSE_SECONDS)
        pending.setbacks += 1

    def _log(self, receipt: Receipt) -> None:
        """An outage fails every delivery in the same way, and is logged once."""
        if receipt.fault and receipt.fault != self._last_fault:
            fields = {"binding": str(receipt.delivery.key), "cause": receipt.fault}
            logger.warning("Cannot write to Karmada, and will try again", extra=fields)
        self._last_fault = receipt.fault

    def _announce(self, receipt: Receipt) -> None:
        if receipt.announced:
            key, now = receipt.delivery.key, datetime.now(UTC)
            self._writer.post_events(
                partial(events_of, key, receipt.copy, receipt.announced, self._scheduler_name, now)
            )
