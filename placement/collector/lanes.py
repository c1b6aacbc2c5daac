"""Runs reads side by side, so that members which hang take no room from those which answer."""

import threading
from collections import deque
from collections.abc import Callable

from placement.kube.deadline import Progress

_PATIENCE_SECONDS = 0.5


class Lane:
    """Runs `width` reads at a time, in order of arrival.

    The limit is there to share the processor, so a read that has stalled on a request does not count towards it. A
    pool of fixed size would fill up with hung members. Each read has a daemon thread, which no exit waits for.
    """

    def __init__(self, name: str, width: int, stop: threading.Event) -> None:
        self._name, self._width, self._stop = name, width, stop
        self._lock = threading.Lock()
        self._waiting: deque[Callable[[Progress], None]] = deque()
        self._running: set[Progress] = set()

    @property
    def backlog(self) -> int:
        return len(self._waiting)

    def submit(self, read: Callable[[Progress], None]) -> None:
        self._waiting.append(read)
        self.advance()

    def advance(self) -> None:
        """Start what there is room for. Call it now and then: nothing announces that a read has stalled."""
        with self._lock:
            busy = sum(progress.stalled_for < _PATIENCE_SECONDS for progress in self._running)
            while self._waiting and busy < self._width and not self._stop.is_set():
                progress = Progress(self._stop)
                threading.Thread(
                    target=self._run, args=(self._waiting[0], progress), name=self._name, daemon=True
                ).start()
                self._waiting.popleft()
                self._running.add(progress)
                busy += 1

    def _run(self, read: Callable[[Progress], None], progress: Progress) -> None:
        try:
            read(progress)
        finally:
            with self._lock:
                self._running.remove(progress)
            self.advance()
