"""A store, a scheduler and a virtual clock. Joined clusters are fed the probes and listings that a test dictates."""

from collections import Counter

from sqlalchemy import text

from placement.collection import recording
from placement.collector.listing import Listing
from placement.collector.nodes import Topology, Totals
from placement.collector.probe import Probe
from placement.model.inventory import Node, Usage, Workload
from placement.model.meta import Key
from placement.service import objects
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store import clusters, members
from tests.builders import cluster


class Live:
    def __init__(self, store, clock):
        self.store, self.clock, self.scheduler, self.restarts = store, clock, None, 0
        self.sizes = {}
        self.kinds = {}
        """The group and the kind of each workload that is no Deployment."""
        self.restart()

    def restart(self, downtime=0, **settings):
        if self.scheduler:
            self.scheduler.close()
        self.clock.advance(downtime)
        self.restarts += 1
        self.settings = Settings(**{"lease_seconds": 60, "ready_threshold_seconds": 0, **settings})
        self.scheduler = StoredScheduler(self.store, self.settings, f"scheduler-{self.restarts}")

    def settle(self):
        self.scheduler.settle()

    def wait(self, seconds):
        """Let time pass with the scheduler running."""
        while seconds > 0:
            self.clock.advance(min(seconds, 30))
            seconds -= 30
            self.settle()

    def apply(self, *given, settle=True):
        objects.apply(self.store, self.settings, given, "tester")
        if settle:
            self.settle()

    def delete(self, kind, name, settle=True):
        objects.delete(self.store, [(kind, Key("" if kind == "Cluster" else "default", name))], "tester", force=True)
        if settle:
            self.settle()

    def join(self, name, *nodes, settle=True, **fields):
        """A joined cluster with nodes of these many CPUs, once it has been listed."""
        self.register(name, *nodes, **fields)
        self.listing(name, settle=settle)

    def register(self, name, *nodes, **fields):
        joined = cluster(name, status={"extensions": {"joined": True}}, **fields)
        with self.store.write() as tx:
            metadata = joined.metadata.replace(generation=1, uid=name, creation_timestamp=tx.now)
            clusters.put(tx, None, joined.replace(metadata=metadata), "tester")
            members.put(tx, members.Member(name, "kubeconfig", name, probe_ok=True))
        self.sizes[name] = nodes

    def probe(self, name, reason="ClusterReady", settle=True):
        with self.store.write() as tx:
            probe = Probe(reason, reason, discovery_failure="not asked")
            members.put(tx, recording.record_probe(tx, self.settings, members.get(tx, name), probe, listing_due=False))
        if settle:
            self.settle()

    def listing(self, name, *pods, finished=(), settle=True):
        """Each pod is a workload's name, a node's index or None, its CPUs, and whether it is ready.

        One that is not ready is Pending, unless that is given as None: it then runs.
        """
        used, usage = [Counter() for _ in self.sizes[name]], {}
        for workload in {pod[0] for pod in pods} | set(finished):
            own = [pod for pod in pods if pod[0] == workload]
            bound = [pod for pod in own if pod[1] is not None]
            for _, index, cpu, _ in bound:
                used[index].update(cpu=cpu * 1000, pods=1)
            group, kind = ("batch", "Job") if workload in finished else self.kinds.get(workload, ("apps", "Deployment"))
            usage[Workload("default", workload, group, kind)] = Usage(
                requested={"cpu": sum(pod[2] for pod in bound) * 1000, "pods": len(bound)} if bound else {},
                nodes=Counter(f"n{pod[1]}" for pod in bound),
                replicas=len(own),
                ready=sum(pod[3] is True for pod in own),
                pending=sum(pod[3] is False for pod in own),
                unbound=len(own) - len(bound),
                finished=workload in finished,
            )
        nodes = tuple(
            Node(f"n{n}", {"cpu": cpu * 1000, "pods": 110}, dict(used[n])) for n, cpu in enumerate(self.sizes[name])
        )
        listing = Listing(nodes, Totals(nodes).node_summary(), Totals(nodes).resource_summary({}), Topology(), usage)
        with self.store.write() as tx:
            members.put(tx, recording.record_listing(tx, self.settings, members.get(tx, name), listing))
        if settle:
            self.settle()

    def binding(self, name="web"):
        return objects.get(self.store, "ResourceBinding", Key("default", name))

    def held(self, name="web"):
        return self.binding(name).spec.held

    def draining(self, name="web"):
        return [
            row[0]
            for row in self.sql("SELECT cluster FROM placements WHERE state = 'Draining' AND binding = :n", n=name)
        ]

    def history(self, name="web"):
        return objects.history(self.store, Key("default", name))

    def reserved(self, name):
        return self.sql("SELECT reserved FROM cluster_capacity WHERE cluster = :c AND resource = 'cpu'", c=name)[0][0]

    def sql(self, query, **parameters):
        with self.store.read() as tx:
            return [tuple(row) for row in tx.execute(text(query), parameters)]

    @property
    def revision(self):
        with self.store.read() as tx:
            return tx.revision


def running(workload, count, cpu=1, node=0):
    return [(workload, node, cpu, True)] * count
