"""A store, collectors and a stand-in member, on a virtual clock."""

from sqlalchemy import select

from placement.collection.collector import Collector
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.model.targets import Target
from placement.service import objects
from placement.service.join import join
from placement.settings import Settings
from placement.store import clusters, inventory, members, tables, targets, workloads
from tests.builders import binding
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually

PODS = "/api/v1/pods"
WEB = Key("default", "web")


class World:
    """A store, a collector, and the member `east`."""

    def __init__(self, store, clock, folder, east, **settings):
        self.store, self.clock, self.folder = store, clock, folder
        self.settings = Settings(**{"reservation_timeout_seconds": 300, "probe_timeout_seconds": 60, **settings})
        self.collectors = []
        self.collector = self.another("first")
        self.east = east
        self.join(east=self.east)

    def another(self, holder, **settings):
        self.collectors.append(Collector(self.store, self.settings.model_copy(update=settings), holder))
        return self.collectors[-1]

    def join(self, **contexts):
        path = write_kubeconfig(self.folder / min(contexts), {name: each.context for name, each in contexts.items()})
        join(self.store, self.settings, path, actor="ann")

    def close(self):
        for collector in self.collectors:
            collector.close()

    def tick(self, after=0):
        """Tick until the probes and listings that are then due have been stored."""
        self.clock.advance(after)
        self.until(lambda: not self.collector.busy)

    def until(self, holds, *collectors, pace=0):
        """Tick until it holds. The clock moves by `pace` seconds each time."""

        def step():
            self.clock.advance(pace)
            for collector in collectors or [self.collector]:
                collector.tick()
            return holds()

        return eventually(step, every=0.01)

    def nodes(self, name="east"):
        found = self.read(inventory.load, [name]).get(name)
        return {node.name: node.requested for node in found.nodes} if found else {}

    def usage(self, name="web"):
        workload = Workload("default", name, "apps", "Deployment")
        return self.read(workloads.usage, [workload]).get(workload, {}).get("east")

    def member(self, name="east"):
        return self.read(members.get, name)

    def cluster(self, name="east"):
        with self.store.read() as tx:
            return clusters.get(tx, name)

    def condition(self, kind, name="east"):
        found = self.cluster(name).condition(kind)
        return found and (found.status, found.reason)

    def read(self, function, *args):
        with self.store.read() as tx:
            return function(tx, *args)

    @property
    def revision(self):
        return self.read(lambda tx: tx.revision)

    def place(self, replicas=2, api=None, **others):
        """As the scheduler leaves a new binding of 1-CPU replicas on east."""
        objects.apply(self.store, self.settings, [binding("web", replicas, 1, api=api)], "ann")
        with self.store.write() as tx:
            target = Target(replicas, grown_at=tx.now).reserving({"cpu": 1000, "pods": 1}, None)
            targets.put(tx, [(WEB, name, each) for name, each in {"east": target, **others}.items()])
        self.queued()

    @property
    def target(self):
        return self.read(targets.on_cluster, "east")[0].target

    def queued(self):
        """The causes that wait in the queue, which this empties."""
        with self.store.write() as tx:
            causes = tx.execute(select(tables.queue.c.cause)).scalars().all()
            tx.execute(tables.queue.delete())
        return causes
