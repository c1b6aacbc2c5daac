"""The time that one read of a server may take in all, over every request and the credential plugin."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager


class Progress:
    """Shared between a read and whoever started it, who can see that it is stalled and can call it off."""

    def __init__(self, stop: threading.Event | None = None) -> None:
        self.stop = stop or threading.Event()
        self._waiting_since: float | None = None

    @contextmanager
    def waiting(self) -> Iterator[None]:
        self._waiting_since = time.monotonic()
        try:
            yield
        finally:
            self._waiting_since = None

    @property
    def stalled_for(self) -> float:
        """Seconds for which the read has been waiting on its present request."""
        since = self._waiting_since
        if since is None:
            return 0
        return time.monotonic() - since


class Deadline:
    """Runs from when it is made."""

    def __init__(
        self, seconds: float, progress: Progress | None = None, also_stop: threading.Event | None = None
    ) -> None:
        self.progress = progress or Progress()
        self._also_stop = also_stop
        self._end = time.monotonic() + seconds

    def remaining(self) -> float:
        """Always above zero: raises TimeoutError once the time is up or the read was called off."""
        seconds = self._left()
        if seconds <= 0:
            raise TimeoutError
        return seconds

    def share(self, fraction: float) -> "Deadline":
        """A part of what is left, for a step that must not use up the time of those after it."""
        return Deadline(self._left() * fraction, self.progress, self._also_stop)

    def ending_with(self, stop: threading.Event) -> "Deadline":
        """The same time, for a step that this event calls off as well."""
        return Deadline(self._left(), self.progress, also_stop=stop)

    def wait_out(self, seconds: float) -> bool:
        """Pause, and say whether there is time to go on. A pause that would outlast the deadline is not begun."""
        if seconds >= self._left():
            return False
        called_off = self.progress.stop.wait(seconds)
        return not called_off

    def _left(self) -> float:
        if self.progress.stop.is_set() or (self._also_stop and self._also_stop.is_set()):
            return 0
        return self._end - time.monotonic()
