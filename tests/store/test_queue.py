"""A binding is queued once, keeps its place, and loses no request."""

from sqlalchemy import select

from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.store import bindings, queue, tables
from tests.builders import binding

WEB, API = BindingState(binding("web", 1)), BindingState(binding("api", 1))


def test_queueing_again_keeps_the_place_and_takes_the_new_priority(store, clock):
    with store.write() as tx:
        bindings.put(tx, [(None, WEB)])
        queue.add(tx, [WEB.key], Cause.CREATED, "ann")
        position, queued_at = tx.revision, tx.now
    clock.advance(5)
    with store.write() as tx:
        bindings.put(tx, [(WEB, BindingState(binding("web", 1, priority=7)))])
        queue.add(tx, [WEB.key], Cause.EDITED, "bob")
        row = tx.execute(select(tables.queue)).one()
    assert (row.position, row.queued_at, row.priority, row.requests) == (position, queued_at, 7, 2)


def test_bindings_can_be_queued_by_a_query(store):
    with store.write() as tx:
        bindings.put(tx, [(None, WEB), (None, API)])
        queue.add(tx, [], Cause.RETRIED, "")
        queue.add(tx, select(tables.bindings.c.id).where(tables.bindings.c.name == "api"), Cause.RETRIED, "")
        assert queue.queued(tx, [WEB.key, API.key]) == {API.key}
        bindings.delete(tx, API)
        assert tx.execute(select(tables.queue)).all() == []


def test_the_cause_that_says_most_is_kept(store):
    cases = [
        (Cause.CREATED, Cause.EDITED, "second"),
        (Cause.CLUSTER_EDITED, Cause.RESCHEDULED, "second"),
        (Cause.RETRIED, Cause.CLUSTER_EDITED, "second"),
        (Cause.CLUSTER_STATUS, Cause.DRAINED, "second"),
        (Cause.EDITED, Cause.CLUSTER_EDITED, "first"),
        (Cause.CLUSTER_EDITED, Cause.RETRIED, "first"),
        (Cause.RETRIED, Cause.OBSERVED, "first"),
    ]
    for first, second, winner in cases:
        with store.write(dry_run=True) as tx:
            bindings.put(tx, [(None, WEB)])
            queue.add(tx, [WEB.key], first, "first")
            queue.add(tx, [WEB.key], second, "second")
            row = tx.execute(select(tables.queue)).one()
        assert (row.cause, row.actor) == (first if winner == "first" else second, winner), (first, second)
