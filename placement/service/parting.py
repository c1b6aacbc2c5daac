"""What deleting bindings does to those that they needed, and to those that needed them."""

from collections.abc import Sequence

from placement.backends.sql.relatives import relatives
from placement.model.binding import Binding
from placement.model.dependencies import listed_parents
from placement.model.work import Cause, Wakeups
from placement.store import bindings, dependencies, history, queue
from placement.store.db.database import Transaction


def part_from_relatives(tx: Transaction, deleted: Sequence[Binding], actor: str) -> None:
    """Call it in the transaction that has deleted them. A dependency leaves the clusters that only they were on."""
    if not deleted:
        return
    gone = {binding.key for binding in deleted}
    # A parent may have been kept off some cluster by the kind of a dependency that is gone now.
    queue.add(tx, {key for binding in deleted for key in listed_parents(binding)}, Cause.RETRIED, actor, retry=True)

    needed = {key for keys in dependencies.listing(tx, gone).values() for key in keys}
    if not needed:
        return

    # These need the engine, which `delete` otherwise never loads.
    from placement.planning.dependencies import without_parents
    from placement.planning.plans import Plan

    readable = [state for state in bindings.states(tx, sorted(needed)).values() if not state.binding.unreadable]
    states = [state for state in readable if not state.binding.spec.extensions.mirrored]
    remaining = relatives(tx, [state.binding for state in states])
    plans = []
    for state in states:
        new = without_parents(state, gone, remaining[state.key].parents, tx.now)
        plans.append(Plan(state, new, Cause.PARENT_DELETED, actor, Wakeups()))
    bindings.put(tx, [(plan.old, plan.new) for plan in plans if plan.changes_binding])
    history.add(tx, list(filter(None, (plan.history(tx.now) for plan in plans))))
    # Its own dependencies, or the rules of a workload that has none but its parents', are for the scheduler.
    queue.add(tx, [state.key for state in states], Cause.RETRIED, actor)
