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
from tests.builders import EQUAL, binding, cluster
from tests.support import objects as manifests
from tests.support.applications import policy, written
from tests.support.commands import run_cli
from tests.support.kube import location
from tests.support.operating import Operator
from tests.support.programs import ROOT, eventually

STEPS = re.search(r"### Restoring\n(.*?)\n## ", (ROOT / "docs" / "operations.md").read_text(), re.S)[1]
SKIP_REVISIONS = re.search(r"UPDATE revisions .*;", STEPS)[0]
COMMANDS = re.findall(r"^ +placement (.+)$", STEPS, re.M)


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


@pytest.mark.parametrize(
    ("database_url", "with_files"),
    [("postgresql", True), pytest.param("sqlite", False, marks=pytest.mark.long)],
    indirect=["database_url"],
)
def test_a_restore_after_a_drain_that_the_backup_lacks_costs_no_ready_pod(
    running_fleet, operator, database_url, with_files, daemon, request, program, tmp_path
):
    east, west = running_fleet.take(2)
    for member in (east, west):
        member.create(manifests.node("n1", 12))
    operator.join(east=east, west=west)
    conf = manifests.config_map("conf")
    web = manifests.workload("Deployment", "web", 8, volumes=[{"name": "conf", "configMap": {"name": "conf"}}])
    application = web, conf, policy(web, propagateDeps=True, placement={"replicaScheduling": EQUAL})
    (tmp_path / "manifests").mkdir()
    written(tmp_path / "manifests" / "web.yaml", *application)
    operator.sync(*application)
    first_daemon = operator.serve()
    deployer = running_fleet.deployer(first_daemon.url, east=east, west=west)
    deployer.add("web-deployment", web)
    deployer.add("conf-configmap", conf)
    eventually(lambda: (east.ready("web"), west.ready("web")) == (4, 4))

    restored_url = copy_of(database_url, request, program, tmp_path)
    operator.run("drain", "east", "--timeout", 60)
    eventually(lambda: not east.pods("web") and not east.exists(conf) and west.ready("web") == 8)

    recording = running_fleet.record()
    restored = Operator(restored_url, tmp_path, daemon)
    with deployer.paused():
        first_daemon.stop()
        with Store.open(restored_url) as store, store.write() as tx:
            tx.execute(text(SKIP_REVISIONS))
        assert restored.placements()["web-deployment"] == {"east": 4, "west": 4}
        commands = [command for command in COMMANDS if with_files or "manifests/" not in command]
        environment = {"PLACEMENT_DATABASE_URL": restored_url}
        done = [(command, run_cli(*command.split(), env=environment, cwd=tmp_path)) for command in commands]
        assert [(command, each.returncode) for command, each in done if each.returncode] == [("drift", 1)]
        deployer.url = restored.serve().url

    restored.settle()
    deployer.sync_now()
    assert restored.placements() == {"web-deployment": {"west": 8}, "conf-configmap": {"west": 0}}
    assert (deployer.errors, east.exists(web)) == ({}, False)
    assert west.request("GET", location(web))["spec"]["replicas"] == 8
    assert recording.ready_counts("web") == [8]
    assert recording.lacked(west) == set()
