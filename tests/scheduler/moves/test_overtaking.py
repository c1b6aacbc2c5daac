"""Moves that overtake each other, while some replacements never start. TESTS_OVERTAKING_SEEDS=200 is the long form."""

import os
import random

import pytest

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, on_only, weights

SEEDS = int(os.environ.get("TESTS_OVERTAKING_SEEDS", "1"))
STEPS = 60
CLUSTERS = "abc"
APPS = [f"app-{number}" for number in range(6)]


def test_a_draining_target_that_is_chosen_again_for_less_gives_up_the_rest_in_steps(world):
    world.join(a=9, b=9)
    world.run(binding("web", 4, 1, EQUAL, placement=on_only("a")))
    world.broken.add(("b", "web"))
    world.live.apply(binding("web", 4, 1, EQUAL, placement=on_only("b")))
    world.converge()

    world.live.apply(binding("web", 4, 1, EQUAL))
    world.converge()
    assert (world.live.held(), world.listed()["a"]) == ({"a": 2, "b": 2}, 4)

    world.broken.clear()
    world.converge()
    assert (world.listed(), world.fewest) == ({"a": 2, "b": 2}, {"web": 4})


class Operations:
    def __init__(self, world, rng):
        self.world, self.rng = world, rng
        self.sizes = {name: rng.randint(2, 6) for name in APPS}
        self.allowed = {name: rng.choice([0, 0, 1]) for name in APPS}
        self.draining = None

    def do_one(self):
        weighted = {
            self.report: 10,
            self.edit: 4,
            self.reweigh: 3,
            self.drain: 2,
            self.abort: 2,
            self.rebalance: 1,
            self.hinder: 3,
            self.wait: 2,
        }
        (operation,) = self.rng.choices(list(weighted), list(weighted.values()))
        operation()

    def app(self, name, strategy, **placement):
        strategy = DUPLICATED if name == APPS[0] else strategy
        extensions = {"disruption": {"maxUnavailable": self.allowed[name]}}
        return binding(name, self.sizes[name], 1, strategy, placement=placement, extensions=extensions)

    def report(self):
        self.world.step(self.rng.choice(CLUSTERS))

    def edit(self):
        for name in self.rng.sample(APPS, 3):
            clusters = on_only(*self.rng.sample(CLUSTERS, self.rng.randint(1, 2)))
            self.world.live.apply(self.app(name, self.rng.choice([EQUAL, DYNAMIC, AGGREGATED]), **clusters))

    def reweigh(self):
        for name in self.rng.sample(APPS, 3):
            self.world.live.apply(self.app(name, weights(**{each: self.rng.choice([1, 1, 5]) for each in CLUSTERS})))

    def drain(self):
        if self.draining:
            self.world.maintain(self.draining, "None")
        self.draining = self.rng.choice(CLUSTERS)
        self.world.maintain(self.draining)

    def abort(self):
        if self.draining:
            self.world.abort(self.draining)
        self.draining = None

    def rebalance(self):
        self.world.reschedule(*APPS)

    def hinder(self):
        cluster = self.rng.choice(CLUSTERS)
        self.world.broken ^= {(cluster, name) for name in self.rng.sample(APPS, 3)}

    def wait(self):
        """The consumer and the members catch up first, as they do within a minute."""
        self.world.converge()
        self.world.live.wait(60)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_order_of_operations_causes_a_dip_and_every_move_ends_once_pods_start(world, seed):
    operations = Operations(world, random.Random(seed))
    world.join(**dict.fromkeys(CLUSTERS, 99))
    world.run(*(operations.app(name, EQUAL) for name in APPS))
    needed = {name: size - operations.allowed[name] for name, size in operations.sizes.items()}

    for _ in range(STEPS):
        operations.do_one()
        assert {name: fewest for name, fewest in world.fewest.items() if fewest < needed[name]} == {}

    world.broken.clear()
    operations.wait()
    world.converge()
    assert all(world.fewest[name] >= needed[name] for name in APPS)
    assert world.live.sql("SELECT binding FROM moves") == []
