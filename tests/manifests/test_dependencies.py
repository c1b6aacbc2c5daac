"""Which dependencies a rendered binding declares, which get a binding of their own, and what the user is told."""

import json

import pytest
import yaml

from tests.builders import EQUAL, binding, groups, on_only, spread
from tests.support import objects
from tests.support.applications import ingress, manifest, policy
from tests.support.objects import service

POD = yaml.safe_load("""
serviceAccountName: runner
imagePullSecrets: [{name: pull}]
initContainers:
  - {name: i, envFrom: [{configMapRef: {name: env-from}}, {secretRef: {name: env-from, optional: true}}]}
containers:
  - name: c
    env:
      - {name: A, valueFrom: {configMapKeyRef: {name: env, key: k}}}
      - {name: B, valueFrom: {secretKeyRef: {name: env, key: k}}}
      - {name: C, value: plain}
volumes:
  - {name: a, configMap: {name: volume}}
  - {name: b, secret: {secretName: volume}}
  - {name: c, projected: {sources: [{configMap: {name: projected}}, {secret: {name: projected}}]}}
  - {name: d, projected: {sources: [{configMap: {name: kube-root-ca.crt}}]}}
  - {name: e, azureFile: {secretName: azure}}
  - {name: f, csi: {driver: d, nodePublishSecretRef: {name: csi}}}
  - {name: g, persistentVolumeClaim: {claimName: data}}
""")
DRIVERS = ("cephfs", "cinder", "flexVolume", "rbd", "scaleIO", "iscsi", "storageos")
POD["volumes"] += [{"name": each.lower(), each: {"secretRef": {"name": each.lower()}}} for each in DRIVERS]
OF_POD = {
    "ServiceAccount runner",
    "PersistentVolumeClaim data",
    *(f"{kind} {name}" for kind in ("ConfigMap", "Secret") for name in ("env", "env-from", "volume", "projected")),
    *(f"Secret {name.lower()}" for name in ("pull", "azure", "csi", *DRIVERS)),
}
A_THEN_B = {"clusterAffinities": groups("a", "b")}


def mounting(kind="Deployment", replicas=2):
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    return objects.workload(kind, "web", replicas, volumes=volumes)


WEB = objects.workload("Deployment", "web", 2, volumes=[{"name": "v", "configMap": {"name": "conf"}}])
CONF, SERVICE, DATA = objects.config_map("conf"), service("web", app="web"), objects.claim("data")


@pytest.fixture
def load(read):
    return lambda *documents: read(json.dumps(documents), "in.json")


def by_name(loaded):
    return {each.metadata.name: each for each in loaded.objects}


def declared(loaded, position=0):
    return {f"{each.kind} {each.name}" for each in loaded.objects[position].spec.extensions.dependencies or ()}


def warnings(loaded):
    return [each.message for each in loaded.warnings]


@pytest.mark.parametrize(
    ("api", "spec"),
    [
        ("v1/Pod", POD),
        ("apps/v1/Deployment", {"template": {"spec": POD}}),
        ("apps/v1/DaemonSet", {"template": {"spec": POD}}),
        ("batch/v1/CronJob", {"jobTemplate": {"spec": {"template": {"spec": POD}}}}),
        ("apps.kruise.io/v1alpha1/CloneSet", {"template": {"spec": POD}}),
        ("ray.io/v1/RayCluster", {"headGroupSpec": {"template": {"spec": POD}}}),
        ("example.com/v1/Unknown", {"parts": [{"pod": {"spec": POD}}]}),
    ],
)
def test_a_workload_declares_all_that_its_pods_refer_to(load, api, spec):
    workload = manifest(api, "web", spec=spec)
    assert declared(load(workload, policy(workload, propagateDeps=True))) == OF_POD
    assert declared(load(workload, policy(workload))) == set()


def test_what_each_cluster_makes_for_itself_is_no_dependency(load):
    workload = mounting("StatefulSet")
    workload["spec"]["template"]["spec"]["serviceAccountName"] = "default"
    workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": DATA["spec"]}]
    [rendered] = load(workload, policy(workload, propagateDeps=True)).objects
    assert rendered.spec.extensions.dependencies is None


def test_unquoted_names_and_labels_count_and_misshapen_fields_name_nothing(read):
    text = """
{apiVersion: v1, kind: Pod, metadata: {name: web, labels: {track: 1.10}}, spec: {imagePullSecrets: 7, containers: [
  {envFrom: [{configMapRef: {name: 007}}, null, {secretRef: {name: {}}}, {secretRef: {name: ""}}], env: none}]}}
---
{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {track: 1.10}}}
---
{apiVersion: v1, kind: Service, metadata: {name: odd}, spec: {selector: [track]}}
---
"""
    both = policy(manifest("v1/Pod", "web"), SERVICE, service("odd"), propagateDeps=True)
    assert declared(read(text + json.dumps(both))) == {"ConfigMap 007", "Service web"}


def test_a_dependency_with_no_policy_is_attached_and_nothing_of_its_data_is_kept(load):
    workload = objects.workload("Deployment", "web", imagePullSecrets=[{"name": "pull"}, {"name": "later"}])
    secret = objects.secret("pull")
    secret["metadata"]["annotations"] = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(secret)}
    loaded = load(workload, secret, policy(workload, propagateDeps=True, conflictResolution="Overwrite"))
    assert by_name(loaded)["pull-secret"].spec.document() == {
        "resource": {"apiVersion": "v1", "kind": "Secret", "namespace": "default", "name": "pull"},
        "conflictResolution": "Overwrite",
        "extensions": {"attached": True},
    }
    assert "example" not in repr(loaded)
    assert (list(by_name(loaded)), loaded.warnings) == (["web-deployment", "pull-secret"], [])
    [absent] = loaded.notes
    assert absent.startswith("these dependencies are not in the files")
    assert absent.endswith(": Secret default/later")


def test_a_dependency_whose_binding_is_in_the_files_keeps_that_one(load):
    own = binding("conf", placement=on_only("c"))
    loaded = load(WEB, CONF, own.document(), policy(WEB, propagateDeps=True))
    assert (loaded.objects[1:], loaded.warnings, loaded.notes) == ([own], [], [])


def test_companions_follow_where_the_same_policy_places_them(load):
    def budget(name, selector):
        return manifest("policy/v1/PodDisruptionBudget", name, spec={"selector": selector})

    def autoscaler(name):
        target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        return manifest("autoscaling/v2/HorizontalPodAutoscaler", name, spec={"scaleTargetRef": target})

    is_web = {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}
    ours = [SERVICE, ingress("web", "web", "tls"), autoscaler("web"), budget("web", is_web), budget("all", {})]
    others = [service("api", app="api"), service("none"), service("more", app="web", tier="x"), budget("none", None)]
    others += [ingress("api", "api", "api-tls"), autoscaler("api")]
    elsewhere = service("elsewhere", app="web")
    files = [*ours, *others, elsewhere, service("unselected", app="web"), objects.secret("tls"), CONF]
    policies = [policy(WEB, *ours, *others, propagateDeps=True), policy(elsewhere, name="q", placement=on_only("c"))]
    loaded = load(WEB, *files, *policies)
    assert declared(loaded) == {
        "ConfigMap conf",
        "Service web",
        "Ingress web",
        "Secret tls",
        "HorizontalPodAutoscaler web",
        "PodDisruptionBudget web",
        "PodDisruptionBudget all",
    }
    assert (declared(loaded, 2), by_name(loaded)["tls-secret"].spec.only_follows) == ({"Secret tls"}, True)
    assert warnings(loaded) == [
        "Deployment default/web could end up on a cluster without Service elsewhere; "
        "to follow it, they must be placed by PropagationPolicy default/p too"
    ]
    assert load(WEB, *reversed(files), *policies).objects[0] == loaded.objects[0]


def test_a_stateful_set_takes_its_governing_service_and_those_of_single_pods(load):
    database = objects.workload("StatefulSet", "db")
    database["spec"]["serviceName"] = "peers"
    pod_name = "statefulset.kubernetes.io/pod-name"
    services = [service("peers"), service("first", **{pod_name: "db-0"}), service("other", **{pod_name: "db-x-0"})]
    loaded = load(database, *services, policy(database, *services, propagateDeps=True))
    assert declared(loaded) == {"Service peers", "Service first"}


def test_a_rollout_takes_the_deployment_whose_template_it_runs(load):
    source = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}
    rollout = manifest("argoproj.io/v1alpha1/Rollout", "web", spec={"replicas": 2, "workloadRef": source})
    loaded = load(rollout, WEB, CONF, policy(rollout, propagateDeps=True))
    assert declared(loaded) == {"Deployment web", "ConfigMap conf"}
    assert [each.spec.only_follows for each in loaded.objects] == [False, True, True]


def test_a_policy_can_list_further_dependencies(load):
    more = {"dependencies": [{"apiVersion": "example.com/v1", "kind": "Widget", "name": "w"}]}
    loaded = load(WEB, manifest("example.com/v1/Widget", "w"), policy(WEB, propagateDeps=True, extensions=more))
    assert (declared(loaded), loaded.objects[1].spec.only_follows) == ({"ConfigMap conf", "Widget w"}, True)


def test_dependencies_that_no_policy_selects_get_one_note_and_no_warning(load):
    files = [CONF, SERVICE, ingress("web", "web", "tls"), objects.secret("tls"), objects.config_map("unrelated")]
    loaded = load(WEB, *files, policy(WEB))
    assert warnings(loaded) == ["no policy matches ConfigMap default/unrelated, so it has no binding"]
    assert loaded.notes == [
        "no policy selects these dependencies, so they have no binding and must ship with their workloads: "
        "ConfigMap default/conf, Ingress default/web, Secret default/tls, Service default/web"
    ]


def labelled(**labels):
    return {"clusterAffinity": {"labelSelector": {"matchLabels": labels}}}


ONE = {"spreadConstraints": [spread("cluster", 1, 1)]}
TOLERANT = {"clusterTolerations": [{"key": "gpu", "operator": "Exists"}]}


@pytest.mark.parametrize(
    ("workloads", "dependencys", "apart"),
    [
        ({}, {}, False),
        (A_THEN_B, {}, False),
        (A_THEN_B, on_only("a", "b"), False),
        (A_THEN_B, A_THEN_B, True),
        (ONE, ONE, True),
        (ONE | on_only("a"), ONE | on_only("a"), False),
        (ONE | labelled(env="prod", geo="eu"), labelled(env="prod"), False),
        (labelled(env="prod"), labelled(env="prod", geo="eu"), True),
        (labelled(env="prod"), labelled(env="test"), True),
        (labelled(env="prod") | {"replicaScheduling": EQUAL}, labelled(env="prod"), False),
        (on_only("a"), labelled(env="prod"), True),
        (on_only("a"), {"clusterAffinity": {"exclude": ["b"]}}, False),
        ({}, {"clusterAffinity": {"exclude": ["b"]}}, True),
        (TOLERANT, {}, True),
        (TOLERANT, {"clusterTolerations": [{"operator": "Exists"}]}, False),
        ({}, {"spreadConstraints": [spread("region", 1)]}, True),
    ],
)
def test_without_the_flag_there_is_a_warning_only_where_they_could_be_apart(load, workloads, dependencys, apart):
    loaded = load(WEB, CONF, policy(WEB, placement=workloads), policy(CONF, name="q", placement=dependencys))
    expected = (
        "Deployment default/web could end up on a cluster without ConfigMap conf; "
        "set propagateDeps: true in PropagationPolicy default/p"
    )
    assert warnings(loaded) == [expected] * apart


def test_a_dependency_that_follows_only_another_workload_could_be_apart(load):
    api = WEB | {"metadata": {"name": "api"}}
    [warning] = warnings(load(WEB, api, CONF, policy(WEB, propagateDeps=True), policy(api, name="q")))
    assert warning.startswith("Deployment default/api could end up on a cluster without ConfigMap conf")


@pytest.mark.parametrize(
    ("workload", "spec", "told"),
    [
        (mounting(), {"placement": ONE}, None),
        (mounting(), {"placement": A_THEN_B}, None),
        (mounting(replicas=1), {"placement": {"replicaScheduling": EQUAL}}, None),
        (mounting(), {"placement": {"replicaScheduling": EQUAL}}, "each with its own empty copy"),
        (mounting(), {}, "no data is copied"),
        (mounting(), {"placement": ONE, "extensions": {"allowLeavingData": True}}, "pruning one deletes its data"),
        (mounting("DaemonSet"), {"placement": ONE}, "nothing keeps it with the data"),
        (mounting("DaemonSet"), {"placement": ONE, "extensions": {"holdsData": True}}, None),
        (mounting("DaemonSet"), {"placement": ONE, "extensions": {"move": "Allowed"}}, "pruning one deletes its data"),
    ],
)
def test_a_claim_is_never_copied_or_left_without_a_word(load, workload, spec, told):
    loaded = load(workload, DATA, policy(workload, propagateDeps=True, **spec))
    about_it = [line for line in (*warnings(loaded), *loaded.notes) if "PersistentVolumeClaim" in line]
    assert [told in line for line in about_it] == ([True] if told else [])
    assert by_name(loaded)["data-persistentvolumeclaim"].spec.only_follows
