"""Shares independent pieces of work among copies of this process."""

import logging
import multiprocessing
import os
import resource
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from multiprocessing.connection import Connection
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

_ALONE_SECONDS = 0.25
"""Shorter work is not worth a fork, and by then the caches are warm for every copy."""

_KILOBYTES_FOR_COPIES = 512 * 1024
"""Each copy may come to need as much memory as this process, and a container's limit is not known."""


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def shared_out(work: Callable[[T], R], items: Sequence[T]) -> Iterator[R]:
    """As `map`, for work that changes nothing and uses no connection. Only on Linux is forking safe enough for it."""
    done, alone_until = 0, time.perf_counter() + _ALONE_SECONDS
    while done < len(items) and (time.perf_counter() < alone_until or sys.platform != "linux"):
        yield work(items[done])
        done += 1
    rest = items[done:]
    processes = min(usable_cores(), 1 + _affordable_copies(), len(rest))
    with ExitStack() as copies:
        pipes = {turn: _fork(work, rest[turn::processes], copies) for turn in range(1, processes)}
        for number, item in enumerate(rest):
            yield _received_or_done(pipes.get(number % processes), work, item)


def _affordable_copies() -> int:
    return _KILOBYTES_FOR_COPIES // resource.getrusage(resource.RUSAGE_SELF).ru_maxrss


def _fork(work: Callable[[T], R], items: Sequence[T], copies: ExitStack) -> Connection:
    """Gives the pipe from which the results come. The copy is ended when `copies` is."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)
    copy = context.Process(target=_work_off, args=(work, items, theirs, ours))
    copies.enter_context(ours)
    with theirs, suppress(OSError):  # With no memory for a copy, its pipe is simply at an end.
        copy.start()
        copies.callback(copy.join)
        copies.callback(copy.kill)
    return ours


def _work_off(work: Callable[[T], R], items: Sequence[T], pipe: Connection, other_end: Connection) -> None:
    """It ends quietly at any fault, at Ctrl-C, and once its results are no longer read."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    logging.disable()  # Another thread may have held a lock of the terminal's at the fork.
    other_end.close()
    with suppress(Exception), pipe:
        for item in items:
            pipe.send(work(item))


def _received_or_done(pipe: Connection | None, work: Callable[[T], R], item: T) -> R:
    """What a copy failed at is done here, and so raises its error here."""
    if pipe is not None:
        with suppress(EOFError, OSError):
            received: R = pipe.recv()
            return received
    return work(item)
