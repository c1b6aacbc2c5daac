"""From a Deployment and its policy in a real Karmada to the pods on its members, which these tests start and register.

Karmada needs the feature gates Failover, FederatedQuotaEnforcement and PropagationPolicyPreemption, and the flag
--enable-no-execute-taint-eviction. KARMADA_SCHEDULER names the binary of its own scheduler.
"""

import base64
import json
import os
import signal

import pytest

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, weights
from tests.support import objects
from tests.support.commands import run_cli
from tests.support.kube import location
from tests.support.programs import Process, eventually, free_port

POLICY_API = "policy.karmada.io/v1alpha1"
STOCK = "default-scheduler"


@pytest.fixture
def members(karmada, running_fleet):
    """Two members in push mode, with 32 cores and a zone each. Names that other tests use may still be terminating."""
    taken = dict(zip(("east", "west"), running_fleet.take(2), strict=True))
    for (name, member), zone in zip(taken.items(), ("one", "two"), strict=True):
        member.create(objects.node("n1", 32))
        access = {"token": member.admin_token.encode(), "caBundle": (member.folder / "apiserver.crt").read_bytes()}
        secret = objects.secret(name, namespace=karmada.namespace)
        karmada.server.create(secret | {"data": {key: base64.b64encode(each).decode() for key, each in access.items()}})
        spec = {"syncMode": "Push", "apiEndpoint": member.url, "secretRef": secret["metadata"], "zones": [zone]}
        metadata = {"name": name, "labels": {"test": karmada.namespace}}
        cluster = {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": metadata, "spec": spec}
        eventually(lambda cluster=cluster: karmada.server.create(cluster))
        eventually(
            lambda cluster=cluster: karmada.server.request("GET", location(cluster))["status"].get("nodeSummary")
        )
    yield taken.values()
    karmada.server.reset()


@pytest.fixture
def stock_scheduler(karmada, tmp_path):
    addresses = [f"--{name}-bind-address=127.0.0.1:{free_port()}" for name in ("metrics", "health-probe")]
    flags = [f"--kubeconfig={karmada.server.admin_kubeconfig}", "--leader-elect=false", *addresses]
    scheduler = Process([os.environ["KARMADA_SCHEDULER"], *flags], tmp_path / "stock.log")
    yield scheduler
    scheduler.stop(signal.SIGKILL)


def policy(karmada, name, selector, placement, scheduler="placement", **spec):
    selectors = [{"apiVersion": "apps/v1", "kind": "Deployment", **selector}]
    spec = {"resourceSelectors": selectors, "placement": placement, "schedulerName": scheduler, **spec}
    metadata = {"name": name, "namespace": karmada.namespace}
    return {"apiVersion": POLICY_API, "kind": "PropagationPolicy", "metadata": metadata, "spec": spec}


def deployment(karmada, name, replicas, cpu=1, labels=None, **pod):
    document = objects.workload("Deployment", name, replicas, cpu, namespace=karmada.namespace, **pod)
    document["metadata"]["labels"] = labels or {}
    return document


@pytest.mark.parametrize("joined", [False, True])
def test_routine_operations_cost_no_ready_pod(karmada, members, running_fleet, bridge, operator, joined):
    (east, west), api, name = members, karmada.server, f"{karmada.namespace}/web"
    volumes = [{"name": "settings", "configMap": {"name": "settings"}}]
    web = deployment(karmada, "web", 5, volumes=volumes)
    rules = policy(karmada, "web", {"name": "web"}, karmada.placement(weights(east=3, west=2)), propagateDeps=True)
    for member in members:
        member.kubelet.slow(name, 2)
    bridge()
    if joined:
        operator.join(east=east, west=west)
    api.create_all(objects.config_map("settings", namespace=karmada.namespace), web, rules)

    def runs(*expected):
        def has_settled():
            assert (east.ready(name), west.ready(name)) == expected
            return sum(karmada.targets("web-deployment").values()) == sum(expected)

        eventually(has_settled, seconds=90)

    runs(3, 2)
    api.request("PATCH", location(web), {"spec": {"replicas": 10}})
    runs(6, 4)
    recording = running_fleet.record()

    api.request("PATCH", location(rules), {"spec": {"placement": {"replicaScheduling": weights(east=1, west=4)}}})
    runs(2, 8)
    karmada.edit_cluster("west", spec={"taints": [{"key": "repair", "effect": "NoExecute"}]})
    runs(10, 0)
    karmada.edit_cluster("west", spec={"taints": None})
    eventually(lambda: not karmada.get("web-deployment")["spec"].get("gracefulEvictionTasks"))
    workload = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web", "namespace": karmada.namespace}
    rebalancer = {"apiVersion": "apps.karmada.io/v1alpha1", "kind": "WorkloadRebalancer"}
    api.create(rebalancer | {"metadata": {"name": karmada.namespace}, "spec": {"workloads": [workload]}})
    runs(2, 8)
    assert "cluster east drained" in operator.run("drain", "east", "--timeout", 60)
    runs(0, 10)
    operator.run("uncordon", "east")

    limit = {"apiVersion": POLICY_API, "kind": "FederatedResourceQuota", "spec": {"overall": {"cpu": "12"}}}
    limit["metadata"] = {"name": "limit", "namespace": karmada.namespace}
    api.create(limit)
    eventually(lambda: api.request("GET", location(limit)).get("status", {}).get("overallUsed") == {"cpu": "10"})
    api.request("PATCH", location(rules), {"spec": {"placement": {"replicaScheduling": weights(east=1, west=1)}}})
    runs(5, 5)  # Two at a time.
    api.request("PATCH", location(web), {"spec": {"replicas": 14}})
    eventually(lambda: karmada.scheduled("web-deployment")["reason"] == "QuotaExceeded")
    runs(5, 5)
    api.request("PATCH", location(limit), {"spec": {"overall": {"cpu": "20"}}})
    runs(7, 7)
    assert recording.fewest_ready(name) == 10


def test_taking_over_200_bindings_losing_the_database_and_handing_back_move_nothing(
    karmada, members, stock_scheduler, bridge, settled, tmp_path
):
    api, path = karmada.server, f"/apis/work.karmada.io/v1alpha2/namespaces/{karmada.namespace}/resourcebindings"
    placements = [karmada.placement(each) for each in (EQUAL, DYNAMIC, AGGREGATED, DUPLICATED, weights(east=1, west=2))]
    placements.append(karmada.placement(DYNAMIC, spreadConstraints=[{"spreadByField": "cluster", "maxGroups": 1}]))
    names = {f"web-{number}-deployment" for number in range(200)}

    def hand_to(scheduler, priority):
        for group, placement in enumerate(placements):
            selector = {"labelSelector": {"matchLabels": {"group": str(group)}}}
            api.create(policy(karmada, f"p{priority}-{group}", selector, placement, scheduler, priority=priority))
        for group in range(len(placements)) if priority else ():
            api.delete(policy(karmada, f"p{priority - 1}-{group}", {}, {}))

        def all_decided():
            found = [each for each in api.request("GET", path)["items"] if each["metadata"]["name"] in names]
            assert [each["spec"]["schedulerName"] for each in found] == [scheduler] * len(names)
            assert all(x["status"].get("schedulerObservedGeneration") == x["metadata"]["generation"] for x in found)
            return {x["metadata"]["name"]: sorted(x["spec"]["clusters"], key=str) for x in found}

        return eventually(all_decided, seconds=240, every=1)

    def deployed():
        listed = [
            member.request("GET", f"/apis/apps/v1/namespaces/{karmada.namespace}/deployments") for member in members
        ]
        return {(each["metadata"]["uid"], each["spec"]["replicas"]) for found in listed for each in found["items"]}

    for number in range(200):
        labels = {"group": str(number % len(placements))}
        api.create(deployment(karmada, f"web-{number}", 1 + number % 7 // 5, cpu="10m", labels=labels))
    for member in members:
        member.create_all(objects.node("n2", 32), objects.node("n3", 32))
    placed = hand_to(STOCK, 0)
    eventually(lambda: len(deployed()) == sum(map(len, placed.values())), seconds=240, every=1)
    delivered = deployed()

    daemon = bridge()
    assert hand_to("placement", 1) == placed
    daemon.kill()
    for file in tmp_path.glob("placement.db*"):
        file.unlink()
    bridge()
    settled()
    assert hand_to(STOCK, 2) == placed
    assert deployed() == delivered


def test_a_shadow_beside_the_stock_scheduler_finds_what_it_got_wrong(
    karmada, members, stock_scheduler, bridge, sqlite_url
):
    karmada.take_write_rights()
    bridge(shadow=True)
    by_zone = [{"spreadByField": "zone", "minGroups": 2}, {"spreadByField": "cluster", "minGroups": 2, "maxGroups": 2}]
    wanted = {
        "fine": (2, 1, karmada.placement(EQUAL)),
        "overbooked": (5, 10, karmada.placement(weights(east=1), only=["east"])),
        "one-zone": (4, 1, karmada.placement(weights(west=1), spreadConstraints=by_zone)),
    }
    for name, (replicas, cpu, placement) in wanted.items():
        karmada.server.create_all(
            deployment(karmada, name, replicas, cpu), policy(karmada, name, {"name": name}, placement, STOCK)
        )

    def has_found_both():
        compared = run_cli("compare", "-n", karmada.namespace, "-o", "json", env={"PLACEMENT_DATABASE_URL": sqlite_url})
        found = [(each["name"], each["difference"]) for each in json.loads(compared.stdout)["items"]]
        assert found == [("overbooked-deployment", "DoesNotFit"), ("one-zone-deployment", "SpreadNotHeld")]
        return True

    east, _ = members
    eventually(lambda: east.ready(f"{karmada.namespace}/overbooked") == 3)
    eventually(has_found_both)
    if karmada.server.audit_log:
        assert {verb for verb, _, _ in karmada.requests()} == {"get", "list", "watch"}
