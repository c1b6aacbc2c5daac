"""Joined clusters whose pods follow the view `placements`, one step at a time. Every pod asks for one CPU."""

from collections import Counter, defaultdict

from placement.model.meta import Key
from placement.service import aborting, maintenance, objects

APIS = ("apps/v1/Deployment", "v1/ConfigMap", "batch/v1/Job", "batch/v1/CronJob", "kubeflow.org/v1/PyTorchJob")


class World:
    def __init__(self, live):
        self.live = live
        self.ready = defaultdict(Counter)
        """By cluster and workload."""
        self.starting = defaultdict(Counter)
        """Pods that run and are not Ready."""
        self.finished = defaultdict(set)
        self.broken = set()
        """Pairs of cluster and workload whose pods never turn Ready."""
        self.fewest = {}
        """Each workload's fewest Ready pods since `watch`."""

    def join(self, fields=None, **cpus):
        for name, size in cpus.items():
            self.live.join(name, size, apis=APIS, **(fields or {}).get(name, {}))

    def run(self, *bindings):
        """Apply them and let their pods come up."""
        for each in bindings:
            self.live.kinds[each.key.name] = (each.workload.group, each.workload.kind)
        self.live.apply(*bindings)
        self.converge()
        self.watch()

    def watch(self):
        self.fewest = dict(sum(self.ready.values(), Counter()))

    def report(self, cluster):
        pods = [(name, 0, 1, True) for name in self.ready[cluster].elements()]
        pods += [(name, 0, 1, None) for name in self.starting[cluster].elements()]
        assert len(pods) <= self.live.sizes[cluster][0], f"{cluster} was given more than it can run"
        total = sum(self.ready.values(), Counter())
        self.fewest = {name: min(count, total[name]) for name, count in self.fewest.items()}
        self.live.listing(cluster, *pods, finished=self.finished[cluster])

    def step(self, cluster):
        """One pod of each workload turns Ready, and then pods are made and ended as the placements say."""
        ready, starting = self.ready[cluster], self.starting[cluster]
        for name in +starting:
            if (cluster, name) not in self.broken:
                starting[name] -= 1
                ready[name] += 1
        wanted = dict(self.live.sql("SELECT binding, replicas FROM placements WHERE cluster = :c", c=cluster))
        for name in {*wanted, *ready, *starting} - self.finished[cluster]:
            ready[name] = min(ready[name], wanted.get(name, 0))
            starting[name] = wanted.get(name, 0) - ready[name]
        self.report(cluster)

    def converge(self):
        for _ in range(100):
            before = self._everything()
            for cluster in sorted(self.live.sizes):
                self.step(cluster)
            if self._everything() == before:
                return
        raise AssertionError("the pods never came to rest")

    def finish(self, cluster, job):
        self.ready[cluster][job] = 0
        self.finished[cluster].add(job)
        self.report(cluster)

    def listed(self, name="web"):
        return dict(self.live.sql("SELECT cluster, replicas FROM placements WHERE binding = :n", n=name))

    def condition(self, kind, name="web"):
        found = self.live.binding(name).condition(kind)
        return found and found.message

    def maintain(self, cluster, state="Draining"):
        maintenance.set_maintenance(self.live.store, self.live.settings, [cluster], state, "tester")
        self.live.settle()

    def abort(self, cluster):
        aborting.abort_drains(self.live.store, self.live.settings, [cluster], "tester")
        self.live.settle()

    def reschedule(self, *names):
        maintenance.reschedule(self.live.store, self.live.settings, [Key("default", each) for each in names], "tester")
        self.live.settle()

    def relabel(self, cluster, **labels):
        old = objects.get(self.live.store, "Cluster", Key("", cluster))
        self.live.apply(old.replace(metadata=old.metadata.replace(labels=labels)))

    def remaining(self, cluster):
        return {each.key.name: (each.blocked, each.why) for each in maintenance.remaining(self.live.store, cluster)}

    def _everything(self):
        pods = [(+self.ready[name], +self.starting[name]) for name in sorted(self.live.sizes)]
        return pods, self.live.sql("SELECT binding, cluster, replicas FROM placements ORDER BY 1, 2")
