"""Each suggestion is made here as a user would make it, from its fields alone, and the objects are scheduled anew."""

import copy
import os
import random

import pytest

from placement import Key, explain, parse_object
from placement.api.patches import MERGE_PATCH, patched
from placement.model.quantity import amount, quantity
from placement.model.states import lacks_placement
from placement.service import loop_options
from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    binding,
    cluster,
    decided,
    groups,
    node,
    on_only,
    quota,
    spread,
    weights,
)

SEEDS = int(os.environ.get("TESTS_SUGGESTION_SEEDS", "50"))
WEB = Key("default", "web")
GPU = [{"key": "gpu", "value": "only", "effect": "NoSchedule"}]
CORDONED = {"maintenance": "Cordoned"}


def add_to(figures, amounts, times=1):
    for resource, more in amounts.items():
        figures[resource] = quantity(
            resource, amount(resource, str(figures.get(resource, 0))) + times * amount(resource, more)
        )


def make(change, documents):
    target = documents.get(change.cluster)
    status = target and target["status"]
    match change.action:
        case "Uncordon":
            del target["spec"]["extensions"]["maintenance"]
        case "MakeReady":
            status["conditions"] = [each for each in status["conditions"] if each["type"] != "Ready"]
        case "InstallAPI":
            version, kind = change.subject.split()
            status["apiEnablements"].append({"groupVersion": version, "resources": [{"kind": kind}]})
        case "AddCapacity":
            add_to(status["resourceSummary"]["allocatable"], change.amounts)
        case "AddNodes":
            nodes = status["extensions"]["inventory"]["nodes"]
            like = next((each for each in nodes if each["name"] == change.subject), {"labels": change.labels})
            new = like | {"allocatable": change.amounts, "requested": {}}
            nodes += [new | {"name": f"new-{len(nodes)}-{index}"} for index in range(change.count)]
        case "RaiseClusterQuota":
            add_to(status["extensions"]["inventory"]["quotas"][0]["hard"], change.amounts)
        case "RaiseQuota":
            spec = documents[change.subject]["spec"]
            assigned = {each["clusterName"]: each["hard"] for each in spec["staticAssignments"]}
            add_to(assigned[change.cluster] if change.cluster else spec["overall"], change.amounts)


def after(suggestion, objects):
    """The binding `web`, scheduled once the suggestion has been followed."""
    documents = {each.metadata.name: copy.deepcopy(each.document()) for each in objects}
    documents["web"] = patched(documents["web"], suggestion.patch, MERGE_PATCH)
    for change in suggestion.changes:
        make(change, documents)
    return decided(*map(parse_object, documents.values()))["web"]


def suggested(*objects):
    found = explain(objects, WEB).suggestions
    for each in found:
        result = after(each, objects)
        assert (lacks_placement(result), result.spec.held) == (False, each.targets), each.description
    return [each.description for each in found]


def with_nodes(name, *nodes, **inventory):
    return cluster(name, inventory={"nodes": list(nodes), **inventory})


def asking(**claim):
    return {"replicaRequirements": {"resourceRequest": {"cpu": 1}, "nodeClaim": claim}}


def test_the_whole_gap_is_suggested_and_then_smaller_workloads():
    assert suggested(cluster("a", 51), binding("web", 40, 2, EQUAL)) == [
        "Add or free 29 cpu on the cluster a.",
        "Lower its replicas from 40 to 25.",
        "Lower its request of cpu from 2 to 1270m.",
    ]


CASES = {
    "In its clusterAffinity, ask for env=prod instead of env=production.": [
        cluster("a", 9, labels={"env": "dev"}),
        cluster("b", 9, labels={"env": "prod"}),
        binding("web", 2, 1, match={"env": "production"}),
    ],
    "In its clusterAffinity, ask for environment=x instead of enviroment=x.": [
        cluster("a", labels={"environment": "x"}),
        binding("web", match={"enviroment": "x"}),
    ],
    "In its clusterAffinity, name the cluster eu-west instead of eu-wset.": [
        cluster("eu-west"),
        binding("web", placement=on_only("eu-wset")),
    ],
    "In its fallback group g1, also allow the cluster c.": [
        cluster("a", apis=[]),
        cluster("b", apis=[]),
        cluster("c"),
        binding("web", placement={"clusterAffinities": [{"affinityName": "g1", "clusterNames": ["a", "b"]}]}),
    ],
    "Uncordon the cluster a.": [cluster("a", 9, extensions=CORDONED), binding("web", 2, 1)],
    "Get the cluster a ready again.": [cluster("a", 9, ready=False), binding("web", 2, 1)],
    "Add a toleration of gpu=only:NoSchedule to its clusterTolerations.": [cluster("a", taints=GPU), binding("web")],
    "Write the Deployment as apps/v1 instead of apps/v1beta1.": [
        cluster("a"),
        binding("web", 1, api="apps/v1beta1/Deployment"),
    ],
    "Have a serve ray.io/v1 RayJob.": [cluster("a"), binding("web", api="ray.io/v1/RayJob")],
    "Set its schedulerName to karmada instead of karmda.": [cluster("a"), binding("web", schedulerName="karmda")],
    "Add 2 nodes like n1 to the cluster a.": [
        with_nodes("a", node("n1", 8, 5), node("n2", 4, 1)),
        binding("web", 9, 2, EQUAL),
    ],
    "Add 1 node with 8 cpu and the label disk=ssd to the cluster a.": [
        cluster("a", inventory={"nodes": [node("n1", 8)]}),
        binding(
            "web",
            4,
            1,
            EQUAL,
            replicaRequirements={"resourceRequest": {"cpu": 1}, "nodeClaim": {"nodeSelector": {"disk": "ssd"}}},
        ),
    ],
    "Add 1 node with 20 cpu to the cluster a.": [
        with_nodes("a", node("n1", 16), node("n2", 16)),
        binding("web", 1, 20),
    ],
    "In the nodeSelector of its pods, ask for disk=ssd instead of disk=sdd.": [
        with_nodes("a", node("n1", 8, labels={"disk": "ssd"})),
        binding("web", 1, **asking(nodeSelector={"disk": "sdd"})),
    ],
    "Raise the FederatedResourceQuota team by 3 cpu.": [cluster("a", 90), quota(cpu=5), binding("web", 4, 2, EQUAL)],
    "Raise the FederatedResourceQuota team on a by 2 cpu.": [
        cluster("a", 90),
        quota(assignments={"a": 6}),
        binding("web", 4, 2, EQUAL),
    ],
    "Raise the ResourceQuota of the namespace default on a by 5 cpu.": [
        with_nodes("a", node("n1", 64), quotas=[{"namespace": "default", "name": "q", "hard": {"cpu": 3}}]),
        binding("web", 4, 2),
    ],
    "Lower minGroups of its spread by region to 2.": [
        cluster("a", region="x"),
        cluster("b", region="y"),
        binding("web", placement={"spreadConstraints": [spread("region", 4)]}),
    ],
    "Raise maxReplicas of its replicaLimits[0] to 4.": [
        cluster("a"),
        cluster("b"),
        binding("web", 7, 1, EQUAL, extensions={"replicaLimits": [{"maxReplicas": 2}]}),
    ],
    "Add or free 1 cpu on the cluster b; and add or free 1 cpu on the cluster c.": [
        *(cluster(name, cpu, region=name) for name, cpu in (("a", 10), ("b", 0), ("c", 0))),
        binding("web", 6, 1, EQUAL, placement={"spreadConstraints": [spread("region", 3)]}),
    ],
    "In its clusterAffinity, ask for env=prod instead of env=production; and add a toleration of gpu=only:NoSchedule"
    " to its clusterTolerations; and add or free 75 cpu on the cluster a.": [
        cluster("a", 5, labels={"env": "prod"}, taints=GPU),
        cluster("b", 9, labels={"env": "dev"}, taints=GPU),
        binding("web", 40, 2, EQUAL, match={"env": "production"}),
    ],
    "Add or free 3 cpu on the cluster b.": [
        cluster("a", 4, 4, extensions={"maintenance": "Draining"}),
        cluster("b", 1),
        binding("web", 4, 1, EQUAL, on={"a": 4}),
    ],
}


@pytest.mark.parametrize("first", CASES)
def test_the_first_suggestion_is_the_least_drastic(first):
    assert suggested(*CASES[first])[0] == first


def test_a_placed_or_suspended_binding_gets_none():
    assert suggested(cluster("a", 9), binding("web", 2, 1)) == []
    assert suggested(cluster("a", 1), binding("web", 2, 1, suspension={"scheduling": True})) == []


def test_no_suggestion_ends_a_replica_that_runs_or_tolerates_a_dead_cluster():
    found = suggested(cluster("a", 4, 4), cluster("b", 9, ready=False), binding("web", 6, 1, EQUAL, on={"a": 4}))
    assert found == [
        "Get the cluster b ready again.",
        "Add or free 2 cpu on the cluster a.",
        "Lower its replicas from 6 to 4.",
    ]


def test_a_search_that_is_out_of_time_still_explains(monkeypatch):
    monkeypatch.setattr(loop_options, "SUGGESTION_SECONDS", 0)
    found = explain([cluster("a", 1), binding("web", 2, 1)], WEB)
    assert (found.reason, found.suggestions) == ("Unschedulable", ())


def random_cluster(choose, name):
    nodes = [node(f"n{index}", choose.choice([4, 8]), choose.randint(0, 4)) for index in range(choose.randint(1, 4))]
    figures = choose.choice([{"cpu": choose.randint(0, 30)}, {"inventory": {"nodes": nodes}}])
    return cluster(
        name,
        labels={"env": choose.choice(["prod", "staging"]), "tier": choose.choice(["gold", "silver"])},
        region=choose.choice(["eu", "us", "asia"]),
        ready=choose.random() > 0.1,
        taints=GPU if choose.random() < 0.25 else [],
        extensions=CORDONED if choose.random() < 0.15 else {},
        apis=["apps/v1/Deployment"] if choose.random() > 0.15 else [],
        **figures,
    )


def random_binding(choose, names):
    placement = choose.choice(
        [
            {},
            {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": choose.choice(["prod", "production"])}}}},
            {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "staging", "tier": "platinum"}}}},
            {
                "clusterAffinity": {
                    "fieldSelector": {"matchExpressions": [{"key": "region", "operator": "In", "values": ["eu"]}]}
                }
            },
            {"clusterAffinity": {"exclude": names[:2]}},
            on_only(choose.choice(names)),
            {"clusterAffinities": groups(names[:1], names[1:3])},
        ]
    )
    spreads = [[], [], [spread("region", choose.randint(2, 4))], [spread("cluster", 1, 1)], [spread("cluster", 3, 3)]]
    strategy = choose.choice([DUPLICATED, EQUAL, DYNAMIC, AGGREGATED, weights(**{names[0]: 2, names[1]: 1})])
    has_limits = strategy is not DUPLICATED and choose.random() < 0.2
    return binding(
        "web",
        choose.randint(1, 40),
        choose.choice([1, 2, "500m", 10]),
        strategy,
        placement=placement | {"spreadConstraints": choose.choice(spreads)},
        extensions={"replicaLimits": [{"maxReplicas": 3}]} if has_limits else {},
    )


def unplaceable(seed):
    choose = random.Random(seed)
    while True:
        names = list("abcdefg"[: choose.randint(3, 7)])
        objects = [random_cluster(choose, name) for name in names]
        objects += [quota(cpu=choose.randint(5, 60))] if choose.random() < 0.2 else []
        objects.append(random_binding(choose, names))
        if lacks_placement(decided(*objects)["web"]):
            return objects


@pytest.mark.parametrize("first_seed", range(0, SEEDS, 50))
def test_every_seeded_unplaceable_binding_is_placed_by_each_of_its_suggestions(first_seed):
    assert [seed for seed in range(first_seed, first_seed + 50) if not suggested(*unplaceable(seed))] == []
