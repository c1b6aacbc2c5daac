"""The real `placement` command, run as a user would."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from tests.support.programs import Process, free_port

PLACEMENT = Path(sys.executable).with_name("placement")


def run_cli(
    *args: object,
    env: Mapping[str, object] | None = None,
    stdin: str = "",
    cwd: Path | None = None,
    check: bool = False,
    seconds: float = 120,
) -> subprocess.CompletedProcess[str]:
    """With `check`, an exit status other than 0 fails the test and shows standard error."""
    done = subprocess.run(
        [PLACEMENT, *map(str, args)],
        env=_environment(env),
        input=stdin,
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=seconds,
        check=False,
    )
    assert not (check and done.returncode), f"exit status {done.returncode}:\n{done.stderr}"
    return done


class Daemon(Process):
    """`placement serve` on a free port. `output()` is its log."""

    def __init__(self, *args: object, log: Path, env: Mapping[str, object] | None = None, port: int = 0) -> None:
        self.port = port or free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        command = [PLACEMENT, "serve", "--listen", f"127.0.0.1:{self.port}", *map(str, args)]
        super().__init__(command, log, env=_environment(env) | {"PYTHONFAULTHANDLER": "1"})

    def listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def abort(self) -> None:
        """End it at once, and leave the stack of each thread in its log, for whoever has to explain a hang."""
        self.stop(signal.SIGABRT)


def _environment(extra: Mapping[str, object] | None) -> dict[str, str]:
    return os.environ | {name: str(value) for name, value in (extra or {}).items()}
