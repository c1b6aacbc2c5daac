"""One pass of everything that the daemon does, for a cron job or a pipeline."""

import logging
import os
import secrets
import socket
from collections.abc import Callable
from contextlib import closing
from functools import partial

from placement.collection.collector import Collector
from placement.cores import usable_cores
from placement.service import capacity_history, retention
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store import leases, queue
from placement.store.db.database import Store

Progress = Callable[[str, int, int], None]
"""Takes the stage ("collect" or "schedule"), how much of it is done, and its total."""

_WORTH_A_SECOND_PROCESS = 5000
"""So many bindings that were never decided. Fewer are done by the time that it has paid for its start."""


def sync(
    store: Store, settings: Settings, progress: Progress | None = None, *, may_use_two_cores: bool = False
) -> None:
    """Collect every joined cluster once, settle all pending work, sample and prune. It is safe beside daemons.

    With `may_use_two_cores`, a second Python process helps to store a large import.
    """
    collect(store, settings, progress)
    with closing(StoredScheduler(store, settings, holder_name())) as scheduler:
        if may_use_two_cores and _is_worth_a_second_process(store):
            scheduler.start_a_second_writer()
        scheduler.settle(partial(progress, "schedule") if progress else None)
    capacity_history.sample(store, settings)
    retention.prune(store, settings)


def collect(store: Store, settings: Settings, progress: Progress | None = None) -> None:
    """Collect every joined cluster once and decide nothing, as is needed while the record may be out of date."""
    with closing(Collector(store, settings, holder_name())) as collector:
        collector.collect_all(partial(progress, "collect") if progress else None)


def _is_worth_a_second_process(store: Store) -> bool:
    logs_each_decision = logging.getLogger("placement").isEnabledFor(logging.DEBUG)  # That process would not.
    if logs_each_decision or usable_cores() == 1:
        return False
    with store.read() as tx:
        lease = leases.get(tx)
        a_daemon_leads = lease is not None and not lease.has_lapsed(tx.now)
        return not a_daemon_leads and queue.count_new(tx) >= _WORTH_A_SECOND_PROCESS


def holder_name() -> str:
    """Names this process in leases. The random part sets it apart from an earlier container with the same pid."""
    return f"{socket.gethostname()}:{os.getpid()}:{secrets.token_hex(3)}"
