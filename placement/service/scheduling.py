"""Runs the scheduling loop on the store."""

from placement.backends.sql.snapshot import Snapshot
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.scheduler.loop import Scheduler as StoredScheduler
from placement.settings import Settings
from placement.store.db.database import Transaction

__all__ = ["StoredScheduler", "build_engine", "load_fleet"]


def build_engine(settings: Settings) -> Engine:
    return Engine(settings.profiles, settings.default_profile)


def load_fleet(tx: Transaction, settings: Settings) -> Fleet:
    snapshot = Snapshot(None, settings)  # type: ignore[arg-type]
    snapshot.refresh(tx)
    return snapshot.fleet
