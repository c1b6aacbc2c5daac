"""The table and the view give a binding the same state, before an upgrade of the database and after."""

import importlib.util

from placement.settings import Settings
from placement.store.db.database import Store
from tests.support.programs import ROOT
from tests.support.states import STATES, in_every_state


def test_the_table_and_the_view_agree(cli, database_url, monkeypatch):
    monkeypatch.setenv("PLACEMENT_DATABASE_URL", database_url)
    with Store.open(database_url) as store:
        in_every_state(store, Settings())
        with store.read() as tx:
            assert dict(tx.connection.exec_driver_sql("SELECT binding, state FROM binding_overview").all()) == STATES
    table = cli("get", "bindings")
    assert {name: table.row(name)[3] for name in STATES} == STATES
    assert "not ready or gone: dying" in " ".join(table.row("stranded"))


def test_the_migration_gives_each_stored_binding_the_state_that_a_write_would(store, settings):
    found = importlib.util.spec_from_file_location("states", ROOT / "migrations/versions/0011_binding_states.py")
    migration = importlib.util.module_from_spec(found)
    found.loader.exec_module(migration)
    in_every_state(store, settings)
    with store.read() as tx:
        rows = tx.connection.exec_driver_sql("SELECT document, state FROM bindings").all()
    assert [migration._state_in(document) for document, _ in rows] == [state for _, state in rows]
    assert [migration._state_in(damaged) for damaged in ("{oops", "[]", b"\xff")] == ["Unreadable"] * 3
