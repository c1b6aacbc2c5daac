"""Dependencies as the commands show them."""

import pytest

from tests.builders import cluster, groups
from tests.support import objects
from tests.support.applications import policy, written
from tests.support.objects import service

APIS = ["apps/v1/Deployment", "v1/ConfigMap", "v1/Secret", "v1/Service"]
FLEET = [cluster("a", 4, 4, apis=APIS), cluster("b", 64, apis=APIS)]
VOLUMES = [{"name": "c", "configMap": {"name": "conf"}}, {"name": "s", "secret": {"secretName": "key"}}]
WEB = objects.workload("Deployment", "w", 2, volumes=VOLUMES)
SELECTED = (WEB, service("w", app="w"), objects.config_map("conf"))
TOGETHER = {
    "w-deployment": {"b": 2},
    "w-service": {"a": None, "b": None},
    "conf-configmap": {"a": None, "b": None},
    "key-secret": {"b": None},
}


@pytest.fixture
def app(tmp_path):
    """The files of an application whose first choice of cluster is full."""

    def write(**spec):
        rules = policy(*SELECTED, placement={"clusterAffinities": groups("a", "b")}, **spec)
        return written(tmp_path / "app.yaml", *FLEET, *SELECTED, objects.secret("key"), rules)

    return write


def test_a_service_and_a_config_map_are_not_left_behind_by_a_fallback(cli, app):
    result = cli("schedule", "-f", app(propagateDeps=True), "-o", "json")
    assert (result.targets, result.err) == (TOGETHER, "")


def test_bindings_piped_from_render_follow_as_well(cli, app, tmp_path):
    (tmp_path / "bindings.yaml").write_text(cli("render", "-f", app(propagateDeps=True)).out)
    files = ("-f", written(tmp_path / "fleet.yaml", *FLEET), "-f", tmp_path / "bindings.yaml")
    assert cli("schedule", *files, "-o", "json").targets == TOGETHER
    cli("apply", *files)
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets == TOGETHER


def test_get_and_explain_name_the_parents_and_no_secret_data_is_stored(cli, app, sqlite_url, tmp_path):
    cli("apply", "-f", app(propagateDeps=True))
    cli("sync")
    listed = cli("get", "bindings")
    assert listed.row("w-service")[-5:] == ["a,b", "follows", "w-deployment", "to", "b"]
    assert listed.row("key-secret")[-3:] == ["b", "follows", "w-deployment"]
    assert "needed by default/w-deployment" in cli("explain", "key-secret").out
    stored = b"".join(file.read_bytes() for file in tmp_path.glob(f"{sqlite_url.rpartition('/')[2]}*"))
    assert (b"key-secret" in stored, b"password" in stored) == (True, False)


def test_without_the_flag_one_warning_and_one_note_tell_of_it(cli, app):
    warning, note = cli("schedule", "-f", app()).err.splitlines()
    assert "Deployment default/w could end up on a cluster without ConfigMap conf, Service w; set prop" in warning
    assert note.startswith("note: no policy selects these dependencies")
    assert note.endswith(": Secret default/key")


def test_pruning_takes_a_service_that_left_the_files_and_keeps_what_is_still_needed(cli, app, tmp_path):
    cli("apply", "-f", app(propagateDeps=True), "--set", "shop")
    cli("sync")
    rules = policy(*SELECTED, placement={"clusterAffinities": groups("a", "b")}, propagateDeps=True)
    fewer = written(tmp_path / "fewer.yaml", WEB, objects.config_map("conf"), rules)
    cli("apply", "-f", fewer, "--set", "shop", "--prune", "--warnings-as-errors")
    cli("sync")
    assert TOGETHER.keys() - cli("get", "bindings", "-o", "json").targets.keys() == {"w-service"}
    assert "configured" not in cli("apply", "-f", fewer, "--set", "shop", "--prune").out
