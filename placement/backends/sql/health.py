"""Reads how far the scheduler can trust what it sees of the fleet."""

from datetime import timedelta

from placement.planning.evictions import Watch
from placement.settings import Settings
from placement.store import leases, scheduling
from placement.store.db.database import Store, Transaction
from placement.store.scheduling import Health

_SMALLEST_FLEET = 3


def evictions_paused(store: Store) -> bool:
    """Whether more than half of a fleet of three or more is unready or failing its probes. A drain still works then."""
    with store.read() as tx:
        return _mostly_unready(scheduling.health(tx, tx.now))


def observe(tx: Transaction, settings: Settings) -> tuple[Watch, frozenset[str]]:
    """The watch, and the clusters that were measured too long ago."""
    health = scheduling.health(tx, tx.now - timedelta(seconds=settings.capacity_max_age_seconds))
    return Watch(tx.now, leases.spells(tx), _mostly_unready(health), health.recovering), health.outdated


def _mostly_unready(health: Health) -> bool:
    return health.size >= _SMALLEST_FLEET and 2 * len(health.unready) > health.size
