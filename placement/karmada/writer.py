"""Sends deliveries and events to Karmada from several threads, under one rate limit, while the lease is held."""

import itertools
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import PriorityQueue, SimpleQueue
from typing import Literal

from placement.karmada.deliveries import Delivery, Receipt, deliver
from placement.kube.connection import Connection
from placement.kube.deadline import Deadline, Progress
from placement.kube.faults import ReadError, own_fault
from placement.kube.transport import Reply
from placement.model.base import Document

Events = Callable[[], list[tuple[str, Document]]]
"""Makes the events of one decision, each with its path, when their turn has come."""

_THREADS = 8
_REQUEST_SECONDS = 30
_MOST_WAITING_EVENTS = 10_000
"""Past this, events are dropped. They are a courtesy, and must not use up memory in an outage."""

_STOP, _TARGETS, _STATUS, _EVENT = range(4)
"""The order in which work is taken."""


class Writer:
    """Runs from when it is made until `close`. Each delivery gets exactly one receipt."""

    def __init__(self, connection: Connection, writes_per_second: int, may_write: Callable[[], bool]) -> None:
        self.receipts: SimpleQueue[Receipt] = SimpleQueue()
        self._connection = connection
        self._may_write = may_write
        self._work: PriorityQueue[tuple[int, int, int, Callable[[], None]]] = PriorityQueue()
        self._numbers = itertools.count()
        self._room_for_events = threading.Semaphore(_MOST_WAITING_EVENTS)
        self._stop = threading.Event()
        self._interval = 1 / writes_per_second
        self._next_turn = 0.0
        self._taking_turns = threading.Lock()
        for _ in range(_THREADS):
            threading.Thread(target=self._run, name="karmada-writer", daemon=True).start()

    def submit(self, delivery: Delivery) -> None:
        rank = _TARGETS if delivery.changes else _STATUS
        self._work.put((rank, -delivery.priority, next(self._numbers), partial(self._deliver, delivery)))

    def post_events(self, events: Events) -> None:
        if self._room_for_events.acquire(blocking=False):
            self._work.put((_EVENT, 0, next(self._numbers), partial(self._post, events)))

    def close(self) -> None:
        """No request is begun after this. Whoever leads next finds in the store what is still pending."""
        self._stop.set()
        for _ in range(_THREADS):
            self._work.put((_STOP, 0, next(self._numbers), lambda: None))

    def _run(self) -> None:
        while not self._stop.is_set():
            *_, work = self._work.get()
            work()

    def _deliver(self, delivery: Delivery) -> None:
        try:
            receipt = deliver(delivery, self._send)
        except Exception as error:
            receipt = Receipt(delivery, delivery.copy, "failed", fault=str(own_fault(error)))
        self.receipts.put(receipt)

    def _post(self, events: Events) -> None:
        self._room_for_events.release()
        with suppress(ReadError):
            for path, event in events():
                self._send("POST", path, event)

    def _send(self, method: Literal["GET", "PATCH", "POST"], target: str, body: Document | None) -> Reply:
        if method == "GET" or body is None:
            return self._connection.get(target, self._deadline())
        self._wait_for_a_turn()
        if self._stop.is_set() or not self._may_write():
            raise ReadError("this scheduler may no longer hold the lease")
        return self._connection.write(method, target, body, self._deadline())

    def _deadline(self) -> Deadline:
        return Deadline(_REQUEST_SECONDS, Progress(self._stop))

    def _wait_for_a_turn(self) -> None:
        with self._taking_turns:
            now = time.monotonic()
            turn = max(now, self._next_turn)
            self._next_turn = turn + self._interval
        self._stop.wait(turn - now)
