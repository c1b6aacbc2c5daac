"""An unreadable object is shown, and can be replaced or deleted, through the commands and through the API."""

import json

import pytest

from tests.api.serving import ALL_BINDINGS, ARGO, BINDINGS, CLUSTERS, TABLE, Api
from tests.builders import EQUAL, binding, cluster
from tests.service.test_unreadable import damage

WEB = binding("web", 4, 1, EQUAL)
FLEET = [cluster("a", 8), cluster("b", 8)]
EVENLY = [{"name": "a", "replicas": 2}, {"name": "b", "replicas": 2}]


@pytest.fixture
def damaged(sqlite_url):
    """A server whose cluster `a` and binding `web` cannot be decoded."""
    api = Api(sqlite_url)
    api.apply(*FLEET, WEB)
    api.settle()
    damage(api.store, "clusters", "a")
    damage(api.store, "bindings", "web")
    yield api
    api.shut_down()


def deployed(api):
    return api.post(ARGO, json={"input": {"parameters": {"namespace": "default", "binding": "web"}}})


def test_the_api_shows_it_everywhere_and_takes_only_a_whole_replacement(damaged):
    for path in (CLUSTERS, ALL_BINDINGS):
        assert damaged.get(path).json()["items"][0]["status"]["conditions"][-1]["type"] == "Unreadable"
        assert "Unreadable" in damaged.get(path, headers=TABLE).json()["rows"][0]["cells"]
        with damaged.stream("GET", path, params={"watch": "true"}) as watch:
            assert "Unreadable" in next(watch.iter_lines())
    assert 'placement_unreadable_objects{kind="Cluster"} 1' in damaged.get("/metrics").text
    assert deployed(damaged).status_code == 409

    for path, given in ((f"{CLUSTERS}/a", FLEET[0]), (f"{BINDINGS}/web", WEB)):
        stand_in = damaged.get(path).json()
        assert damaged.put(path, json=stand_in).status_code == 409
        assert damaged.merge(path, {"status": None}).status_code == 409
        metadata = given.metadata.replace(resource_version=stand_in["metadata"]["resourceVersion"])
        assert damaged.put(path, json=given.replace(metadata=metadata).document()).status_code == 200
    damaged.settle()
    assert damaged.get(f"{BINDINGS}/web").json()["spec"]["clusters"] == EVENLY
    assert len(deployed(damaged).json()["output"]["parameters"]) == 2
    assert 'placement_unreadable_objects{kind="Cluster"} 0' in damaged.get("/metrics").text


def test_the_api_deletes_it(damaged):
    for path in (f"{BINDINGS}/web", f"{CLUSTERS}/a"):
        assert damaged.delete(path).status_code == 200
        assert damaged.get(path).status_code == 404


def test_the_commands_show_it_and_apply_repairs_it(damaged, sqlite_url, run_cli, tmp_path):
    def run(*arguments):
        return run_cli(*arguments, env={"PLACEMENT_DATABASE_URL": sqlite_url})

    assert "Unreadable" in run("get", "clusters").stdout
    assert "Unreadable" in run("get", "bindings").stdout
    assert "only a stand-in" in run("cordon", "a").stderr
    assert "Traceback" not in run("sync").stderr

    manifest = tmp_path / "objects.json"
    manifest.write_text(json.dumps([each.document() for each in (*FLEET, WEB)]))
    assert run("apply", "-f", manifest).returncode == 0
    assert run("sync").returncode == 0
    assert json.loads(run("get", "binding", "web", "-o", "json").stdout)["spec"]["clusters"] == EVENLY
