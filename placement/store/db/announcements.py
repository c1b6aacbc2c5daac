"""Wakes the threads that wait for a new revision, whichever process wrote it."""

import threading
from collections.abc import Callable
from contextlib import suppress

from sqlalchemy.exc import DBAPIError

from placement.model.errors import UnavailableError
from placement.store.db.dialects import Dialect


class News:
    """Commits of this process are announced at once. One thread, started by the first waiter, looks for the rest."""

    def __init__(self, dialect: Dialect, read_latest: Callable[[], int]) -> None:
        self._dialect = dialect
        self._read_latest = read_latest
        self._changed = threading.Condition()
        self._latest = 0
        self._closed = threading.Event()
        self._follower: threading.Thread | None = None

    def announce(self, revision: int) -> None:
        with self._changed:
            if revision > self._latest:
                self._latest = revision
                self._changed.notify_all()

    def wait(self, after: int, timeout: float) -> int:
        if self._follower is None:
            self._refresh()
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
        before = self._latest
        with suppress(UnavailableError, DBAPIError):  # Waiters learn of a fault when they next read.
            found = self._read_latest()
            with self._changed:
                if found < before == self._latest:  # The database was restored from a backup.
                    self._latest = found
                self.announce(found)
