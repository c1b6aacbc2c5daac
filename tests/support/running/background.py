"""A step that is repeated on a thread of its own."""

import threading
from collections.abc import Callable

import httpx

from tests.support.kube import RefusedError


def _is_outage(error: Exception) -> bool:
    """Whether a server is down or overloaded, as tests make them on purpose."""
    if isinstance(error, RefusedError):
        return error.status == 429 or error.status >= 500
    return isinstance(error, httpx.TransportError)


class Repeating:
    """An outage only means trying again. Any other exception is kept for `check`, so that it fails the test."""

    def __init__(self, step: Callable[[], object], every: float) -> None:
        self._step, self._every = step, every
        self._failure: Exception | None = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raise the first exception since the last check."""
        failure, self._failure = self._failure, None
        if failure:
            raise failure

    def stop(self) -> None:
        """Wait for the step that is under way, and start no other."""
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        while not self._stopping.wait(self._every):
            try:
                self._step()
            except Exception as error:
                if not _is_outage(error) and self._failure is None:
                    self._failure = error
