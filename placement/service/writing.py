"""The one path by which a user's object reaches the store: admit it, write what changed, and queue the work."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Literal

from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.targets import BindingState, Target
from placement.model.work import Cause
from placement.service import admission
from placement.settings import Settings
from placement.store import bindings, clusters, queue, scheduling, targets
from placement.store.db.database import Transaction


@dataclass(frozen=True, slots=True)
class Written:
    """The object as it is now stored."""

    object: Object
    outcome: Literal["created", "configured", "unchanged"]
    warnings: tuple[str, ...] = ()


def write_cluster(
    tx: Transaction, settings: Settings, old: Cluster | None, new: Cluster, actor: str, *, reported: bool
) -> Written:
    """`reported` says that the status is a new measurement, even if it reads the same.

    No binding is queued here: the scheduler follows the log, and knows which ones the change concerns.
    """
    admitted = admission.admit_cluster(old, new, tx.now)
    if old is None:
        return Written(clusters.put(tx, None, admitted.cluster, actor), "created", admitted.warnings)
    released = reported and not old.joined and _end_old_reservations(tx, settings, old.name)
    if not released and _reads_the_same(old, admitted.cluster):
        return Written(old, "unchanged", admitted.warnings)
    stored = clusters.put(tx, old, admitted.cluster, actor if admitted.edited else None)
    return Written(stored, "configured", admitted.warnings)


def write_bindings(
    tx: Transaction,
    changes: Sequence[tuple[BindingState | None, Binding]],
    actor: str,
    unsized: Collection[Key] = (),
) -> list[Written]:
    """Targets and reservations are left as they are, for the scheduler."""
    written: dict[Key, Written] = {}
    puts: list[bindings.Change] = []
    to_queue: dict[Cause, list[Key]] = defaultdict(list)
    strangers = _unregistered(tx, [new for old, new in changes if not old])
    for old, new in changes:
        key = new.key
        admitted = admission.admit_binding(old.binding if old else None, new, tx.now, unsized=key in unsized)
        if old and _reads_the_same(old.binding, admitted.binding):
            written[key] = Written(old.binding, "unchanged", admitted.warnings)
            continue
        warnings = admitted.warnings
        if strangers and not old and (unknown := sorted(strangers.intersection(new.spec.held))):
            warnings += (f"spec.clusters: {', '.join(unknown)} is not registered, so it counts as a deleted cluster",)
        written[key] = Written(admitted.binding, "configured" if old else "created", warnings)
        puts.append((old, replace(old, binding=admitted.binding) if old else BindingState.as_given(admitted.binding)))
        if admitted.cause:
            to_queue[admitted.cause].append(key)

    for stored in bindings.put(tx, puts):
        written[stored.key] = replace(written[stored.key], object=stored)
    for cause, keys in to_queue.items():
        queue.add(tx, keys, cause, actor)
    return list(written.values())


def _unregistered(tx: Transaction, created: Sequence[Binding]) -> set[str]:
    named = {target.name for binding in created for target in binding.spec.clusters}
    return named - scheduling.generations(tx, named).keys() if named else named


def _reads_the_same(old: Object, new: Object) -> bool:
    """A default that is spelled out is stored as typed, or `kubectl diff` would show it for ever."""
    blank: dict[str, object] = {"spec": {}, "status": {}}
    return blank | old.document() == blank | new.document()


def _end_old_reservations(tx: Transaction, settings: Settings, cluster: str) -> bool:
    """A declared cluster shows no pods, so its figures are taken to include whatever was promised long enough ago."""
    deadline = tx.now - timedelta(seconds=settings.reservation_timeout_seconds)
    ended: list[tuple[Key, str, Target | None]] = []
    for key, _, demand, target in targets.on_cluster(tx, cluster):
        released = target.released(demand.request)
        if (target.grown_at is None or target.grown_at <= deadline) and released.reserved != target.reserved:
            ended.append((key, cluster, released))
    targets.put(tx, ended)
    return bool(ended)
