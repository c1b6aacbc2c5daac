"""Runs a heavy operation in a process of its own, with a low priority and a limit on its time.

In a thread it would share the interpreter with the scheduler and every other request, and could not be stopped.
"""

import asyncio
import math
import multiprocessing
import os
import signal
from functools import partial
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

from placement.api.answering import Answer, answer, failure
from placement.api.status import ApiError
from placement.garbage import collection_rare
from placement.logs import configure_logging
from placement.operations.base import Operation, Workplace
from placement.service.access import Caller
from placement.service.preview import Preview
from placement.settings import Settings
from placement.store.db.database import Store

_NICENESS = 10
_SECONDS_FOR_AN_ORPHAN = 5
"""How long past its limit the process ends by itself, should the daemon have been killed."""


class Job(NamedTuple):
    """All that the process is given. It comes through a pipe, since the URL may hold a password."""

    database_url: str
    settings: Settings
    caller: Caller
    kind: type[Operation[Any]]
    request: bytes


async def run_apart(job: Job) -> Answer:
    """Cancelling it ends the process."""
    # Forking the daemon is unsafe, as it has threads. This forks a small process that has only imported the code.
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "placement.operations.registry"])
    ours, theirs = context.Pipe(duplex=False)
    process = context.Process(target=_work, args=(job, theirs), daemon=True)
    limit = job.settings.heavy_request_seconds
    starting = asyncio.ensure_future(asyncio.to_thread(_start, process, theirs))
    try:
        await asyncio.shield(starting)
        return await asyncio.wait_for(asyncio.to_thread(_received, ours), limit)
    except TimeoutError:
        way_out = "narrow it, run it on an export, or raise heavy_request_seconds"
        raise ApiError(504, f"it was stopped after the server's limit of {limit:g} seconds; {way_out}") from None
    finally:
        await starting  # A start cannot be broken off, and until it is over there is no process to end.
        process.kill()


def _start(process: BaseProcess, its_end: Connection) -> None:
    with its_end:
        process.start()


def _received(pipe: Connection) -> Answer:
    with pipe:
        try:
            received: Answer = pipe.recv()
        except (EOFError, OSError):
            return failure(ApiError(500, "the process that worked on it was ended, perhaps for lack of memory"))
    return received


def _work(job: Job, pipe: Connection) -> None:
    settings = job.settings
    os.nice(_NICENESS)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Ctrl-C on the daemon's terminal must print no traceback from here.
    signal.alarm(math.ceil(settings.heavy_request_seconds) + _SECONDS_FOR_AN_ORPHAN)
    configure_logging(settings.log_level, settings.log_format)
    try:
        with Store.open(job.database_url) as store, collection_rare():
            reply = answer(
                job.kind, job.request, Workplace(store, settings, job.caller, partial(Preview, store, settings))
            )
    except Exception as error:
        reply = failure(error)
    pipe.send(reply)
