"""Workloads and policies become bindings."""

import pytest
import yaml

from placement.propagation.kinds import WorkloadKind

POD = {"containers": [{"name": "main", "resources": {"requests": {"cpu": "500m"}}}]}
BY_KIND = {"apiVersion": "apps/v1", "kind": "Deployment"}
BY_LABEL = BY_KIND | {"labelSelector": {"matchLabels": {"app": "web"}}}
BY_NAME = BY_KIND | {"name": "web"}


def manifest(api, name="web", metadata=None, **fields):
    version, _, kind = api.rpartition("/")
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}


def deployment(pod=None, api="apps/v1/Deployment", metadata=None, **spec):
    spec = {"replicas": 3, "template": {"spec": POD | (pod or {})}} | spec
    return manifest(api, metadata={"labels": {"app": "web"}} | (metadata or {}), spec=spec)


def policy(name="p", *selectors, cluster=False, metadata=None, **spec):
    kind = "ClusterPropagationPolicy" if cluster else "PropagationPolicy"
    spec = {"resourceSelectors": list(selectors or [BY_KIND]), "schedulerName": name} | spec
    return manifest(f"policy.karmada.io/v1alpha1/{kind}", name, metadata, spec=spec)


def policy_for(resource, **spec):
    return policy("p", {"apiVersion": resource["apiVersion"], "kind": resource["kind"]}, cluster=True, **spec)


def priority_class(name, value, **fields):
    return manifest("scheduling.k8s.io/v1/PriorityClass", name, value=value, **fields)


def autoscaler(api="autoscaling/v2/HorizontalPodAutoscaler", target=BY_NAME, **spec):
    return manifest(api, spec={"scaleTargetRef": target, "maxReplicas": 20, **spec})


@pytest.fixture
def render(read):
    return lambda *documents, **options: read(yaml.safe_dump_all(documents), **options)


@pytest.fixture
def spec_of(render):
    def only_spec(*documents, **options):
        (binding,) = render(*documents, **options).objects
        return binding.spec

    return only_spec


@pytest.fixture
def problems(refused):
    return lambda *documents, **options: "\n".join(refused(yaml.safe_dump_all(documents), **options))


CONTESTS = {
    "a name over a label": (policy("z", BY_NAME), policy("a", BY_LABEL)),
    "a label over a kind": (policy("z", BY_LABEL), policy("a", BY_KIND)),
    "a priority over a name": (policy("z", BY_KIND, priority=1), policy("a", BY_NAME)),
    "no priority over a negative one": (policy("z", BY_KIND), policy("a", BY_NAME, priority=-1)),
    "a namespaced policy over any cluster one": (policy("z"), policy("a", BY_NAME, cluster=True, priority=9)),
    "the closest of a policy's selectors": (policy("z", BY_KIND, BY_NAME), policy("a", BY_LABEL)),
    "the first name in a tie": (policy("a"), policy("z")),
    "a name whatever its labels": (policy("z", BY_NAME | {"labelSelector": {"matchLabels": {"x": "y"}}}), policy("a")),
}


@pytest.mark.parametrize(("winner", "loser"), CONTESTS.values(), ids=CONTESTS)
def test_the_closest_policy_wins_in_any_order(render, winner, loser):
    for documents in ((deployment(), winner, loser), (loser, winner, deployment())):
        loaded = render(*documents)
        assert [each.spec.scheduler_name for each in loaded.objects] == [winner["metadata"]["name"]]
        assert not loaded.warnings


@pytest.mark.parametrize(
    "other",
    [
        policy("p", BY_KIND | {"name": "api"}),
        policy("p", BY_KIND | {"apiVersion": "apps/v1beta1"}),
        policy("p", BY_KIND | {"labelSelector": {"matchLabels": {"app": "api"}}}),
        policy("p", metadata={"namespace": "shop"}),
        policy("p", BY_KIND | {"namespace": "shop"}, cluster=True),
    ],
)
def test_an_unmatched_workload_and_an_idle_policy_are_each_named(render, other):
    loaded = render(deployment(), other)
    assert not loaded.objects
    workload, idle = map(str, loaded.warnings)
    assert workload == "in.yaml:1: no policy matches Deployment default/web, so it has no binding"
    assert idle.endswith("p matches nothing in these files")


def test_policies_with_no_workload_are_an_error_that_says_why(problems):
    assert "Policies are not stored" in problems(policy(), priority_class("high", 1))


def test_an_override_policy_is_skipped_with_a_note(render):
    loaded = render(deployment(), policy(), manifest("policy.karmada.io/v1alpha1/OverridePolicy", spec={}))
    assert len(loaded.objects) == 1
    assert "OverridePolicy skipped" in str(loaded.warnings[0])


def test_a_namespaced_policy_cannot_select_in_another_namespace(problems):
    assert "resourceSelectors[0].namespace: must be default" in problems(
        deployment(), policy("p", BY_KIND | {"namespace": "shop"})
    )


def test_the_policy_is_copied_into_the_binding(render):
    copied = {
        "placement": {"clusterAffinity": {"clusterNames": ["east"]}},
        "failover": {"cluster": {}},
        "propagateDeps": True,
        "conflictResolution": "Overwrite",
        "suspension": {"dispatching": True},
        "preserveResourcesOnDeletion": False,
        "extensions": {"preemptionPolicy": "PreemptLowerPriority"},
    }
    (binding,) = render(deployment(), policy(preemption="Always", **copied), namespace="shop").objects
    assert (binding.kind, binding.key, binding.metadata.labels) == (
        "ResourceBinding",
        ("shop", "web-deployment"),
        {"app": "web"},
    )
    assert binding.spec.document() == copied | {
        "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web"},
        "replicas": 3,
        "replicaRequirements": {"resourceRequest": {"cpu": "500m"}, "namespace": "shop"},
        "schedulerName": "p",
    }


TEMPLATE = {"template": {"spec": POD}}
WORKLOADS = {
    "a StatefulSet": (deployment(api="apps/v1/StatefulSet"), 3),
    "a ReplicaSet": (deployment(api="apps/v1/ReplicaSet"), 3),
    "a Deployment scaled to zero": (deployment(replicas=0), 0),
    "a Job": (manifest("batch/v1/Job", spec=TEMPLATE), 1),
    "a parallel Job": (manifest("batch/v1/Job", spec=TEMPLATE | {"parallelism": 5, "completions": 50}), 5),
    "a Job with few completions": (manifest("batch/v1/Job", spec=TEMPLATE | {"parallelism": 5, "completions": 2}), 2),
    "a CronJob": (manifest("batch/v1/CronJob", spec={"jobTemplate": {"spec": TEMPLATE | {"parallelism": 4}}}), 4),
    "a Pod": (manifest("v1/Pod", spec=POD), 1),
}


@pytest.mark.parametrize(("workload", "replicas"), WORKLOADS.values(), ids=WORKLOADS)
def test_replicas_and_requests_are_read_from_each_kind(render, workload, replicas):
    loaded = render(workload, policy_for(workload))
    spec = loaded.objects[0].spec
    assert (spec.replicas, spec.requirements.resource_request) == (replicas, {"cpu": "500m"})
    assert not loaded.unsized


def test_requests_count_limits_and_sidecars(spec_of):
    sidecar = {"restartPolicy": "Always", "resources": {"limits": {"cpu": 0.25, "nvidia.com/gpu": 1}}}
    requirements = spec_of(deployment({"initContainers": [sidecar]}), policy()).requirements
    assert requirements.resource_request == {"cpu": "750m", "nvidia.com/gpu": "1"}


def test_the_node_claim_holds_what_a_node_must_meet(spec_of):
    required = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "gen", "operator": "Gt", "values": ["4"]}]}]}
    given = {"nodeSelector": {"disk": "ssd"}, "tolerations": [{"key": "gpu", "operator": "Exists"}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}, "podAntiAffinity": {}}
    claim = spec_of(deployment(given | {"affinity": affinity}), policy()).requirements.node_claim
    assert claim.document() == given | {"hardNodeAffinity": required}


def test_omitted_replicas_count_as_one_and_are_marked(render):
    loaded = render(deployment(replicas=None), policy())
    assert (loaded.objects[0].spec.replicas, loaded.unsized) == (1, {("default", "web-deployment")})


@pytest.mark.parametrize(
    ("scaler", "replicas", "autoscaled"),
    [
        (autoscaler(minReplicas=5), 5, True),
        (autoscaler(), 1, True),
        (autoscaler("autoscaling.karmada.io/v1alpha1/FederatedHPA", minReplicas=5), 5, True),
        (autoscaler(target=BY_NAME | {"name": "api"}, minReplicas=5), 3, False),
        (autoscaler(target=BY_NAME | {"apiVersion": "other.io/v1"}, minReplicas=5), 3, False),
    ],
)
def test_an_autoscaled_workload_counts_its_minimum(render, scaler, replicas, autoscaled):
    loaded = render(deployment(), policy(), scaler)
    spec = loaded.objects[0].spec
    assert (spec.replicas, spec.extensions.autoscaled, loaded.warnings) == (replicas, autoscaled, [])


def test_volume_claims_come_from_templates_and_mounts(spec_of):
    sized = {"resources": {"requests": {"storage": "10Gi"}}}
    volumes = [
        {"name": "a", "persistentVolumeClaim": {"claimName": "shared"}},
        {"name": "b", "persistentVolumeClaim": {"claimName": "elsewhere"}},
        {"name": "again", "persistentVolumeClaim": {"claimName": "shared"}},
        {"name": "data", "persistentVolumeClaim": {"claimName": "overridden"}},
        {"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": sized}}},
        {"name": "config", "configMap": {"name": "settings"}},
    ]
    templates = [{"metadata": {"name": "data"}, "spec": sized | {"storageClassName": "ssd"}}]
    workload = deployment({"volumes": volumes}, "apps/v1/StatefulSet", volumeClaimTemplates=templates)
    shared = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    claim = manifest("v1/PersistentVolumeClaim", "shared", spec=sized | shared)
    assert spec_of(workload, claim, policy_for(workload)).extensions.document()["volumeClaims"] == [
        {"name": "data-web", "size": "10Gi", "storageClassName": "ssd", "perReplica": True},
        {"name": "shared", "size": "10Gi", **shared},
        {"name": "elsewhere"},
        {"name": "web-scratch", "size": "10Gi", "perReplica": True},
    ]


def test_affinity_groups_come_from_the_workloads_labels(spec_of):
    affinity = {"affinity": {"groupByLabelKey": "app"}, "antiAffinity": {"groupByLabelKey": "absent"}}
    groups = spec_of(deployment(), policy(placement={"workloadAffinity": affinity})).workload_affinity_groups
    assert groups.document() == {"affinityGroup": "app=web"}


@pytest.mark.parametrize(
    ("pod_class", "reference", "expected"),
    [
        ("high", None, 1000),
        (None, None, 5),
        ("system-cluster-critical", None, 2_000_000_000),
        ("high", {"priorityClassSource": "PodPriorityClass"}, 1000),
        ("high", {"priorityClassSource": "KubePriorityClass", "priorityClassName": "usual"}, 5),
    ],
)
def test_priority_comes_from_priority_classes(spec_of, pod_class, reference, expected):
    classes = priority_class("high", 1000), priority_class("usual", 5, globalDefault=True)
    spec = spec_of(deployment({"priorityClassName": pod_class}), policy(schedulePriority=reference), *classes)
    assert (spec.priority, spec.extensions.preemption_policy) == (expected, "Never")


def test_a_missing_priority_class_is_never_silent(render, problems):
    loaded = render(deployment({"priorityClassName": "high"}), policy())
    assert "has priority 0, because PriorityClass high" in str(loaded.warnings[0])
    reference = {"priorityClassSource": "KubePriorityClass", "priorityClassName": "high"}
    assert "PriorityClass high is not among the files" in problems(deployment(), policy(schedulePriority=reference))


def test_a_secret_is_a_plain_resource_whose_data_is_left_behind(render):
    annotations = {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": "hunter2"}}
    secret = manifest("v1/Secret", metadata=annotations, stringData={"password": "hunter2"})
    (binding,) = render(secret, policy_for(secret)).objects
    assert not binding.spec.is_workload
    assert b"hunter2" not in binding.encode()


def test_a_cluster_scoped_resource_gets_a_cluster_binding(render):
    role = manifest("rbac.authorization.k8s.io/v1/ClusterRole", "system:Viewer", {"namespace": "ignored"})
    (binding,) = render(role, policy_for(role)).objects
    assert (binding.kind, binding.key) == ("ClusterResourceBinding", ("", "system.viewer-clusterrole"))


def test_a_custom_kinds_scope_comes_from_its_definition_or_the_settings(render):
    issuer = manifest("cert-manager.io/v1/ClusterIssuer")
    spec = {"group": "cert-manager.io", "names": {"kind": "ClusterIssuer"}, "scope": "Cluster"}
    definition = manifest("apiextensions.k8s.io/v1/CustomResourceDefinition", "clusterissuers", spec=spec)
    documents = issuer, policy_for(issuer)
    assert render(*documents).objects[0].kind == "ResourceBinding"
    assert render(*documents, definition).objects[0].kind == "ClusterResourceBinding"
    assert render(*documents, cluster_scoped_kinds=["ClusterIssuer.cert-manager.io"]).objects[0].key.namespace == ""


def test_another_projects_cluster_is_a_plain_resource(spec_of):
    database = manifest("postgresql.cnpg.io/v1/Cluster", spec={"instances": 3})
    assert spec_of(database, policy_for(database)).resource.kind == "Cluster"


def test_the_settings_can_make_a_kind_a_workload(spec_of, problems):
    ray = manifest("ray.io/v1/RayCluster", spec={"groups": [{"size": 7, **TEMPLATE}]})
    paths = WorkloadKind(replicas_path="spec.groups.0.size", pod_template_path=".spec.groups.0.template")
    kinds = {"RayCluster.ray.io": paths}
    assert not spec_of(ray, policy_for(ray)).is_workload
    spec = spec_of(ray, policy_for(ray), workload_kinds=kinds)
    assert (spec.replicas, spec.requirements.resource_request) == (7, {"cpu": "500m"})
    ray["spec"]["groups"][0] = {"size": "many"}
    found = problems(ray, policy_for(ray), workload_kinds=kinds)
    assert "spec.groups[0].size: must be a whole number" in found
    assert "spec.groups[0].template: is missing" in found


def test_an_export_does_not_count_a_workloads_parts_again(render):
    owned = {"ownerReferences": [{**BY_NAME, "controller": True}]}
    part = deployment(api="apps/v1/ReplicaSet", metadata=owned)
    loaded = render(deployment(), part, policy("p", BY_KIND, BY_KIND | {"kind": "ReplicaSet"}))
    assert [each.key.name for each in loaded.objects] == ["web-deployment"]
    assert "it is part of Deployment web" in str(loaded.warnings[0])


def test_ordinary_fields_of_a_pod_are_not_taken_for_misspellings(spec_of):
    container = dict.fromkeys(["resizePolicy", "restartPolicyRules", "ports", "volumeMounts", "image"], "x")
    others = ["nodeName", "priority", "resourceClaims", "runtimeClassName", "ephemeralContainers", "restartPolicy"]
    assert spec_of(deployment(dict.fromkeys(others, "x") | {"containers": [container]}), policy()).replicas == 3


@pytest.mark.parametrize(
    ("workload", "expected"),
    [
        (deployment(replicas=None, replica=5) | {"spec": {"replica": 5, **TEMPLATE}}, "did you mean replicas?"),
        (deployment({"nodeselector": {"a": "b"}}), "did you mean nodeSelector?"),
        (deployment({"containers": [{"resources": {"request": {"cpu": 1}}}]}), "did you mean requests?"),
        (deployment({"containers": [{"resources": {"requests": {"memory": "1GB"}}}]}), "'1GB' is not a quantity"),
        (deployment(api="apps/v1/Deploymnet"), "did you mean Deployment?"),
        (deployment(template=None), "spec.template: required field is missing"),
        (deployment(metadata={"name": "Not a name"}), "metadata.name: 'not a name-deployment' is not valid"),
    ],
)
def test_a_fault_in_a_workload_is_refused_not_ignored(problems, workload, expected):
    assert expected in problems(workload, policy())


def test_a_rendered_binding_cannot_silently_replace_a_given_one(render, problems):
    given = render(deployment(replicas=9), policy()).objects[0].document()
    assert "ResourceBinding default/web-deployment is also at" in problems(given, deployment(), policy())
