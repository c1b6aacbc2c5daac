"""Booking a decision on all its clusters at once leaves the room that booking it on each in turn does."""

import random

import pytest

from placement.engine.capacity.ledger import Capacity
from placement.model.pod_details import POD_ANNOTATION, REQUESTS_ONLY
from placement.service import offline
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, node

DEFAULT_MEMORY = {
    "namespace": "default",
    "name": "sizes",
    "limits": [{"type": "Container", "default": {"memory": "1Gi"}}],
}


def random_world(chance):
    def inventory():
        nodes = [
            node(f"n{index}", chance.randint(3, 16), chance.randint(0, 3)) for index in range(chance.randint(0, 6))
        ]
        for each in nodes:
            each["allocatable"]["memory"] = "6Gi"
        quota = {"namespace": "default", "name": "team", "hard": {"requests.cpu": chance.randint(10, 40)}}
        return {"nodes": nodes, "quotas": [quota] * chance.randint(0, 1), "limitRanges": limit_ranges()}

    everywhere = chance.choice([0, 1, None])

    def limit_ranges():
        return [DEFAULT_MEMORY] * (chance.randint(0, 1) if everywhere is None else everywhere)

    def workload(index):
        strategy = chance.choice([DUPLICATED, EQUAL, DYNAMIC, AGGREGATED])
        preempts = {"preemptionPolicy": "PreemptLowerPriority"} if index % 7 == 6 else {}
        given = binding(f"b{index}", chance.randint(1, 9), chance.randint(1, 3), strategy, extensions=preempts)
        return given.replace(metadata=given.metadata.replace(annotations={POD_ANNOTATION: REQUESTS_ONLY}))

    return [*(cluster(name, 40, inventory=inventory()) for name in "abcde"), *map(workload, range(25))]


@pytest.mark.parametrize("seed", range(12))
def test_every_later_decision_is_the_same(seed, monkeypatch):
    def results():
        decided = offline.schedule(random_world(random.Random(seed)))
        return [(each.spec.held, each.condition("Scheduled").message) for each in decided]

    together = results()
    monkeypatch.setattr(Capacity, "enter_on_all", lambda *_: False)
    assert together == results()
    assert {bool(held) for held, _ in together} == {True, False}
