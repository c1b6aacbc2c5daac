import pytest

from placement import Key, explain
from tests.builders import DUPLICATED, DYNAMIC, EQUAL, binding, cluster, decided, message, node, result

GPU = {"key": "gpu", "effect": "NoSchedule"}
POOL = {"name": "big", "allocatable": {"cpu": 8}, "maxNodes": 3, "labels": {"pool": "big"}}


def room(member, *earlier, cpu=2, **requirements):
    given = binding("web", 1, None, EQUAL, replicaRequirements={"resourceRequest": {"cpu": cpu}, **requirements})
    return explain([member, *earlier, given], Key("default", "web")).clusters[0].room


def with_nodes(*nodes, **fields):
    return cluster("a", 999, inventory={"nodes": nodes}, **fields)


def test_a_replica_must_fit_on_one_node():
    small = cluster("a", 80, inventory={"nodes": [node(f"n{n}", 8) for n in range(10)]})
    large = cluster("b", 32, inventory={"nodes": [node("n1", 16), node("n2", 16)]})
    assert result(small, large, binding("web", 1, 12, DYNAMIC)) == ("Success", {"b": 1})
    assert "too few suitable nodes with room (a: 0 of 1 more replicas fit)" in message(small, binding("web", 1, 12))


@pytest.mark.parametrize("state", [{"cordoned": True}, {"ready": False}, {"taints": [GPU]}])
def test_a_node_that_takes_no_pods_does_not_count(state):
    assert room(with_nodes(node("large", 64, **state), node("small", 5))) == 2


@pytest.mark.parametrize(
    ("claim", "fits"),
    [
        ({}, 3),
        ({"tolerations": [{"key": "gpu", "operator": "Exists"}]}, 7),
        ({"nodeSelector": {"cores": "4"}}, 2),
        ({"hardNodeAffinity": {"nodeSelectorTerms": [{}]}}, 0),
        (
            {
                "hardNodeAffinity": {
                    "nodeSelectorTerms": [{"matchExpressions": [{"key": "cores", "operator": "Lt", "values": ["3"]}]}]
                }
            },
            1,
        ),
        (
            {
                "hardNodeAffinity": {
                    "nodeSelectorTerms": [
                        {"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["n4"]}]}
                    ]
                }
            },
            2,
        ),
    ],
)
def test_the_node_claim_is_honoured(claim, fits):
    nodes = [node(f"n{cores}", cores, labels={"cores": str(cores)}, taints=[GPU] * (cores == 8)) for cores in (2, 4, 8)]
    assert room(with_nodes(*nodes), nodeClaim=claim) == fits


def test_any_resource_and_the_pod_limit_count():
    gpus = {"name": "n1", "allocatable": {"cpu": 64, "nvidia.com/gpu": 3, "pods": 9}, "requested": {"pods": 2}}
    assert room(with_nodes(gpus), resourceRequest={"nvidia.com/gpu": 1}) == 3
    assert room(with_nodes(gpus)) == 7
    assert room(with_nodes(gpus), resourceRequest={"example.com/fpga": 1}) == 0


def test_reservations_are_packed_onto_nodes():
    member = with_nodes(node("n1", 3), node("n2", 3))
    assert room(member, binding("first", 2, 2)) == 0
    assert room(member, binding("first", 2, 2), cpu=1) == 2


@pytest.mark.parametrize(
    ("quota", "fits"),
    [
        ({"hard": {"cpu": 9}, "used": {"cpu": 3}}, 2),
        ({"hard": {"limits.cpu": 6}}, 2),
        ({"hard": {"pods": 4}}, 3),
        ({"hard": {"cpu": 0}, "namespace": "other"}, 49),
        ({"hard": {"cpu": 0}, "scopes": [{"key": "PriorityClass", "operator": "In", "values": ["gold"]}]}, 49),
        ({"hard": {"cpu": 0}, "scopes": [{"key": "NotBestEffort", "operator": "Exists"}]}, 0),
    ],
)
def test_a_quota_caps_the_fit_and_counts_reservations(quota, fits):
    member = cluster("a", 100, inventory={"quotas": [{"namespace": "default", "name": "q", **quota}]})
    assert room(member, binding("first", 1, 2, priority=1)) == fits


def test_a_pool_counts_the_nodes_that_it_may_still_add():
    full, pools = node("n1", 8, 8, labels={"pool": "big"}), {"extensions": {"nodePools": [POOL]}}
    assert room(with_nodes(full, **pools), cpu=3) == 4
    assert room(with_nodes(full, **pools), binding("first", 2, 3), cpu=8) == 1
    assert room(with_nodes(full, **pools), nodeClaim={"nodeSelector": {"pool": "other"}}) == 0
    assert room(cluster("a", 8, 6, status={"nodeSummary": {"totalNum": 1}}, **pools)) == 9


def test_a_refusal_says_which_resource_is_short_and_by_how_much():
    assert result(cluster("a", 4, "3500m"), binding("web", 2, 1, DUPLICATED)) == ("Unschedulable", {})
    assert message(cluster("a", 4, "3500m"), binding("web", 2, 1, DUPLICATED)) == (
        "0/1 clusters are available: 1 cluster(s) had insufficient cpu (a: short by 1500m)."
    )


def test_capacity_never_removes_a_target():
    for fresh in (False, True):
        assert result(cluster("a", 4, 9), binding("web", 4, 1, EQUAL, on={"a": 4}), fresh=fresh) == (
            "Success",
            {"a": 4},
        )


def test_a_declared_cluster_with_no_figures_has_no_limit_and_no_dynamic_votes():
    assert result(cluster("a"), binding("web", 500, 9, EQUAL)) == ("Success", {"a": 500})
    assert result(cluster("a"), cluster("b", 9), binding("web", 5, 1, DYNAMIC)) == ("Success", {"b": 5})
    assert "no capacity figures to give them votes" in message(cluster("a"), binding("web", 5, 1, DYNAMIC))


def test_a_joined_cluster_that_was_never_measured_takes_nothing_new_and_loses_nothing():
    unmeasured = cluster("a", status={"extensions": {"joined": True}})
    assert "no current capacity figures" in message(unmeasured, binding("web", 1, 1))
    assert result(unmeasured, cluster("b", 99), binding("web", 6, 1, DYNAMIC, on={"a": 4}), fresh=True)[1] == {
        "a": 4,
        "b": 2,
    }


def test_workloads_that_arrive_together_do_not_overbook():
    outcome = decided(cluster("a", 2), cluster("b", 2), *(binding(f"w{n}", 1, 1, EQUAL) for n in range(20)))
    assert sorted(name for each in outcome.values() for name in each.spec.held) == ["a", "a", "b", "b"]
