"""Migrations: they match the tables, run once, and never run where they were not wanted."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import CheckConstraint, create_engine, inspect, text

from placement.model.errors import PlacementError, UnavailableError
from placement.store import clusters, tables
from placement.store.db import schema
from placement.store.db.database import Store, upgrade
from tests.builders import cluster

CURRENT = schema.versions()[-1]
OPEN = "import sys; from placement.store.db.database import Store; Store.open(sys.argv[1]).close()"


@pytest.fixture
def next_release(tmp_path, monkeypatch):
    """Call it to give the code one more migration, which runs these statements."""

    def install(*statements):
        folder = shutil.copytree(schema.MIGRATIONS, tmp_path / "migrations")
        body = "".join(f"    op.execute({statement!r})\n" for statement in statements)
        script = f"from alembic import op\nrevision, down_revision = '9999', {CURRENT!r}\ndef upgrade():\n{body}"
        (folder / "versions" / "9999_next.py").write_text(script)
        monkeypatch.setattr(schema, "MIGRATIONS", folder)

    return install


def fill(url):
    with Store.open(url) as store, store.write() as tx:
        clusters.put(tx, None, cluster("a", labels={"env": "prod"}))


def query(url, sql):
    with Store.open(url) as store, store.read() as tx:
        return tx.execute(text(sql)).all()


def test_the_migrations_make_the_tables_that_the_code_declares(store):
    with store.read() as tx:
        context = MigrationContext.configure(tx.connection, opts={"compare_server_default": True})
        assert compare_metadata(context, tables.metadata) == []
        found = inspect(tx.connection)
        for table in tables.metadata.tables.values():  # Alembic compares none of these.
            checks = {each.name for each in table.constraints if isinstance(each, CheckConstraint)}
            assert {each["name"] for each in found.get_check_constraints(table.name)} == checks
            assert found.get_pk_constraint(table.name)["constrained_columns"] == table.primary_key.columns.keys()
            for column in found.get_columns(table.name):
                declared = table.c[column["name"]].type.compile(tx.connection.dialect)
                assert column["type"].compile(tx.connection.dialect) == declared


def test_file_names_give_the_order_of_the_migrations():
    scripts = ScriptDirectory(str(schema.MIGRATIONS)).walk_revisions()
    assert [script.revision for script in scripts][::-1] == schema.versions()


def test_the_views_are_the_same_on_both_databases(sqlite_url, postgres_url):
    def views(url):
        with Store.open(url) as store, store.read() as tx:
            found = inspect(tx.connection)
            return {view: [column["name"] for column in found.get_columns(view)] for view in found.get_view_names()}

    assert views(sqlite_url) == views(postgres_url) != {}


def test_several_processes_may_use_an_empty_database_at_once(database_url):
    processes = [subprocess.Popen([sys.executable, "-c", OPEN, database_url]) for _ in range(4)]
    assert [process.wait(120) for process in processes] == [0] * 4
    assert query(database_url, "SELECT latest FROM revisions") == [(1,)]


def test_a_current_schema_is_opened_without_importing_alembic(sqlite_url):
    assert upgrade(sqlite_url) == schema.Upgrade(None, CURRENT)
    assert upgrade(sqlite_url) == schema.Upgrade(CURRENT, CURRENT)
    subprocess.run([sys.executable, "-c", f"{OPEN}; assert 'alembic' not in sys.modules", sqlite_url], check=True)


def test_an_older_sqlite_file_is_backed_up_and_upgraded(sqlite_url, next_release):
    fill(sqlite_url)
    next_release("UPDATE cluster_labels SET value = 'upgraded'")
    assert query(sqlite_url, "SELECT value FROM labels") == [("upgraded",)]
    with closing(sqlite3.connect(f"{sqlite_url.removeprefix('sqlite:///')}.{CURRENT}.bak")) as backup:
        assert backup.execute("SELECT value, version_num FROM labels, alembic_version").fetchall() == [
            ("prod", CURRENT)
        ]


def test_an_older_postgresql_schema_asks_for_the_upgrade(postgres_url, next_release):
    fill(postgres_url)
    next_release("UPDATE cluster_labels SET value = 'upgraded'")
    with pytest.raises(PlacementError, match="placement db upgrade"):
        Store.open(postgres_url)
    assert upgrade(postgres_url) == schema.Upgrade(CURRENT, "9999")
    assert query(postgres_url, "SELECT value FROM labels") == [("upgraded",)]


def test_a_migration_that_fails_changes_nothing(database_url, next_release, monkeypatch):
    fill(database_url)
    shipped = schema.MIGRATIONS
    next_release("DROP VIEW labels", "DROP TABLE no_such_table")
    with pytest.raises(PlacementError, match="no_such_table"):
        upgrade(database_url)
    monkeypatch.setattr(schema, "MIGRATIONS", shipped)
    assert query(database_url, "SELECT value FROM labels") == [("prod",)]


@pytest.mark.parametrize("use", [Store.open, upgrade])
def test_a_newer_schema_is_refused(database_url, use):
    with Store.open(database_url) as store, store.write() as tx:
        tx.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(PlacementError, match="schema 9999, which is newer"):
        use(database_url)


def test_another_programs_tables_are_left_alone(database_url):
    engine = create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))
    with engine.begin() as connection:
        connection.execute(text("CREATE TABLE tokens (theirs TEXT)"))
    with pytest.raises(PlacementError, match=r"tokens.* already exists"):
        Store.open(database_url)
    assert inspect(engine).get_table_names() == ["tokens"]
    engine.dispose()


def test_a_running_release_stops_using_a_database_that_the_next_has_upgraded(store, database_url, next_release):
    next_release("UPDATE cluster_labels SET value = 'upgraded'")
    upgrade(database_url)
    for transaction in (store.read, store.write):
        with pytest.raises(UnavailableError, match="now has schema 9999"), transaction():
            pass
