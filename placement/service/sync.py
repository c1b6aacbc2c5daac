"""One pass of everything that the daemon does, for a cron job or a pipeline."""

import os
import secrets
import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial

from placement.collection.collector import Collector
from placement.service import capacity_history, retention
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store.db.database import Store

Progress = Callable[[str, int, int], None]
"""Takes the stage ("collect" or "schedule"), how much of it is done, and its total."""


def sync(store: Store, settings: Settings, progress: Progress | None = None) -> None:
    """Collect every joined cluster once, settle all pending work, sample and prune. It is safe beside daemons."""
    collect(store, settings, progress)
    with closing(StoredScheduler(store, settings, holder_name())) as scheduler:
        scheduler.settle(partial(progress, "schedule") if progress else None)
    capacity_history.sample(store, settings)
    retention.prune(store, settings)


def collect(store: Store, settings: Settings, progress: Progress | None = None) -> None:
    """Collect every joined cluster once and decide nothing, as is needed while the record may be out of date."""
    with closing(Collector(store, settings, holder_name())) as collector:
        collector.collect_all(partial(progress, "collect") if progress else None)


def holder_name() -> str:
    """Names this process in leases. The random part sets it apart from an earlier container with the same pid."""
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
