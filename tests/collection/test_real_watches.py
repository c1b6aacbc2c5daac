"""Watching a real API server."""

import base64
import itertools
import os
import random
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
from sqlalchemy import select

from placement.model.inventory import Workload
from placement.store import inventory, tables, workloads
from placement.store.db.database import Store
from tests.collection.faulty_proxy import FaultyProxy
from tests.collection.world import PODS, World
from tests.support import objects as kube
from tests.support.kube import location

ROUNDS = int(os.environ.get("TESTS_WATCH_ROUNDS", "1"))
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


@pytest.fixture
def proxy(member):
    with closing(FaultyProxy(member)) as made:
        yield made


@pytest.fixture
def watching(sqlite_url, tmp_path):
    """Gives a World on the real clock, whose member is reached through this context."""
    worlds = []

    def start(cluster, user, **settings):
        clock = SimpleNamespace(advance=lambda _: None)
        worlds.append(World(store, clock, tmp_path, SimpleNamespace(context=(cluster, user)), **settings))
        return worlds[-1]

    with Store.open(sqlite_url) as store:
        yield start
        for world in worlds:
            world.close()


class Churn:
    """Makes one random change to a member at each step."""

    def __init__(self, member, seed):
        self.member, self.rng, self.numbers = member, random.Random(seed), itertools.count()
        self.pods, self.others = [], {}
        self.quota = kube.quota({"pods": "1000"}, {"pods": "0"})
        member.create_all(self.quota, kube.node("n0"), kube.node("n1"))
        # These lead to every kind of owner that the churn uses, so that all are watched from the start.
        member.create_all(*kube.deployed("base", ["n0"]), kube.pod("base-0", 1, "n0", owner="StatefulSet/base"))
        member.create(kube.pod("base-1", 1, "n0", owner="CronJob/base"))

    def step(self):
        changes = [self.add_pod] * 4 + [self.change_pod] * 4 + [self.toggle_other]
        self.rng.choice(changes if self.pods else [self.add_pod])()

    def add_pod(self):
        rng = self.rng
        owner = rng.choice([None, "ReplicaSet/web-abc", "StatefulSet/db", "Job/nightly-1"])
        node = rng.choice([None, "n0", "n1", "n2"])
        made = kube.pod(f"p{next(self.numbers)}", rng.randint(1, 3), node, owner=owner, status={"phase": "Pending"})
        if rng.random() < 0.2:
            made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": rng.choice([80, 443])}]
        self.pods.append(made)
        self.member.set_status(self.quota, {"used": {"pods": str(len(self.pods))}})
        self.member.create(made)

    def change_pod(self):
        pod, chance = self.rng.choice(self.pods), self.rng.random()
        if chance < 0.4:
            self.member.set_status(pod, READY)
            return
        self.pods.remove(pod)
        if chance < 0.55:
            self.member.set_status(pod, {"phase": "Succeeded"})
        elif chance < 0.7:
            self.member.request("DELETE", location(pod))  # With no kubelet, one that is bound stays terminating.
        else:
            self.member.delete(pod)

    def toggle_other(self):
        other = self.rng.choice(
            [
                kube.node("n2", 4),
                kube.workload("ReplicaSet", "web-abc", owner="Deployment/web"),
                kube.workload("StatefulSet", "db", owner="Widget/db"),
                kube.job("nightly-1", owner="CronJob/nightly"),
                kube.job("done", complete=True),
                kube.volume("disk", "5Gi"),
                kube.claim("data", bound_to="disk"),
                kube.storage_class("fast"),
            ]
        )
        if self.others.pop(location(other), None):
            self.member.delete(other)
        else:
            self.others[location(other)] = self.member.create(other)


def stored_figures(world):
    with world.store.read() as tx:
        named = [Workload(*row) for row in tx.execute(select(*tables.workloads.c[1:5]))]
        usage = workloads.on_cluster(tx, "east", named)
        found = inventory.load(tx)["east"]
    status = world.cluster().status
    timeless = {workload: replace(pods, pending_since=None) for workload, pods in usage.items()}
    return found.nodes, found.quotas, found.storage, timeless, status.node_summary, status.resource_summary


def listed_figures(reading):
    fresh = reading.list("", 60, 60).fold.listing()
    return fresh.nodes, fresh.quotas, fresh.storage, fresh.usage, fresh.node_summary, fresh.resource_summary


def test_after_watches_are_cut_expired_throttled_and_silenced_the_figures_equal_a_fresh_listing(
    member, proxy, watching, reader
):
    churn, direct = Churn(member, seed=11), reader(*member.context)
    # Short terms find a silent watch sooner. The long interval keeps lists from mending what a watch got wrong.
    settings = {"capacity_max_age_seconds": 6, "listing_interval_seconds": 3600, "probe_timeout_seconds": 8}
    world = watching({"server": proxy.url}, {"token": member.token}, probe_interval_seconds=2, **settings)
    world.until(lambda: world.condition("Watched") == ("True", "Complete"))
    ready_since = world.cluster().ready_since

    def churn_for(steps):
        for _ in range(steps):
            churn.step()
            world.collector.tick()

    def inflict(fault):
        """Until the watch on pods has met it. Between two terms there is none to break."""
        met = proxy.injected[fault, PODS]
        proxy.refusal = None if fault in ("cut", "silent") else fault

        strike = proxy.silence if fault == "silent" else proxy.cut

        def has_struck():
            if proxy.injected[fault, PODS] == met:
                strike()
            return proxy.injected[fault, PODS] > met

        world.until(has_struck)

    for fault in ["cut", "expired", "429", "silent", "410"] * ROUNDS:
        churn_for(10)
        inflict(fault)
        churn_for(15)
        proxy.refusal = None

        expected = listed_figures(direct)
        world.until(lambda: stored_figures(world) == expected)  # noqa: B023
        world.until(lambda: world.condition("CapacityCurrent") == ("True", "Complete"))
    assert (world.cluster().ready, world.cluster().ready_since) == (True, ready_since)
    assert len(expected[3]) > 3


def test_a_watch_takes_the_route_and_the_identity_that_a_list_takes(member, proxy, watching):
    certificate, key = member.client_certificate
    proxy_url = proxy.url.replace("//", "//ann:p%40ss@")
    # Only the proxy can reach this name, and the server's certificate does not have it.
    route = {"server": "https://east.invalid:6443", "tls-server-name": "kubernetes", "proxy-url": proxy_url}
    account = "system:serviceaccount:placement-system:placement-collector"
    user = {"client-certificate": str(certificate), "client-key": str(key), "as": account}
    world = watching(member.cluster_entry | route, user)
    world.until(lambda: world.condition("Watched") == ("True", "Complete"))
    member.create(kube.node("n1"))
    world.until(lambda: "n1" in world.nodes())
    assert list(proxy.injected) == [("tunnel", "Basic " + base64.b64encode(b"ann:p@ss").decode())]
