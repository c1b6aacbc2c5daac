"""Runs the scheduling loop on the store. Every scheduler keeps a snapshot, and the one that holds the lease leads."""

import logging
import threading
import time
from collections.abc import Callable
from typing import Protocol

from placement.backends.sql.backend import SqlBackend
from placement.backends.sql.lease import Lease, LeaseLostError
from placement.backends.sql.second_writer import SqlSecondWriter
from placement.backends.sql.snapshot import Snapshot
from placement.backends.sql.view import SqlView
from placement.engine.fleet.snapshot import Fleet
from placement.model.errors import UnavailableError
from placement.model.work import SCHEDULER, Cause, Wake
from placement.scheduler.loop import Scheduler
from placement.scheduler.retries import Retries
from placement.scheduler.rules import RuleBook
from placement.service.loop_options import build_engine, daemon_options
from placement.settings import Settings
from placement.store import queue, wakeups
from placement.store.db.database import Store, Transaction

__all__ = ["StoredScheduler", "build_engine", "load_fleet"]

logger = logging.getLogger(__name__)

_LONGEST_IDLE_SECONDS = 0.5
_POLL_SECONDS = 0.1
_SIDE_LOOP_POLL_SECONDS = 0.05


class SideLoop(Protocol):
    """Work that only the lease's holder may do, and that takes turns with deciding. The bridge to Karmada is one."""

    @property
    def holds_up_decisions(self) -> bool: ...

    @property
    def has_news(self) -> bool:
        """Whether something outside the store calls for a turn."""

    def turn(self) -> bool:
        """Do a little work, and say whether there is more."""

    def close(self) -> None: ...


NewSideLoop = Callable[[Lease, Callable[[], None]], SideLoop]
"""Makes one for a lease that was just taken. It must call the function now and then, or it counts as stuck."""


def load_fleet(tx: Transaction, settings: Settings) -> Fleet:
    """The stored clusters with their reservations."""
    snapshot = Snapshot(settings.capacity_max_age_seconds)
    snapshot.refresh(tx)
    return snapshot.fleet


class StoredScheduler:
    """`holder` must differ between processes. `on_hang` is called, from another thread, if the loop is stuck."""

    def __init__(
        self,
        store: Store,
        settings: Settings,
        holder: str,
        on_hang: Callable[[], None] = lambda: None,
        new_side_loop: NewSideLoop | None = None,
    ) -> None:
        self._store = store
        self._engine, self._options = build_engine(settings), daemon_options(settings)
        self._idle_seconds = min(_LONGEST_IDLE_SECONDS, settings.lease_seconds / 4)
        self._snapshot = Snapshot(settings.capacity_max_age_seconds)
        self._lease = Lease(store, holder, settings.lease_seconds)
        self._backend = SqlBackend(store, self._snapshot, self._lease, on_hang)
        self._loop: Scheduler | None = None
        """A new one for each time that the lease is taken, since another leader may have acted in between."""
        self._new_side_loop = new_side_loop
        self._side_loop: SideLoop | None = None
        self._second_writer: SqlSecondWriter | None = None
        self._has_loaded = False

    @property
    def is_leading(self) -> bool:
        return self._loop is not None

    @property
    def has_loaded(self) -> bool:
        """Whether it has read the whole store once. Any thread may ask."""
        return self._has_loaded

    def step(self) -> bool:
        """Do one round of work, and say whether there may be more."""
        if self._loop is None:
            return self._stand_by()
        try:
            return self._lead(self._loop)
        except LeaseLostError:
            self._lease.held = False
            self._step_down()
            logger.warning("Lost the scheduler's lease")
            return False

    def run(self, stop: threading.Event) -> None:
        """Step until told to stop, waiting out any outage of the database."""
        is_down = False
        with self._backend.keeper.running():
            while not stop.is_set():
                try:
                    more = self.step()
                except UnavailableError as error:
                    if not is_down:
                        logger.warning("Waiting for the database", extra={"task": "schedule", "cause": str(error)})
                    is_down = True
                    stop.wait(_LONGEST_IDLE_SECONDS)
                    continue
                is_down = False
                if self._loop is None:
                    stop.wait(self._idle_seconds)
                elif not more:
                    self._wait_for_work()

    def settle(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Return once nothing is pending, whether this scheduler did the work or the one that holds the lease."""
        with self._backend.keeper.running():
            self._work_off_the_queue(progress)
            if self._loop is None:
                self._queue_what_the_leader_may_not_have_noticed()
                self._work_off_the_queue(progress)

    def start_a_second_writer(self) -> None:
        """Have long lines of new bindings stored by a second process. Call it before the first step."""
        self._second_writer = SqlSecondWriter.started(self._store, self._snapshot, self._lease)

    def close(self) -> None:
        """Give the lease up, so that another can take it at once."""
        self._step_down()
        if self._second_writer:
            self._second_writer.close()
        self._lease.release()

    def _lead(self, loop: Scheduler) -> bool:
        side_loop = self._side_loop
        if side_loop is None:
            return loop.step()
        has_more = side_loop.turn()
        if not side_loop.holds_up_decisions:
            revision = self._snapshot.revision  # Whatever is written from here on is news to the side loop.
            return loop.step() or has_more or self._snapshot.revision != revision
        self._backend.working_on(None)
        with self._backend.view():  # This renews the lease.
            return has_more

    def _wait_for_work(self) -> None:
        revision, side_loop = self._snapshot.revision or 0, self._side_loop
        if side_loop is None:
            self._store.wait(revision, self._idle_seconds)
            return
        end = time.monotonic() + self._idle_seconds
        while time.monotonic() < end and not side_loop.has_news:
            if self._store.wait(revision, _SIDE_LOOP_POLL_SECONDS) > revision:
                return

    def _step_down(self) -> None:
        if self._side_loop:
            self._side_loop.close()
        self._loop = self._side_loop = None

    def _stand_by(self) -> bool:
        """Keep the snapshot warm, so that a takeover is quick."""
        self._backend.working_on(None)
        with self._store.read() as tx:
            self._snapshot.refresh(tx)
        self._has_loaded = True
        self._snapshot.forget_changes()
        if self._lease.try_to_take():
            self._loop = Scheduler(self._engine, self._backend, self._options, second_writer=self._second_writer)
            if self._new_side_loop:
                self._side_loop = self._new_side_loop(self._lease, lambda: self._backend.working_on(None))
        return self._loop is not None

    def _work_off_the_queue(self, progress: Callable[[int, int], None] | None) -> None:
        total = 0
        while True:
            more = self.step()
            if progress:
                with self._store.read() as tx:
                    pending = queue.length(tx)
                total = max(total, pending + self._backend.committed)
                progress(total - pending, total)
            if self._loop is None and self._leader_has_work():
                time.sleep(_POLL_SECONDS)
            elif not more:
                return

    def _leader_has_work(self) -> bool:
        """The queue may be empty only because the leader has not followed the latest changes yet."""
        with self._store.read() as tx:
            if queue.length(tx):
                return True
            self._snapshot.refresh(tx)
            self._snapshot.forget_changes()
            return bool(SqlView(tx, self._snapshot).cluster_changes().names)

    def _queue_what_the_leader_may_not_have_noticed(self) -> None:
        """Freed room and due timers leave no trace to wait for. So queue what a scheduler that starts now would."""
        retries = Retries(self._engine, RuleBook())
        with self._store.read() as tx:
            self._snapshot.refresh(tx)
            view = SqlView(tx, self._snapshot)
            retries.start(view)
            wakes = [*retries.wakes(view), Wake(Cause.RETRIED, SCHEDULER, timer_due=True)]
        with self._store.write() as tx:
            for wake in wakes:
                wakeups.wake(tx, wake)
