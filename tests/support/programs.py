"""Finding, starting and waiting for other programs."""

import os
import random
import shutil
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import pytest

T = TypeVar("T")

ROOT = Path(__file__).parents[2]

_ports = random.SystemRandom()


def required() -> bool:
    """Whether a missing program is a failure, as it is in CI."""
    return os.environ.get("TESTS_REQUIRE_PROGRAMS") == "1"


def program(name: str) -> str:
    """Its path. A missing program skips the test, which under TESTS_REQUIRE_PROGRAMS=1 is a failure."""
    path = shutil.which(name)
    if path is None:
        pytest.skip(f"{name} is not on PATH")
    return path


def free_port() -> int:
    """Below the range of outgoing connections, so that none takes the port while its server restarts."""
    while True:
        port = _ports.randrange(12000, 32000)
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
        return port


def eventually(predicate: Callable[[], T], seconds: float = 60, *, every: float = 0.1) -> T:
    """The first true answer. A failed assertion in `predicate` means "not yet", and is raised at the deadline."""
    deadline = time.monotonic() + seconds
    while True:
        late = time.monotonic() > deadline
        try:
            answer = predicate()
        except AssertionError:
            if late:
                raise
        else:
            if answer:
                return answer
            assert not late, f"still {answer!r} after {seconds} s"
        time.sleep(every)


class Process:
    """A server whose output is appended to a log file."""

    def __init__(self, command: Sequence[str | Path], log: Path, **options: Any) -> None:
        self.log = log
        self.frozen = False
        with log.open("ab") as output:
            self.popen = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=output, stderr=subprocess.STDOUT, **options
            )

    @property
    def running(self) -> bool:
        return self.popen.poll() is None

    def output(self) -> str:
        return self.log.read_text(errors="replace")

    def wait_until(self, ready: Callable[[], object], seconds: float = 120) -> None:
        """Wait for the server to start. If it exits or takes too long, fail with the end of its log."""

        def settled() -> bool:
            return not self.running or bool(ready())

        try:
            eventually(settled, seconds)
            assert self.running
        except AssertionError:
            self.stop(signal.SIGKILL)
            raise RuntimeError(f"{self.popen.args[0]} did not start:\n{self.output()[-3000:]}") from None

    def send(self, number: int) -> None:
        self.popen.send_signal(number)
        if number in (signal.SIGSTOP, signal.SIGCONT):
            self.frozen = number == signal.SIGSTOP

    def stop(self, number: int = signal.SIGTERM, seconds: float = 30) -> int:
        """End it, even if it is frozen, and return its exit status."""
        self.send(number)
        self.send(signal.SIGCONT)
        try:
            return self.popen.wait(seconds)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            return self.popen.wait()
