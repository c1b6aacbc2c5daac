"""Random cases for comparing fit with a real member. Each has a namespace and nodes of its own, so many run at once."""

import copy
import random
from dataclasses import dataclass

from tests.support import objects

REPLICAS = 8
GPU, HUGE_PAGES = "example.com/gpu", "hugepages-2Mi"
HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
PRIORITY_CLASS = {
    "apiVersion": "scheduling.k8s.io/v1",
    "kind": "PriorityClass",
    "metadata": {"name": "gold"},
    "value": 1,
    "preemptionPolicy": "Never",
}


@dataclass
class Case:
    name: str
    """Of its namespace, its workload, and the objects that have no namespace."""
    setting: list[dict]
    """What the member has beforehand, in order of creation."""
    workload: dict
    first_replicas: int
    """How many it runs before it is scaled to REPLICAS."""

    def scaled(self, replicas):
        workload = copy.deepcopy(self.workload)
        workload["spec"]["replicas"] = replicas
        return workload


def random_case(seed, index):
    return _Maker(random.Random(f"{seed}/{index}"), f"case-{seed}-{index}").case()


class _Maker:
    def __init__(self, rng, name):
        self.rng, self.name = rng, name

    def chance(self, probability):
        return self.rng.random() < probability

    def some(self, probability, **choices):
        """Each field with this probability, with one of its values."""
        return {key: self.rng.choice(values) for key, values in choices.items() if self.chance(probability)}

    def case(self):
        pod, stateful = self.pod_spec(), self.chance(0.25)
        nodes = [self.node(index) for index in range(self.rng.randint(2, 5))]
        setting = [*nodes, *self.neighbours(nodes)]
        if "runtimeClassName" in pod and self.chance(0.9):
            setting.append(self.runtime_class())
        if self.chance(0.45):
            setting.append(self.limit_range())
        setting += [self.quota(index, stateful) for index in range(self.rng.choice([0, 1, 1, 2]))]
        kind = "StatefulSet" if stateful else "Deployment"
        workload = objects.workload(kind, self.name, REPLICAS, namespace=self.name, **pod)
        if stateful:
            setting += self.storage()
            requests = {"storage": self.rng.choice(["1Gi", "2Gi", "3Gi"])}
            claim = {
                "accessModes": ["ReadWriteOnce"],
                "storageClassName": self.name,
                "resources": {"requests": requests},
            }
            workload["spec"]["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        return Case(self.name, setting, workload, self.rng.choice([0, 0, 1, 2]))

    def node(self, index):
        name = f"{self.name}-{index}"
        labels = {HOSTNAME: name, "case": self.name, "disk": self.rng.choice(["ssd", "ssd", "hdd"])}
        if self.chance(0.9):
            labels[ZONE] = f"{self.name}-{self.rng.choice('xyz')}"
        gpus = self.rng.choice([0, 1, 2, 4])
        taints = [{"key": GPU, "effect": "NoSchedule"}] if gpus and self.chance(0.25) else []
        if self.chance(0.2):
            taints.append({"key": "sandbox", "effect": self.rng.choice(["NoSchedule", "PreferNoSchedule"])})
        offers = {GPU: str(gpus), HUGE_PAGES: "16Mi", "pods": self.rng.choice(["3", "110", "110"])}
        cpu, memory = self.rng.choice([1, 2, 4]), self.rng.choice(["1Gi", "4Gi"])
        provider = f"gce://project/zone/{name}"
        return objects.node(name, cpu, memory=memory, labels=labels, offers=offers, taints=taints, providerID=provider)

    def neighbours(self, nodes):
        """Running pods that use up some room, some ports and some quota."""
        for node in nodes:
            if self.chance(0.4):
                name, sizes = node["metadata"]["name"], {"cpu": "300m", "memory": "128Mi"}
                container = {"name": "main", "image": "app", "resources": {"requests": sizes, "limits": sizes}}
                containers = [container | {"ports": [self.port()]}]
                yield objects.pod(f"on-{name}", on=name, namespace=self.name, containers=containers)

    def port(self):
        number = self.rng.choice([8080, 8080, 9090])
        extras = self.some(0.25, protocol=["UDP"], hostIP=["10.0.0.1", "10.0.0.2", "0.0.0.0"])
        return {"containerPort": number, "hostPort": number, **extras}

    def container(self, name, complete):
        likely = 1 if complete else 0.6
        requests = self.some(likely, cpu=["100m", "250m", "500m"], memory=["64Mi", "256Mi"])
        limits = self.some(likely - 0.1, cpu=["500m", "1"], memory=["256Mi", "512Mi"])
        return {"name": name, "image": "app", "resources": {"requests": requests, "limits": limits}}

    def pod_spec(self):
        complete = self.chance(0.55)
        containers = [self.container(f"c{index}", complete) for index in range(self.rng.choice([1, 1, 2]))]
        init = [self.container(f"i{index}", complete) for index in range(self.rng.choice([0, 0, 1, 2]))]
        for container in init:
            container.update(self.some(0.5, restartPolicy=["Always"]))
        pod = {"containers": containers, "initContainers": init, "nodeSelector": {"case": self.name}}
        limits = containers[0]["resources"]["limits"]
        if self.chance(0.2):
            limits[GPU] = "1"
        if self.chance(0.12) and limits.get("cpu"):
            limits[HUGE_PAGES] = "8Mi"
        elif self.chance(0.12):
            pod["resources"] = self.rng.choice([{"requests": {"cpu": "2"}}, {"limits": {"memory": "1Gi"}}])
        if self.chance(0.25):
            port = self.port()
            if self.chance(0.3):
                pod["hostNetwork"] = True
                del port["hostPort"]
            self.rng.choice(containers + init)["ports"] = [port]
        if self.chance(0.3):
            terms = [self.term() for _ in range(self.rng.choice([1, 1, 2]))]
            pod["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}
        pod["nodeSelector"] |= self.some(0.1, disk=["ssd", "hdd"])
        tolerations = [[{"key": "sandbox", "operator": "Exists"}]]
        return pod | self.some(0.25, runtimeClassName=[self.name], priorityClassName=["gold"], tolerations=tolerations)

    def term(self):
        selected = self.name if self.chance(0.85) else "another"
        term = {"topologyKey": self.rng.choice([HOSTNAME, ZONE]), "labelSelector": {"matchLabels": {"app": selected}}}
        return term | self.some(0.15, namespaces=[[self.name], ["elsewhere"]], namespaceSelector=[{}])

    def runtime_class(self):
        scheduling = self.some(
            0.4, nodeSelector=[{"disk": "ssd"}], tolerations=[[{"key": "sandbox", "operator": "Exists"}]]
        )
        overhead = {"podFixed": self.some(0.8, cpu=["100m", "400m"], memory=["128Mi"])}
        head = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "metadata": {"name": self.name}}
        return head | {"handler": "sandbox", "overhead": overhead, "scheduling": scheduling}

    def limit_range(self):
        container = self.some(
            0.6,
            default=[{"cpu": "750m", "memory": "512Mi"}, {"cpu": "400m"}],
            defaultRequest=[{"cpu": "400m", "memory": "128Mi"}, {"cpu": "200m"}],
        )
        container |= self.some(
            0.2,
            min=[{"cpu": "100m"}, {"memory": "100Mi"}],
            max=[{"cpu": "2"}, {"cpu": "800m", "memory": "1Gi"}],
            maxLimitRequestRatio=[{"cpu": "2.5"}, {"memory": "4"}],
        )
        pod = self.some(0.12, min=[{"cpu": "200m"}], max=[{"cpu": "2"}], maxLimitRequestRatio=[{"cpu": "4"}])
        claim = self.some(0.5, min=[{"storage": "1500Mi"}]) | {"max": {"storage": self.rng.choice(["2Gi", "9Gi"])}}
        items = {"Container": container, "Pod": pod, "PersistentVolumeClaim": claim}
        spec = {"limits": [{"type": kind, **bounds} for kind, bounds in items.items() if bounds]}
        metadata = {"name": "sizes", "namespace": self.name}
        return {"apiVersion": "v1", "kind": "LimitRange", "metadata": metadata, "spec": spec}

    def quota(self, index, stateful):
        counts = ["2", "3", "5"]
        compute = {"cpu": ["1", "2"], "requests.cpu": ["1500m", "3"], "limits.cpu": ["3", "5"], "pods": counts}
        compute |= {"requests.memory": ["1Gi"], "limits.memory": ["2Gi"]}
        others = {"count/pods": counts, f"requests.{GPU}": counts, f"limits.{GPU}": ["0"], HUGE_PAGES: ["16Mi"]}
        of_class = f"{self.name}.storageclass.storage.k8s.io"
        claims = {"requests.storage": ["4Gi", "7Gi"], "persistentvolumeclaims": counts}
        claims |= {f"{of_class}/requests.storage": ["5Gi"], f"{of_class}/persistentvolumeclaims": counts}
        scopes, keys = self.scopes() if self.chance(0.4) else {}, compute
        if not scopes:
            keys = compute | others | (claims if stateful else {})
        if scopes.get("scopes") == ["BestEffort"]:
            keys = {"pods": counts}
        chosen = self.rng.sample(sorted(keys), min(len(keys), self.rng.randint(1, 3)))
        hard = {key: self.rng.choice(keys[key]) for key in chosen}
        return objects.quota(hard, {}, name=f"q{index}", namespace=self.name, **scopes)

    def scopes(self):
        if self.chance(0.6):
            names = ["Terminating", "NotTerminating", "BestEffort", "NotBestEffort", "CrossNamespacePodAffinity"]
            return {"scopes": [self.rng.choice(names)]}
        operator = self.rng.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = {"values": ["gold"]} if operator.endswith("In") else {}
        return {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": operator, **values}]}}

    def storage(self):
        volumes = [objects.volume(f"{self.name}-{index}", "4Gi", self.name) for index in range(self.rng.randint(3, 6))]
        return [objects.storage_class(self.name, "kubernetes.io/no-provisioner"), *volumes]
