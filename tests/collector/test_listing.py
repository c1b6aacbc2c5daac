"""Nodes, pods, owners, quotas and storage."""

import pytest

from placement.collector.nodes import Topology, read_node
from placement.collector.quotas import read_quota
from placement.kube.faults import ReadError
from placement.model.cluster import ClusterStatusExtensions
from placement.model.inventory import Usage, Workload
from placement.model.quantity import MAX_AMOUNT
from tests.support import objects
from tests.support.objects import node, pod
from tests.support.scripted import hang

GI = 2**30
PODS = "/api/v1/pods"


@pytest.fixture
def listed(reader):
    return lambda member, seconds=30: reader(*member.context).list("", seconds, 30).fold.listing()


def by_name(listing):
    return {f"{workload.kind}/{workload.name}": usage for workload, usage in listing.usage.items()}


def test_a_reply_that_the_server_compresses_is_read(member, listed):
    """An API server gzips a reply of over 128 KiB, and sends it in chunks."""
    settings = [{"name": f"SETTING_{number}", "value": "x" * 40} for number in range(30)]
    containers = [{"name": "main", "image": "app", "env": settings}]
    member.create_all(node("a"), *(pod(f"pod-{number}", on="a", containers=containers) for number in range(60)))
    assert listed(member).nodes[0].requested == {"pods": 60}


def test_pods_are_folded_into_the_nodes_that_hold_or_await_them(member, listed, monkeypatch):
    monkeypatch.setattr("placement.kube.lists.PAGE_SIZE", 2)
    leaving = pod("leaving", 1, "a")
    member.create_all(
        node("a", 8, taints=[{"key": "gpu", "effect": "NoSchedule"}], offers={"example.com/gpu": "2"}),
        node("b", 4),
        node("cordoned", 64, unschedulable=True),
        node("down", 64, ready=False),
        pod("running", "1500m", "a"),
        pod("on-cordoned", 5, "cordoned"),
        pod("nominated", 2, status={"nominatedNodeName": "b"}),
        pod("bound-elsewhere", 1, "a", status={"phase": "Running", "nominatedNodeName": "b"}),
        pod("waiting", 3),
        pod("done", 7, "a", status={"phase": "Succeeded"}),
        pod("failed", 7, status={"phase": "Failed"}),
        pod("on-vanished", 7, "gone"),
        pod("nominated-to-vanished", 7, status={"nominatedNodeName": "gone"}),
        leaving,
    )
    member.request("DELETE", "/api/v1/namespaces/default/pods/leaving")

    listing = listed(member)
    assert {each.name: (each.requested, each.usable) for each in listing.nodes} == {
        "a": ({"cpu": 3500, "pods": 3}, True),
        "b": ({"cpu": 2000, "pods": 1}, True),
        "cordoned": ({"cpu": 5000, "pods": 1}, False),
        "down": ({}, False),
    }
    assert [str(taint) for taint in listing.nodes[0].taints] == ["gpu:NoSchedule"]
    assert listing.node_summary.document() == {"totalNum": 4, "readyNum": 3}
    assert listing.resource_summary.document() == {
        "allocatable": {"cpu": "12", "example.com/gpu": "2", "memory": "128Gi", "pods": "220"},
        "allocated": {"cpu": "5500m", "pods": "4"},
        "allocating": {"cpu": "3", "pods": "1"},
    }
    usage = by_name(listing)
    assert usage["Pod/leaving"] == Usage({"cpu": 1000, "pods": 1}, {"a": 1})
    assert usage["Pod/nominated"] == Usage({"cpu": 2000, "pods": 1}, {"b": 1}, replicas=1, pending=1)
    assert usage["Pod/waiting"] == Usage(replicas=1, pending=1, unbound=1)
    assert "Pod/on-vanished" not in usage
    assert (listing.gaps, listing.storage_failure) == ((), "")


def test_requests_are_counted_as_kube_scheduler_does(member, listed):
    def container(name, cpu, **fields):
        return {"name": name, "image": "app", "resources": {"requests": {"cpu": cpu}}, **fields}

    sidecar, setup = container("side", "1", restartPolicy="Always"), container("setup", "3")
    member.create_all(
        node("a"),
        pod("sidecar-first", 1, "a", initContainers=[sidecar, setup]),
        pod("sidecar-last", 1, "a", initContainers=[setup, sidecar]),
        pod("pod-level", 1, "a", resources={"requests": {"cpu": "4"}}, overhead={"cpu": "250m"}),
        pod("limit", on="a", containers=[{"name": "main", "image": "app", "resources": {"limits": {"cpu": "2"}}}]),
        pod("absurd", "1e999", "a"),
    )
    cpu = {name: usage.requested.get("cpu") for name, usage in by_name(listed(member)).items()}
    expected = {"sidecar-first": 4000, "sidecar-last": 3000, "pod-level": 4250, "limit": 2000, "absurd": None}
    assert cpu == {f"Pod/{name}": units for name, units in expected.items()}


def test_every_ancestor_has_the_usage_of_its_pods(member, listed):
    member.create_all(
        node("a"),
        *objects.deployed("web", ["a", "a"]),
        objects.workload("ReplicaSet", "web-new", owner="Deployment/web"),
        pod("web-new-0", 2, owner="ReplicaSet/web-new"),
        objects.workload("StatefulSet", "db", owner="Widget/db"),
        pod("db-0", 1, "a", owner="StatefulSet/db"),
        objects.workload("ReplicaSet", "bare"),
        pod("bare-0", 1, "a", owner="ReplicaSet/bare"),
        objects.job("nightly-1", owner="CronJob/nightly"),
        pod("nightly-1-0", 1, "a", owner="Job/nightly-1"),
        objects.job("done", complete=True),
    )
    listing = listed(member)
    one = Usage({"cpu": 1000, "pods": 1}, {"a": 1}, replicas=1, ready=1)
    assert by_name(listing) == {
        "Deployment/web": Usage({"cpu": 2000, "pods": 2}, {"a": 2}, replicas=3, ready=2, pending=1, unbound=1),
        **dict.fromkeys(["StatefulSet/db", "Widget/db", "ReplicaSet/bare", "Job/nightly-1", "CronJob/nightly"], one),
        "Job/done": Usage(finished=True),
    }
    assert Workload("default", "db", "example.com", "Widget") in listing.usage


def test_host_ports_and_admission_rules_are_read(member, listed):
    def holding(name, port, on=None, **fields):
        containers = [{"name": "main", "image": "app", "ports": [{"containerPort": 53, **port}]}]
        return pod(name, on=on, containers=containers, **fields)

    limits = {"limits": [{"type": "Container", "default": {"cpu": "2"}}]}
    named = {"name": "rules", "namespace": "default"}
    sandbox = {"handler": "sandbox", "overhead": {"podFixed": {"cpu": "250m"}}, "metadata": {"name": "sandbox"}}
    member.create_all(
        node("a"),
        holding("bound", {"hostPort": 80}, "a"),
        holding("on-host-network", {"protocol": "UDP"}, "a", hostNetwork=True),
        holding("nominated", {"hostPort": 443, "hostIP": "10.0.0.1"}, status={"nominatedNodeName": "a"}),
        holding("waiting", {"hostPort": 8080}),
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": named, "spec": limits},
        {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", **sandbox},
        objects.claim("unbound"),
    )
    listing = listed(member)
    assert [str(port) for port in listing.nodes[0].host_ports] == ["53/UDP", "80/TCP", "10.0.0.1:443/TCP"]
    assert listing.limit_ranges[0].limits[0].default_request == {"cpu": 2000}
    assert (listing.runtime_classes[0].overhead, listing.storage.unbound_claims[0].name) == ({"cpu": 250}, "unbound")
    with member.refusing("limitranges", "runtimeclasses"):
        listing = listed(member)
    assert (listing.limit_ranges, listing.runtime_classes, listing.gaps, len(listing.refusals)) == (None, None, (), 2)


def test_quotas_and_storage_are_read(member, listed):
    late = {"volumeBindingMode": "WaitForFirstConsumer"}
    zone = {"key": "topology.kubernetes.io/zone", "values": ["z1"]}
    member.create_all(
        objects.quota({"requests.cpu": "4"}, {"requests.cpu": "1500m"}, scopes=["NotTerminating"]),
        objects.csi_driver("lvm.example.com", publishes=True),
        objects.storage_class("fast", default=True, allowedTopologies=[{"matchLabelExpressions": [zone]}]),
        objects.storage_class("full", "lvm.example.com", **late),
        objects.storage_class("local", "kubernetes.io/no-provisioner"),
        objects.storage_class("lvm", "lvm.example.com", **late),
        objects.storage_capacity("usable", "lvm", "10Gi", maximumVolumeSize="4Gi", nodeTopology={}),
        objects.storage_capacity("on-no-node", "lvm", "99Gi"),
        objects.volume("free", "5Gi", "local"),
        objects.volume("kept", "5Gi", claimRef={"namespace": "shop", "name": "data"}),
        objects.volume("released", "5Gi", phase="Released"),
        objects.volume("taken", "5Gi", phase="Bound", zone="z1"),
        objects.claim("data", bound_to="taken"),
        objects.claim("unbound"),
    )
    listing = listed(member)
    (quota,) = listing.quotas
    assert (quota.hard, quota.used, quota.scopes[0].key) == ({"cpu": 4000}, {"cpu": 1500}, "NotTerminating")
    fast, full, local, lvm = listing.storage.classes
    assert (fast.default, fast.capacities, full.capacities, local.provisions) == (True, None, (), False)
    assert [(each.capacity, each.maximum_volume_size) for each in lvm.capacities] == [(10 * GI, 4 * GI)]
    volumes = [(each.name, each.size, each.storage_class_name, each.reserved_for) for each in listing.storage.volumes]
    assert volumes == [("free", 5 * GI, "local", ""), ("kept", 5 * GI, "", "shop/data")]
    (claim,) = listing.storage.bound_claims
    for selector in (claim.node_affinity, fast.allowed_topologies):
        assert selector.document() == {"nodeSelectorTerms": [{"matchExpressions": [zone | {"operator": "In"}]}]}


def test_lists_that_are_refused_do_not_spoil_the_rest(member, listed):
    member.create_all(
        node("a"), pod("web-abc-0", 1, "a", owner="ReplicaSet/web-abc", labels={"pod-template-hash": "abc"})
    )
    with member.refusing("resourcequotas", "persistentvolumes", "replicasets"):
        listing = listed(member)
    assert listing.nodes[0].requested == by_name(listing)["Deployment/web"].requested == {"cpu": 1000, "pods": 1}
    assert (listing.quotas, listing.storage) == (None, None)
    assert [gap.partition(":")[0] for gap in listing.gaps] == ["/apis/apps/v1/replicasets", "/api/v1/resourcequotas"]
    assert listing.storage_failure.startswith("/api/v1/persistentvolumes: ")
    with member.refusing("pods"), pytest.raises(ReadError, match="403"):
        listed(member)


def test_a_hanging_list_of_quotas_leaves_time_for_storage(scripted, listed):
    member = scripted()
    member.answers["/api/v1/resourcequotas"] = hang
    listing = listed(member, seconds=2)
    assert (listing.quotas, listing.storage_failure) == (None, "")


def cut_short(handler):
    handler.wfile.write(b'HTTP/1.1 200 OK\r\nContent-Length: 900\r\n\r\n{"items": []}')
    handler.close_connection = True


@pytest.mark.parametrize(
    "fault",
    [410, 404, cut_short, {"kind": "Status"}, {"items": [{"spec": 1}]}],
    ids=["expired twice", "404", "cut short", "no items", "malformed item"],
)
def test_a_half_read_list_of_pods_is_a_failure(scripted, listed, fault):
    member = scripted()
    member.objects = [node("a"), *(pod(f"p{index}", 1, "a") for index in range(501))]

    def answer(handler):
        if "continue" not in handler.query:
            handler.answer(handler.usual())
        elif callable(fault):
            fault(handler)
        else:
            handler.answer(fault)

    member.answers[PODS] = answer
    with pytest.raises(ReadError, match=PODS):
        listed(member)


@pytest.mark.parametrize("status", [410, 429])
def test_an_expired_or_shed_page_counts_no_pod_twice(scripted, listed, status):
    member = scripted()
    member.objects = [node("a"), *(pod(f"p{index}", 1, "a") for index in range(501))]
    member.answers[PODS] = lambda handler: handler.answer(status if len(member.asked(PODS)) == 2 else handler.usual())
    assert listed(member).nodes[0].requested["pods"] == 501


def test_a_listing_that_ends_on_another_cluster_is_dropped(scripted, reader):
    with pytest.raises(ReadError, match="different cluster"):
        reader(*scripted().context).list("another-uid", 30, 30)


def test_owner_references_that_loop_or_cannot_be_stored_do_no_harm(scripted, listed):
    member = scripted()
    member.objects = [
        objects.workload("StatefulSet", "a", owner="Deployment/b"),
        objects.workload("Deployment", "b", owner="StatefulSet/a"),
        pod("looping", owner="StatefulSet/a"),
        pod("odd", owner="Widget/nul\0"),
    ]
    replicas = {name: usage.replicas for name, usage in by_name(listed(member)).items()}
    assert replicas == {"StatefulSet/a": 1, "Deployment/b": 1, "Pod/odd": 1}


def test_a_cluster_with_no_nodes_offers_zero(scripted, listed):
    assert listed(scripted()).resource_summary.allocatable == {"cpu": "0", "memory": "0", "pods": "0"}


@pytest.mark.parametrize(
    ("hard", "used", "expected"),
    [
        ({"cpu": "8", "requests.cpu": "4"}, {"cpu": "1", "requests.cpu": "1"}, {"cpu": 4000}),
        ({"pods": "5", "count/pods": "9"}, {"pods": "1", "count/pods": "8"}, {"pods": 9}),
        ({"requests.example.com/gpu": "2", "count/jobs.batch": "1"}, {}, {"example.com/gpu": 2}),
        ({"limits.cpu": "1500m"}, {}, {"limits.cpu": 1500}),
        ({"memory": "1e999"}, {}, {"memory": MAX_AMOUNT}),
    ],
)
def test_a_quota_keeps_the_tightest_limit_under_the_name_that_pods_use(hard, used, expected):
    assert read_quota(objects.quota(hard, used)).hard == expected


def test_topology_does_not_vanish_with_a_node_pool():
    def seen(known, *places):
        topology = Topology()
        for region, zone in places:
            labels = {"topology.kubernetes.io/region": region, "topology.kubernetes.io/zone": zone}
            topology.count(read_node(node("n", labels=labels, providerID=f"aws:///{zone}/i-1")))
        return topology.over(known)

    first = seen(ClusterStatusExtensions(), ("eu", "eu-b"), ("eu", "eu-a"), ("us", "us-a"))
    assert (first.provider, first.region, first.zones) == ("aws", "eu", ("eu-a", "eu-b", "us-a"))
    assert seen(first) == seen(first, ("eu", "eu-a"), ("us", "us-a"), ("us", "us-a")) == first
