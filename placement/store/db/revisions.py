"""Wakes the threads that wait for a new revision, whichever process wrote it."""

import threading
from collections.abc import Callable

from sqlalchemy.exc import DBAPIError

from placement.model.errors import UnavailableError
from placement.store.db.dialects import Dialect


class LatestRevision:
    """The highest revision that this process knows of.

    Commits of this process are announced at once. One thread, started by the first waiter, looks for the rest.
    """

    def __init__(self, dialect: Dialect, read_latest: Callable[[], int]) -> None:
        self._dialect = dialect
        self._read_latest = read_latest
        self._changed = threading.Condition()
        self._latest = 0
        self._closed = threading.Event()
        self._follower: threading.Thread | None = None

    def announce(self, revision: int) -> None:
        """Wake the waiters, unless a later revision is known already."""
        with self._changed:
            if revision > self._latest:
                self._latest = revision
                self._changed.notify_all()

    def wait(self, after: int, timeout: float) -> int:
        """The latest revision, as soon as it exceeds `after`, the time is up or the store is closed."""
        if self._follower is None:
            self._refresh()  # The first waiter must not be told 0 because the follower has not looked yet.
        with self._changed:
            if self._follower is None and not self._closed.is_set():
                self._follower = threading.Thread(target=self._follow, name="revisions", daemon=True)
                self._follower.start()
            self._changed.wait_for(lambda: self._latest > after or self._closed.is_set(), timeout)
            return self._latest

    def close(self) -> None:
        with self._changed:
            self._closed.set()
            self._changed.notify_all()
        if self._follower:
            self._follower.join(timeout=2)

    def _follow(self) -> None:
        for _ in self._dialect.follow(self._closed):
            self._refresh()

    def _refresh(self) -> None:
        known_before = self._latest
        try:
            stored = self._read_latest()
        except (UnavailableError, DBAPIError):
            return  # Waiters learn of a fault when they next read.
        with self._changed:
            # A lower revision is usually a read that a commit overtook. With no commit meanwhile, the database was
            # restored from a backup, and waiters would spin on a revision that it no longer has.
            was_restored = stored < known_before and self._latest == known_before
            if was_restored:
                self._latest = stored
            self.announce(stored)
