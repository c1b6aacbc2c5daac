import re
import threading
from urllib.parse import parse_qs, urlsplit

import pytest
import yaml
from sqlalchemy import text

from placement.api import consumers
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.service import maintenance
from placement.store import bindings, targets
from tests.api.serving import ARGO, BINDINGS, CLUSTERS
from tests.builders import DUPLICATED, EQUAL, attached, binding, cluster, component, component_set, needing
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


def by_cluster(api, *fields):
    return {each["cluster"]: tuple(each.get(field) for field in fields) for each in listed(api)}


def store(api, given):
    """Store a binding as a scheduler would have left it, and make its clusters."""
    api.apply(*map(cluster, given.listed))
    with api.store.write() as tx:
        bindings.put(tx, [(None, BindingState.as_given(given))])


def moving(**must_run):
    """A status with a move under way."""
    counts = [{"cluster": name, "replicas": count} for name, count in must_run.items()]
    began = "2025-01-01T00:00:00Z"
    return {"extensions": {"moving": {"since": began, "progressedAt": began, "targets": counts}}}


def draining(**replicas):
    return {"gracefulEvictionTasks": [{"fromCluster": name, "replicas": count} for name, count in replicas.items()]}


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
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "replicasPath": "/spec/replicas",
        "replicas": 2,
        "desiredReplicas": 2,
    }
    assert (other["cluster"], other["labels"], other["replicas"]) == ("b", {}, 2)


def test_an_autoscaled_workload_and_a_plain_resource_get_no_replica_count(api):
    api.apply(cluster("a"), binding("web", 2, extensions={"autoscaled": True}), binding("config"), binding("idle", 0))
    api.settle()
    entries = [listed(api, name)[0] for name in ("web", "config", "idle")]
    assert [each.get("replicas") for each in entries] == [None, None, 0]
    assert [each.get("desiredReplicas") for each in entries] == [None, None, 0]
    assert [each.get("minReplicas") for each in entries] == [2, None, None]


def test_during_a_move_replicas_is_what_must_run_and_the_decision_is_beside_it(api):
    on = {"a": 2, "b": 4, "c": 2}
    store(api, binding("web", 8, None, EQUAL, on=on, status=moving(a=5, b=0), **draining(d=1, e=None)))
    assert by_cluster(api, "state", "replicas", "desiredReplicas") == {
        "a": ("Active", 5, 2),
        "b": ("Active", 0, 4),
        "c": ("Active", 2, 2),
        "d": ("Draining", 1, 0),
        "e": ("Draining", None, 0),
    }


def test_a_set_of_components_is_listed_only_where_it_must_run_now(api):
    parts = component("head", 1, 1), component("worker", 2, 3)
    store(api, component_set("web", *parts, on={"a": 0, "b": 1}, status=moving(a=1, b=0), **draining(c=None)))
    assert by_cluster(api, "state", "desiredReplicas", "replicasPath") == {
        "a": ("Active", None, None),
        "c": ("Draining", None, None),
    }


ADOPTED = {"status": {"extensions": {"adoptedGeneration": 1}}}


@pytest.mark.parametrize(
    ("minimum", "strategy", "on", "fields", "expected"),
    [
        pytest.param(4, EQUAL, {"a": 3, "b": 1}, {}, [3, 1], id="its share"),
        pytest.param(4, EQUAL, {"a": 2, "b": 0}, {}, [2, 1], id="never below 1"),
        pytest.param(4, DUPLICATED, {"a": 4, "b": 2}, {}, [4, 2], id="duplicated, and preempted on b"),
        pytest.param(
            4, EQUAL, {"a": 2, "b": 2}, {"status": moving(b=12)} | draining(c=1, d=None), [2, 12, 1, None], id="moving"
        ),
        pytest.param(4, EQUAL, {"a": 10, "b": 10, "c": 4}, ADOPTED, [2, 1, 1], id="adopted"),
        pytest.param(12, EQUAL, {"a": 10, "b": 10, "c": 4}, ADOPTED, [5, 5, 2], id="adopted, in proportion"),
        pytest.param(2, EQUAL, {"a": 10, "b": 10, "c": 4}, ADOPTED, [1, 1, 1], id="adopted, on many clusters"),
        pytest.param(6, EQUAL, {"a": 2, "b": 1}, ADOPTED, [4, 2], id="adopted below its minimum"),
        pytest.param(4, DUPLICATED, {"a": 10, "b": 3}, ADOPTED, [4, 4], id="adopted and duplicated"),
        pytest.param(4, EQUAL, {"a": 10, "b": 10, "c": 4}, {}, [2, 1, 1], id="live counts after a failed decision"),
        pytest.param(4, DUPLICATED, {"a": 10, "b": 4}, {}, [4, 4], id="the same, duplicated"),
    ],
)
def test_an_autoscaler_gets_a_minimum_for_each_cluster(api, minimum, strategy, on, fields, expected):
    store(api, binding("web", minimum, None, strategy, on=on, extensions={"autoscaled": True}, **fields))
    entries = listed(api)
    assert [each.get("minReplicas") for each in entries] == expected
    assert not any("replicas" in each for each in entries)


def test_each_kind_says_where_its_count_belongs_if_that_is_known(serve, sqlite_url):
    described = {
        "Pool.example.com": {"replicas_path": ".spec.groups.0.size"},
        "Listed.example.com": {"replicas_path": "spec.sizes.0"},
        "Labelled.example.com": {"replicas_path": "spec.labels.example.com/size"},
        "Annotated.example.com": {"replicas_path": "metadata.annotations.size"},
        "ReplicaSet.apps": {"replicas_path": "spec.size"},
    }
    paths = {
        "apps/v1/StatefulSet": "/spec/replicas",
        "batch/v1/Job": "/spec/parallelism",
        "batch/v1/CronJob": "/spec/jobTemplate/spec/parallelism",
        "argoproj.io/v1alpha1/Rollout": "/spec/replicas",
        "example.com/v1/Pool": "/spec/groups/0/size",
        "apps/v1/ReplicaSet": "/spec/size",
        "v1/Pod": None,
        "batch.volcano.sh/v1alpha1/Job": None,
        "example.com/v1/Unknown": None,
        "example.com/v1/Listed": None,
        "example.com/v1/Labelled": None,
        "example.com/v1/Annotated": None,
    }
    api = serve(sqlite_url, workload_kinds=described)
    api.apply(cluster("a"), *(binding(f"w{index}", 1, api=kind, on={"a": 1}) for index, kind in enumerate(paths)))
    entries = [listed(api, f"w{index}")[0] for index in range(len(paths))]
    assert {f"{each['apiVersion']}/{each['kind']}": each.get("replicasPath") for each in entries} == paths
    assert {each["replicas"] for each in entries} == {1}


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


def finish(api, name, *clusters):
    """Record what the collector does when it sees a Job end."""
    key = Key("default", name)
    with api.store.write() as tx:
        rows = bindings.states(tx, [key])[key].targets
        targets.put(tx, [(key, each, rows[each]._replace(finished=True)) for each in clusters])


def place_on_a_and_b(api, *given):
    api.apply(*(cluster(name, apis=["apps/v1/Deployment", "batch/v1/Job", "v1/ConfigMap"]) for name in "ab"), *given)
    api.settle()


def delete_cluster(api, name):
    assert api.delete(f"{CLUSTERS}/{name}", params={"gracePeriodSeconds": 0}).is_success


def job(name, **fields):
    return binding(name, 2, None, EQUAL, api="batch/v1/Job", **fields)


def clusters_of(api, name):
    return [each["cluster"] for each in listed(api, name)]


def test_a_job_is_left_out_on_a_deleted_cluster_where_it_has_finished(each_api):
    api = each_api
    place_on_a_and_b(api, job("done"), job("half"))
    finish(api, "done", "a", "b")
    finish(api, "half", "a")
    assert clusters_of(api, "done") == ["a", "b"]

    delete_cluster(api, "b")
    assert clusters_of(api, "done") == ["a"]
    assert "do not exist: b" in argo(api, "half").json()["message"]

    delete_cluster(api, "a")
    assert [argo(api, "done").status_code, flux(api, "done").status_code] == [409, 409]


def test_a_dependency_is_left_out_on_a_deleted_cluster_once_all_its_parents_have_finished_there(api):
    plain = binding("outer", **needing("inner"))
    follows = plain.spec.extensions.replace(attached=True)
    outer = plain.replace(spec=plain.spec.replace(placement=None, extensions=follows))
    parents = job("one", **needing("outer", "own")), job("two", **needing("outer"))
    place_on_a_and_b(api, *parents, outer, attached("inner"), binding("own"))
    assert clusters_of(api, "inner") == ["a", "b"]
    delete_cluster(api, "b")

    finish(api, "one", "b")
    finish(api, "two", "a")
    assert [argo(api, name).status_code for name in ("outer", "inner", "own")] == [409, 409, 409]

    finish(api, "two", "b")
    assert [clusters_of(api, name) for name in ("outer", "inner")] == [["a"], ["a"]]
    assert argo(api, "own").status_code == 409  # Its own placement chose b, and it has not been decided since.

    finish(api, "one", "a")
    api.settle()
    assert [clusters_of(api, name) for name in ("outer", "inner", "own")] == [["a"], ["a"], ["a"]]


def example(api, file):
    """An example's objects by kind, once there is a binding for each example to ask about."""
    api.apply(cluster("a", apis=["apps/v1/Deployment", "batch/v1/Job", "v1/ConfigMap"]))
    api.apply(binding("web-deployment", 2, namespace="shop"), binding("web-config-configmap", namespace="shop"))
    api.apply(divided_job("job"), binding("autoscaled", 2, extensions={"autoscaled": True}))
    api.settle()
    return {each["kind"]: each for each in yaml.safe_load_all((ROOT / "config/consumers" / file).read_text())}


def fields_of_other_workloads(api):
    return listed(api, "job")[0].keys() | listed(api, "autoscaled")[0].keys()


PATCHED_FROM = {"kind", "replicasPath", "replicas", "completions", "minReplicas"}


@pytest.mark.parametrize(("file", "needed"), [("argocd", PATCHED_FROM), ("argocd-dependency", set())])
def test_the_argo_cd_examples_ask_for_what_the_route_gives(api, file, needed):
    application_set = example(api, f"{file}.yaml")["ApplicationSet"]["spec"]
    asked = {"applicationSetName": "web", "input": application_set["generators"][0]["plugin"]["input"]}
    [parameters] = api.post(ARGO, json=asked).json()["output"]["parameters"]
    templates = str(application_set["template"]) + application_set.get("templatePatch", "")
    used = set(re.findall(r"\{\{[^}]*? \.(\w+)", templates))
    assert {"cluster", *needed} <= used <= parameters.keys() | fields_of_other_workloads(api)


def test_the_flux_example_asks_for_what_the_route_gives(api):
    resources = example(api, "flux.yaml")
    provider = resources["ResourceSetInputProvider"]["spec"]
    url = urlsplit(provider["url"])
    [inputs] = api.get(f"{url.path}?{url.query}").json()["inputs"]
    used = set(re.findall(r"inputs\.(\w+)", resources["ResourceSet"]["spec"]["resourcesTemplate"]))
    assert {"cluster", *PATCHED_FROM} <= used <= inputs.keys() | fields_of_other_workloads(api)
    assert parse_qs(url.query)["limit"] == [str(provider["filter"]["limit"])]


def test_the_flux_example_waits_for_its_provider_and_looks_again_often(api):
    resources = example(api, "flux.yaml")
    resource_set, provider = resources["ResourceSet"], resources["ResourceSetInputProvider"]["metadata"]["name"]
    assert [(each["name"], each["ready"]) for each in resource_set["spec"]["dependsOn"]] == [(provider, True)]
    assert resource_set["metadata"]["annotations"]["fluxcd.controlplane.io/reconcileEvery"] == "1m"
