"""Folding changes as they come gives what folding the objects afresh gives."""

import os
import random
from collections import Counter
from dataclasses import replace

import pytest

from placement.collector.fold import Fold
from placement.collector.kinds import ALL_KINDS
from placement.kube.events import Changes, Event, Mailbox
from placement.kube.lists import key_of
from tests.support import objects as kube
from tests.support.kube import collection

SEEDS = int(os.environ.get("TESTS_FOLD_SEEDS", "12"))
KINDS = {kind.path: kind for kind in ALL_KINDS}
NODES = ["n0", "n1", "n2"]
OWNERS = [None, "ReplicaSet/web-abc", "ReplicaSet/web-def", "StatefulSet/db", "Job/run", "Deployment/web"]


def random_pod(rng):
    status = {
        "phase": rng.choice(["Pending", "Running", "Running", "Succeeded"]),
        "conditions": [{"type": "Ready", "status": rng.choice(["True", "False"])}],
        "nominatedNodeName": rng.choice([None, None, *NODES]),
    }
    labels = rng.choice([None, {"pod-template-hash": "abc"}, {"sparkoperator.k8s.io/app-name": "etl"}])
    requests = {"cpu": str(rng.randint(1, 3))} | rng.choice([{}, {}, {"example.com/gpu": "1"}])
    on, owner = rng.choice([None, *NODES]), rng.choice(OWNERS)
    made = kube.pod(f"p{rng.randrange(12)}", on=on, owner=owner, labels=labels, requests=requests, status=status)
    made["spec"]["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": rng.choice([0, 0, 80, 443])}]
    made["spec"]["volumes"] = rng.choice([None, kube.mounts("data"), kube.mounts("data", "logs")])
    if rng.random() < 0.2:
        made["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    return made


def random_object(rng):
    if rng.random() < 0.5:
        return random_pod(rng)
    labels = {"topology.kubernetes.io/zone": rng.choice("ab")}
    looping = rng.choice([None, "Widget/db", "Deployment/web", "ReplicaSet/web-abc"])
    return rng.choice(
        [
            *[kube.node(name, rng.randint(1, 2), ready=rng.random() < 0.8, labels=labels) for name in NODES],
            kube.workload("ReplicaSet", rng.choice(["web-abc", "web-def"]), owner=rng.choice([None, "Deployment/web"])),
            kube.workload("StatefulSet", "db", owner=looping),
            kube.workload("Deployment", "web", owner=rng.choice([None, "StatefulSet/db"])),
            kube.job("run", owner=rng.choice([None, "CronJob/nightly"]), complete=rng.random() < 0.5),
            kube.quota({"cpu": "9"}, {"cpu": str(rng.randrange(9))}, name=rng.choice("ab")),
            kube.volume("disk", "1Gi", phase=rng.choice(["Available", "Bound"]), zone=rng.choice("ab")),
            kube.claim("data", bound_to=rng.choice([None, "disk"])),
            kube.storage_class(rng.choice("ab"), default=rng.random() < 0.5),
        ]
    )


def kept(kind, documents):
    found = {key: kind.keep(document) for key, document in documents.items()}
    return {key: value for key, value in found.items() if value is not None}


def afresh(cluster):
    fold = Fold()
    for kind, documents in cluster.items():
        fold.apply(kind, Changes(kept(kind, documents), whole=True))
    return replace(fold.listing(), ended_jobs=frozenset())


def after(stored, listing):
    """What a store that had `stored` holds once it is given `listing`."""
    if listing.scope is None:
        return replace(listing, ended_jobs=frozenset())
    nodes = [node for node in stored.nodes if node.name not in listing.scope.nodes] + list(listing.nodes)
    usage = {workload: pods for workload, pods in stored.usage.items() if workload not in listing.scope.workloads}
    rest = listing if listing.scope.rules_or_storage else stored
    return replace(
        listing,
        nodes=tuple(sorted(nodes, key=lambda node: node.name)),
        usage=usage | listing.usage,
        quotas=rest.quotas,
        storage=rest.storage,
        scope=None,
        ended_jobs=frozenset(),
    )


def pods_on_nodes(cluster):
    """Worked out from the documents alone."""
    unfinished = [pod for pod in cluster[KINDS["/api/v1/pods"]].values() if pod["status"]["phase"] != "Succeeded"]
    counts = Counter(pod["spec"].get("nodeName") or pod["status"]["nominatedNodeName"] for pod in unfinished)
    return {name: counts[name] for name in cluster[KINDS["/api/v1/nodes"]]}


@pytest.mark.parametrize("seed", range(SEEDS))
def test_changes_in_any_order_add_up_to_the_figures_of_a_fresh_listing(seed):
    """Kinds lag behind each other, some are listed again, and some writes fail."""
    rng, fold = random.Random(seed), Fold()
    cluster = {kind: {} for kind in ALL_KINDS}
    mailboxes = {kind: Mailbox() for kind in ALL_KINDS}
    stored = None

    def deliver(kinds):
        for kind in kinds:
            changes = mailboxes[kind].take()
            if changes:
                fold.apply(kind, changes)

    def store():
        listing = fold.listing()
        fold.stored()
        return after(stored, listing)

    for _ in range(60):
        for _ in range(rng.randint(1, 8)):
            document = random_object(rng)
            kind, key = KINDS[collection(document | {"metadata": {}})], key_of(document)
            deleted = key in cluster[kind] and rng.random() < 0.3
            if deleted:
                document = cluster[kind].pop(key)
            else:
                cluster[kind][key] = document
            if rng.random() < 0.1:
                mailboxes[kind].replace(kept(kind, cluster[kind]))
            else:
                mailboxes[kind].add(Event("1", key, kind.keep(document), deleted))
        deliver(rng.sample(ALL_KINDS, 8))
        if rng.random() < 0.5:
            stored = store()
        else:
            fold.listing()

        deliver(ALL_KINDS)
        if fold.has_news:
            stored = store()
        assert stored == afresh(cluster)
        assert {node.name: node.requested.get("pods", 0) for node in stored.nodes} == pods_on_nodes(cluster)
