"""The manual's examples work as they are printed."""

import json
import re
import subprocess
import sys

import pytest
import yaml

import placement
import placement.plugin
from placement.model.binding import BindingSpec, BindingStatus
from placement.model.cluster import ClusterSpec, ClusterStatus
from tests.builders import EQUAL, binding, cluster, groups
from tests.support.programs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def page(name):
    return (ROOT / "docs" / name).read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def test_the_example_plugin_works_when_installed_as_its_own_package(tmp_path, run_cli):
    source, site = tmp_path / "source", tmp_path / "site"
    source.mkdir()
    for name, text in re.findall(r"`([\w.]+)`:\n\n```\w+\n(.*?)```", page("plugins.md"), re.DOTALL):
        (source / name).write_text(text)
    subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", "--target", site, source], check=True)

    label = "example.com/jurisdiction"
    web = binding("web", on={"unlabelled": 0})
    fleet = [
        cluster("paris", labels={label: "eu"}),
        cluster("ohio", labels={label: "us"}),
        cluster("unlabelled"),
        cluster("new"),
    ]
    objects = [*fleet, web.replace(metadata=web.metadata.replace(labels={label: "eu"}))]
    (tmp_path / "input.json").write_text(json.dumps({"kind": "List", "items": [each.document() for each in objects]}))
    arguments = ["schedule", "-f", tmp_path / "input.json", "--config", source / "settings.yaml", "-o", "json"]
    done = run_cli(*arguments, env={"PYTHONPATH": str(site)})
    assert json.loads(done.stdout)["items"][0]["spec"]["clusters"] == [{"name": "paris"}, {"name": "unlabelled"}]


def test_the_python_example_places_the_example_workloads(capsys, monkeypatch):
    monkeypatch.chdir(ROOT)
    exec(blocks("plugins.md", "python")[0], {})
    assert "shop/orders-db-statefulset Success {'eu-west': 3}" in capsys.readouterr().out


@pytest.mark.parametrize("module", [placement, placement.plugin])
def test_every_exported_name_exists(module):
    assert all(getattr(module, name) is not None for name in module.__all__)


def test_the_yaml_examples_are_valid():
    extensions, inventory = map(yaml.safe_load, blocks("extensions.md", "yaml"))
    assert binding("web", 4, 1, EQUAL, **extensions).spec.extensions.volume_claims
    assert cluster("a", **inventory).status.extensions.inventory.storage.bound_claims
    assert cluster("a", **yaml.safe_load(blocks("capacity.md", "yaml")[0])["spec"]).spec.extensions.node_pools
    returning = yaml.safe_load(blocks("failover.md", "yaml")[0])["spec"]
    assert binding("web", placement={"clusterAffinities": groups("a")}, **returning).spec.extensions.fail_back
    settings = placement.Settings(**yaml.safe_load(blocks("scheduling.md", "yaml")[0]))
    assert placement.schedule([cluster("a"), binding("web")], settings, profile="cautious")[0].spec.held == {"a": 0}


@pytest.mark.parametrize("model", [BindingSpec, BindingStatus, ClusterSpec, ClusterStatus])
def test_every_extension_field_is_listed(model):
    fields = model.model_fields["extensions"].annotation.model_fields.values()
    assert [each.alias for each in fields if not re.search(rf"[`.]{each.alias}\b", page("extensions.md"))] == []


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_every_link_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", path.read_text()):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_example_application_is_placed_as_printed(tmp_path, run_cli):
    (tmp_path / "shop.yaml").write_text(blocks("applications.md", "yaml")[0])
    done = run_cli("schedule", "-f", ROOT / "config/examples/fleet.yaml", "-f", tmp_path / "shop.yaml")
    assert (done.stdout, done.stderr) == (blocks("applications.md", "text")[0].partition("\n")[2], "")


def test_the_example_explanation_is_as_printed(tmp_path, run_cli):
    fleet = cluster("a", 51, labels={"env": "prod"}), cluster("b", 80, labels={"env": "staging"})
    objects = [*fleet, binding("web", 40, 2, EQUAL, match={"env": "prod"})]
    (tmp_path / "all.json").write_text(json.dumps([each.document() for each in objects]))
    done = run_cli("explain", "web", "-f", tmp_path / "all.json")
    assert done.stdout == blocks("explaining.md", "text")[0].partition("\n")[2]
