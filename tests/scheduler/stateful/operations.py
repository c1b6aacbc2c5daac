"""Random things that users, members and clocks do. It also plays the members, whose pods follow the placements."""

from collections import Counter

from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    attached,
    binding,
    cluster,
    groups,
    needing,
    on_only,
    spread,
    weights,
)

JOINED = {"a": (4, 4, 3), "b": (9,), "c": (2, 2, 2, 5)}
"""The CPUs of each node."""
DECLARED = {"d": 10, "e": 6, "f": 12}
WORKLOADS = [f"w{number}" for number in range(10)]
CONFIGS = ["c0", "c1"]

_OUT = {"key": "out", "effect": "NoExecute"}
_BUSY = {"key": "busy", "effect": "NoSchedule"}


class Operations:
    def __init__(self, twins, rng):
        self.twins, self.rng = twins, rng
        self.specs = {}
        """The arguments from which each existing binding was built."""
        self.pods = {}
        """For each existing cluster, its pods: workload, node or None, CPUs, and whether it is ready."""
        self._configs = set()
        self.done = Counter()
        for name in (*JOINED, "d", "e"):
            self._add_cluster(name)

    def do_one(self):
        weighted = self.weighted()
        (operation,) = self.rng.choices(list(weighted), list(weighted.values()))
        self.done[operation.__name__] += 1
        operation()

    def weighted(self):
        return {
            self.apply: 10,
            self.configure: 3,
            self.scale: 8,
            self.edit: 4,
            self.delete: 2,
            self.reschedule: 2,
            self.relabel: 3,
            self.taint: 4,
            self.outage: 4,
            self.maintain: 3,
            self.abort: 2,
            self.swap: 2,
            self.add_or_delete_cluster: 1,
            self.report: 14,
            self.wait: 10,
            self.jump: 1,
            self.restart: 2,
        }

    def capacity(self, name):
        return sum(JOINED[name]) if name in JOINED else DECLARED[name]

    # What users do.

    def apply(self):
        name = self.rng.choice(WORKLOADS)
        if name not in self.specs:
            self._apply(name, {"replicas": self.rng.randint(1, 6), "cpu": self.rng.randint(1, 3), **self._rules()})

    def configure(self):
        name = self.rng.choice(CONFIGS)
        if self.rng.random() < 0.2 and name in self._configs:
            self._configs.remove(name)
            self.twins.delete_binding(name)
        else:
            self._configs.add(name)
            self.twins.apply(self.rng.choice([attached(name), binding(name, placement=on_only(self._a_cluster()))]))

    def scale(self):
        self._change(lambda spec: spec | {"replicas": self.rng.randint(0, 8)})

    def edit(self):
        if self.rng.random() < 0.2:
            self._change(lambda spec: spec | {"cpu": self.rng.randint(1, 3)})
        else:
            self._change(lambda spec: {"replicas": spec["replicas"], "cpu": spec["cpu"], **self._rules()})

    def delete(self):
        if self.specs:
            name = self.rng.choice(sorted(self.specs))
            del self.specs[name]
            self.twins.delete_binding(name)

    def reschedule(self):
        if self.specs:
            self.twins.reschedule(self.rng.choice(sorted(self.specs)))

    def relabel(self):
        self.twins.edit_cluster(self._a_cluster(), labels=self._labels())

    def taint(self):
        self.twins.edit_cluster(self._a_cluster(), taints=self.rng.choice([[], [], [], [_OUT], [_OUT], [_BUSY]]))

    def maintain(self):
        self.twins.maintain(self._a_cluster(), self.rng.choice(["None", "None", "None", "Cordoned", "Draining"]))

    def abort(self):
        leaving = self.twins.live.sql("SELECT DISTINCT cluster FROM placements WHERE state = 'Draining' ORDER BY 1")
        existing = [name for (name,) in leaving if name in self.pods]
        self.twins.abort(self.rng.choice(existing) if existing else self._a_cluster())

    def swap(self):
        """Each of two workloads is sent to where the other is. On full clusters that takes an exchange of room."""
        held = {key.name: state.binding.spec.held for key, state in self.twins.stored_states().items()}
        placed = sorted(name for name in self.specs if held[name])
        if len(placed) >= 2:
            pair = self.rng.sample(placed, 2)
            for name, other in (pair, reversed(pair)):
                disruption = {"maxUnavailable": self.rng.choice([1, 2, "50%"])}
                rules = {
                    "strategy": EQUAL,
                    "placement": on_only(*held[other]),
                    "extensions": {"disruption": disruption},
                }
                self._apply(name, {"replicas": self.specs[name]["replicas"], "cpu": self.specs[name]["cpu"], **rules})

    def add_or_delete_cluster(self):
        name = self.rng.choice(sorted(DECLARED))
        if name in self.pods:
            del self.pods[name]
            self.twins.delete_cluster(name)
        else:
            self._add_cluster(name)

    # What members and clocks do.

    def outage(self):
        self.set_health(self._a_cluster(), recovers=self.rng.random() < 0.6)

    def set_health(self, name, recovers):
        if name in JOINED:
            failure = self.rng.choice(["ClusterNotReachable", "ClusterNotReady", "BadCredentials"])
            self.twins.live.probe(name, "ClusterReady" if recovers else failure, settle=False)
            self.twins.collected(name)
        else:
            self._declare(name, ready=recovers)

    def report(self):
        self.report_on(self._a_cluster())

    def report_on(self, name):
        if name in JOINED:
            self._deploy(name, JOINED[name], laggard=self.rng.random() < 0.3)
            self.twins.live.listing(name, *self.pods[name], settle=False)
            self.twins.collected(name)
        else:
            self._declare(name, ready=self.twins.cluster(name).ready)

    def wait(self):
        self.twins.advance(self.rng.choice([5, 20, 40]))

    def jump(self):
        self.twins.advance(self.rng.choice([-3600, -30, 90, 4000]))

    def restart(self):
        self.twins.restart(downtime=self.rng.choice([0, 1, 500]))

    def _add_cluster(self, name):
        self.pods[name] = []
        fields = {"labels": self._labels(), "region": self.rng.choice("xy")}
        if name in JOINED:
            live = self.twins.live
            live.join(name, *JOINED[name], settle=False, **fields)
            self.twins.collected(name)
        else:
            self._deploy(name, [DECLARED[name]])
            self.twins.apply(cluster(name, DECLARED[name], self._used(name), **fields))

    def _declare(self, name, ready):
        """A declared cluster's status always includes all that has been placed there, as the manual asks."""
        self._deploy(name, [10**6])
        old = self.twins.cluster(name)
        spec = old.spec.document()
        self.twins.apply(
            cluster(name, DECLARED[name], self._used(name), labels=old.metadata.labels, ready=ready, **spec)
        )

    def _used(self, name):
        return sum(cpu for _, node, cpu, _ in self.pods[name] if node is not None)

    def _deploy(self, name, nodes, laggard=False):
        """Make the cluster's pods what its placements say. A laggard leaves some new ones Pending or not Ready."""
        query = "SELECT binding, replicas FROM placements WHERE cluster = :cluster AND replicas > 0 ORDER BY binding"
        wanted = dict(self.twins.live.sql(query, cluster=name))
        pods, count = [], Counter()
        for workload, node, cpu, ready in self.pods[name]:
            if ready and count[workload] < wanted.get(workload, 0) and cpu == self.specs[workload]["cpu"]:
                pods.append((workload, node, cpu, ready))
                count[workload] += 1
        for workload, replicas in wanted.items():
            cpu = self.specs[workload]["cpu"]
            for _ in range(replicas - count[workload]):
                free = [size - sum(pod[2] for pod in pods if pod[1] == node) for node, size in enumerate(nodes)]
                starts = max(free) >= cpu and not (laggard and self.rng.random() < 0.5)
                only_runs = starts and laggard and self.rng.random() < 0.5
                pods.append((workload, free.index(max(free)) if starts else None, cpu, None if only_runs else starts))
        self.pods[name] = pods

    def _a_cluster(self):
        return self.rng.choice(sorted(self.pods))

    def _labels(self):
        return {"env": self.rng.choice(["prod", "prod", "dev"])}

    def _change(self, change):
        if self.specs:
            name = self.rng.choice(sorted(self.specs))
            self._apply(name, change(self.specs[name]))

    def _apply(self, name, spec):
        self.specs[name] = spec
        self.twins.apply(binding(name, **spec))

    def _rules(self):
        rng = self.rng
        strategy = rng.choice([DUPLICATED, EQUAL, EQUAL, DYNAMIC, AGGREGATED, weights(a=2, b=1, d=1)])
        rules, placement, extensions = {"strategy": strategy, "priority": rng.choice([0, 0, 1, 2])}, {}, {}
        where = rng.random()
        if where < 0.3:
            rules["match"] = {"env": "prod"}
        elif where < 0.65:
            placement["clusterAffinities"] = groups(*rng.choice([("a", "bd"), ("d", "e", "abc"), ("be", "cf")]))
            if rng.random() < 0.6:
                extensions["failBack"] = {"afterSeconds": 30}
        if rng.random() < 0.3:
            placement["spreadConstraints"] = [rng.choice([spread("cluster", 1, 2), spread("region", 2)])]
        if rng.random() < 0.3:
            placement["clusterTolerations"] = [{"key": "out", "operator": "Exists", "tolerationSeconds": 40}]
        if rng.random() < 0.3:
            extensions["preemptionPolicy"] = "PreemptLowerPriority"
        if strategy is not DUPLICATED and rng.random() < 0.15:
            limit = rng.choice([{"minReplicas": 1}, {"maxReplicas": 3}])
            extensions["replicaLimits"] = [
                {"targetCluster": {"labelSelector": {"matchLabels": {"env": "dev"}}}, **limit}
            ]
        if rng.random() < 0.2:
            extensions["disruption"] = {"maxUnavailable": rng.choice([1, "50%"])}
        if rng.random() < 0.07:
            extensions["move"] = "Never"
        if "spreadConstraints" in placement and rng.random() < 0.5:
            extensions["relaxSpreadOnFailure"] = True
        if rng.random() < 0.05:
            rules["suspension"] = {"dispatchingOnClusters": {"clusterNames": [rng.choice("abd")]}}
        if rng.random() < 0.25:
            rules["workloadAffinityGroups"] = {rng.choice(["affinityGroup", "affinityGroup", "antiAffinityGroup"]): "g"}
        pending = {"application": {"decisionConditions": {"tolerationSeconds": 20}}}
        rules["failover"] = rng.choice([None, {"cluster": {}}, pending, {"cluster": {}, **pending}])
        if rng.random() < 0.4:
            return rules | {"placement": placement, **needing(*rng.sample(CONFIGS, rng.randint(1, 2)), **extensions)}
        return rules | {"placement": placement, "extensions": extensions}
