"""Compares what is recorded with what runs."""

from collections.abc import Container
from typing import NamedTuple

from placement.model.drift import Drift
from placement.model.meta import Key
from placement.service.sight import Sight
from placement.settings import Settings
from placement.store import drift
from placement.store.db.database import Store


class Comparison(NamedTuple):
    """Any workload may also run, unseen, on the `stale` clusters."""

    rows: list[Drift]
    stale: frozenset[str]

    @property
    def differs(self) -> bool:
        return any(row.difference != "Unknown" for row in self.rows)


def compare(store: Store, settings: Settings, keys: Container[Key] | None = None) -> Comparison:
    """For these bindings, or for all."""
    with store.read() as tx:
        rows, sight = drift.load(tx), Sight.read(tx, settings)
    return Comparison([row for row in rows if keys is None or row.key in keys], sight.stale)
