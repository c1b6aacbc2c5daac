"""Workloads of other projects' kinds are placed by what their pods need."""

import json

import pytest

POD = {"spec": {"containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]}}
EVENLY = {"replicaScheduling": {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}}
A_THEN_B = {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in "ab"]}


def manifest(api_version, kind, name="w", **spec):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec}


CLONE_SET = manifest("apps.kruise.io/v1alpha1", "CloneSet", replicas=4, template=POD)
RAY = manifest(
    "ray.io/v1",
    "RayCluster",
    headGroupSpec={"template": POD},
    workerGroupSpecs=[{"groupName": "g", "replicas": 4, "template": POD}],
)
WORKERS = manifest("kubeflow.org/v1", "PyTorchJob", pytorchReplicaSpecs={"Worker": {"replicas": 4, "template": POD}})


def job(**spec):
    return manifest("batch/v1", "Job", parallelism=4, template=POD, **spec)


@pytest.fixture
def files(tmp_path):
    """Writes a workload, its policy, and clusters with these free CPUs."""

    def write(workload, placement, **free):
        api_version, kind = workload["apiVersion"], workload["kind"]
        selectors = [{"apiVersion": api_version, "kind": kind}]
        policy = manifest(
            "policy.karmada.io/v1alpha1", "PropagationPolicy", resourceSelectors=selectors, placement=placement
        )
        documents = [workload, policy]
        for name, cpus in free.items():
            status = {
                "apiEnablements": [{"groupVersion": api_version, "resources": [{"name": "things", "kind": kind}]}],
                "resourceSummary": {"allocatable": {"cpu": 64, "pods": 110}, "allocated": {"cpu": 64 - cpus}},
            }
            documents.append(manifest("cluster.karmada.io/v1alpha1", "Cluster", name) | {"status": status})
        (tmp_path / "in.json").write_text(json.dumps(documents))
        return "in.json"

    return write


@pytest.fixture
def apply(cli, files, monkeypatch):
    """Applies and decides, and gives the stored binding and the warnings. With `plain`, the kind is not described."""

    def applied(workload, placement, plain=False, **free):
        kind = f"{workload['kind']}.{workload['apiVersion'].partition('/')[0]}"
        monkeypatch.setenv("PLACEMENT_WORKLOAD_KINDS", json.dumps({kind: {"components": []}} if plain else {}))
        warnings = cli("apply", "-f", files(workload, placement, **free)).err
        cli("sync")
        (binding,) = cli("get", "bindings", "-o", "json").json["items"]
        return binding, warnings

    return applied


def targets(binding):
    return {each["name"]: each.get("replicas") for each in binding["spec"]["clusters"]}


@pytest.mark.parametrize(
    ("workload", "placement", "free", "expected"),
    [
        (CLONE_SET, EVENLY, {"a": 2, "b": 8}, {"a": 2, "b": 2}),
        (RAY, A_THEN_B, {"a": 0, "b": 64}, {"b": 1}),
        (RAY, A_THEN_B, {"a": 4, "b": 5}, {"b": 1}),
        (RAY, A_THEN_B, {"a": 5, "b": 5}, {"a": 1}),
        (WORKERS, EVENLY, {"a": 3, "b": 4}, {"b": 1}),
    ],
)
def test_a_workload_goes_where_its_pods_fit(cli, files, workload, placement, free, expected):
    result = cli("schedule", "-f", files(workload, placement, **free), "-o", "json")
    assert (list(result.targets.values()), result.err) == ([expected], "")


@pytest.mark.parametrize(("placement", "expected"), [(A_THEN_B, {"a": 1}), ({}, {"a": 1, "b": 1})])
def test_what_ran_as_a_plain_resource_stays_on_a_full_cluster(apply, placement, expected):
    apply(RAY, placement, plain=True, a=0, b=64)
    binding, warnings = apply(RAY, placement, a=0, b=64)
    assert (targets(binding), warnings) == (expected, "")


def test_replicas_that_ran_whole_are_divided_with_a_warning(apply):
    apply(CLONE_SET, EVENLY, plain=True, a=0, b=0)
    binding, warnings = apply(CLONE_SET, EVENLY, a=0, b=0)
    assert targets(binding) == {"a": 2, "b": 2}
    assert "it has run whole on each of a, b, and its 4 replicas are now divided" in warnings


@pytest.mark.parametrize("workload", [RAY, WORKERS])
def test_no_copy_of_a_set_is_deleted_until_its_placement_changes(apply, workload):
    apply(workload, EVENLY, plain=True, a=9, b=9)
    binding, warnings = apply(workload, EVENLY, a=9, b=9)
    assert (binding["metadata"]["generation"], targets(binding)) == (1, {"a": None, "b": None})
    assert "Divided would keep only one copy" in warnings
    binding, warnings = apply(workload, {}, a=9, b=9)
    assert (targets(binding), warnings) == ({"a": 1, "b": 1}, "")


def test_a_new_jobs_completions_are_divided(apply):
    binding, _ = apply(job(completions=10), EVENLY, a=9, b=9)
    assert [share["completions"] for share in binding["status"]["extensions"]["completions"]] == [5, 5]


def test_a_job_that_runs_with_all_its_completions_keeps_them(apply):
    apply(job(), EVENLY, a=9, b=9)
    binding, warnings = apply(job(completions=10), EVENLY, a=9, b=9)
    assert "completions" not in binding["status"]["extensions"]
    assert "its completions are not divided, because it already runs on a, b" in warnings
