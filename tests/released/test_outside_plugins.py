"""Plugins that were written for the first release, installed as a package, work through the real commands."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.builders import EQUAL, binding, cluster, spread

PLUGINS = {"Certified": {"label": "audited"}, "Licensed": {}, "Seats": {}, "Home": {}, "Green": {}}
ONE_CLUSTER = {"spreadConstraints": [spread("cluster", 1, 1)]}


def annotated(name, labels=None, **annotations):
    document = cluster(name, 16, labels=labels).document()
    document["metadata"]["annotations"] = annotations
    return document


def using(plugin, name, *arguments, home="", **spec):
    document = binding(name, *arguments, **spec).document()
    document["metadata"]["labels"] = {"uses": plugin, "home": home}
    return document


FLEET = [
    annotated("a", {"audited": "yes"}, seats="1"),
    annotated("b", licence="", seats="2"),
    annotated("c", green="90", seats="6"),
]
BINDINGS = [
    using("certified", "filtered", 1),
    using("licensed", "checked", 1),
    using("seats", "limited", 9, None, EQUAL),
    *(using("home", f"pinned-{name}", 1, home=name, placement=ONE_CLUSTER) for name in "abc"),
    *(using("green", f"scored-{number}", 1, placement=ONE_CLUSTER) for number in range(4)),
]
EXPECTED = {
    "filtered": {"a": 1},
    "checked": {"b": 1},
    "limited": {"a": 1, "b": 2, "c": 6},
    **{f"pinned-{name}": {name: 1} for name in "abc"},
    **{f"scored-{number}": {"c": 1} for number in range(4)},
}


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The variables under which `placement` finds the package, and a profile that names its plugins."""
    folder = tmp_path_factory.mktemp("outside")
    offline = ["--no-index", "--no-build-isolation", "--no-deps", "--disable-pip-version-check"]
    install = ["pip", "install", "--quiet", *offline, "--target", folder / "site", Path(__file__).with_name("outside")]
    subprocess.run([sys.executable, "-m", *install], check=True)
    (folder / "settings.yaml").write_text(json.dumps({"profiles": {"default": {"plugins": PLUGINS}}}))
    return {"PYTHONPATH": folder / "site", "PLACEMENT_CONFIG": folder / "settings.yaml"}


@pytest.fixture
def run(installed, run_cli, sqlite_url):
    def run_with_plugins(*arguments, given=()):
        files = ("-f", "-") if given else ()
        environment = installed | {"PLACEMENT_DATABASE_URL": sqlite_url}
        done = run_cli(*arguments, *files, env=environment, stdin=json.dumps({"kind": "List", "items": given}))
        assert done.returncode in (0, 1), done.stderr  # 1 says that a binding was left unplaced.
        return done.stdout

    return run_with_plugins


def targets(output):
    return {
        item["metadata"]["name"]: {each["name"]: each["replicas"] for each in item["spec"].get("clusters", ())}
        for item in json.loads(output)["items"]
    }


def test_each_kind_of_plugin_decides_under_schedule(run):
    assert targets(run("schedule", "-o", "json", given=FLEET + BINDINGS)) == EXPECTED


def test_each_kind_of_plugin_decides_under_sync_and_a_cluster_edit_wakes_its_bindings(run):
    run("apply", given=[*FLEET, *BINDINGS, using("seats", "waiting", 12, None, EQUAL)])
    run("sync")
    assert targets(run("get", "bindings", "-o", "json")) == EXPECTED | {"waiting": {}}
    assert "too few seats" in run("explain", "waiting", "-o", "json")

    # Only annotations change here, so nothing but the plugins' own reading of them can make the difference.
    run("apply", given=[annotated("c", green="90", seats="9", licence="")])
    run("sync")
    woken = {"checked": {"b": 1, "c": 1}, "waiting": {"a": 1, "b": 2, "c": 9}}
    assert targets(run("get", "bindings", "-o", "json")) == EXPECTED | woken

    run("apply", given=[annotated("b", {"audited": "yes"}, seats="2")])
    run("sync")
    woken |= {"checked": {"c": 1}, "filtered": {"a": 1, "b": 1}}
    assert targets(run("get", "bindings", "-o", "json")) == EXPECTED | woken
