"""Operations that ask the scheduler to move things, and that follow it."""

from dataclasses import dataclass

from placement.model import kinds
from placement.model.base import DnsLabel
from placement.model.binding import Binding
from placement.operations.base import CheckedKey, Cost, Operation, Workplace
from placement.service import aborting, maintenance
from placement.service.aborting import Aborted
from placement.service.maintenance import Maintenance, Remaining
from placement.service.writing import Written
from placement.store import bindings, queue


@dataclass(frozen=True)
class Reschedule(Operation[list[Written]]):
    cost, least_role = Cost.WRITES_MANY, "writer"
    keys: list[CheckedKey]

    def run(self, at: Workplace) -> list[Written]:
        at.require_few_enough(self.keys)
        for key in self.keys:
            at.caller.require_write(kinds.of_binding(key), key.namespace)
        return maintenance.reschedule(at.store, at.settings, self.keys, at.caller.actor)


@dataclass(frozen=True)
class SetMaintenance(Operation[list[Written]]):
    cost, least_role = Cost.WRITES_MANY, "admin"
    clusters: list[DnsLabel]
    state: Maintenance

    def run(self, at: Workplace) -> list[Written]:
        return maintenance.set_maintenance(at.store, at.settings, self.clusters, self.state, at.caller.actor)


@dataclass(frozen=True)
class FollowDrain(Operation[dict[str, list[Remaining]]]):
    """What is still on each of the clusters."""

    cost = Cost.READS_MANY
    clusters: list[DnsLabel]

    def run(self, at: Workplace) -> dict[str, list[Remaining]]:
        at.caller.require_read()
        return {name: maintenance.remaining(at.store, name) for name in dict.fromkeys(self.clusters)}


@dataclass(frozen=True)
class AbortDrain(Operation[list[Aborted]]):
    cost, least_role = Cost.WRITES_MANY, "admin"
    clusters: list[DnsLabel]

    def run(self, at: Workplace) -> list[Aborted]:
        return aborting.abort_drains(at.store, at.settings, self.clusters, at.caller.actor)


@dataclass(frozen=True)
class ReadOnceDecided(Operation[list[Binding] | None]):
    """Those of the bindings that exist, or None while any of them is queued."""

    cost = Cost.READS_MANY
    keys: list[CheckedKey]

    def run(self, at: Workplace) -> list[Binding] | None:
        at.caller.require_read()
        with at.store.read() as tx:
            return None if queue.queued(tx, self.keys) else list(bindings.by_key(tx, self.keys).values())
