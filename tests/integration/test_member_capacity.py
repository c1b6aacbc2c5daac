"""Replicas go only where a real cluster's nodes, quotas and storage would run them."""

import random

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, groups, spread
from tests.support import objects
from tests.support.objects import node, pod
from tests.support.programs import eventually

GPU = "example.com/gpu"


def needing(name, request, replicas=1, strategy=AGGREGATED, **claim):
    return binding(name, replicas, None, strategy, replicaRequirements={"resourceRequest": request, "nodeClaim": claim})


def in_pool(name, cpu, pool):
    return needing(name, {"cpu": cpu}, nodeSelector={"pool": pool})


def totals(placements):
    return {name: sum(each.get(name, 0) for each in placements.values()) for name in "ab"}


def test_a_replica_needs_one_node_that_has_room_and_may_be_used(operator, members):
    a, b = members(2)

    def pool(member, name, *sizes, **fields):
        for index, cpu in enumerate(sizes):
            member.create(node(f"{name}-{index}", cpu, labels={"pool": name}, **fields))

    pool(a, "fragmented", *[8] * 10)
    pool(b, "fragmented", 16, 16)
    pool(a, "cordoned", 64, unschedulable=True)
    pool(a, "down", 64, ready=False)
    pool(a, "nominated", 16)
    a.create(pod("preemptor", 10, status={"nominatedNodeName": "nominated-0"}))
    pool(a, "vanished", 12)
    a.create(pod("orphan", 12, "vanished-1"))
    for name in ("cordoned", "down", "nominated"):
        pool(b, name, 12)
    operator.join(a=a, b=b)

    names = ("fragmented", "cordoned", "down", "nominated", "vanished")
    placed = operator.sync(*(in_pool(name, 12, name) for name in names), in_pool("second", 12, "vanished"))
    assert placed == {name: {"a" if name == "vanished" else "b": 1} for name in names}
    assert operator.sql("SELECT binding, reason FROM unscheduled_bindings") == [("second", "Unschedulable")]
    capacity = "SELECT allocatable, used, reserved FROM cluster_capacity WHERE cluster = 'a' AND resource = 'pods'"
    assert operator.sql(capacity) == [(12 * 110, 1, 1)]


def test_a_burst_overbooks_nothing_and_freed_room_goes_to_the_highest_priority(operator, members):
    a, b = members(2)
    for member in (a, b):
        member.create(node("n1", 2))
    operator.join(a=a, b=b)
    placed = operator.sync(*(binding(f"w{index:02}", 1, 1, DYNAMIC) for index in range(20)))
    assert (totals(placed), len(operator.sql("SELECT * FROM unscheduled_bindings"))) == ({"a": 2, "b": 2}, 16)

    # Each `sync` is a new process. Pods that arrive take over their reservations, and free nothing.
    arrived = next(name for name, targets in placed.items() if "a" in targets)
    a.create_all(*objects.deployed(arrived, ["n1"]))
    assert operator.sync(binding("urgent", 1, 1, DYNAMIC, priority=10)) == placed
    capacity = "SELECT used, reserved FROM cluster_capacity WHERE cluster = 'a' AND resource = 'pods'"
    assert operator.sql(capacity) == [(1, 1)]

    b.create(node("n2", 1))
    assert operator.sync() == placed | {"urgent": {"b": 1}}
    assert operator.moves() == []


def test_fallback_groups_quotas_and_spread_count_real_room(operator, members):
    a, b = members(2)
    small = {"labels": {"pool": "small"}, "taints": [{"key": "small", "effect": "NoSchedule"}]}
    a.create_all(
        node("n1", 100), node("small", 1, **small), objects.quota({"cpu": "4"}, {"cpu": "4"}, namespace="shop")
    )
    b.create_all(node("n1", 10), node("small", 8, **small))
    operator.join(a=a, b=b)

    claim = {"nodeSelector": {"pool": "small"}, "tolerations": [{"key": "small", "operator": "Exists"}]}
    fallback = {
        "placement": {"clusterAffinities": groups("a", "b")},
        "replicaRequirements": {"resourceRequest": {"cpu": 1}, "nodeClaim": claim},
    }
    placed = operator.sync(
        binding("first", 1, None, DUPLICATED, **fallback),
        binding("second", 1, None, DUPLICATED, **fallback),
        binding("limited", 2, 1, EQUAL, namespace="shop"),
        binding("spread", 2, 1, DYNAMIC, placement={"spreadConstraints": [spread("cluster", 2, 2)]}),
    )
    assert placed == {"first": {"a": 1}, "second": {"b": 1}, "limited": {"b": 2}, "spread": {"a": 1, "b": 1}}


def test_a_claim_goes_where_its_class_is_and_stays_when_storage_cannot_be_listed(operator, members):
    a, b = members(2)
    a.create_all(node("n1", 64), objects.storage_class("slow"))
    b.create_all(node("n1", 8), objects.storage_class("fast"))
    operator.join(a=a, b=b)

    def database(replicas):
        claims = [{"name": "data", "size": "10Gi", "storageClassName": "fast"}]
        return binding("db", replicas, 1, DUPLICATED, extensions={"volumeClaims": claims})

    assert operator.sync(database(1)) == {"db": {"b": 1}}
    with b.refusing("storageclasses"):
        assert operator.sync(database(2)) == {"db": {"b": 1}}
    assert operator.reasons("StorageCurrent") == {"a": "Complete", "b": "ListingFailed"}


def test_adopting_workloads_that_run_moves_none(operator, members):
    a, b = members(2)
    a.create_all(node("n1", 4), *objects.deployed("web", ["n1"] * 3), *objects.deployed("api", ["n1"]))
    b.create_all(node("n1", 64), *objects.deployed("web", ["n1"]))
    operator.join(a=a, b=b)
    operator.sync()

    def policy(name, placement):
        selector = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
        spec = {"resourceSelectors": [selector], "placement": placement}
        metadata = {"name": name, "namespace": "default"}
        return {
            "apiVersion": "policy.karmada.io/v1alpha1",
            "kind": "PropagationPolicy",
            "metadata": metadata,
            "spec": spec,
        }

    files = [
        objects.workload("Deployment", "web", 4),
        objects.workload("Deployment", "api", 1),
        policy("web", {"replicaScheduling": EQUAL}),
        policy("api", {"clusterAffinity": {"clusterNames": ["b"]}}),
    ]
    adopted = operator.json("adopt", objects=files)["items"]
    warned = {each["binding"]["metadata"]["name"]: bool(each["warnings"]) for each in adopted}
    assert warned["api-deployment"]

    running = {"web-deployment": {"a": 3, "b": 1}, "api-deployment": {"a": 1}}
    assert operator.sync(*files) == running
    b.create(node("n2", 64))
    assert (operator.sync(), operator.moves()) == (running, [])
    assert operator.sql("SELECT * FROM cluster_capacity WHERE reserved > 0") == []


def random_pool(member, name):
    """Fill a pool with random nodes and pods. Returns what one new replica asks for, as a pod's spec would."""
    rng = random.Random(name)
    for index in range(rng.randint(5, 9)):
        ready = rng.random() < 0.85
        # A controller would put the taint on a node that is not ready, and kube-scheduler goes by that alone.
        keys = ["dedicated"] * (rng.random() < 0.25) + ["node.kubernetes.io/not-ready"] * (not ready)
        made = node(
            f"{name}-{index}",
            f"{rng.randint(2000, 12000)}m",
            memory=f"{rng.randint(4000, 24000)}Mi",
            ready=ready,
            labels={"pool": name, "generation": str(rng.randint(1, 9))},
            offers={GPU: str(rng.randint(0, 4)), "pods": str(rng.randint(4, 12))},
            taints=[{"key": key, "effect": "NoSchedule"} for key in keys],
            unschedulable=rng.random() < 0.1,
        )
        member.create(made)
        for number in range(rng.randint(0, 3)):
            requests = {"cpu": f"{rng.randint(50, 900)}m", "memory": f"{rng.randint(100, 1500)}Mi"}
            helper = {"name": "helper", "image": "app", "resources": {"requests": {"cpu": f"{rng.randint(1, 1500)}m"}}}
            helpers = rng.choice([[], [helper], [helper | {"restartPolicy": "Always"}]])
            status = {"phase": rng.choice(["Running", "Running", "Pending", "Succeeded"])}
            on = made["metadata"]["name"]
            member.create(pod(f"{on}-{number}", on=on, requests=requests, initContainers=helpers, status=status))

    request = {"cpu": f"{rng.randint(400, 2500)}m", "memory": f"{rng.randint(500, 5000)}Mi"}
    newer = {"key": "generation", "operator": "Gt", "values": [str(rng.randint(0, 3))]}
    return request | ({GPU: "1"} if rng.random() < 0.3 else {}), {
        "nodeSelector": {"pool": name},
        "tolerations": [{"key": "dedicated", "operator": "Exists"}] * (rng.random() < 0.5),
        "hardNodeAffinity": {"nodeSelectorTerms": [{"matchExpressions": [newer]}]},
    }


def test_the_replicas_that_fit_are_those_that_kube_scheduler_binds(operator, member, program):
    program("kube-scheduler")
    pools = {name: random_pool(member, name) for name in (f"seed{seed}" for seed in range(8))}
    operator.join(a=member)
    operator.sync()

    room = {}
    for name, (request, claim) in pools.items():
        explanation = operator.json("explain", name, objects=[needing(name, request, **claim)])
        room[name] = explanation["clusters"][0]["room"]
        spec = dict(claim)
        affinity = {"requiredDuringSchedulingIgnoredDuringExecution": spec.pop("hardNodeAffinity")}
        for index in range(room[name] + 3):
            labels = {"new": name}
            member.create(
                pod(f"{name}-new-{index}", requests=request, labels=labels, affinity={"nodeAffinity": affinity}, **spec)
            )

    def bound():
        pods = member.request("GET", "/api/v1/pods?labelSelector=new")["items"]
        assert all(each["spec"].get("nodeName") or each["status"].get("conditions") for each in pods)
        names = [each["metadata"]["labels"]["new"] for each in pods if each["spec"].get("nodeName")]
        return {name: names.count(name) for name in pools}

    with member.scheduling():
        assert eventually(bound) == room
    assert len(set(room.values())) > 3
