"""`placement serve`: starts the parts that the roles name, and stops them on SIGTERM or SIGINT."""

import gc
import logging
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime
from functools import partial
from queue import Empty, SimpleQueue

from apscheduler.schedulers.background import BackgroundScheduler

from placement.api.server import Server
from placement.collection.collector import Collector
from placement.karmada.bridge import Bridge
from placement.model.errors import InputError, PlacementError, UnavailableError
from placement.service import capacity_history, retention
from placement.service.bridging import require_a_suitable_database, with_karmada_resolved
from placement.service.comparison import Comparer
from placement.service.scheduling import StoredScheduler
from placement.service.sync import holder_name
from placement.settings import Settings
from placement.store.db.database import Store
from placement.web.pages import SITE

logger = logging.getLogger(__name__)

Endings = SimpleQueue[str | None]
"""Why the daemon should stop: None for a signal, or the name of a part that failed. It is safe in a signal handler."""

_START_SECONDS = 60
_STOP_SECONDS = 10
_SIGNAL_CHECK_SECONDS = 0.2
_PRUNE_SECONDS = 60
_SAMPLE_CHECK_SECONDS = 5


def serve(settings: Settings, prepare: Callable[[Store], None] | None = None) -> None:
    """Run until a signal comes. Call it from the main thread. `prepare` runs once all parts can start.

    An outage of the database is waited out. A part that fails in any other way ends the daemon with an error, so that
    its supervisor starts a whole one and a standby takes over.
    """
    if not settings.roles:
        raise InputError("roles: give at least one of collector, scheduler and api")
    settings = with_karmada_resolved(settings)
    endings: Endings = SimpleQueue()
    with _signals(endings), ExitStack() as parts:
        if (store := _open(settings, endings)) is None:
            return
        parts.enter_context(store)
        holder = holder_name()
        _start(parts, store, settings, holder, endings, prepare)
        _favour_latency()
        logger.info("Started", extra={"roles": ",".join(settings.roles), "database": store.place, "holder": holder})
        failed = _next_ending(endings)
        logger.info("Stopping")
    if failed:
        raise PlacementError(f"the {failed} failed; the log has the cause")
    logger.info("Stopped")


def _start(
    parts: ExitStack,
    store: Store,
    settings: Settings,
    holder: str,
    endings: Endings,
    prepare: Callable[[Store], None] | None,
) -> None:
    """They stop in the opposite order: ticks, the scheduler, which frees its lease, the collector, and the API."""
    stop = threading.Event()
    ticks = BackgroundScheduler(timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None})
    logging.getLogger("apscheduler").setLevel(logging.ERROR)  # It reports each tick, and each that it skips.

    def every(seconds: float, name: str, work: Callable[[], object]) -> None:
        ticks.add_job(_Tick(name, work).run, "interval", seconds=seconds, name=name, next_run_time=datetime.now(UTC))

    server = Server(store, settings, SITE) if "api" in settings.roles else None
    scheduler = None
    if "scheduler" in settings.roles:
        require_a_suitable_database(store, settings)
        bridge = partial(Bridge, store, settings) if settings.karmada_kubeconfig else None
        scheduler = StoredScheduler(store, settings, holder, lambda: endings.put("scheduler"), bridge)
    if prepare:
        prepare(store)
    if server:
        parts.enter_context(_running("API", server.run, server.stop, endings))
    if "collector" in settings.roles:
        collector = parts.enter_context(closing(Collector(store, settings, holder)))
        shortest = min(settings.probe_interval_seconds, settings.listing_interval_seconds)
        every(min(max(shortest / 4, 0.05), 1), "collect", collector.tick)
    if scheduler:

        def schedule() -> None:
            with suppress(UnavailableError), closing(scheduler):  # A lease that cannot be given up runs out.
                scheduler.run(stop)

        def sample() -> None:
            if scheduler.has_loaded:  # A sample reads every reservation, which would slow the loading down.
                capacity_history.sample(store, settings)

        parts.enter_context(_running("scheduler", schedule, stop.set, endings))
        period = min(max(settings.log_retention_seconds / 2, 1), _PRUNE_SECONDS)
        every(period, "prune", lambda: retention.prune(store, settings, stop.is_set))
        every(min(settings.capacity_sample_seconds / 4, _SAMPLE_CHECK_SECONDS), "sample", sample)
        if settings.karmada_kubeconfig:
            every(1, "compare", Comparer(store, settings, is_leading=lambda: scheduler.is_leading).tick)
    ticks.start()
    parts.callback(ticks.shutdown, wait=False)


class _Tick:
    """Periodic work. A failure is tried again at the next tick, and an outage is logged once."""

    def __init__(self, name: str, work: Callable[[], object]) -> None:
        self._name = name
        self._work = work
        self._waiting = False

    def run(self) -> None:
        try:
            self._work()
        except UnavailableError as error:
            if not self._waiting:
                logger.warning("Waiting for the database", extra={"task": self._name, "cause": str(error)})
            self._waiting = True
        except Exception:
            logger.exception("A periodic task failed", extra={"task": self._name})
        else:
            if self._waiting:
                logger.info("The database is back", extra={"task": self._name})
            self._waiting = False


@contextmanager
def _running(name: str, run: Callable[[], None], stop: Callable[[], None], endings: Endings) -> Iterator[None]:
    def guarded() -> None:
        try:
            run()
        except Exception:
            logger.exception("A part of the daemon failed", extra={"part": name})
        finally:
            endings.put(name)

    thread = threading.Thread(target=guarded, name=name, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop()
        thread.join(_STOP_SECONDS)
        if thread.is_alive():  # Leaving it is safe: what it has not committed is rolled back.
            logger.warning("A part of the daemon did not stop in time", extra={"part": name})


@contextmanager
def _signals(endings: Endings) -> Iterator[None]:
    numbers = (signal.SIGTERM, signal.SIGINT)

    def first(*_: object) -> None:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)  # A second one ends the process at once.
        endings.put(None)

    before = {number: signal.signal(number, first) for number in numbers}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


def _next_ending(endings: Endings) -> str | None:
    """The system may hand a signal to any thread, and Python runs its handler only once the main thread wakes."""
    while True:
        with suppress(Empty):
            return endings.get(timeout=_SIGNAL_CHECK_SECONDS)


def _open(settings: Settings, endings: Endings) -> Store | None:
    """None if a signal came first. The wait is bounded, because a wrong address looks just like an outage."""
    deadline, cause = time.monotonic() + _START_SECONDS, ""
    while True:
        try:
            return Store.open(settings.database_url.get_secret_value())
        except UnavailableError as error:
            if time.monotonic() > deadline:
                raise
            if cause != (cause := str(error)):
                logger.warning("Waiting for the database", extra={"task": "start", "cause": cause})
        with suppress(Empty):
            endings.get(timeout=0.5)
            return None


def _favour_latency() -> None:
    # A request lets go of the interpreter at each query, and by default a busy thread then keeps it for 5 ms.
    sys.setswitchinterval(0.0005)
    # A full collection stops every thread. Leave out what start-up made.
    gc.freeze()
