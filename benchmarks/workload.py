"""A seeded fleet and its bindings, as documents that Karmada accepts too."""

import itertools
import json
import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

from placement.caching import cached_property

Document = dict[str, Any]

POLICIES = 500
FEWEST_CLUSTERS = 50
REGIONS = tuple(f"region-{index:02}" for index in range(12))
LABELS = {
    "env": ("production", "staging"),
    "tier": ("gold", "silver", "bronze"),
    "network": ("public", "private"),
    "wave": ("first", "second", "third", "fourth", "fifth", "sixth"),
}
TAINTS = ("dedicated", "spot", "edge", "regulated", "preview")

_POLICY_LABEL = "propagationpolicy.karmada.io/permanent-id"
"""Karmada's scheduler ignores a binding that has none."""
_PROVIDERS = ("aws", "azure", "gcp")
_SIZES = 36
"""Steps of CPU, and of memory: 1,296 request sizes."""
_MILLICORES, _MEBIBYTES = 50, 128
_FEWEST_REPLICAS, _MOST_REPLICAS = 4, 30
_NODE_CORES, _NODE_PODS, _USUAL_NODES = 64, 110, 250
_HEADROOM = 3
"""Free room over demand, at least. Selectors load some clusters well above the mean."""
_DIVIDED = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}
STRATEGIES = {
    "duplicated": {"replicaSchedulingType": "Duplicated"},
    "equal": _DIVIDED,
    "dynamic": _DIVIDED | {"weightPreference": {"dynamicWeight": "AvailableReplicas"}},
    "aggregated": _DIVIDED | {"replicaDivisionPreference": "Aggregated"},
}
_APIS = [{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}] + [
    {
        "groupVersion": f"group{group}.example.com/v1",
        "resources": [{"name": f"kind{kind}s", "kind": f"Kind{kind}"} for kind in range(group, 59, 12)],
    }
    for group in range(12)
]
_CONDITIONS = [
    {"type": kind, "status": "True", "reason": reason, "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z"}
    for kind, reason in (("Ready", "ClusterReady"), ("CompleteAPIEnablements", "Complete"))
]


class Mix(NamedTuple):
    """The strategies' shares of the policies. Duplicated ones, and every second dynamic one, have a spread."""

    duplicated: int = 1
    equal: int = 1
    dynamic: int = 2
    aggregated: int = 1


@dataclass(frozen=True)
class Workload:
    """With `nodes`, each cluster declares that many in its inventory, which Karmada does not read."""

    clusters: int = 1000
    bindings: int = 20_000
    nodes: int = 0
    seed: int = 1
    mix: Mix = Mix()  # noqa: RUF009  A named tuple is immutable.
    fails_over: bool = False
    """Every binding has `failover.cluster`."""
    policy_count: int = POLICIES

    def __post_init__(self) -> None:
        if self.clusters < FEWEST_CLUSTERS:
            raise ValueError(f"the policies need at least {FEWEST_CLUSTERS} clusters to choose from")
        if min(self.mix) < 0 or not any(self.mix):
            raise ValueError("the shares of a mix must not be negative, nor all zero")

    @property
    def name(self) -> str:
        mix = ".".join(map(str, self.mix))
        name = f"{self.clusters}-clusters-{self.nodes}-nodes-{self.bindings}-bindings-mix-{mix}-seed-{self.seed}"
        if self.policy_count != POLICIES:
            name += f"-{self.policy_count}-policies"
        return f"{name}-failover" if self.fails_over else name

    @property
    def size(self) -> str:
        nodes = f" of {self.nodes:,} nodes" if self.nodes else ""
        return f"{self.clusters:,} clusters{nodes}, {self.bindings:,} bindings"

    def cluster_documents(self) -> Iterator[Document]:
        chance = self._chance("capacity")
        for site in self._sites:
            yield site | {"status": self._status(chance)}

    def binding_documents(self) -> Iterator[Document]:
        """A workload with fewer bindings has the first of these."""
        chance = self._chance("bindings")
        for index in range(self.bindings):
            name, namespace = f"app-{index:06}", f"team-{index % 50:02}"
            cpu, memory = chance.randint(1, _SIZES) * _MILLICORES, chance.randint(1, _SIZES) * _MEBIBYTES
            policy = chance.randrange(self.policy_count)
            yield {
                "apiVersion": "work.karmada.io/v1alpha2",
                "kind": "ResourceBinding",
                "metadata": {"name": name, "namespace": namespace, "labels": {_POLICY_LABEL: f"policy-{policy:03}"}},
                "spec": {
                    "resource": {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": namespace, "name": name},
                    "replicas": chance.randint(_FEWEST_REPLICAS, _MOST_REPLICAS),
                    "replicaRequirements": {"resourceRequest": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}},
                    "placement": self.policies[policy],
                    **({"failover": {"cluster": {}}} if self.fails_over else {}),
                },
            }

    @cached_property
    def policies(self) -> list[Document]:
        """Distinct placements, each of which leaves a fair part of the fleet to choose from."""
        chance, fewest = self._chance("policies"), max(4, self.clusters // 25)
        strategies = [name for name, share in self.mix._asdict().items() for _ in range(share)]
        turns = {name: itertools.count() for name in strategies}
        found: dict[str, Document] = {}
        for index in range(self.policy_count):
            strategy = strategies[index * len(strategies) // self.policy_count]
            turn = next(turns[strategy])
            spread = strategy == "duplicated" or (strategy == "dynamic" and turn % 4 < 2)
            while len(found) == index:
                policy = _policy(chance, strategy, spread=spread, regional=turn % 2 == 1)
                eligible = (site for site in self._sites if allows(policy, site))
                if len(list(itertools.islice(eligible, fewest))) == fewest:
                    found[json.dumps(policy, sort_keys=True)] = policy
        return list(found.values())

    @cached_property
    def _sites(self) -> list[Document]:
        """The clusters without their status."""
        chance = self._chance("sites")
        return [_site(index, chance) for index in range(self.clusters)]

    @cached_property
    def _enlargement(self) -> int:
        """How many times the usual size a node must be for everything to have room."""
        copies = 1 + 3 * self.mix.duplicated / sum(self.mix)
        pods = self.bindings * copies * (_FEWEST_REPLICAS + _MOST_REPLICAS) / 2
        cores = pods * _MILLICORES * (_SIZES + 1) / 2 / 1000  # CPU runs out before memory or pods do.
        free = self.clusters * (self.nodes or _USUAL_NODES) * _NODE_CORES * 0.65
        return max(1, math.ceil(_HEADROOM * cores / free))

    def _status(self, chance: random.Random) -> Document:
        count, use = self.nodes or chance.randint(_USUAL_NODES - 100, _USUAL_NODES + 100), chance.uniform(0.1, 0.6)
        status = {
            "kubernetesVersion": "v1.33.0",
            "apiEnablements": _APIS,
            "conditions": _CONDITIONS,
            "nodeSummary": {"totalNum": count, "readyNum": count},
            "resourceSummary": {"allocatable": self._resources(count), "allocated": self._resources(count * use)},
        }
        if not self.nodes:
            return status
        # Nodes are unevenly used, in pairs that keep the cluster's mean.
        offsets = [sign * offset for offset in (chance.uniform(0, use / 2) for _ in range(count)) for sign in (1, -1)]
        nodes = [
            {"name": f"node-{index:03}", "allocatable": self._resources(1), "requested": self._resources(use + offset)}
            for index, offset in enumerate(offsets[:count])
        ]
        return status | {"extensions": {"inventory": {"nodes": nodes}}}

    def _resources(self, nodes: float) -> dict[str, str]:
        size = nodes * self._enlargement
        cores = size * _NODE_CORES
        return {"cpu": f"{int(cores * 1000)}m", "memory": f"{int(cores * 4096)}Mi", "pods": str(int(size * _NODE_PODS))}

    def _chance(self, purpose: str) -> random.Random:
        return random.Random(f"{self.seed} {purpose}")


def allows(policy: Document, cluster: Document) -> bool:
    """Whether a generated placement may use a generated cluster. It shares no code with the product that it checks."""
    affinity, labels = policy["clusterAffinity"], cluster["metadata"]["labels"]
    regions = affinity["fieldSelector"]["matchExpressions"][0]["values"] if "fieldSelector" in affinity else REGIONS
    tolerated = [toleration["key"] for toleration in policy["clusterTolerations"]]
    return (
        cluster["spec"]["region"] in regions
        and all(labels[test["key"]] in test["values"] for test in affinity["labelSelector"]["matchExpressions"])
        and all(taint["key"] in tolerated for taint in cluster["spec"]["taints"])
    )


def _site(index: int, chance: random.Random) -> Document:
    region = REGIONS[index % len(REGIONS)]
    labels = {key: chance.choice(values) for key, values in LABELS.items()}
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": f"cluster-{index:04}", "labels": labels},
        "spec": {
            "syncMode": "Push",
            "provider": chance.choice(_PROVIDERS),
            "region": region,
            "zones": [f"{region}-{chance.choice('abc')}"],
            "taints": [{"key": key, "effect": "NoSchedule"} for key in chance.sample(TAINTS, chance.randint(1, 2))],
        },
    }


def _policy(chance: random.Random, strategy: str, *, spread: bool, regional: bool) -> Document:
    tests = [
        {"key": key, "operator": "In", "values": sorted(chance.sample(LABELS[key], len(LABELS[key]) - 1))}
        for key in sorted(chance.sample(list(LABELS), chance.randint(1, 2)))
    ]
    affinity: Document = {"labelSelector": {"matchExpressions": tests}}
    if regional:
        regions = sorted(chance.sample(REGIONS, chance.randint(4, 8)))
        affinity["fieldSelector"] = {"matchExpressions": [{"key": "region", "operator": "In", "values": regions}]}
    tolerated = sorted(chance.sample(TAINTS, chance.randint(len(TAINTS) - 1, len(TAINTS))))
    policy = {
        "clusterAffinity": affinity,
        "clusterTolerations": [{"key": key, "operator": "Exists"} for key in tolerated],
        "replicaScheduling": STRATEGIES[strategy],
    }
    if spread:
        policy["spreadConstraints"] = [{"spreadByField": "cluster", "minGroups": 2, "maxGroups": 4}]
    return policy
