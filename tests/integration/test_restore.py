"""The backup and restore steps of docs/operations.md."""

import re
import sqlite3
import subprocess
from contextlib import closing

import pytest
from sqlalchemy import text

from placement.model.errors import ExpiredError
from placement.service import objects
from placement.service.sync import sync
from placement.store import log
from placement.store.db.database import Store
from tests.builders import binding, cluster
from tests.support.programs import ROOT

SKIP_REVISIONS = re.search(r"UPDATE revisions .*;", (ROOT / "docs" / "operations.md").read_text())[0]


def copy_of(url, request, program, folder):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as connection:
            connection.execute("VACUUM INTO ?", (str(folder / "backup.db"),))
        return f"sqlite:///{folder / 'backup.db'}"
    empty = request.getfixturevalue("postgres").create_database()
    subprocess.run([program("pg_dump"), "--format=custom", f"--file={folder / 'dump'}", url], check=True)
    subprocess.run([program("pg_restore"), "--no-owner", "--dbname", empty, folder / "dump"], check=True)
    return empty


def test_a_restored_database_keeps_its_reservations_and_ends_old_watches(
    store, database_url, settings, clock, request, program, tmp_path
):
    objects.apply(store, settings, [cluster("a", 2), binding("first", 2, 1)], "ann")
    sync(store, settings)
    restored_url = copy_of(database_url, request, program, tmp_path)
    seen = int(objects.create(store, settings, cluster("lost"), "ann").object.metadata.resource_version)

    with Store.open(restored_url, clock=clock) as restored:
        with restored.write() as tx:
            tx.execute(text(SKIP_REVISIONS))
        objects.apply(restored, settings, [binding("second", 1, 1)], "ann")
        sync(restored, settings)
        with restored.read() as tx:
            assert tx.execute(text("SELECT binding, cluster FROM placements")).all() == [("first", "a")]
            assert tx.execute(text("SELECT binding FROM unscheduled_bindings")).all() == [("second",)]
            with pytest.raises(ExpiredError):
                log.since(tx, seen, limit=1)
