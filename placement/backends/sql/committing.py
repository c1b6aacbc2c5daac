"""Commits a batch of plans: targets, conditions, reservations and history together."""

from collections.abc import Sequence
from typing import NamedTuple

from placement.backends.sql.snapshot import Snapshot
from placement.model.work import Cause
from placement.planning.plans import SCHEDULER, Plan
from placement.store import bindings, history, queue, scheduling
from placement.store.db.database import Transaction
from placement.store.scheduling import Item, Wakeups


class Planned(NamedTuple):
    item: Item
    plan: Plan


def commit(tx: Transaction, snapshot: Snapshot, batch: Sequence[Planned]) -> list[Planned]:
    """Write the plans that still stand, and return them. The others stay queued, to be planned again."""
    standing = _standing(tx, snapshot, batch)
    plans = [each for _, plan in standing for each in (*plan.victims, plan)]
    bindings.put(tx, [(plan.old, plan.new) for plan in plans if plan.new is not plan.old])
    history.add(tx, [entry for plan in plans if (entry := plan.history(tx.now))])
    scheduling.finish(tx, {item.id: Wakeups(plan.waits_for, plan.extends, plan.review_at) for item, plan in standing})
    queue.add(tx, [victim.new.key for _, plan in standing for victim in plan.victims], Cause.PREEMPTED, SCHEDULER)
    return standing


def _standing(tx: Transaction, snapshot: Snapshot, batch: Sequence[Planned]) -> list[Planned]:
    # The plans were made with no lock held. One is stale if its binding or a victim was written or queued again
    # meanwhile, or if a cluster where it grows was edited. Later plans may have counted on what a stale one gave up.
    versions = scheduling.versions(tx, [each.old.key for _, plan in batch for each in (plan, *plan.victims)])
    edited = _edited_clusters(tx, snapshot, batch)

    def unchanged(plan: Plan) -> bool:
        version = versions.get(plan.old.key)
        return version is not None and str(version.revision) == plan.old.binding.metadata.resource_version

    standing = []
    for item, plan in batch:
        current = unchanged(plan) and all(map(unchanged, plan.victims)) and versions[item.key].requests == item.requests
        if current and (not edited or plan.new is plan.old or edited.isdisjoint(plan.new.targets)):
            standing.append(Planned(item, plan))
        elif plan.freed or plan.victims or plan.old.binding.spec.workload_affinity_groups:
            break
    return standing


def _edited_clusters(tx: Transaction, snapshot: Snapshot, batch: Sequence[Planned]) -> set[str]:
    if tx.revision == snapshot.revision:
        return set()
    used = {name for _, plan in batch for name in plan.new.targets}
    stored = scheduling.generations(tx, used)
    return {
        name for name in used if stored.get(name) != ((seen := snapshot.fleet.get(name)) and seen.metadata.generation)
    }
