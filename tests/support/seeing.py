"""Listings of any kind of workload, which are stored with no scheduling, as `sync --collect-only` stores them."""

from placement.collection import recording
from placement.collector.listing import Listing
from placement.collector.nodes import Topology, Totals
from placement.model.inventory import Node, Usage
from placement.store import members

KINDS = {
    "Deployment": "apps/v1/Deployment",
    "StatefulSet": "apps/v1/StatefulSet",
    "DaemonSet": "apps/v1/DaemonSet",
    "ConfigMap": "v1/ConfigMap",
    "Job": "batch/v1/Job",
    "CronJob": "batch/v1/CronJob",
    "PyTorchJob": "kubeflow.org/v1/PyTorchJob",
    "RayCluster": "ray.io/v1/RayCluster",
    "Widget": "example.com/v1/Widget",
}
FINISHED = Usage(finished=True)


def join(live, names):
    """A joined cluster of 50 CPUs for each letter."""
    for name in names:
        live.join(name, 50, apis=KINDS.values())


def pods(ready, *, unbound=0, ending=0):
    """Each asks for one CPU."""
    bound = ready + ending
    requested, nodes = ({"cpu": bound * 1000, "pods": bound}, {"n0": bound}) if bound else ({}, {})
    return Usage(requested, nodes, ready + unbound, ready, unbound, unbound)


def see(live, *workloads, **by_cluster):
    """Each keyword is a cluster, with what each of these bindings has there: a number of Ready pods, or a Usage."""
    for name, found in by_cluster.items():
        usage = {each.workload: pods(found) if isinstance(found, int) else found for each in workloads if found}
        nodes = (Node("n0", {"cpu": 50_000, "pods": 110}),)
        listing = Listing(nodes, Totals(nodes).node_summary(), Totals(nodes).resource_summary({}), Topology(), usage)
        with live.store.write() as tx:
            members.put(tx, recording.record_listing(tx, live.settings, members.get(tx, name), listing))


def lose_sight_of(live, name):
    with live.store.write() as tx:
        recording.record_stale(tx, members.get(tx, name), "ListingFailed", "it timed out")
