import contextlib
import http.client
import json

import pytest
import yaml

from placement.api import limits
from placement.model.meta import Key
from placement.service import objects
from tests.api.serving import BINDINGS, CLUSTERS, WORK, names
from tests.builders import binding, cluster

WEB = f"{BINDINGS}/web"


def test_an_object_is_created_read_replaced_and_deleted(each_api):
    created = each_api.post(BINDINGS, json=binding("web", 2).document())
    assert created.status_code == 201
    stored = each_api.get(WEB).json()
    assert stored == created.json()

    stored["spec"]["replicas"] = 3
    replaced = each_api.put(WEB, json=stored).json()
    assert (replaced["spec"]["replicas"], replaced["metadata"]["generation"]) == (3, 2)

    assert each_api.put(WEB, json=stored).json()["reason"] == "Conflict"
    assert each_api.post(BINDINGS, json=binding("web", 2).document()).json()["reason"] == "AlreadyExists"
    assert each_api.delete(WEB).json()["status"] == "Success"
    gone = each_api.get(WEB)
    assert (gone.status_code, gone.json()["kind"], gone.json()["reason"]) == (404, "Status", "NotFound")
    assert objects.history(each_api.store, Key("default", "web"))[-1].actor == "api"


def test_no_write_hands_a_binding_to_the_same_name_and_kind_in_another_group(api):
    api.apply(binding("web", api="v1/Service"))
    stored = api.get(WEB).json()
    other = {"resource": stored["spec"]["resource"] | {"apiVersion": "serving.knative.dev/v1"}}
    replaced = api.put(WEB, json=stored | {"spec": other})
    patched = api.patch(WEB, json={"spec": other}, headers={"Content-Type": "application/merge-patch+json"})
    assert (replaced.status_code, patched.status_code) == (422, 422)
    assert "would lose it" in patched.json()["message"]
    assert api.get(WEB).json() == stored


def test_a_cluster_scoped_binding_has_its_own_path(api):
    document = binding("role").document() | {"kind": "ClusterResourceBinding", "metadata": {"generateName": "role-"}}
    name = api.post(f"{WORK}/clusterresourcebindings", json=document).json()["metadata"]["name"]
    assert name.startswith("role-")
    assert names(api.get(f"{WORK}/clusterresourcebindings").json()) == [name]
    assert names(api.get(f"{WORK}/resourcebindings").json()) == []


def test_a_body_may_be_yaml(api):
    text = yaml.safe_dump(cluster("a", labels={"env": "prod"}).document())
    assert api.post(CLUSTERS, content=text, headers={"Content-Type": "application/yaml"}).status_code == 201


def test_a_body_may_be_written_for_a_released_version_of_karmada(api):
    stamped = cluster("a").document() | {"metadata": {"name": "a", "namespace": "fleet"}}
    assert "namespace" not in api.post(CLUSTERS, json=stamped).json()["metadata"]

    resource = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "resourceVersion": "7"}
    spec = {"resource": resource, "clusters": [{"name": "a"}]}
    old = {"apiVersion": "work.karmada.io/v1alpha1", "kind": "ResourceBinding", "metadata": {"name": "web"}}
    created = api.post(BINDINGS, json=old | {"spec": spec}).json()
    assert (created["apiVersion"], created["spec"]["replicas"]) == ("work.karmada.io/v1alpha2", 0)

    rules = {
        "failover": {"application": {"purgeMode": "Immediately"}},
        "placement": {"clusterTolerations": [{"effect": "NoExecute", "tolerationSeconds": 300}]},
    }
    patched = api.merge(WEB, {"spec": rules})
    assert patched.json()["spec"]["failover"]["application"]["purgeMode"] == "Directly"
    assert "will not fail over" in patched.headers["Warning"]


def test_every_wrong_field_is_a_cause(api):
    document = binding("web", 2).document()
    document["spec"] |= {"replicas": -1, "placement": {"clusterAfinity": {}}}
    refused = api.post(BINDINGS, json=document)
    causes = {cause["field"]: cause["message"] for cause in refused.json()["details"]["causes"]}
    assert (refused.status_code, refused.json()["reason"]) == (422, "Invalid")
    assert causes.keys() == {"spec.replicas", "spec.placement.clusterAfinity"}
    assert "did you mean clusterAffinity?" in causes["spec.placement.clusterAfinity"]


def test_the_body_must_be_the_object_that_the_path_names(api):
    api.apply(binding("web", 2))
    before = api.revision()
    assert api.post(BINDINGS, json=binding("db", namespace="other").document()).status_code == 400
    assert api.post(BINDINGS, json=cluster("a").document()).status_code == 400
    assert api.put(WEB, json=binding("db").document()).status_code == 400
    assert api.merge(WEB, {"metadata": {"namespace": "other"}}).status_code == 400
    [cause] = api.put(WEB, json=binding("web", 3).document()).json()["details"]["causes"]
    assert cause["field"] == "metadata.resourceVersion"
    assert api.revision() == before


def test_a_merge_patch_sets_and_removes(api):
    api.apply(cluster("a", labels={"env": "dev", "old": "yes"}))
    patched = api.merge(f"{CLUSTERS}/a", {"metadata": {"labels": {"env": "prod", "old": None}}})
    assert patched.json()["metadata"]["labels"] == {"env": "prod"}
    assert api.merge(f"{CLUSTERS}/a", {"metadata": {"resourceVersion": "1"}}).status_code == 409


def test_a_json_patch_applies_whole_or_not_at_all(api):
    api.apply(binding("web", 2))
    scale = {"op": "replace", "path": "/spec/replicas", "value": 5}
    for wrong in (
        {"op": "test", "path": "/spec/replicas", "value": 2},
        {"op": "remove", "path": "/spec/nothing"},
        {"op": "add", "path": "/spec/replicas/deeper", "value": 1},
        {"op": "copy", "path": "/spec/a"},
        {"op": "add", "path": 7, "value": 1},
        {"op": ["add"], "path": ""},
        {"op": "replace", "path": "", "value": 3},
    ):
        assert api.operate(WEB, [scale, wrong]).status_code == 422, wrong
    assert api.operate(WEB, scale).status_code == 400
    assert api.get(WEB).json()["spec"]["replicas"] == 2
    assert api.operate(WEB, [scale]).json()["spec"]["replicas"] == 5


@pytest.mark.parametrize("media_type", ["application/strategic-merge-patch+json", "application/apply-patch+cbor"])
def test_other_patch_types_are_refused_by_name(api, media_type):
    refused = api.patch(WEB, content="{}", headers={"Content-Type": media_type})
    assert refused.status_code == 415
    assert "application/merge-patch+json" in refused.json()["message"]


def test_the_status_route_changes_only_the_status(api):
    api.apply(cluster("a", 4))
    patch = {"spec": {"region": "eu"}, "status": {"resourceSummary": {"allocatable": {"cpu": "9"}}}}
    patched = api.merge(f"{CLUSTERS}/a/status", patch).json()
    assert patched["status"]["resourceSummary"]["allocatable"] == {"cpu": "9"}
    assert "region" not in patched["spec"]
    assert patched["metadata"]["generation"] == 1


def test_a_field_that_the_scheduler_owns_is_ignored_with_a_warning(api):
    api.apply(binding("web", 2, on={"a": 2}))
    patched = api.merge(WEB, {"spec": {"clusters": [{"name": "b", "replicas": 2}]}})
    assert patched.json()["spec"]["clusters"] == [{"name": "a", "replicas": 2}]
    assert patched.headers["warning"].startswith('299 - "spec.clusters is ignored')


def test_a_dry_run_never_writes(each_api):
    each_api.apply(binding("web", 2))
    stored, before, dry = each_api.get(WEB).json(), each_api.revision(), {"dryRun": "All"}
    assert each_api.post(BINDINGS, json=binding("db").document(), params=dry).status_code == 201
    assert each_api.merge(WEB, {"spec": {"replicas": 9}}, params=dry).json()["spec"]["replicas"] == 9
    assert each_api.put(WEB, json=stored | {"spec": binding("web", 7).spec.document()}, params=dry).status_code == 200
    assert each_api.delete(WEB, params=dry).status_code == 200
    assert each_api.request("DELETE", WEB, json={"dryRun": ["All"]}).status_code == 200
    # A misspelt dry run must not become a real one.
    assert each_api.delete(WEB, params={"dryRun": "true"}).status_code == 400
    assert each_api.request("DELETE", WEB, json={"dryrun": ["All"]}).status_code == 400
    assert (each_api.get(BINDINGS).json()["items"], each_api.revision()) == ([stored], before)


def test_a_delete_heeds_preconditions_and_needs_force_for_a_cluster_in_use(api):
    api.apply(cluster("a"), binding("web", 2, on={"a": 2}))
    assert api.request("DELETE", WEB, json={"preconditions": {"uid": "another"}}).status_code == 409
    assert "default/web" in api.delete(f"{CLUSTERS}/a").json()["message"]
    assert api.request("DELETE", f"{CLUSTERS}/a", json={"gracePeriodSeconds": 0}).status_code == 200


def test_bodies_beyond_the_limits_are_refused(api):
    api.apply(binding("web", 2))
    large = b" " * (limits.BODY_BYTES + 1)
    assert api.post(BINDINGS, content=large).status_code == 413
    assert api.post(BINDINGS, content=iter([large])).status_code == 413
    assert "nested" in api.post(BINDINGS, content='{"a":' * 5000 + "1" + "}" * 5000).json()["message"]
    assert "twice" in api.post(BINDINGS, content='{"kind": "a", "kind": "b"}').json()["message"]
    assert api.post(BINDINGS, content=b"\xff{").status_code == 400

    doubling = [{"op": "copy", "from": "/spec", "path": f"/spec/copy{index}"} for index in range(60)]
    assert api.operate(WEB, doubling).status_code == 413
    assert api.operate(WEB, [{"op": "test", "path": "/kind", "value": "ResourceBinding"}] * 1001).status_code == 413
    deep = json.loads('{"a":' * 90 + "{}" + "}" * 90)
    deepening = [{"op": "add", "path": "/a" * (90 * index + 1), "value": deep} for index in range(4)]
    assert "nested" in api.operate(WEB, deepening).json()["message"]

    half = "x" * (limits.BODY_BYTES // 2)
    assert api.merge(WEB, {"metadata": {"annotations": {"one": half}}}).status_code == 200
    assert api.merge(WEB, {"metadata": {"annotations": {"two": half}}}).status_code == 413


def test_a_body_that_never_arrives_is_given_up(api, monkeypatch):
    monkeypatch.setattr(limits, "BODY_SECONDS", 0.05)
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", api.server.port, timeout=60)) as connection:
        connection.request("POST", BINDINGS, headers={"Content-Length": "10"})
        assert connection.getresponse().status == 408


def test_unknown_paths_and_methods_get_a_status(api):
    assert api.get("/apis/apps/v1/deployments").json()["reason"] == "NotFound"
    assert api.get(f"{BINDINGS}/no%00such").json()["reason"] == "NotFound"
    assert api.put(BINDINGS).json()["reason"] == "MethodNotAllowed"
