"""Reads how far the scheduler can trust what it sees of the fleet."""

from datetime import timedelta

from placement.planning.outlook import Outlook, is_mostly_unready
from placement.store import leases, scheduling
from placement.store.db.database import Store, Transaction


def evictions_paused(store: Store) -> bool:
    """Whether most of the fleet is unready or failing its probes. A drain still works then."""
    with store.read() as tx:
        health = scheduling.health(tx, tx.now)
    return is_mostly_unready(len(health.unready), health.size)


def observe(tx: Transaction, capacity_max_age_seconds: float) -> tuple[Outlook, frozenset[str]]:
    """The outlook, and the clusters that were measured too long ago."""
    health = scheduling.health(tx, tx.now - timedelta(seconds=capacity_max_age_seconds))
    paused = is_mostly_unready(len(health.unready), health.size)
    return Outlook(tx.now, leases.spells(tx), paused, health.recovering), health.outdated
