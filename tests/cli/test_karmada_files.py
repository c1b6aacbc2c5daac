"""Files that were written for released versions of Karmada, or exported from them, and others that kubectl takes."""

import json
from pathlib import Path

import pytest
import yaml

from tests.builders import EQUAL, cluster, weights

WEB = {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "default", "name": "web"}
SEEN_BY_KARMADA = {"uid": "0b6c7d52-5b1e-4f0a-9d57-3f1c2a7e8d90", "resourceVersion": "4711"}
NOT_READY = {"key": "cluster.karmada.io/not-ready", "operator": "Exists", "effect": "NoExecute"}
FIVE_MINUTES = {"tolerationSeconds": 300}
DEPLOYMENT = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web"},
    "spec": {"replicas": 2, "template": {"spec": {"containers": [{"resources": {"requests": {"cpu": 1}}}]}}},
}


def member(name, **spec):
    return cluster(name, 8, apis=("apps/v1/Deployment", "apps/v1/ReplicaSet", "v1/Service"), **spec).document()


def policy(api_version="apps/v1", kind="Deployment", **spec):
    return {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "PropagationPolicy",
        "metadata": {"name": "p"},
        "spec": {"resourceSelectors": [{"apiVersion": api_version, "kind": kind}], "placement": {}, **spec},
    }


def binding(version="v1alpha2", resource=None, metadata=None, **spec):
    return {
        "apiVersion": f"work.karmada.io/{version}",
        "kind": "ResourceBinding",
        "metadata": {"name": "web", **(metadata or {})},
        "spec": {"resource": WEB | (resource or {}), **spec},
    }


def on(**replicas):
    """Targets as Go writes them, with no count where it is 0."""
    return [{"name": name, "replicas": count} if count else {"name": name} for name, count in replicas.items()]


@pytest.fixture(params=["yaml", "json"])
def run(request, cli):
    """Runs a command on these documents, saved in each format in turn."""

    def run_on(command, *documents, status=0):
        dump = yaml.safe_dump_all if request.param == "yaml" else json.dumps
        Path(f"in.{request.param}").write_text(dump(documents))
        return cli(command, "-f", f"in.{request.param}", *(() if command == "apply" else ("-o", "json")), status=status)

    return run_on


def only(result):
    (item,) = result.json["items"]
    return item


@pytest.mark.parametrize(("old", "new"), [("Graciously", "Gracefully"), ("Immediately", "Directly")])
def test_a_purge_mode_may_have_its_former_name(run, old, new):
    failover = {"application": {"decisionConditions": {"tolerationSeconds": 60}, "purgeMode": old}}
    placed = run("schedule", member("a"), DEPLOYMENT, policy(failover=failover))
    assert placed.targets == {"web-deployment": {"a": 2}}
    assert only(placed)["spec"]["failover"]["application"]["purgeMode"] == new

    task = {"fromCluster": "b", "purgeMode": old}
    spec = only(run("render", binding(failover={"cluster": {"purgeMode": old}}, gracefulEvictionTasks=[task])))["spec"]
    assert spec["failover"]["cluster"]["purgeMode"] == spec["gracefulEvictionTasks"][0]["purgeMode"] == new


@pytest.mark.parametrize(
    ("resource", "listed", "expected"),
    [
        ({}, on(a=0), {"a": None}),
        ({"replicas": 3}, on(a=3, b=3), {"a": 3, "b": 3}),
        ({"replicas": 3}, on(b=0), {"b": 3}),
        ({"replicas": 5}, on(a=4, b=1), {"a": 4, "b": 1}),
        ({"replicas": 10}, on(a=4, b=1), {"a": 8, "b": 2}),
        ({"replicas": 3}, [], {"a": 3, "b": 3, "c": 3}),
        (SEEN_BY_KARMADA, on(a=0), {"a": 0}),
    ],
)
def test_a_v1alpha1_binding_stays_on_the_clusters_that_it_lists(run, resource, listed, expected):
    placed = run("schedule", *map(member, "abc"), binding("v1alpha1", resource, clusters=listed))
    assert (placed.targets, placed.err) == ({"web": expected}, "")
    assert only(placed)["apiVersion"] == "work.karmada.io/v1alpha2"


def test_a_v1alpha1_binding_follows_the_placement_that_karmada_recorded_and_counts_its_requests(run):
    def recording(text):
        metadata = {"annotations": {"policy.karmada.io/applied-placement": text}}
        return binding("v1alpha1", {"replicas": 6, "resourcePerReplicas": {"cpu": "2"}}, metadata)

    recorded = json.dumps({"replicaScheduling": weights(a=5, b=1)})
    assert run("schedule", *map(member, "abc"), recording(recorded)).targets == {"web": {"a": 4, "b": 2}}
    assert "applied-placement: must be a placement, as JSON" in run("render", recording("{"), status=2).err
    assert "applied-placement: spread: unknown field" in run("render", recording('{"spread": 1}'), status=2).err


def test_a_fault_in_a_v1alpha1_binding_is_named_by_its_own_field(run):
    errors = run("render", binding("v1alpha1", {"replicas": -1}, placement={}), status=2).err
    assert "spec.resource.replicas: must be greater than or equal to 0" in errors
    assert "spec.placement: v1alpha1 has no such field; write the binding as work.karmada.io/v1alpha2" in errors


def test_a_toleration_with_only_an_effect_accepts_the_taints_of_that_effect_that_have_no_value(run):
    fleet = [
        member("a"),
        member("bare", taints=[{"key": "any", "effect": "NoSchedule"}]),
        member("valued", taints=[{"key": "any", "value": "x", "effect": "NoSchedule"}]),
        member("evicting", taints=[{"key": "any", "effect": "NoExecute"}]),
    ]
    placed = run("schedule", *fleet, DEPLOYMENT, policy(placement={"clusterTolerations": [{"effect": "NoSchedule"}]}))
    assert (placed.targets, placed.err) == ({"web-deployment": {"a": 2, "bare": 2}}, "")


def test_a_value_beside_exists_is_not_compared_and_gets_a_warning(run):
    tainted = member("a", taints=[{"key": "k", "value": "x", "effect": "NoSchedule"}])
    rules = {"clusterTolerations": [{"key": "k", "operator": "Exists", "value": "y"}]}
    placed = run("schedule", tainted, DEPLOYMENT, policy(placement=rules))
    assert placed.targets == {"web-deployment": {"a": 2}}
    assert "spec.placement.clusterTolerations[0].value: has no effect" in placed.err


def test_a_pod_cannot_have_a_toleration_that_kubernetes_would_refuse(run):
    pod = {"containers": [{}], "tolerations": [{"effect": "NoSchedule"}]}
    refused = run("render", DEPLOYMENT | {"spec": {"template": {"spec": pod}}}, policy(), status=2)
    assert "spec.template.spec.tolerations[0]: a toleration with no key needs operator Exists" in refused.err


def test_a_namespace_on_a_cluster_is_dropped(run):
    placed = run("schedule", member("a") | {"metadata": {"name": "a", "namespace": "fleet"}}, DEPLOYMENT, policy())
    assert (placed.targets, placed.err) == ({"web-deployment": {"a": 2}}, "")


def test_a_namespace_on_any_other_cluster_scoped_object_is_dropped(run):
    def stamped(document, kind, name):
        return document | {"kind": kind, "metadata": {"name": name, "namespace": "fleet"}}

    rbac = "rbac.authorization.k8s.io/v1"
    documents = [
        stamped({"apiVersion": rbac}, "ClusterRole", "reader"),
        stamped(policy(rbac, "ClusterRole"), "ClusterPropagationPolicy", "p"),
        stamped(binding(), "ClusterResourceBinding", "new"),
        stamped(binding("v1alpha1"), "ClusterResourceBinding", "old"),
    ]
    items = run("render", *documents).json["items"]
    assert [(item["kind"], item["metadata"]["name"], item["metadata"].get("namespace")) for item in items] == [
        ("ClusterResourceBinding", name, None) for name in ("reader-clusterrole", "new", "old")
    ]


def test_a_service_with_a_repeated_key_is_placed(cli):
    service = "apiVersion: v1\nkind: Service\nmetadata: {name: w}\nspec:\n  type: ClusterIP\n  type: ClusterIP\n---\n"
    Path("in.yaml").write_text(service + yaml.safe_dump_all([member("a"), policy("v1", "Service")]))
    placed = cli("schedule", "-f", "in.yaml", "-o", "json")
    assert (placed.targets, placed.err) == ({"w-service": {"a": None}}, "")


@pytest.mark.parametrize(
    "export",
    [
        {"resource": SEEN_BY_KARMADA, "clusters": on(a=0)},
        {"metadata": {"labels": {"propagationpolicy.karmada.io/permanent-id": "7"}}, "clusters": on(a=0)},
        {"resource": SEEN_BY_KARMADA | {"kind": "ReplicaSet"}, "clusters": on(a=3)},
        {"replicaRequirements": {"resourceRequest": {"cpu": "1"}}, "clusters": on(a=0)},
        {"components": [{"name": "main"}], "clusters": on(a=0)},
        {"components": [{"name": "head"}, {"name": "worker"}], "clusters": on(a=0)},
    ],
)
def test_an_export_that_was_scaled_to_0_stays_a_workload_with_0(run, export):
    placed = run("schedule", member("a"), member("b"), binding(placement={"replicaScheduling": EQUAL}, **export))
    assert (placed.targets, placed.err) == ({"web": {"a": 0}}, "")


def test_scaling_to_0_in_karmada_and_exporting_again_scales_the_stored_binding(run, cli):
    rules = {"replicaScheduling": EQUAL}
    run(
        "apply",
        member("a"),
        member("b"),
        binding(resource=SEEN_BY_KARMADA, placement=rules, replicas=1, clusters=on(a=1)),
    )
    run("apply", binding(resource=SEEN_BY_KARMADA, placement=rules))
    cli("sync")
    assert cli("get", "bindings", "-o", "json").targets == {"web": {"a": 0}}


@pytest.mark.parametrize(
    "document",
    [
        binding(placement={}),
        binding(placement={}, metadata={"uid": "ours", "resourceVersion": "3"}),
        binding(placement={}, resource=SEEN_BY_KARMADA | {"kind": "ReplicaSet"}),
        binding(placement={}, resource=SEEN_BY_KARMADA | {"apiVersion": "v1", "kind": "Service"}),
        binding(resource=SEEN_BY_KARMADA, requiredBy=[{"name": "parent", "clusters": on(a=1)}]),
    ],
    ids=["written by hand", "stored here", "not counted by every version", "no workload", "a dependency"],
)
def test_a_missing_count_is_not_taken_for_0_where_it_may_mean_something_else(run, document):
    rendered = run("render", document)
    assert ("replicas" in only(rendered)["spec"], rendered.err) == (False, "")


def test_a_binding_that_lacks_its_count_or_its_placement_gets_a_warning(run):
    assert "spec.replicas: is missing" in run("render", binding(placement={"replicaScheduling": EQUAL})).err
    assert "spec.placement: is missing" in run("render", binding(resource=SEEN_BY_KARMADA, replicas=2)).err


def test_a_field_that_would_bear_on_placement_and_has_no_effect_gets_a_warning(run):
    lazy = run("render", DEPLOYMENT, policy(activationPreference="Lazy"))
    assert "spec.activationPreference: has no effect" in lazy.err
    components = [{"name": "head", "replicas": 1}, {"name": "worker", "replicas": 4}]
    assert "spec.replicas: has no effect" in run("render", binding(replicas=5, components=components)).err


def test_a_workload_that_was_skipped_is_named_when_that_leaves_its_policy_with_none(run):
    refused = run("render", DEPLOYMENT | {"metadata": {"generateName": "web-"}}, policy(), status=2)
    assert "Deployment skipped: it has only a generateName" in refused.err


@pytest.mark.parametrize(
    ("toleration", "failover", "warns"),
    [
        (NOT_READY | FIVE_MINUTES, None, True),
        (NOT_READY | FIVE_MINUTES, {"application": {}}, True),
        (NOT_READY | FIVE_MINUTES | {"key": "cluster.karmada.io/unreachable"}, None, True),
        ({"operator": "Exists"} | FIVE_MINUTES, None, True),
        (NOT_READY | FIVE_MINUTES, {"cluster": {}}, False),
        (NOT_READY, None, False),
        (NOT_READY | FIVE_MINUTES | {"key": "maintenance"}, None, False),
    ],
)
def test_a_time_limit_on_an_outage_without_cluster_failover_gets_one_warning(run, toleration, failover, warns):
    rules = {"placement": {"clusterTolerations": [toleration]}, "failover": failover}
    other = DEPLOYMENT | {"metadata": {"name": "other"}}
    assert run("render", DEPLOYMENT, other, policy(**rules)).err.count("will not fail over") == warns

    said = run("render", *(binding(metadata={"name": name}, replicas=1, **rules) for name in "xyz")).err
    assert said.count("will not fail over") == said.count("the same goes for 2 more") == warns
