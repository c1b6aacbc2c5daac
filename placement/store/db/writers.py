"""The queue in which the threads of one process wait to write."""

import threading
from collections import deque


class WriterQueue:
    """Gives turns in the order in which they were asked for.

    Threads queue here and not in the database. SQLite would make them poll, and on PostgreSQL each waiter of a frozen
    process would get the lock in turn and have to be cut off.

    A plain lock would not do: a thread that writes without pause takes it again before a waiter wakes, and the waiter
    may be the one that renews the scheduler's lease.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._threads: deque[int] = deque()  # The first has the turn.

    def enter(self, timeout: float) -> bool:
        """Whether this thread's turn came in time. If it did, the thread must call `leave`."""
        thread = threading.get_ident()
        with self._changed:
            if thread in self._threads:
                raise RuntimeError("Store.write cannot be nested; pass the transaction on")
            self._threads.append(thread)
            has_turn = False
            try:
                has_turn = self._changed.wait_for(lambda: self._threads[0] == thread, timeout)
            finally:
                if not has_turn:  # The time is up, or Ctrl-C ended the wait.
                    self._remove(thread)
            return has_turn

    def leave(self) -> None:
        """End the turn of whichever thread has it."""
        with self._changed:
            self._remove(self._threads[0])

    def _remove(self, thread: int) -> None:
        self._threads.remove(thread)
        self._changed.notify_all()
