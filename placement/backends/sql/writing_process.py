"""The program of the second process: it turns decisions on plainly new bindings into plans, and commits them.

Its standard input is a pipe that goes both ways. It is sent only decisions, and reads the bindings for itself.
Nothing that it commits is logged or counted in metrics.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from multiprocessing.connection import Connection
from typing import NamedTuple

from placement.backends.sql import committing
from placement.backends.sql.lease import Lease
from placement.engine.framework.cycle import Decision
from placement.garbage import collection_rare
from placement.model.demand import Demand
from placement.model.errors import PlacementError
from placement.model.targets import BindingState
from placement.model.work import Queued
from placement.planning.first_placements import FirstPlacement
from placement.planning.outcomes import first_rows
from placement.scheduler.backend import Planned
from placement.store import bindings
from placement.store.db.database import Store


class Setup(NamedTuple):
    """The first message. It comes through the pipe, since the URL may hold a password."""

    database_url: str
    holder: str
    lease_seconds: float


class Choice(NamedTuple):
    """A decision, and the resourceVersion of the binding that it was made for."""

    queued: Queued
    resource_version: str
    decision: Decision


class Order(NamedTuple):
    """A batch, and what the fleet was like when it was decided."""

    choices: Sequence[Choice]
    now: datetime
    revision: int | None
    generations: Mapping[str, int]

    def generation_of(self, cluster: str) -> int | None:
        return self.generations.get(cluster)


class Receipt(NamedTuple):
    """The answer to an order. After a failure it is not known whether the batch was stored."""

    stored: int = 0
    revisions: range = range(0)
    failure: str = ""


def main() -> None:
    """It ends when the scheduler's process has gone, or at its first failure."""
    with Connection(sys.stdin.fileno()) as pipe, suppress(ConnectionError), collection_rare():
        try:
            _serve(pipe)
        except EOFError:
            return
        except PlacementError as error:
            pipe.send(Receipt(failure=str(error)))
        except Exception as error:  # The loop meets it too, and then finds the binding at fault.
            pipe.send(Receipt(failure=f"internal error: {type(error).__name__}"))


def _serve(pipe: Connection) -> None:
    setup: Setup = pipe.recv()
    with Store.open(setup.database_url) as store:
        lease = Lease(store, setup.holder, setup.lease_seconds)
        lease.held = True
        while True:
            pipe.send(_carry_out(store, lease, pipe.recv()))


def _carry_out(store: Store, lease: Lease, order: Order) -> Receipt:
    batch = list(_plans(store, order))
    with lease.write() as tx:
        first_revision = tx.revision + 1
        standing = committing.commit(tx, order, batch)
    return Receipt(len(standing), range(first_revision, tx.revision + 1))


def _plans(store: Store, order: Order) -> Iterator[Planned]:
    """Less those of bindings that have been written since they were decided."""
    with store.read() as tx:
        stored = bindings.by_key(tx, [choice.queued.key for choice in order.choices])
    for queued, resource_version, decision in order.choices:
        binding = stored.get(queued.key)
        if binding and binding.metadata.resource_version == resource_version and not binding.unreadable:
            rows = first_rows(decision.targets, Demand.of(binding).request, order.now)
            yield Planned(queued, FirstPlacement(queued, BindingState(binding), decision, rows).plan(order.now), 0)
