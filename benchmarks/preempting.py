"""One preemptor on a full fleet, timed inside the process: from when it is applied until its plan stands."""

import random
import time
from collections import Counter
from collections.abc import Iterator

from benchmarks.harness import FailedError, Harness
from benchmarks.report import Figure
from benchmarks.workload import STRATEGIES, Document
from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.service.loop_options import build_engine, preview_options
from placement.service.rehearsal import Rehearsal
from placement.settings import Settings

_PREEMPTOR = Key("urgent", "preemptor")
_NODES, _NODE_CORES = 20, 10
_TARGETS, _REPLICAS_A_TARGET = 5, 2
"""Of each victim. Its replicas ask for one core, so twenty victims for each cluster fill the fleet."""


def preempting(harness: Harness) -> list[Figure]:
    clusters = [f"cluster-{index:03}" for index in range(harness.scaled(100))]
    replicas, chance = 5 * len(clusters), random.Random(harness.seed)
    victims = list(_victims(clusters, chance))
    settings = Settings()
    objects = map(parse_object, [*map(_full_cluster, clusters), *victims])
    world = Rehearsal.of_objects(settings, build_engine(settings), preview_options(settings), objects)
    world.settle()

    with_loading, _, _ = _decide(world, _preemptor(replicas, cores=2))
    seconds, placed, lost = _decide(world, _preemptor(replicas, cores=2))
    if placed.total() != replicas or any(lost[name] < 2 * count for name, count in placed.items()):
        raise FailedError(f"the preemptor has {placed.total()} replicas, and its victims lost {lost.total()} cores")
    hopeless, placed, lost = _decide(world, _preemptor(len(clusters) * _NODES * _NODE_CORES, cores=2))
    if placed or lost:
        raise FailedError("a preemptor of twice the fleet's size was given room")
    what = f"{replicas:,} replicas preempt, {len(clusters):,} full clusters of {_NODES} nodes, {len(victims):,} victims"
    return [
        Figure(what, seconds, "s", at_most=1),
        Figure("the same as the first large work of a process, which loads the kernels", with_loading, "s"),
        Figure("a hopeless preemptor", hopeless, "s", at_most=0.05),
    ]


def _decide(world: Rehearsal, preemptor: Document) -> tuple[float, Counter[str], Counter[str]]:
    """The seconds, the preemptor's replicas, and those that its victims lost, by cluster."""
    given = parse_object(preemptor)
    with world.trial() as originals:
        began = time.perf_counter()
        world.apply([given])
        while _PREEMPTOR in world.backend.queue:
            world.step()
        seconds = time.perf_counter() - began
        lost: Counter[str] = Counter()
        for key, record in originals.items():
            if record:
                lost += Counter(record.state.binding.spec.held) - Counter(_stored(world, key).spec.held)
        return seconds, Counter(_stored(world, _PREEMPTOR).spec.held), lost


def _stored(world: Rehearsal, key: Key) -> Binding:
    state = world.backend.state(key)
    assert state is not None
    return state.binding


def _full_cluster(name: str) -> Document:
    node = {"allocatable": {"cpu": _NODE_CORES, "pods": 110}, "requested": {"cpu": _NODE_CORES, "pods": _NODE_CORES}}
    status = {
        "conditions": [{"type": "Ready", "status": "True"}],
        "apiEnablements": [{"groupVersion": "apps/v1", "resources": [{"name": "deployments", "kind": "Deployment"}]}],
        "extensions": {"inventory": {"nodes": [{"name": f"node-{index:02}", **node} for index in range(_NODES)]}},
    }
    return {
        "apiVersion": "cluster.karmada.io/v1alpha1",
        "kind": "Cluster",
        "metadata": {"name": name},
        "status": status,
    }


def _victims(clusters: list[str], chance: random.Random) -> Iterator[Document]:
    """They run already. Each round gives every cluster `_TARGETS` more targets."""
    for turn in range(_NODES * _NODE_CORES // (_TARGETS * _REPLICAS_A_TARGET)):
        ring = chance.sample(clusters, len(clusters)) * 2
        for index in range(len(clusters)):
            key = Key(f"team-{turn:02}", f"batch-{index:03}")
            victim = _binding(key, _TARGETS * _REPLICAS_A_TARGET, cores=1, priority=chance.randrange(100))
            targets = ring[index : index + _TARGETS]
            victim["spec"]["clusters"] = [{"name": name, "replicas": _REPLICAS_A_TARGET} for name in sorted(targets)]
            yield victim


def _preemptor(replicas: int, cores: int) -> Document:
    preemptor = _binding(_PREEMPTOR, replicas, cores, priority=1000)
    preemptor["spec"]["extensions"] = {"preemptionPolicy": "PreemptLowerPriority"}
    return preemptor


def _binding(key: Key, replicas: int, cores: int, priority: int) -> Document:
    return {
        "apiVersion": "work.karmada.io/v1alpha2",
        "kind": "ResourceBinding",
        "metadata": key._asdict(),
        "spec": {
            "resource": {"apiVersion": "apps/v1", "kind": "Deployment", **key._asdict()},
            "replicas": replicas,
            "replicaRequirements": {"resourceRequest": {"cpu": cores}},
            "placement": {"replicaScheduling": STRATEGIES["dynamic"]},
            "schedulePriority": {"priority": priority},
        },
    }
