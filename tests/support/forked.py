"""A `placement` command in a process of its own, forked from one that has imported the product already.

Imports are three quarters of a short command. Tests of the program's start, the guides and all daemons use `commands`.
"""

import multiprocessing
import os
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "placement.cli.main", "placement.daemon", "placement.store.db.postgresql"])
_STREAMS = ("stdin", "stdout", "stderr")
_MOST_SECONDS = 120


def output_of(arguments: Sequence[object], env: Mapping[str, object], stdin: str) -> str:
    """An exit status other than 0 fails the test and shows standard error."""
    environment = os.environ | {name: str(value) for name, value in env.items()}
    with tempfile.TemporaryDirectory() as folder:
        given, out, err = (Path(folder, name) for name in _STREAMS)
        given.write_text(stdin)
        process = _CONTEXT.Process(target=_run, args=(list(map(str, arguments)), environment, folder))
        process.start()
        process.join(_MOST_SECONDS)
        process.kill()
        process.join()
        assert process.exitcode == 0, f"exit status {process.exitcode}:\n{err.read_text()}"
        return out.read_text()


def _run(arguments: list[str], environment: dict[str, str], folder: str) -> None:
    from placement.cli.main import main

    os.environ.clear()
    os.environ.update(environment)
    for number, name in enumerate(_STREAMS):
        os.dup2(os.open(Path(folder, name), os.O_RDWR | os.O_CREAT), number)
    sys.stdin, sys.argv = os.fdopen(0, closefd=False), ["placement", *arguments]
    main()
