"""Asks how many replicas of a pod fit in one declared cluster, from its manifest or from a binding."""

import json

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.manifests.typed import read_as
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.quantity import amounts
from placement.model.targets import BindingState, Target
from placement.propagation.kubernetes import PodTemplate
from placement.propagation.requirements import pod_annotations, pod_fields
from tests.builders import EQUAL, binding, cluster

HOSTNAME, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
GPU = "example.com/gpu"


def container(requests=None, limits=None, **fields):
    return {"resources": {"requests": requests or {}, "limits": limits or {}}, **fields}


def apart_by(*keys, **fields):
    """A pod's `affinity`, which keeps the pods labelled app=web apart."""
    terms = [{"topologyKey": key, "labelSelector": {"matchLabels": {"app": "web"}}, **fields} for key in keys]
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": terms}}


def workload(*containers, name="web", replicas=1, on=None, claims=(), **pod_spec):
    """The binding of a Deployment with this pod, by default one container that requests one CPU."""
    pod_spec["containers"] = list(containers) or [container({"cpu": 1})]
    template = json.loads(json.dumps({"metadata": {"labels": {"app": "web"}}, "spec": pod_spec}))
    requirements, extensions = pod_fields(read_as(PodTemplate, template, is_yaml=False), "default")
    spec = {"replicaRequirements": requirements, "extensions": extensions | {"volumeClaims": list(claims)}}
    made = binding(name, replicas, None, EQUAL, on=on, **spec)
    return made.replace(metadata=made.metadata.replace(annotations=pod_annotations(spec)))


def member(cpu=100, *, spec=None, name="a", **inventory):
    """With nodes, its room is theirs. Otherwise it has this many CPUs, and plenty of all else."""
    plenty = {"cpu": cpu, "memory": "1Ti", "ephemeral-storage": "1Ti", GPU: 100, "hugepages-2Mi": "1Gi"}
    status = {"resourceSummary": {"allocatable": plenty}}
    return cluster(name, inventory=inventory, status=status, **(spec or {}))


def quota(hard, used=None, *scopes, name="q"):
    tests = [{"key": scope, "operator": "Exists"} if isinstance(scope, str) else scope for scope in scopes]
    return {"namespace": "default", "name": name, "hard": hard, "used": used or {}, "scopes": tests}


def limit_range(kind="Container", **bounds):
    return {"namespace": "default", "name": "sizes", "limits": [{"type": kind, **bounds}]}


def placed(given, running=(), *, each=None, unbound=0):
    """The state of a binding that holds its replicas on `a`, with a pod of the size `each` on each `running` node."""
    request = Demand.of(given).request
    size = request if each is None else amounts({name: str(text) for name, text in each.items()}) | {"pods": 1}
    usage = Usage(
        requested={name: units * len(running) for name, units in size.items() if running},
        nodes={name: running.count(name) for name in running},
        replicas=len(running) + unbound,
        unbound=unbound,
    )
    target = Target(given.spec.held["a"]).reserving(request, usage)
    return BindingState(given, {"a": target}, {"a": usage})


def fleet_of(one, *others):
    """The cluster, with the reservations of these states, or of these bindings for all of their replicas."""
    fleet = Fleet([one])
    for other in others:
        is_state = isinstance(other, BindingState)
        fleet.book(
            other if is_state else placed(other.replace(spec=other.spec.with_targets({"a": other.spec.replicas})))
        )
    return fleet


def decision(fleet, state, replicas):
    scaled = state.binding.replace(spec=state.binding.spec.replace(replicas=replicas))
    return Engine().decide(fleet, Request(BindingState(scaled, state.targets, state.usage)))


def most(fleet, given):
    """The most replicas, up to 128, with which the binding or the state is placed."""
    state = given if isinstance(given, BindingState) else BindingState(given)
    low, high = 0, 128
    while low < high:
        middle = (low + high + 1) // 2
        if decision(fleet, state, middle).placed:
            low = middle
        else:
            high = middle - 1
    return low


def fit(one, given, *others):
    """How many replicas the cluster can hold, beside the reservations of the others."""
    own = [given] if isinstance(given, BindingState) else []
    return most(fleet_of(one, *others, *own), given)


def why_not(one, given, replicas=1):
    return decision(Fleet([one]), BindingState(given), replicas).message
