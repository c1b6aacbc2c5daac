"""Aborts a drain: ends it, and asks the scheduler to take its unfinished moves back."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.moves import Move, MovingTarget
from placement.model.work import Cause
from placement.service.maintenance import Maintenance, find_cluster, write_maintenance
from placement.service.writing import Written
from placement.settings import Settings
from placement.store import bindings, queue, targets
from placement.store.db.database import Store, Transaction


class Aborted(NamedTuple):
    """One cluster, and the bindings that were still moving off it."""

    cluster: Written
    unfinished: tuple[Key, ...]


def abort_drains(store: Store, settings: Settings, names: Iterable[str], actor: str) -> list[Aborted]:
    """All or none. A cluster that is only cordoned stays so. Moves that have ended are not undone."""
    results = []
    with store.write() as tx:
        for name in dict.fromkeys(names):
            cluster = find_cluster(tx, name)
            state: Maintenance = "Cordoned" if cluster.maintenance == "Cordoned" else "None"
            written = write_maintenance(tx, settings, cluster, state, actor)
            results.append(Aborted(written, _ask_to_take_back(tx, name, actor)))
    return results


def _ask_to_take_back(tx: Transaction, cluster: str, actor: str) -> tuple[Key, ...]:
    draining = [each.key for each in targets.on_cluster(tx, cluster) if each.target.state == "Draining"]
    states = [state for state in bindings.states(tx, draining).values() if _is_drained_from(state.binding, cluster)]
    bindings.put(tx, [(state, replace(state, binding=_marked(state.binding, cluster, tx.now))) for state in states])
    keys = tuple(state.key for state in states)
    queue.add(tx, keys, Cause.DRAIN_ABORTED, actor)
    return keys


def _is_drained_from(binding: Binding, cluster: str) -> bool:
    """A binding that leaves for another cause, such as an edit of its placement, goes on leaving."""
    tasks = binding.spec.graceful_eviction_tasks
    return not binding.unreadable and any(
        task.from_cluster == cluster and task.reason == Cause.DRAINED for task in tasks
    )


def _marked(binding: Binding, cluster: str, now: datetime) -> Binding:
    noted = binding.status.extensions
    # A drain that began before moves were recorded names only its replacements.
    replacements = tuple(MovingTarget(cluster=name) for name in noted.arriving)
    move = noted.moving or Move(cause=Cause.DRAINED.value, since=now, progressed_at=now, targets=replacements)
    move = move.replace(take_back_to=tuple(sorted({*move.take_back_to, cluster})))
    return binding.replace(status=binding.status.replace(extensions=noted.replace(moving=move)))
