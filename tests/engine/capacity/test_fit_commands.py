"""Fit from files, through the commands that a user runs."""

import json

import pytest

from tests.builders import EQUAL, binding, cluster, decided, groups, node
from tests.engine.capacity.fitting import GPU, HOSTNAME, apart_by, container, member, quota, workload
from tests.support import objects
from tests.support.commands import run_cli

FIRST_A_THEN_B = {
    "apiVersion": "policy.karmada.io/v1alpha1",
    "kind": "PropagationPolicy",
    "metadata": {"name": "fallback"},
    "spec": {
        "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment"}],
        "placement": {"clusterAffinities": groups("a", "b")},
    },
}


def as_file(*items):
    documents = [each if isinstance(each, dict) else each.document() for each in items]
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": documents})


@pytest.mark.parametrize(
    ("inventory", "pod_spec"),
    [
        ({"nodes": [node(f"n{index}", 32) for index in range(3)]}, {"affinity": apart_by(HOSTNAME)}),
        ({"quotas": [quota({"requests.cpu": 10}, {"requests.cpu": 7})]}, {}),
        (
            {"quotas": [quota({"limits.cpu": 15}, {"limits.cpu": 4})]},
            {"containers": [container({"cpu": 1}, {"cpu": 3})]},
        ),
        ({"quotas": [quota({"limits.memory": "1Ti"})]}, {}),
    ],
    ids=["too few hosts", "a quota in Kubernetes' spelling", "a quota on limits", "a limit that must be specified"],
)
def test_a_rendered_binding_falls_back_from_a_cluster_that_would_not_run_it(inventory, pod_spec):
    manifests = as_file(objects.workload("Deployment", "web", 4, **pod_spec), FIRST_A_THEN_B)
    rendered = json.loads(run_cli("render", "-f", "-", "-o", "json", stdin=manifests, check=True).stdout)
    everything = as_file(member(**inventory), member(name="b"), *rendered["items"])
    scheduled = json.loads(run_cli("schedule", "-f", "-", "-o", "json", stdin=everything, check=True).stdout)
    assert scheduled["items"][0]["spec"]["clusters"] == [{"name": "b", "replicas": 4}]


@pytest.mark.parametrize(("cpu", "status"), [(5, 0), (6, 1)])
def test_simulate_fails_a_resize_that_fits_the_totals_and_not_the_suitable_nodes(tmp_path, cpu, status):
    nodes = [node("plain", 10), node("special", 32, taints=[{"key": GPU, "effect": "NoSchedule"}])]
    (tmp_path / "after.json").write_text(as_file(binding("web", 2, cpu, EQUAL)))
    before = as_file(cluster("a", inventory={"nodes": nodes}), binding("web", 2, 1, EQUAL))
    done = run_cli("simulate", "-f", "-", "--apply", tmp_path / "after.json", stdin=before)
    assert (done.returncode, "Overcommitted" in done.stdout) == (status, bool(status))


def test_a_preemptor_takes_the_host_port_of_a_victim_and_spares_the_others():
    listening = container({"cpu": 1}, ports=[{"hostPort": 443}])
    holder, bystander = workload(listening, name="holder", on={"a": 1}), workload(name="bystander", on={"a": 1})
    urgent = workload(listening, name="urgent")
    extensions = urgent.spec.extensions.replace(preemption_policy="PreemptLowerPriority")
    priority = binding("any", priority=9).spec.schedule_priority
    urgent = urgent.replace(spec=urgent.spec.replace(extensions=extensions, schedule_priority=priority))
    placed = decided(member(nodes=[node("n1", 8, 2, hostPorts=[{"port": 443}])]), holder, bystander, urgent)
    assert {name: each.spec.held["a"] for name, each in placed.items()} == {"holder": 0, "bystander": 1, "urgent": 1}
