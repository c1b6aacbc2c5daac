"""The scheduling loop. Every scheduler keeps a snapshot; the one that holds the lease plans and commits."""

import logging
import threading
import time
from collections import Counter
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta

from placement import metrics
from placement.backends.sql.committing import Planned, commit
from placement.backends.sql.following import Follower, Followup
from placement.backends.sql.snapshot import News, Snapshot
from placement.engine.arrays import where
from placement.model.errors import UnavailableError
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.planning.planner import Planner
from placement.planning.plans import Plan
from placement.scheduler.pacing import Pace, is_paced
from placement.settings import Settings
from placement.store import bindings, leases, scheduling
from placement.store.db.database import Store, Transaction
from placement.store.scheduling import Item

logger = logging.getLogger(__name__)

_BATCH_SECONDS = 1.0
_IDLE_SECONDS = 0.5
_MOST_FOLLOWUPS = 3


class _LeaseLostError(Exception):
    """Another scheduler has taken over."""


class Scheduler:
    def __init__(self, store: Store, settings: Settings, holder: str) -> None:
        self._store, self._settings, self._holder = store, settings, holder
        self._snapshot = Snapshot(store, settings)
        self._follower = Follower(self._snapshot, self._pulse)
        self._pace = Pace(settings.moves_per_minute)
        self._renewed: datetime | None = None
        """When it last renewed the lease, by the database's clock; None while it does not lead."""
        self._pulsed = time.monotonic()
        self._paused = self._settled = False
        self._suspects = 0
        """After a batch has failed, this many bindings go one at a time, to find the one at fault."""
        self._followups = self._done = 0

    def step(self) -> bool:
        """Do one round of work, and say whether there may be more."""
        try:
            return self._lead() if self._renewed else self._stand_by()
        except _LeaseLostError:
            self._renewed = None
            logger.warning("Lost the scheduler's lease")
            return False

    def run(self, stop: threading.Event) -> None:
        """Step until told to stop, waiting out any outage of the database."""
        down = False
        while not stop.is_set():
            try:
                more, down = self.step(), False
            except UnavailableError as error:
                if not down:
                    logger.warning("Waiting for the database", extra={"task": "schedule", "cause": str(error)})
                down = True
                stop.wait(_IDLE_SECONDS)
                continue
            if not self._renewed:
                stop.wait(self._idle_seconds)
            elif not more:
                self._store.wait(self._snapshot.revision or 0, self._idle_seconds)

    def settle(self, progress: Callable[[int, int], None] | None = None) -> None:
        """Return once nothing is pending, whether this scheduler did the work or the one that holds the lease."""
        first, self._settled = not self._settled, True
        total, more = 0, self.step()
        if first and not self._renewed:
            # The leader may not have noticed yet that room came free, or that a timer is due.
            with self._store.write() as tx:
                Followup(all_waiting=True, timers=True).write(tx)
        while True:
            with self._store.read() as tx:
                pending = scheduling.pending(tx)
                # The leader may not have noticed the latest changes yet, and then the queue is deceptively empty.
                more = more or (not self._renewed and (pending > 0 or self._follower.is_behind(tx)))
            total = max(total, pending + self._done)
            if progress:
                progress(total - pending, total)
            if not more:
                return
            if not self._renewed:
                time.sleep(0.1)
            more = self.step()

    def close(self) -> None:
        """Give the lease up, so that another can take it at once."""
        if self._renewed:
            self._renewed = None
            with self._store.write() as tx:
                leases.hold(tx, self._holder, 0, blind=self._paused)

    @property
    def _idle_seconds(self) -> float:
        return min(_IDLE_SECONDS, self._settings.lease_seconds / 4)

    def _stand_by(self) -> bool:
        with self._store.read() as tx:
            self._snapshot.refresh(tx)
            vacant = leases.is_open_to(tx, self._holder)
        self._snapshot.news = News(everything=True)
        self._snapshot.fleet.groups.changed.clear()
        if vacant:
            with self._store.write() as tx:
                taken = leases.hold(tx, self._holder, self._settings.lease_seconds, take=True)
            if taken:
                self._renewed = tx.now
                logger.info("Took the scheduler's lease", extra={"holder": self._holder})
        return self._renewed is not None

    def _lead(self) -> bool:
        assert self._renewed is not None
        items: list[Item] = []
        with self._store.read() as tx:
            self._snapshot.refresh(tx)
            # Renewing comes first because it records blind spells, and no timer may be read without them.
            overdue = tx.now - self._renewed >= timedelta(seconds=self._settings.lease_seconds / 3)
            overdue = overdue or self._snapshot.watch.paused != self._paused
            # News comes before decisions, but a steady stream of it must not hold them up for ever.
            followup = self._follower.followup(tx) if self._followups < _MOST_FOLLOWUPS or overdue else None
            if not (followup or overdue):
                if followup is not None:
                    self._follower.followed()
                self._followups = 0
                items = scheduling.head(tx, 1 if self._suspects else self._settings.batch_size)
                if not items:
                    return followup is None
                try:
                    states, waiting = bindings.states(tx, [item.key for item in items]), scheduling.highest_waiting(tx)
                except (ValueError, KeyError) as error:
                    return self._isolate(items, error)
        if items:
            return self._work(items, states, waiting)
        assert followup is not None
        with self._store.write() as tx:
            self._renew(tx)
            followup.write(tx)
        self._follower.followed()
        self._followups += 1
        return True

    def _work(self, items: list[Item], states: Mapping[Key, BindingState], waiting: int | None) -> bool:
        planner = self._snapshot.planner()
        batch: list[Planned] = []
        written: list[Planned] = []
        try:
            self._plan(planner, items, states, waiting, batch)
            with self._store.write() as tx:
                self._renew(tx)
                before, standing = tx.revision, commit(tx, self._snapshot, batch)
            written = standing
        except (UnavailableError, _LeaseLostError):
            raise
        except Exception as error:
            return self._isolate(items, error)
        finally:
            # Should a commit have gone through although it seemed to fail, the log will bring its plans back.
            kept = {item.id for item, _ in written}
            for item, plan in reversed(batch):
                if item.id not in kept:
                    planner.undo(plan)
                    self._snapshot.news.freed.update(where(planner.fleet.named(plan.new.targets)).tolist())
        self._snapshot.wrote(range(before + 1, tx.revision + 1))
        self._suspects = max(0, self._suspects - len(written))
        self._report(written, tx.now)
        return True

    def _plan(
        self,
        planner: Planner,
        items: list[Item],
        states: Mapping[Key, BindingState],
        waiting: int | None,
        batch: list[Planned],
    ) -> None:
        began = clock = time.perf_counter()
        freed = False
        for item in items:
            state = states[item.key]
            priority = state.binding.spec.priority
            # Freed room goes to the highest priority, so whoever waits for it must be queued before a lower one goes.
            if freed and waiting is not None and waiting > priority:
                return
            plan = planner.plan(state, item.cause, item.actor)
            if state.targets and is_paced(plan) and (turn := self._pace.take(planner.now)):
                planner.undo(plan)
                plan = Plan(state, state, item.cause, item.actor, review_at=turn)
                metrics.MOVES_DEFERRED.inc()
            batch.append(Planned(item, plan))
            freed = freed or bool(plan.freed)
            if plan.waits_for == "capacity" and (waiting is None or priority > waiting):
                waiting = priority
            previous, clock = clock, time.perf_counter()
            metrics.DECISION_SECONDS.observe(clock - previous)
            if plan.victims or clock - began > _BATCH_SECONDS:  # A victim's state in this batch is out of date now.
                return

    def _report(self, written: list[Planned], now: datetime) -> None:
        self._done += len(written)
        for reason, count in Counter(plan.decision.reason for _, plan in written if plan.decision).items():
            metrics.DECISIONS.labels(reason).inc(count)
        for item, plan in written:
            self._snapshot.news.freed |= plan.freed
            metrics.QUEUE_SECONDS.observe((now - item.queued_at).total_seconds())
            if plan.decision and plan.new is not plan.old and logger.isEnabledFor(level := _level(plan)):
                fields = {"binding": str(item.key), "cause": plan.cause.value, "reason": plan.decision.reason}
                logger.log(level, "Decided", extra=fields | {"targets": plan.decision.targets})

    def _isolate(self, items: list[Item], error: Exception) -> bool:
        """One poisonous binding must stall no other."""
        if len(items) > 1:
            self._suspects = len(items)
            return True
        logger.error("Cannot decide a binding", extra={"binding": str(items[0].key)}, exc_info=error)
        with self._store.write() as tx:
            self._renew(tx)
            scheduling.give_up(tx, items[0], f"internal error: {type(error).__name__}; the log has the cause")
        self._suspects = 0
        return True

    def _renew(self, tx: Transaction) -> None:
        """Every write of the leader begins with this, which fences off a leader that has been replaced."""
        paused = self._snapshot.watch.paused
        if not leases.hold(tx, self._holder, self._settings.lease_seconds, blind=paused or self._paused):
            raise _LeaseLostError
        if paused != self._paused:
            what = "Evictions are paused: most of the fleet is unready" if paused else "Evictions have resumed"
            logger.warning(what)
        self._renewed, self._pulsed, self._paused = tx.now, time.monotonic(), paused

    def _pulse(self) -> None:
        if self._renewed and time.monotonic() - self._pulsed > self._settings.lease_seconds / 3:
            with self._store.write() as tx:
                self._renew(tx)


def _level(plan: Plan) -> int:
    """First placements are too many to log, and history has them."""
    assert plan.decision is not None
    if plan.decision.reason == "SchedulerError":
        return logging.ERROR
    return logging.INFO if plan.moves or not plan.decision.placed else logging.DEBUG
