import pytest

from placement import Settings
from tests.builders import binding, cluster, decided, message, result

ALWAYS = Settings(profiles={"default": {"plugins": {"APIEnablement": {"sticky": "Always"}}}})
EXISTS = [{"operator": "Exists"}]


def passes(member, on_it=False, settings=None, **fields):
    given = binding("web", on={"a": 0} if on_it else None, **fields)
    return result(member, given, settings=settings)[0] == "Success"


@pytest.mark.parametrize(
    ("apis", "complete", "new", "target"),
    [
        (["v1/ConfigMap"], True, True, True),
        (["v1/ConfigMap"], False, True, True),
        (["v1/Secret", "v2/ConfigMap"], True, False, False),
        ([], False, False, True),
        ([], "Unknown", False, True),
        ([], None, False, True),
    ],
)
def test_api_enablement(apis, complete, new, target):
    member = cluster("a", apis=apis, complete=complete)
    assert (passes(member), passes(member, on_it=True)) == (new, target)
    assert (passes(member, settings=ALWAYS), passes(member, on_it=True, settings=ALWAYS)) == (new, True)


def test_a_refusal_counts_the_clusters_for_each_reason():
    fleet = cluster("a", apis=[]), cluster("b", apis=[], ready=False), cluster("c", ready="Unknown")
    assert message(*fleet, binding("web")) == (
        "0/3 clusters are available: 2 cluster(s) did not have the API resource (asks for v1 ConfigMap), "
        "1 cluster(s) had untolerated taint {cluster.karmada.io/not-ready:NoSchedule}, "
        "1 cluster(s) had untolerated taint {cluster.karmada.io/unreachable:NoSchedule}."
    )


@pytest.mark.parametrize(
    ("fields", "new", "tolerating"),
    [
        ({"taints": [{"key": "x", "effect": "NoSchedule"}]}, False, True),
        ({"taints": [{"key": "x", "effect": "NoExecute"}]}, False, True),
        ({"ready": False}, False, True),
        ({"ready": None}, True, True),
        ({"extensions": {"maintenance": "Cordoned"}}, False, False),
    ],
)
def test_taint_toleration(fields, new, tolerating):
    member = cluster("a", **fields)
    assert (passes(member), passes(member, placement={"clusterTolerations": EXISTS})) == (new, tolerating)
    assert passes(member, on_it=True)


@pytest.mark.parametrize(
    ("affinity", "matches"),
    [
        ({}, True),
        ({"clusterNames": ["a"], "exclude": ["a"]}, False),
        ({"labelSelector": {"matchExpressions": [{"key": "tier", "operator": "NotIn", "values": ["x"]}]}}, True),
        ({"labelSelector": {"matchLabels": {"env": "dev"}}, "clusterNames": ["a"]}, False),
        ({"fieldSelector": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["y"]}]}}, True),
        ({"fieldSelector": {"matchExpressions": [{"key": "zone", "operator": "NotIn", "values": ["y"]}]}}, False),
        ({"fieldSelector": {"matchExpressions": [{"key": "provider", "operator": "NotIn", "values": ["y"]}]}}, True),
        ({"fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": ["seen"]}]}}, True),
    ],
)
def test_cluster_affinity(affinity, matches):
    member = cluster("a", labels={"env": "prod"}, zones=["x", "y"], status={"extensions": {"region": "seen"}})
    assert passes(member, on_it=True, placement={"clusterAffinity": affinity}) is matches


@pytest.mark.parametrize(
    ("producer", "reason", "returns"), [("karmada", "Taint", False), ("placement", "Replaced", True)]
)
def test_cluster_eviction(producer, reason, returns):
    tasks = [{"fromCluster": "a", "producer": producer, "reason": reason}]
    assert passes(cluster("a"), gracefulEvictionTasks=tasks) is returns


@pytest.mark.parametrize(("relation", "second"), [("affinityGroup", {"a": 0}), ("antiAffinityGroup", {"b": 0})])
def test_workload_groups_see_bindings_decided_before_them_in_their_own_namespace(relation, second):
    group = {"workloadAffinityGroups": {relation: "g"}}
    first = binding("first", placement={"clusterAffinity": {"clusterNames": ["a"]}}, **group)
    outcome = decided(
        cluster("a"), cluster("b"), first, binding("second", **group), binding("far", namespace="x", **group)
    )
    assert (outcome["second"].spec.held, outcome["far"].spec.held) == (second, {"a": 0, "b": 0})


@pytest.mark.parametrize(
    "rules",
    [
        {
            "clusterAffinity": {
                "fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": ["eu"]}]}
            }
        },
        {"spreadConstraints": [{"spreadByField": "region", "maxGroups": 1}]},
    ],
)
def test_a_joined_cluster_whose_region_is_not_known_yet_loses_no_target(rules):
    unlisted, other = cluster("a", status={"extensions": {"joined": True}}), cluster("b", region="eu")
    assert result(unlisted, other, binding("web", on={"a": 0, "b": 0}, placement=rules))[1] == {"a": 0, "b": 0}
    assert result(unlisted, other, binding("web", placement=rules))[1] == {"b": 0}
