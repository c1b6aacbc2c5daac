"""What a running daemon costs, by Linux's /proc, and waiting for it."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from benchmarks.harness import FailedError, SkippedError
from tests.support.commands import Daemon

PATIENCE_SECONDS = 300


def require_proc() -> None:
    if not Path("/proc/self/stat").exists():
        raise SkippedError("needs Linux's /proc")


def wait(server: Daemon, what: str, done: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not done():
        if not server.running or time.monotonic() > deadline:
            raise FailedError(f"the daemon did not {what}: {server.output()[-2000:]}")
        time.sleep(0.05)


def cpu_seconds(server: Daemon) -> float:
    """Of all its threads, in the kernel and out of it."""
    fields = Path(f"/proc/{server.popen.pid}/stat").read_text().rpartition(")")[2].split()
    user, system = fields[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def cpu_percent(server: Daemon, seconds: float) -> float:
    before = cpu_seconds(server)
    time.sleep(seconds)
    return 100 * (cpu_seconds(server) - before) / seconds


def peak_megabytes(server: Daemon) -> float:
    return _status(server, "VmHWM") * 1024 / 1e6


def threads(server: Daemon) -> int:
    return _status(server, "Threads")


def open_files(server: Daemon) -> int:
    return sum(1 for _ in Path(f"/proc/{server.popen.pid}/fd").iterdir())


def _status(server: Daemon, field: str) -> int:
    status = Path(f"/proc/{server.popen.pid}/status").read_text()
    return int(status.partition(f"{field}:")[2].split()[0])
