"""Plainly new bindings go a short way. No result depends on that."""

import math

import pytest

from placement.engine.decide import Engine
from placement.planning.first_placements import FirstPlacement
from placement.scheduler import batches
from placement.store.db.database import Store
from tests.builders import EQUAL, binding, cluster
from tests.support.imports import all_stored, an_import
from tests.support.live import Live


@pytest.mark.parametrize(("seed", "batch_seconds"), [(0, math.inf), (1, math.inf), (2, math.inf), (3, 0)])
def test_the_short_way_stores_what_the_long_way_does(seed, batch_seconds, tmp_path, sqlite_url, clock, monkeypatch):
    """Each commit writes a quota's status, so the revisions agree only if the batches end at the same bindings."""
    monkeypatch.setattr(batches, "BATCH_SECONDS", batch_seconds)

    def stored_by(url):
        with Store.open(url, clock=clock) as store:
            Live(store, clock).apply(*an_import(seed, unusual_share=0.5))
            return all_stored(store)

    short = stored_by(sqlite_url)
    monkeypatch.setattr(batches, "is_plainly_new", lambda *_: False)
    assert stored_by(f"sqlite:///{tmp_path / 'long.db'}") == short


def test_the_engine_is_asked_once_about_a_new_binding_that_does_not_fit(live, monkeypatch):
    asked, decide = [], Engine.decide
    monkeypatch.setattr(Engine, "decide", lambda *given: asked.append(1) or decide(*given))
    live.apply(cluster("a", 1), binding("web", 2, 1, EQUAL))
    assert (live.sql("SELECT reason FROM unscheduled_bindings"), asked) == ([("Unschedulable",)], [1])


def test_a_fault_in_making_one_document_holds_up_no_other_binding_and_keeps_no_room(live, monkeypatch):
    plan = FirstPlacement.plan
    monkeypatch.setattr(
        FirstPlacement, "plan", lambda first, now: 1 / 0 if first.state.key.name == "b" else plan(first, now)
    )
    live.apply(cluster("a", 3), *(binding(name, 1, 1, EQUAL) for name in "abcd"))
    assert live.sql("SELECT binding, reason FROM unscheduled_bindings") == [("b", "SchedulerError")]
    assert [live.held(name) for name in "acd"] == [{"a": 1}] * 3
