"""Writes `recorded/`. It runs on the released code and its test helpers, not on this checkout: see README.md."""

import json
import re
import shutil
import subprocess
import tempfile
from contextlib import closing
from datetime import timedelta
from pathlib import Path
from unittest import mock

import database
import interface
from placement.control import maintenance, tokens
from placement.control.collecting import Collector
from placement.control.sync import sync
from placement.store.database import Store
from tests.control.live import Live

from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.store import clusters, members
from tests.api.serving import Api
from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, cluster, groups, node, spread, weights
from tests.support import objects
from tests.support.clock import Clock
from tests.support.kube import Fleet
from tests.support.postgres import Postgres
from tests.support.programs import ROOT

RECORDED = Path(__file__).with_name("recorded")

ZONE = "topology.kubernetes.io/zone"
GPU = "nvidia.com/gpu"
VICTIMS = objects.deployed("batch", ["e1"] * 4, 2)

# What each joined cluster has before anything is placed. The released code ignored the `limits.cpu` quota.
EQUIPMENT = {
    "east": [
        objects.node("e1", 8, labels={ZONE: "east-a"}),
        objects.node("e2", 4, labels={ZONE: "east-b"}),
        objects.node("e3", 8, offers={GPU: "2"}, taints=[{"key": GPU, "effect": "NoSchedule"}]),
        objects.quota({"requests.cpu": "6", "limits.cpu": "1"}, {"requests.cpu": "0"}, namespace="shop"),
        objects.storage_class("fast", default=True),
        objects.csi_driver("disk.example.com", publishes=True),
        objects.storage_capacity("fast-a", "fast", "100Gi", nodeTopology={"matchLabels": {ZONE: "east-a"}}),
        objects.volume("spare", "10Gi", zone="east-b"),
        objects.volume("kept", "1Gi", phase="Bound", zone="east-b"),
        objects.claim("ledger", "kept"),
    ],
    "west": [objects.node("w1", 8, labels={ZONE: "west-a"}), objects.node("w2", 8, ready=False)],
}
PODS = {
    "east": [*VICTIMS, objects.job("report", complete=True)],
    "west": [*objects.deployed("web", ["w1"] * 2), *objects.deployed("pinned", ["w1"]), objects.pod("stray", 1)],
}
# After the dump, the pods that had reservations turn Ready, which ends a drain, and the preempted pods end.
ARRIVING = [
    *objects.deployed("web", ["e2"] * 2),
    *objects.deployed("ledger", ["e2"], "100m"),
    *(objects.pod(f"cart-{number}", "100m", "e2", owner="Deployment/cart", namespace="shop") for number in range(2)),
]
LATER = {"east": {"created": ARRIVING, "deleted": VICTIMS[1:3]}}


def on(*names):
    return {"clusterAffinity": {"clusterNames": list(names)}}


def declared_clusters():
    prod = {"env": "prod"}
    inventory = {
        "nodes": [node("m1", 4), node("m2", 4, 1)],
        "quotas": [{"namespace": "default", "name": "team", "hard": {"requests.cpu": "1", "pods": 20}}],
        "storage": {"classes": [{"name": "local", "default": True}]},
    }
    return [
        cluster("a", 32, labels=prod, region="eu", provider="aws"),
        cluster("b", 32, 4, labels=prod, region="us", provider="gcp"),
        *(cluster(name, 8) for name in ("c", "d", "old", "flaky", "gone")),
        cluster("metal", 8, 1, inventory=inventory),
        cluster("small", 4),
    ]


def first_bindings():
    prod = {"env": "prod"}
    floor = {"replicaLimits": [{"minReplicas": 2}]}
    data = {"volumeClaims": [{"name": "ledger"}]}
    returning = {"failover": {"cluster": {}}, "extensions": {"failBack": {"afterSeconds": 120}}}
    many = {"resourceRequest": {f"x.io/{number}": 0 for number in range(300)}}
    cluster_wide = {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ClusterResourceBinding",
        "metadata": {"name": "shop-namespace", "labels": {"team": "shop"}, "annotations": {"note": "Zoë's 100% 東京"}},
        "spec": {"resource": {"apiVersion": "v1", "kind": "Namespace", "name": "shop"}, "placement": on("east")},
    }
    return [
        binding("web", 2, 1, AGGREGATED, placement={"clusterAffinities": groups(["west"], ["east"])}),
        binding("pinned", 1, 1, placement=on("west")),
        binding("batch", 4, 2, EQUAL, placement=on("east")),
        binding("report", 1, 1, api="batch/v1/Job", placement=on("east")),
        binding("ledger", 1, "100m", placement=on("east", "a"), extensions=data),
        binding("cart", 2, "100m", EQUAL, namespace="shop", placement=on("east")),
        binding("weighted", 6, 1, weights(a=2, b=1), match=prod),
        binding("dynamic", 5, 1, DYNAMIC, match=prod, placement={"spreadConstraints": [spread("region", 2)]}),
        binding("floor", 6, "500m", EQUAL, match=prod, extensions=floor),
        binding("autoscaled", 4, "500m", EQUAL, placement=on("a", "b"), extensions={"autoscaled": True}),
        binding("config", match=prod),
        binding("wide", 1, placement=on("a"), replicaRequirements=many),
        binding("on-metal", 3, 2, EQUAL, placement=on("metal")),
        binding("grown", 4, 1, placement=on("small")),
        binding("returning", 1, 1, placement={"clusterAffinities": groups(["flaky"], ["a"])}, **returning),
        binding("graceful", 2, 1, placement={"clusterAffinities": groups(["old"], ["b"])}),
        binding("next-to-go", 2, 1, placement={"clusterAffinities": groups("c", "d")}),
        binding("orphan", 1, 1, placement=on("gone")),
        binding("too-large", 1, 64, match=prod),
        binding("nowhere", 1, 1, match={"env": "none"}),
        binding("suspended", 1, 1, suspension={"scheduling": True}),
        binding("deleted", 1, 1, placement=on("a")),
        parse_object(cluster_wide),
    ]


def fill(live, joined):
    """Work the fleet into the middle of everything, and leave the last requests undecided."""

    def collect():
        live.wait(30)
        with closing(Collector(live.store, live.settings, "collector")) as collector:
            collector.collect_all(None)
        live.settle()

    def drain(*names):
        maintenance.set_maintenance(live.store, live.settings, names, "Draining", "operator")

    for name, role, namespaces in (("reader", "reader", ()), ("shop", "writer", ["shop"]), ("revoked", "admin", ())):
        with mock.patch("secrets.token_urlsafe", return_value=f"example-{name}"):
            tokens.create(live.store, name, role, namespaces)
    tokens.revoke(live.store, "revoked")

    with live.store.write() as tx:
        for name, member in joined.items():
            new = cluster(name, status={"extensions": {"joined": True}}, apis=())
            clusters.put(tx, None, new.replace(metadata=new.metadata.replace(generation=1, uid=name)), "operator")
            members.put(tx, members.Member(name, str(member.kubeconfig), member.name))
            member.create_all(*EQUIPMENT[name])
    collect()
    live.apply(*declared_clusters(), *first_bindings())
    for name, member in joined.items():
        member.create_all(*PODS[name])
    collect()

    live.delete("ResourceBinding", "deleted")
    live.delete("Cluster", "gone")
    live.apply(cluster("flaky", 8, taints=[{"key": "outage", "effect": "NoExecute"}]))
    live.apply(cluster("flaky", 8), cluster("late", 8, labels={"env": "prod"}, region="eu"))
    live.apply(binding("grown", 4, 8, placement=on("small")))
    drain("west", "old")
    live.settle()
    preempts = {"priority": 10, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}
    live.apply(binding("urgent", 1, 4, placement=on("east"), **preempts))
    collect()

    live.scheduler.close()
    live.apply(binding("new", 2, 1, EQUAL, placement=on("a", "b")), settle=False)
    live.apply(binding("weighted", 9, 1, weights(a=2, b=1), match={"env": "prod"}), settle=False)
    maintenance.reschedule(live.store, live.settings, [Key("default", "autoscaled")], "operator")
    drain("c")


def dump(url):
    with database.connect(url) as connection:
        connection.execute("UPDATE members SET kubeconfig = '/etc/placement/kubeconfig'")
        if url.startswith("sqlite"):
            return "\n".join(connection.iterdump()) + "\n"
    command = ["pg_dump", "--no-owner", "--rows-per-insert=1000", url]
    text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return re.sub(r"(?m)^(--.*|\\.*|SET .*|)\n", "", text)  # Comments, and what only psql or this version reads.


def record_database(new_database, fleet):
    """Write one dump, and give what the released code does when it is restored."""
    joined = dict(zip(EQUIPMENT, fleet.take(2), strict=True))
    url, clock = new_database(), Clock(database.STOPPED_AT - timedelta(seconds=90))
    with Store.open(url, clock=clock) as store:
        fill(Live(store, clock), joined)
    assert clock.now == database.STOPPED_AT
    database.dump_of(url).write_text(dump(url))

    afterwards = {"stored": database.placements(url)}
    url, clock = new_database(), Clock(database.STOPPED_AT)
    database.restore(url)
    with Store.open(url, clock=clock) as store:
        afterwards["scheduler"] = database.run_scheduler(url, Live(store, clock))

    url, clock = new_database(), Clock(database.STOPPED_AT)
    database.restore(url)
    database.point_at(url, joined)
    with Store.open(url, clock=clock) as store:
        settings = Live(store, clock).settings
        afterwards["sync"] = database.run_sync(url, lambda: sync(store, settings), clock, joined, LATER)
    return afterwards


def record_interface(url):
    database.restore(url)
    api, app = interface.serve(lambda: Api(url))
    scraped = api.get("/metrics").text
    api.shut_down()
    parts = {
        "commands": interface.commands(),
        "settings": interface.settings(),
        "routes": interface.routes(app),
        "metrics": interface.metrics(scraped),
        "views": interface.views(database.columns(url, "view")),
        "python": interface.python(),
    }
    (RECORDED / "interface").mkdir(exist_ok=True)
    for name, facts in parts.items():
        (RECORDED / "interface" / f"{name}.txt").write_text("".join(f"{fact}\n" for fact in sorted(set(facts))))


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Fleet(Path(folder))) as fleet,
        closing(Postgres()) as postgres,
    ):

        def new_sqlite():
            return f"sqlite:///{tempfile.mkdtemp(dir=folder)}/placement.db"

        afterwards = record_database(new_sqlite, fleet)
        assert record_database(postgres.create_database, fleet) == afterwards
        record_interface(new_sqlite())
    at_first = {name: EQUIPMENT[name] + PODS[name] for name in EQUIPMENT}
    (RECORDED / "members.json").write_text(json.dumps({"at first": at_first, "later": LATER}) + "\n")
    (RECORDED / "afterwards.json").write_text(json.dumps(afterwards, indent=1) + "\n")
    shutil.copyfile(ROOT / "config" / "member-rbac.yaml", RECORDED / "member-rbac.yaml")


if __name__ == "__main__":
    main()
