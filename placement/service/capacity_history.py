"""Samples the fleet's capacity for the view `capacity_history`, thins the samples as they age, and reads them."""

from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple

from placement.model.quantity import amount
from placement.service.cluster_overview import ResourceTotals, no_such_cluster
from placement.settings import Settings
from placement.store import capacity_samples, clusters
from placement.store.db.database import Store, Transaction

_HOURLY_AFTER, _DAILY_AFTER = timedelta(days=1), timedelta(days=14)
_LONGEST_INTERVAL_SECONDS = 10**8
_MOST_POINTS = 100


class Sample(NamedTuple):
    at: datetime
    totals: ResourceTotals


class Series(NamedTuple):
    samples: list[Sample]
    """Oldest first."""
    resources: list[str]
    """Those that the latest sample has."""


def series(store: Store, resource: str, cluster: str, period: timedelta) -> Series:
    """Of one cluster or, with no name, of the fleet. The samples are spread evenly, and end with the latest."""
    with store.read() as tx:
        times = [at for at in capacity_samples.times_before(tx, tx.now + period) if at >= tx.now - period]
        stretch = (times[-1] - times[0]) / _MOST_POINTS if len(times) > _MOST_POINTS else None
        chosen = list({(at - times[0]) // stretch: at for at in times}.values()) if stretch else times
        sums = capacity_samples.sums(tx, chosen, resource, cluster)
        if cluster and not sums and cluster not in clusters.names(tx):
            raise no_such_cluster(tx, cluster)
        resources = capacity_samples.resources(tx, times[-1]) if times else []
    unit = amount(resource, "1")
    samples = [Sample(at, ResourceTotals(*(round(each * unit) for each in figures))) for at, *figures in sums]
    return Series(samples, resources)


def sample(store: Store, settings: Settings) -> None:
    """Take a sample if one is due. Any number of daemons may do this at once."""
    with store.read() as tx:  # Adding up the reservations is slow, so it takes no lock.
        figures = capacity_samples.figures_now(tx) if _is_due(tx, settings) else []
    if not figures:
        return
    with store.write() as tx:
        if _is_due(tx, settings):
            capacity_samples.add(tx, figures)


def thin(store: Store, expired_before: datetime, stopping: Callable[[], bool]) -> None:
    """Keep the first sample of each hour after a day, and of each day after two weeks. Drop those that have expired."""
    with store.read() as tx:
        now = tx.now
        times = capacity_samples.times_before(tx, max(now - _HOURLY_AFTER, expired_before))
    for sampled_at in _needless(times, now, expired_before):
        if stopping():
            return
        with store.write() as tx:
            capacity_samples.delete(tx, sampled_at)


def _is_due(tx: Transaction, settings: Settings) -> bool:
    """A sample from a clock that ran far ahead holds up no other."""
    interval = timedelta(seconds=min(settings.capacity_sample_seconds, _LONGEST_INTERVAL_SECONDS))
    return not capacity_samples.has_any_between(tx, tx.now - interval, tx.now + interval)


def _needless(times: Sequence[datetime], now: datetime, expired_before: datetime) -> Iterator[datetime]:
    covered = set()
    for sampled_at in times:
        period = (sampled_at.date(), None if sampled_at < now - _DAILY_AFTER else sampled_at.hour)
        if sampled_at < expired_before or period in covered:
            yield sampled_at
        else:
            covered.add(period)
