"""The scheduling loop's Backend in the SQL store, for as long as one lease is held."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime

from placement.backends.sql import committing
from placement.backends.sql.keeper import LeaseKeeper
from placement.backends.sql.lease import Lease
from placement.backends.sql.reporting import report
from placement.backends.sql.snapshot import Snapshot
from placement.backends.sql.view import SqlView
from placement.engine.concerns import outline
from placement.model.rebalancing import CANNOT_BE_DECIDED
from placement.model.work import Queued, Wake, Wakeups
from placement.scheduler.backend import ClusterChanges, Planned
from placement.store import followed, queue, rebalances, scheduling, wakeups
from placement.store.db.database import Store


class SqlBackend:
    """Every method raises LeaseLostError once another scheduler has taken over, and then has written nothing."""

    def __init__(self, store: Store, snapshot: Snapshot, lease: Lease, on_hang: Callable[[], None]) -> None:
        self._store, self._snapshot, self._lease, self._on_hang = store, snapshot, lease, on_hang
        self.keeper = LeaseKeeper(lease, self._abandon)
        self.committed = 0
        """How many plans it has stored."""

    @contextmanager
    def view(self) -> Iterator[SqlView]:
        has_renewed = False
        while True:
            with self._store.read() as tx:
                self._snapshot.refresh(tx)
                self._lease.evictions_paused = self._snapshot.outlook.paused
                should_renew = not has_renewed and self._lease.is_due(tx)
                if not (should_renew or self._lease.has_unrecorded_blind_time(tx)):
                    yield SqlView(tx, self._snapshot)
                    return
            self._lease.renew()
            has_renewed = True

    def follow(self, changes: ClusterChanges, wakes: Sequence[Wake]) -> None:
        outlines = {name: outline(cluster).encode().decode() for name, cluster in changes.new.items()}
        with self._lease.write() as tx:
            for wake in wakes:
                wakeups.wake(tx, wake)
            followed.put(tx, outlines, deleted=changes.old.keys() - changes.new.keys())
        self._snapshot.touched_clusters = set()

    def commit(self, batch: Sequence[Planned]) -> list[Planned]:
        with self._lease.write() as tx:
            first_revision = tx.revision + 1
            standing = committing.commit(tx, self._snapshot, batch)
        self._snapshot.wrote(range(first_revision, tx.revision + 1))
        self.committed += len(standing)
        report(standing, tx.now)
        return standing

    def give_up(self, queued: Queued, message: str, retry_at: datetime | None) -> None:
        # A damaged fleet is loaded again, which retries all that wait. This binding would only damage the next one.
        then = Wakeups() if self._snapshot.fleet.is_damaged else Wakeups("eligibility", review_at=retry_at)
        self._set_aside(queued, message, then)

    def working_on(self, queued: Queued | None) -> None:
        self.keeper.working_on(queued)

    def _abandon(self, queued: Queued | None, seconds: float) -> None:
        """The loop is stuck. If that is in one binding, nothing retries it, or the next leader would be stuck too."""
        message = f"deciding it made no progress for {seconds:g} seconds; edit or reschedule it to try again"
        try:
            if queued:
                self._set_aside(queued, message, Wakeups())
            self._lease.release()
        finally:
            self._on_hang()

    def _set_aside(self, queued: Queued, message: str, then: Wakeups) -> None:
        with self._lease.write() as tx:
            version = scheduling.versions(tx, [queued.key]).get(queued.key)
            # One that was queued again may have been repaired meanwhile.
            if version and version.requests == queued.requests:
                scheduling.mark_failed(tx, version.id, message)
                queue.remove(tx, [version.id])
                rebalances.drop(tx, CANNOT_BE_DECIDED, [queued.key])
                wakeups.put(tx, {version.id: then})
