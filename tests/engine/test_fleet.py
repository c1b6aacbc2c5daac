import random

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.model.targets import BindingState
from tests.builders import DYNAMIC, binding, cluster, node, spread


def test_a_fleet_that_was_updated_in_place_answers_like_a_new_one():
    rng, engine, fleet, present = random.Random(3), Engine(), Fleet(), {}
    claim = {"resourceRequest": {"cpu": 2}, "nodeClaim": {"nodeSelector": {"disk": "ssd"}}}
    questions = [
        binding("totals", 9, 1, DYNAMIC, match={"env": "prod"}),
        binding("nodes", 5, None, DYNAMIC, replicaRequirements=claim),
        binding("spread", 2, 1, placement={"spreadConstraints": [spread("region", 2, 2)]}),
    ]
    for _ in range(200):
        name = f"c{rng.randint(1, 20)}"
        if name in present and rng.random() < 0.3:
            del present[name]
            fleet.remove(name)
        else:
            disks = [{"disk": rng.choice(["ssd", "hdd"])} for _ in range(rng.randint(0, 6))]
            nodes = [node(f"n{index}", rng.randint(1, 6), labels=labels) for index, labels in enumerate(disks)]
            quotas = [{"namespace": "default", "name": "q", "hard": {"cpu": 3}}] * rng.randint(0, 1)
            present[name] = cluster(
                name,
                rng.choice([None, 4, 9]),
                labels={"env": rng.choice(["prod", "dev"])},
                region=rng.choice("xyz"),
                ready=rng.random() < 0.8,
                inventory={"nodes": nodes, "quotas": quotas},
            )
            fleet.put(present[name])
        rebuilt = Fleet(present.values())
        for question in questions:
            request = Request(BindingState(question))
            assert engine.decide(fleet, request) == engine.decide(rebuilt, request)
