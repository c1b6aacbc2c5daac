"""Server-side apply, mostly through the real kubectl."""

import json

import pytest

from tests.api.serving import BINDINGS, CLUSTERS, bearer
from tests.builders import binding, cluster, quota

WEB = f"{BINDINGS}/web"
APPLY = {"Content-Type": "application/apply-patch+yaml"}
FAILS_OVER = {"failover": {"cluster": {"purgeMode": "Gracefully"}}}


def web(replicas=2, labels=None, **spec):
    document = binding("web", replicas, 1, **spec).document()
    return document | {"metadata": document["metadata"] | {"labels": labels or {}}}


def only(**spec):
    return {key: web()[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": "web"}, "spec": spec}


def apply(api, document, manager="ci", path=WEB, headers=None, **params):
    params["fieldManager"] = manager
    return api.patch(path, content=json.dumps(document), headers=APPLY | (headers or {}), params=params)


@pytest.fixture
def kubectl(api, tmp_path):
    def run(document, *options):
        return api.kubectl(tmp_path, "apply", *options, "-f", "-", given=json.dumps(document))

    return run


def test_kubectl_creates_changes_and_removes_fields_and_keeps_the_targets(api, kubectl):
    api.apply(cluster("a", 9))
    assert kubectl(web(2, {"env": "prod", "old": "x"}, **FAILS_OVER), "--server-side").returncode == 0
    api.settle()
    before = api.revision()
    assert kubectl(web(2, {"env": "prod", "old": "x"}, **FAILS_OVER), "--server-side").stderr == ""
    assert api.revision() == before

    assert kubectl(web(3, {"env": "prod"}), "--server-side").stderr == ""
    stored = api.get(WEB).json()
    assert (stored["metadata"]["labels"], stored["spec"]["replicas"]) == ({"env": "prod"}, 3)
    assert ("failover" in stored["spec"], stored["spec"]["clusters"]) == (False, [{"name": "a", "replicas": 2}])


def test_kubectl_takes_over_from_its_client_side_apply(api, kubectl):
    assert kubectl(web(2, **FAILS_OVER)).returncode == 0
    assert kubectl(web(3), "--server-side").stderr == ""
    stored = api.get(WEB).json()
    assert (stored["spec"]["replicas"], "failover" in stored["spec"]) == (3, False)


def test_a_field_that_a_patch_changed_is_a_conflict_until_it_is_forced(api, kubectl):
    kubectl(web(2), "--server-side")
    api.merge(WEB, {"spec": {"replicas": 7}})
    refused = kubectl(web(3), "--server-side")
    assert (refused.returncode, ".spec.replicas" in refused.stderr) == (1, True)
    assert kubectl(web(3), "--server-side", "--force-conflicts").returncode == 0
    assert api.get(WEB).json()["spec"]["replicas"] == 3


def test_two_managers_each_keep_their_fields(api):
    assert apply(api, web(2, **FAILS_OVER)).status_code == 201
    assert apply(api, only(replicas=2, schedulePriority={"priority": 5}), "scaler").status_code == 200
    assert 'conflict with "ci": .spec.replicas' in apply(api, only(replicas=9), "scaler").json()["message"]

    without_replicas = web()
    del without_replicas["spec"]["replicas"]
    spec = apply(api, without_replicas).json()["spec"]
    assert (spec["replicas"], spec["schedulePriority"], "failover" in spec) == (2, {"priority": 5}, False)
    spec = apply(api, only(replicas=9), "scaler").json()["spec"]
    assert (spec["replicas"], "schedulePriority" in spec) == (9, False)


def test_an_empty_mapping_is_a_field_and_leaves_the_keys_of_others(api):
    apply(api, web(failover={"cluster": {}}))
    apply(api, only(**FAILS_OVER), "tuner")
    assert apply(api, web(failover={"cluster": {}})).json()["spec"]["failover"] == FAILS_OVER["failover"]
    assert apply(api, only(), "tuner").json()["spec"]["failover"] == {"cluster": {}}
    assert "failover" not in apply(api, web()).json()["spec"]


def test_what_a_plain_write_set_stays_when_a_manager_that_repeated_it_gives_it_up(api):
    api.apply(binding("web", 5, 1, failover={"cluster": {}}))
    assert apply(api, only(replicas=5, **FAILS_OVER)).status_code == 200
    spec = apply(api, only()).json()["spec"]
    assert (spec["replicas"], spec["failover"]) == (5, {"cluster": {}})


def test_an_export_does_not_bring_a_deleted_object_back(api):
    api.apply(binding("web", 2))
    export = api.get(WEB).json()
    api.delete(WEB)
    assert (apply(api, export).status_code, api.get(WEB).status_code) == (409, 404)


def test_a_dry_run_writes_nothing(api):
    assert apply(api, web(), dryRun="All").status_code == 201
    assert api.get(WEB).status_code == 404


def test_a_declared_cluster_applies_its_status_and_loses_no_label(api):
    api.apply(cluster("a", 4, labels={"env": "prod"}))
    stored = apply(api, cluster("a", 8).document(), path=f"{CLUSTERS}/a/status").json()
    assert stored["status"]["resourceSummary"]["allocatable"] == {"cpu": "8"}
    assert stored["metadata"]["labels"] == {"env": "prod"}


@pytest.mark.parametrize(
    ("document", "manager", "code", "cause"),
    [
        (web(), "", 400, "fieldManager"),
        ([], "ci", 400, "apiVersion and a kind"),
        (only() | {"spec": 3}, "ci", 422, "spec"),
        (only(replicaz=3), "ci", 422, "spec.replicaz"),
        (only(replicaz=None, resource="x"), "ci", 422, "spec.resource"),
        (only() | {"sepc": {}}, "ci", 422, "sepc"),
        (only() | {"metadata": {"name": "web", "lables": {"a": "b"}}}, "ci", 422, "lables"),
        (only() | {"metadata": {"name": "other"}}, "ci", 400, "but the path says"),
        (only() | {"metadata": {"name": "web", "resourceVersion": "999"}}, "ci", 409, "has been modified"),
        (only() | {"kind": "Cluster"}, "ci", 400, "must be ResourceBinding"),
    ],
)
def test_what_is_wrong_is_named_and_changes_nothing(api, document, manager, code, cause):
    api.apply(binding("web", 2, 1))
    before = api.revision()
    refused = apply(api, document, manager)
    assert (refused.status_code, cause in refused.json()["message"], api.revision()) == (code, True, before)


def test_a_team_has_no_more_rights_than_by_other_writes(serve):
    api = serve(require_tokens=True)
    api.apply(cluster("a", 99), quota(cpu=4))
    team = bearer(api.token("team", "writer", "default"))
    assert apply(api, web(9, on={"a": 9}), headers=team).status_code == 403
    assert apply(api, web(2), headers=team).status_code == 201
    assert apply(api, web(2, extensions={"preemptionPolicy": "PreemptLowerPriority"}), headers=team).status_code == 403
