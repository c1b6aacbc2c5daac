"""A stored object that cannot be decoded is shown as such, shortens no list, and can be replaced or deleted."""

import pytest

from placement.store import tables
from tests.api.serving import BINDINGS, CLUSTERS, TABLE, damage, names
from tests.api.test_consumers import argo, flux, listed
from tests.builders import EQUAL, binding, cluster

EAST = cluster("east", 16, labels={"env": "prod"}, apiEndpoint="https://east.example", region="eu")
WEB = binding("web", 4, 1, EQUAL)

either_kind = pytest.mark.parametrize(
    ("table", "collection", "original"),
    [(tables.clusters, CLUSTERS, EAST), (tables.bindings, BINDINGS, WEB)],
    ids=["cluster", "binding"],
)


@pytest.fixture
def api(each_api):
    each_api.apply(EAST, cluster("west", 16), WEB, binding("worker", 2, 1, EQUAL))
    each_api.settle()
    return each_api


def is_unreadable(document):
    return any(condition["type"] == "Unreadable" for condition in document["status"].get("conditions", ()))


@either_kind
def test_lists_tables_and_watches_show_it_among_the_others(api, table, collection, original):
    before = names(api.get(collection).json())
    damage(api.store, table, original.key.name)

    listing = api.get(collection).json()
    assert names(listing) == before
    assert [is_unreadable(item) for item in listing["items"]] == [True, False]
    rows = api.get(collection, headers=TABLE).json()["rows"]
    assert ["Unreadable" in row["cells"][:3] for row in rows] == [True, False]
    with api.watch(collection) as events:
        assert [is_unreadable(next(events)["object"]) for _ in before] == [True, False]


@either_kind
def test_only_a_whole_manifest_replaces_it_and_nothing_moves(api, table, collection, original):
    before, path = listed(api), f"{collection}/{original.key.name}"
    damage(api.store, table, original.key.name)
    stand_in = api.get(path).json()

    assert api.put(path, json=stand_in).status_code == 409
    assert api.merge(path, {"status": None}).status_code == 409
    assert api.merge(f"{path}/status", {"status": {"conditions": []}}).status_code == 409

    manifest = original.document()
    manifest["metadata"]["resourceVersion"] = stand_in["metadata"]["resourceVersion"]
    assert api.put(path, json=manifest).status_code == 200
    api.settle()
    assert not is_unreadable(api.get(path).json())
    assert listed(api) == before


def test_kubectl_apply_is_refused_and_kubectl_replace_repairs_it(api, tmp_path):
    damage(api.store, tables.bindings, "web")
    manifest = WEB.encode().decode()
    assert "cannot be read" in api.kubectl(tmp_path, "apply", "-f", "-", given=manifest).stderr
    assert api.kubectl(tmp_path, "replace", "-f", "-", given=manifest).stdout.endswith("web replaced\n")
    assert not is_unreadable(api.get(f"{BINDINGS}/web").json())


@either_kind
def test_it_can_be_deleted(api, table, collection, original):
    path = f"{collection}/{original.key.name}"
    damage(api.store, table, original.key.name)
    assert api.delete(path, params={"gracePeriodSeconds": 0}).status_code == 200
    assert api.get(path).status_code == 404


def test_consumers_get_an_error_for_an_unreadable_binding_and_the_whole_list_for_others(api):
    others = listed(api, "worker")
    damage(api.store, tables.bindings, "web")
    api.settle()
    for refused in (argo(api), flux(api)):
        assert refused.status_code == 409
        assert "cannot be read" in refused.json()["message"]
    assert listed(api, "worker") == others


def test_consumers_still_get_the_target_on_an_unreadable_cluster(api):
    before = listed(api)
    damage(api.store, tables.clusters, "east")
    api.settle()
    assert listed(api) == before
    assert [each["cluster"] for each in before] == ["east", "west"]
