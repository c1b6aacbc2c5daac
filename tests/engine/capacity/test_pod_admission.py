"""A pod counts as each member would create it: after LimitRanges, its RuntimeClass and added tolerations."""

import pytest

from placement import Key, explain
from tests.builders import DYNAMIC, EQUAL, binding, node, result
from tests.engine.capacity.fitting import GPU, container, fit, limit_range, member, placed, quota, why_not, workload

SANDBOX = {"name": "sandbox", "overhead": {"cpu": 1}}
GPU_NODE = {"name": "g1", "allocatable": {"cpu": 64, GPU: 4}, "taints": [{"key": GPU, "effect": "NoSchedule"}]}


@pytest.mark.parametrize(
    ("bounds", "given", "fits"),
    [
        ({"defaultRequest": {"cpu": 4}}, container(), 3),
        ({"default": {"cpu": 3}}, container(), 4),
        ({"max": {"cpu": 6}}, container(), 2),
        ({"min": {"cpu": 2}}, container(), 6),
        ({"defaultRequest": {"cpu": 4}}, container(limits={"cpu": 2}), 6),
        ({"default": {"cpu": 1}}, container({"cpu": 2}), 0),
        ({"min": {"cpu": 2}}, container({"cpu": 1}), 0),
        ({"max": {"cpu": 2}}, container({"cpu": 1}, {"cpu": 3}), 0),
        ({"maxLimitRequestRatio": {"cpu": "1.5"}}, container({"cpu": 2}, {"cpu": 3}), 6),
        ({"maxLimitRequestRatio": {"cpu": "1.5"}}, container({"cpu": 2}, {"cpu": "3001m"}), 0),
        ({"maxLimitRequestRatio": {"memory": "1.5"}}, container({"cpu": 2}), 0),
    ],
)
def test_a_container_gets_the_defaults_and_must_keep_the_bounds(bounds, given, fits):
    assert fit(member(12, limitRanges=[limit_range(**bounds)]), workload(given)) == fits


def test_bounds_on_a_pod_are_on_the_sum_of_its_containers():
    bounded, one = member(12, limitRanges=[limit_range("Pod", max={"cpu": 3})]), container(limits={"cpu": 2})
    assert (fit(bounded, workload(one)), fit(bounded, workload(one, initContainers=[one]))) == (6, 6)
    assert "a Pod must have a limit of at most 3 cpu" in why_not(bounded, workload(one, one))
    assert (fit(bounded, binding("web", 1, 3, EQUAL)), fit(bounded, binding("web", 1, 4, EQUAL))) == (4, 0)


def test_bounds_on_a_claim_refuse_only_a_new_one():
    storage = {"classes": [{"name": "fast", "default": True}], "boundClaims": [{"namespace": "default", "name": "old"}]}
    bounded = member(limitRanges=[limit_range("PersistentVolumeClaim", max={"storage": "5Gi"})], storage=storage)
    assert "may request at most 5Gi storage" in why_not(bounded, workload(claims=[{"name": "new", "size": "6Gi"}]))
    assert fit(bounded, workload(claims=[{"name": "old", "size": "6Gi"}])) == 100


def test_a_limit_range_in_another_namespace_changes_nothing():
    elsewhere = limit_range(min={"cpu": 2}) | {"namespace": "other"}
    assert fit(member(12, limitRanges=[elsewhere]), workload()) == 12


def test_the_same_pod_has_another_size_in_each_cluster():
    def defaulting(name, cpu):
        return member(12, name=name, limitRanges=[limit_range(defaultRequest={"cpu": cpu})])

    fleet, bare = [defaulting("a", 4), defaulting("b", 2), defaulting("c", 13)], workload(container(), replicas=9)
    bare = bare.replace(spec=bare.spec.replace(placement=binding("web", 1, 1, DYNAMIC).spec.placement))
    assert result(*fleet, bare) == ("Success", {"a": 3, "b": 6})
    rows = {row.name: row for row in explain([*fleet, bare], Key("default", "web")).clusters}
    assert "short by 1" in rows["c"].findings[0].reason


def test_overhead_counts_on_nodes_and_in_quotas_for_reserved_pods_too():
    sandboxed, other = workload(runtimeClassName="sandbox"), workload(name="o", replicas=2, runtimeClassName="sandbox")
    on_nodes = member(nodes=[node("n1", 5), node("n2", 5)], runtimeClasses=[SANDBOX])
    assert (fit(on_nodes, sandboxed), fit(on_nodes, workload()), fit(on_nodes, workload(), other)) == (4, 10, 6)
    assert fit(member(10, runtimeClasses=[SANDBOX]), workload(), other) == 6
    limited = member(quotas=[quota({"limits.cpu": 9})], runtimeClasses=[SANDBOX])
    assert fit(limited, workload(container(limits={"cpu": 2}), runtimeClassName="sandbox")) == 3


def test_running_pods_with_overhead_hide_none_of_the_reserved_ones():
    half_running = workload(name="other", replicas=4, on={"a": 4}, runtimeClassName="sandbox")
    state = placed(half_running, ["n1", "n1"], each={"cpu": 2})
    busy = member(nodes=[node("n1", 12, 4)], runtimeClasses=[SANDBOX])
    assert "cpu" not in state.targets["a"].reserved
    assert (fit(busy, workload(), state), fit(busy, state)) == (4, 6)


def test_a_runtime_class_chooses_nodes_and_tolerates_their_taints():
    special = node("special", 3, labels={"runtime": "kata"}, taints=[{"key": "kata", "effect": "NoSchedule"}])
    kata = {"name": "kata", "nodeSelector": {"runtime": "kata"}, "tolerations": [{"key": "kata", "operator": "Exists"}]}
    mixed = member(nodes=[special, node("plain", 8)], runtimeClasses=[kata])
    assert fit(mixed, workload(runtimeClassName="kata")) == 3
    conflicting = workload(runtimeClassName="kata", nodeSelector={"runtime": "runc"})
    assert "kata selects runtime=kata, and not runc" in why_not(mixed, conflicting)


def test_a_missing_runtime_class_refuses_only_where_the_classes_are_known():
    sandboxed = workload(runtimeClassName="sandbox")
    assert "did not have the RuntimeClass sandbox" in why_not(member(runtimeClasses=[]), sandboxed)
    assert fit(member(), sandboxed) == 100


@pytest.mark.parametrize(
    ("spec", "fits"),
    [
        ({"provider": "aws"}, 4),
        ({"provider": "gcp"}, 4),
        ({"provider": "gce"}, 4),
        ({"provider": "azure"}, 0),
        ({"provider": "aws", "extensions": {"extendedResourceToleration": False}}, 0),
        ({"extensions": {"extendedResourceToleration": True}}, 4),
    ],
)
def test_a_pod_that_requests_a_device_tolerates_its_taint_where_the_member_adds_that(spec, fits):
    pool = member(nodes=[GPU_NODE], spec=spec)
    assert (fit(pool, workload(container(limits={GPU: 1}))), fit(pool, workload())) == (fits, 0)


def test_a_refusal_by_taint_or_selector_names_it():
    pool = member(nodes=[GPU_NODE, node("n1", 8, labels={"disk": "hdd"})])
    assert f"1 node(s) had the untolerated taint {GPU}:NoSchedule" in why_not(pool, workload(container({GPU: 1})))
    on_ssd = workload(nodeSelector={"disk": "ssd"})
    assert "2 node(s) did not match the node selector disk=ssd" in why_not(pool, on_ssd)
    assert "disk=ssd" in explain([pool, on_ssd], Key("default", "web")).clusters[0].findings[0].reason
    term = {"matchExpressions": [{"key": "disk", "operator": "In", "values": ["nvme"]}]}
    affinity = {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}}
    assert "node affinity [disk In nvme]" in why_not(pool, workload(affinity=affinity))
