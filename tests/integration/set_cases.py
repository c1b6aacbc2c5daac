"""Random sets of components on nodes that only just hold them. Each case has nodes of its own, so many run at once.

The nodes are sized around an arrangement of the pods, so every set could fit. Whether it does is up to kube-scheduler.
"""

import random
from collections import Counter
from dataclasses import dataclass

from tests.integration.fit_cases import GPU, HOSTNAME
from tests.support import objects

ORDERS = ("as listed", "components shuffled", "pods shuffled")


@dataclass
class Case:
    name: str
    setting: list[dict]
    """Its nodes, and the pods that run on them beforehand."""
    workload: dict
    """A Volcano Job, with a task for each component."""
    order: str
    pods: list[dict]
    """What an operator would create for it, in that order."""


def random_case(seed, index):
    rng, name = random.Random(f"sets/{seed}/{index}"), f"set-{seed}-{index}"
    node_count = rng.randint(2, 6)
    tasks = [_task(rng, name, f"c{number}", node_count) for number in range(rng.choice([2, 2, 3, 4]))]
    setting = [
        each for number, load in enumerate(_planted(rng, tasks, node_count)) for each in _node(rng, name, number, load)
    ]
    metadata = {"name": name, "namespace": "default"}
    workload = {
        "apiVersion": "batch.volcano.sh/v1alpha1",
        "kind": "Job",
        "metadata": metadata,
        "spec": {"tasks": tasks},
    }
    order = ORDERS[index % len(ORDERS)]
    return Case(name, setting, workload, order, _pods(rng, name, tasks, order))


def _task(rng, case, name, node_count):
    requests = {"cpu": f"{rng.choice([250, 500, 1000, 2000, 4000])}m", "memory": f"{rng.choice([512, 2048, 8192])}Mi"}
    container = {"name": "main", "image": "app", "resources": {"requests": requests}}
    labels = {"app": case, "component": name}
    spec = {"containers": [container], "nodeSelector": {"case": case}}
    replicas, twist = rng.choice([1, 1, 2, 3, 4, 6]), rng.random()
    if twist < 0.15:
        container["resources"]["limits"] = {GPU: "1"}
    elif twist < 0.25:
        spec["nodeSelector"]["disk"] = "ssd"
    elif twist < 0.33:
        term = {"topologyKey": HOSTNAME, "labelSelector": {"matchLabels": labels}}
        spec["affinity"] = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}
        replicas = min(replicas, node_count)
    elif twist < 0.41:
        container["ports"] = [{"containerPort": 8080, "hostPort": 8080}]
        replicas = 1 if node_count < 4 else min(replicas, 2)
    return {"name": name, "replicas": replicas, "template": {"metadata": {"labels": labels}, "spec": spec}}


def _planted(rng, tasks, node_count):
    """What each node has to offer for one random arrangement of the pods."""
    loads = [Counter() for _ in range(node_count)]
    for task in tasks:
        spec = task["template"]["spec"]
        container = spec["containers"][0]
        # What keeps pods apart is written down as one more thing that a node has used.
        only_one = "port" if "ports" in container else task["name"] if "affinity" in spec else None
        for _ in range(task["replicas"]):
            allowed = [load for load in loads if not load[only_one]]
            if not allowed:
                loads.append(Counter())
            load = rng.choice(allowed or loads[-1:])
            requests = container["resources"]["requests"]
            load.update(cpu=int(requests["cpu"].removesuffix("m")), memory=int(requests["memory"].removesuffix("Mi")))
            load.update(gpus="limits" in container["resources"], ssd="disk" in spec["nodeSelector"])
            if only_one:
                load[only_one] += 1
    return loads


def _node(rng, case, number, load):
    """A node with the planted load and some slack free, and perhaps a pod that uses the rest."""
    name = f"{case}-{number}"
    used_cpu, used_memory = rng.choice([(0, 0), (0, 0), (500, 4096), (4000, 2048), (8000, 16384)])
    cpu = max(load["cpu"], 500) + rng.choice([0, 250, 500, 1000, 2000]) + used_cpu
    memory = max(load["memory"], 1024) + rng.choice([0, 1024, 4096, 8192, 16384]) + used_memory
    labels = {HOSTNAME: name, "case": case, "disk": "ssd" if load["ssd"] else rng.choice(["ssd", "hdd"])}
    offers = {GPU: str(load["gpus"] + rng.choice([0, 0, 1]))}
    yield objects.node(name, f"{cpu}m", memory=f"{memory}Mi", labels=labels, offers=offers)
    if used_cpu:
        yield objects.pod(f"on-{name}", on=name, requests={"cpu": f"{used_cpu}m", "memory": f"{used_memory}Mi"})


def _pods(rng, case, tasks, order):
    if order == "components shuffled":
        tasks = rng.sample(tasks, len(tasks))
    pods = [
        objects.pod(f"{case}-{task['name']}-{index}", labels=template["metadata"]["labels"], **template["spec"])
        for task in tasks
        for template in [task["template"]]
        for index in range(task["replicas"])
    ]
    if order == "pods shuffled":
        rng.shuffle(pods)
    return pods
