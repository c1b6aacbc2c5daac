import re
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from sqlalchemy import text

from placement.api import consumers
from placement.service import maintenance
from tests.api.serving import ARGO, BINDINGS, CLUSTERS
from tests.builders import EQUAL, binding, cluster, component, component_set
from tests.support.programs import ROOT


def argo(api, name="web", namespace="default"):
    parameters = {"namespace": namespace, "binding": name}
    return api.post(ARGO, json={"applicationSetName": "set", "input": {"parameters": parameters}})


def flux(api, name="web", namespace="default", **more):
    return api.get("/flux/inputs", params={"namespace": namespace, "binding": name} | more)


def listed(api, name="web"):
    """What both routes say, which must be the same."""
    parameters = argo(api, name).json()["output"]["parameters"]
    assert flux(api, name).json() == {"inputs": [{"id": each["cluster"]} | each for each in parameters]}
    return parameters


def test_each_target_comes_with_its_address_labels_and_replicas(each_api):
    first = cluster("a", labels={"env": "prod"}, apiEndpoint="https://a.example", provider="aws", region="eu")
    each_api.apply(first, cluster("b"), binding("web", 4, None, EQUAL))
    each_api.settle()
    one, other = listed(each_api)
    assert one == {
        "cluster": "a",
        "apiEndpoint": "https://a.example",
        "provider": "aws",
        "region": "eu",
        "labels": {"env": "prod"},
        "state": "Active",
        "replicas": 2,
    }
    assert (other["cluster"], other["labels"], other["replicas"]) == ("b", {}, 2)


def test_an_autoscaled_workload_and_a_plain_resource_get_no_replica_count(api):
    api.apply(cluster("a"), binding("web", 2, extensions={"autoscaled": True}), binding("config"), binding("idle", 0))
    api.settle()
    assert [listed(api, name)[0].get("replicas") for name in ("web", "config", "idle")] == [None, None, 0]


def test_a_set_of_components_has_no_count_and_is_left_out_where_it_was_preempted(api):
    parts = component("head", 1, 1), component("worker", 2, 3)
    api.apply(cluster("a", 8), component_set("web", *parts))
    api.settle()
    assert [(each["cluster"], "replicas" in each) for each in listed(api)] == [("a", False)]
    api.apply(binding("urgent", 1, 4, EQUAL, priority=9, extensions={"preemptionPolicy": "PreemptLowerPriority"}))
    api.settle()
    assert listed(api) == []


def test_a_set_that_karmada_placed_with_no_count_is_listed_where_it_runs(api):
    parts = component("head", 1, 1), component("worker", 2, 3)
    api.apply(cluster("a", 8, used=8), cluster("b", 80), component_set("web", *parts, clusters=[{"name": "a"}]))
    api.settle()
    assert [(each["cluster"], each["state"]) for each in listed(api)] == [("a", "Active")]


def test_a_draining_target_stays_listed_beside_its_replacement(api):
    api.apply(cluster("a"), binding("web", 2, None, EQUAL))
    api.settle()
    api.apply(cluster("b"))
    maintenance.set_maintenance(api.store, api.settings, ["a"], "Draining", "test")
    api.settle()
    found = [(each["cluster"], each["state"], each["replicas"]) for each in listed(api)]
    assert found == [("a", "Draining", 2), ("b", "Active", 2)]


def test_what_would_be_an_empty_or_shorter_list_is_an_error(api):
    api.apply(cluster("a"), cluster("b"), binding("nowhere", 1, match={"no": "such"}))
    api.settle()
    api.apply(binding("new", 1), binding("web", 2, on={"a": 1, "b": 1}))
    api.delete(f"{CLUSTERS}/b", params={"gracePeriodSeconds": 0})
    for name, code, cause in (
        ("unknown", 404, "not found"),
        ("new", 409, "not been decided"),
        ("nowhere", 409, "NoClusterFit"),
        ("web", 409, "do not exist: b"),
    ):
        for refused in (argo(api, name), flux(api, name)):
            assert refused.status_code == code
            assert cause in refused.json()["message"]
    assert "ClusterResourceBinding" in argo(api, "web", "").json()["message"]
    assert "input.parameters.binding" in api.post(ARGO, json={"input": {"parameters": {}}}).json()["message"]


def test_flux_gets_an_error_in_place_of_a_list_that_it_would_cut(api, monkeypatch):
    fleet = [f"c{index}" for index in range(101)]
    api.apply(*map(cluster, fleet), binding("web", 101, on=dict.fromkeys(fleet, 1)))
    assert flux(api).status_code == 422
    assert len(flux(api, limit=101).json()["inputs"]) == 101
    monkeypatch.setattr(consumers, "FLUX_MAX_BYTES", 1000)
    assert flux(api, limit=101).status_code == 413


def test_a_source_that_fails_gives_an_error_and_never_an_empty_list(postgres, postgres_url, serve, eventually):
    """User case argo-cd 18480."""
    api = serve(postgres_url)
    api.apply(cluster("a"), binding("web", 2, on={"a": 2}))
    before = listed(api)
    postgres.stop()
    for failed in (argo(api), flux(api)):
        assert failed.status_code == 503
        assert "database" in failed.json()["message"]
    postgres.start()
    eventually(lambda: argo(api).is_success)
    assert listed(api) == before


def test_a_result_of_150_clusters_is_read_whole_while_it_changes(each_api):
    """User case ocm 1346."""
    api, sides = each_api, {side: [f"{side}-{index:03}" for index in range(150)] for side in ("east", "west")}
    api.apply(*(cluster(name, labels={"side": side}) for side, fleet in sides.items() for name in fleet))
    api.apply(binding("web", 1, match={"side": "east"}))
    api.settle()
    results = [dict.fromkeys(sides["east"], 1), dict.fromkeys(sides["west"], 2)]

    def move():
        for side, replicas in (("west", 2), ("east", 1), ("west", 2)):
            api.apply(binding("web", replicas, match={"side": side}))
            api.settle()

    def read():
        entries = [argo(api).json()["output"]["parameters"], flux(api, limit=300).json()["inputs"]]
        active = [{each["cluster"]: each["replicas"] for each in one if each["state"] == "Active"} for one in entries]
        stored = api.get(f"{BINDINGS}/web").json()["spec"]["clusters"]
        return [*active, {each["name"]: each["replicas"] for each in stored}]

    mover = threading.Thread(target=move)
    mover.start()
    seen = []
    while mover.is_alive():
        seen += read()
    assert all(result in results for result in seen)
    assert read() == [results[1]] * 3


def in_view(api, columns):
    with api.store.read() as tx:
        return sorted(map(tuple, tx.execute(text(f"SELECT {columns} FROM placements"))))


def divided_job(name, **fields):
    return binding(name, 3, None, EQUAL, api="batch/v1/Job", extensions={"completions": 10}, **fields)


def test_each_cluster_gets_its_share_of_a_jobs_completions(each_api):
    each_api.apply(*(cluster(name, apis=["batch/v1/Job"]) for name in "ab"), divided_job("web"))
    each_api.settle()
    assert sorted((each["replicas"], each["completions"]) for each in listed(each_api)) == [(1, 3), (2, 7)]
    assert in_view(each_api, "replicas, completions, indivisible") == [(1, 3, False), (2, 7, False)]


def test_a_set_of_components_gets_no_replica_count(api):
    parts = [{"name": "head", "replicas": 1}, {"name": "workers", "replicas": 4}]
    api.apply(cluster("a"), binding("web", api="apps/v1/Deployment", components=parts))
    api.settle()
    assert ["replicas" in each for each in listed(api)] == [False]
    assert in_view(api, "replicas, completions, indivisible") == [(1, None, True)]


def example(api, file):
    """An example's objects by kind, once there is a binding for each example to ask about."""
    api.apply(cluster("a", apis=["apps/v1/Deployment", "batch/v1/Job", "v1/ConfigMap"]))
    api.apply(binding("web-deployment", 2, namespace="shop"), binding("web-config-configmap", namespace="shop"))
    api.apply(divided_job("import-job", namespace="shop"))
    api.settle()
    return {each["kind"]: each for each in yaml.safe_load_all((ROOT / "config/consumers" / file).read_text())}


@pytest.mark.parametrize(
    ("file", "counts"),
    [("argocd", {"replicas"}), ("argocd-job", {"replicas", "completions"}), ("argocd-dependency", set())],
)
def test_the_argo_cd_examples_ask_for_what_the_route_gives(api, file, counts):
    application_set = example(api, f"{file}.yaml")["ApplicationSet"]["spec"]
    asked = {"applicationSetName": "web", "input": application_set["generators"][0]["plugin"]["input"]}
    [parameters] = api.post(ARGO, json=asked).json()["output"]["parameters"]
    templates = str(application_set["template"]) + application_set.get("templatePatch", "")
    assert {"cluster", *counts} <= set(re.findall(r"\{\{[^}]*? \.(\w+)", templates)) <= parameters.keys()


@pytest.mark.parametrize(("file", "counts"), [("flux", {"replicas"}), ("flux-job", {"replicas", "completions"})])
def test_the_flux_examples_ask_for_what_the_route_gives(api, file, counts):
    resources = example(api, f"{file}.yaml")
    provider = resources["ResourceSetInputProvider"]["spec"]
    url = urlsplit(provider["url"])
    [inputs] = api.get(f"{url.path}?{url.query}").json()["inputs"]
    used = re.findall(r"inputs\.(\w+)", resources["ResourceSet"]["spec"]["resourcesTemplate"])
    assert {"cluster", *counts} <= set(used) <= inputs.keys()
    assert parse_qs(url.query)["limit"] == [str(provider["filter"]["limit"])]
