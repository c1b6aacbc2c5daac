import random

import httpx
import pytest

from placement.api import lists
from placement.model.errors import UnavailableError
from placement.model.meta import Key
from placement.service import objects, paging
from tests.api.serving import ALL_BINDINGS, BINDINGS, CLUSTERS, TABLE, labelled, names, prune
from tests.builders import EQUAL, binding, cluster


def test_selectors_choose_by_label_name_and_namespace(each_api):
    each_api.apply(labelled("a", 1, env="prod"), labelled("b", 1, env="dev"), labelled("c", 1, "shop"))
    for params, expected in (
        ({}, "abc"),
        ({"labelSelector": "env=prod"}, "a"),
        ({"labelSelector": "env notin (prod)"}, "bc"),
        ({"labelSelector": "!env"}, "c"),
        ({"fieldSelector": "metadata.name=b"}, "b"),
        ({"fieldSelector": "metadata.name!=b,metadata.namespace==default"}, "a"),
    ):
        assert names(each_api.get(ALL_BINDINGS, params=params).json()) == list(expected), params
    assert names(each_api.get(BINDINGS).json()) == ["a", "b"]
    assert names(each_api.get(BINDINGS, params={"fieldSelector": "metadata.namespace=shop"}).json()) == []


def test_bad_list_options_are_refused_by_name(api):
    for params, named in (
        ({"labelSelector": "env in prod"}, "label selector"),
        ({"labelSelector": ",".join("a" * 65)}, "at most 64"),
        ({"fieldSelector": "spec.replicas=1"}, "metadata.name"),
        ({"labelSelector": "size>big"}, "whole number"),
        ({"continue": "nonsense"}, "continue"),
        ({"resourceVersion": "abc"}, "resourceVersion"),
    ):
        refused = api.get(BINDINGS, params=params)
        assert refused.status_code == 400, params
        assert named in refused.json()["message"]


def test_a_list_cannot_start_at_another_revision(api):
    api.apply(cluster("a"))
    assert api.get(CLUSTERS, params={"resourceVersion": 999}).json()["reason"] == "Expired"
    assert api.get(CLUSTERS, params={"resourceVersion": 1, "resourceVersionMatch": "Exact"}).status_code == 410
    assert names(api.get(CLUSTERS, params={"resourceVersion": 1}).json()) == ["a"]


@pytest.mark.parametrize("selector", ["", "tier=gold"])
def test_pages_show_the_first_pages_revision_whatever_is_written_between_them(each_api, selector):
    chance = random.Random(5)
    keys = [
        Key(namespace, name) for namespace in ("a", "a-b", "b") for name in ("w", "w-1", "w.2", "w1", "x", "y", "z")
    ]

    def write(key):
        tier = chance.choice(["gold", "gold", "tin"])
        each_api.apply(labelled(key.name, chance.randrange(1000), key.namespace, tier=tier))

    for key in chance.sample(keys, 15):
        write(key)
    for limit in (1, 2, 3, 5):
        whole = each_api.get(ALL_BINDINGS, params={"labelSelector": selector}).json()
        items, token = [], ""
        while token is not None:
            params = {"labelSelector": selector, "limit": limit, "continue": token}
            page = each_api.get(ALL_BINDINGS, params=params).json()
            assert page["metadata"]["resourceVersion"] == whole["metadata"]["resourceVersion"]
            assert len(page["items"]) <= limit
            items += page["items"]
            token = page["metadata"].get("continue")
            for key in chance.sample(keys, 3):
                write(key)
            objects.delete(each_api.store, [("ResourceBinding", key)], "test")
        assert items == whole["items"]


def test_a_page_keeps_an_object_whose_earlier_version_the_log_has_dropped(api):
    api.apply(cluster("a"), cluster("b"), cluster("c"))
    prune(api.store)
    token = api.get(CLUSTERS, params={"limit": 1}).json()["metadata"]["continue"]
    api.apply(cluster("b", region="eu"))
    api.delete(f"{CLUSTERS}/c")
    assert names(api.get(CLUSTERS, params={"continue": token}).json()) == ["b", "c"]
    prune(api.store)
    assert api.get(CLUSTERS, params={"continue": token}).json()["reason"] == "Expired"


def test_a_list_with_no_limit_is_whole(api, monkeypatch):
    monkeypatch.setattr(lists, "_STREAMED_PAGE", 2)
    api.apply(*map(cluster, "abcde"))
    listing = api.get(CLUSTERS, params={"fieldSelector": "metadata.name!=a,metadata.name!=b"}).json()
    assert (listing["kind"], names(listing)) == ("ClusterList", ["c", "d", "e"])
    assert "continue" not in listing["metadata"]
    assert len(api.get(CLUSTERS, headers=TABLE).json()["rows"]) == 5


def test_a_list_that_fails_midway_does_not_look_whole(api, monkeypatch):
    def first_page_only(store, selection, limit, position=None, read=paging.page):
        if position:
            raise UnavailableError("gone")
        return read(store, selection, 1)

    api.apply(*map(cluster, "ab"))
    monkeypatch.setattr(paging, "page", first_page_only)
    with pytest.raises(httpx.RemoteProtocolError):
        api.get(CLUSTERS)


def test_a_table_shows_the_result(api):
    api.apply(cluster("a", region="eu"), cluster("b"), cluster("c", ready=False), binding("web", 4, None, EQUAL))
    api.settle()

    def rows(path, **params):
        table = api.get(path, headers=TABLE, params=params).json()
        columns = [column["name"] for column in table["columnDefinitions"]]
        return [dict(zip(columns, row["cells"], strict=True)) | row.get("object", {}) for row in table["rows"]]

    [web] = rows(f"{BINDINGS}/web")
    assert (web["Scheduled"], web["Replicas"], web["Clusters"]) == ("True", 4, "a=2,b=2")
    assert web["kind"] == "PartialObjectMetadata"
    assert rows(BINDINGS, includeObject="Object")[0]["spec"]["replicas"] == 4
    assert [(row["Ready"], row["Region"]) for row in rows(CLUSTERS)] == [("True", "eu"), ("True", ""), ("False", "")]


def test_kubectl_shows_an_overcommitted_binding_after_the_other_columns(api, tmp_path):
    api.apply(cluster("a", 4), binding("web", 4, 1), binding("settings"))
    api.settle()
    api.apply(binding("web", 4, 8))
    api.settle()
    printed = api.kubectl(tmp_path, "get", "rb").stdout
    header, settings, web = (line.split() for line in printed.splitlines())
    assert header == ["NAME", "SCHEDULED", "REASON", "REPLICAS", "CLUSTERS", "AGE", "CONDITIONS"]
    assert (web[:5], web[-1]) == (["web", "True", "Success", "4", "a=4"], "Overcommitted")
    assert "Overcommitted" not in settings
