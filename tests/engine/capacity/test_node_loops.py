"""The kernels against the plainest way to do the same, as Python and compiled."""

import random

import numpy as np
import pytest

from placement.engine.arrays import UNLIMITED
from placement.engine.capacity.node_loops import EXACT_IN_FLOATS
from placement.engine.capacity.node_set import NO_NODES
from placement.engine.capacity.node_table import NodeTable
from placement.engine.kernels import Kernel
from placement.model.binding_parts import NodeClaim
from placement.model.inventory import Node

ON_SSD = NodeClaim(node_selector={"disk": "ssd"})


@pytest.fixture(autouse=True, params=[1e9, 0], ids=["interpreted", "compiled"])
def form(request, monkeypatch):
    monkeypatch.setattr(Kernel, "interpreted_seconds_left", request.param)


def random_nodes(chance, count, unit):
    def node(index):
        allocatable = {"cpu": chance.choice([4, 8, 30]) * unit + chance.randint(-1, 1), "pods": chance.choice([3, 110])}
        labels = {"disk": chance.choice(["ssd", "ssd", "hdd"])}
        return Node(f"n{index}", allocatable, {"cpu": chance.randint(0, 6) * unit}, labels)

    return [node(index) for index in range(count)]


def places_of(node, size):
    fitting = [(node.allocatable.get(name, 0) - node.requested.get(name, 0)) // units for name, units in size.items()]
    return max(0, min(UNLIMITED, *fitting)) if node.labels["disk"] == "ssd" else 0


def one_by_one(places, existing, pods):
    taken = [0] * len(places)
    for _ in range(pods):
        with_room = [node for node in range(len(places)) if taken[node] < places[node]]
        if with_room and with_room[0] < existing:
            taken[max((n for n in with_room if n < existing), key=lambda n: (places[n] - taken[n], places[n], -n))] += 1
        elif with_room:
            taken[with_room[0]] += 1
    return taken


@pytest.mark.parametrize("unit", [1000, 49, 2**45 + 1, 2**47 + 1, 2**55 + 1])
def test_pods_are_counted_exactly_and_each_goes_to_the_roomiest_node(unit):
    chance = random.Random(unit)
    for _ in range(60):
        table, clusters = NodeTable(), []
        table.widen(3)
        for slot in range(3):
            nodes, existing = random_nodes(chance, 9, unit)[: chance.randint(1, 9)], chance.randint(0, 9)
            table.put(slot, NO_NODES.followed_by(nodes[:existing], nodes[existing:]))
            clusters.append((nodes, existing))
        size = {"cpu": chance.randint(1, 3) * unit, "pods": 1} | chance.choice([{}] * 9 + [{"example.com/gpu": 1}])
        expected = [[places_of(node, size) for node in nodes] for nodes, _ in clusters]
        assert table.places(size, ON_SSD, [2, 0]).tolist() == expected[2] + expected[0]
        assert table.places_in_all(size, ON_SSD, np.arange(3)).tolist() == list(map(sum, expected))

        pods = chance.choice([1, 2, 5, 17, 200])
        table.pack(size, ON_SSD, [0, 1, 2], pods)
        for slot, (_, existing) in enumerate(clusters):
            left = np.subtract(expected[slot], one_by_one(expected[slot], existing, pods))
            assert table.places(size, ON_SSD, [slot]).tolist() == left.tolist()


@pytest.mark.parametrize("resources", [1, 2, 3, 4, 5])
def test_an_exact_fit_counts_and_one_unit_less_does_not_whichever_resource_is_scarce(resources):
    chance = random.Random(resources)
    names = ["pods", "cpu", "memory", "ephemeral-storage", "example.com/gpu"][:resources]
    for _ in range(200):
        pods = chance.randint(1, 2 ** chance.randint(1, 30))
        most_units = EXACT_IN_FLOATS // (pods + 1)
        size = {
            name: 1 if name == "pods" else chance.choice([most_units, chance.randint(1, most_units)]) for name in names
        }
        scarce = chance.choice(names)
        table = NodeTable()
        table.widen(2)
        for slot, lacking in enumerate([0, 1]):
            offered = {name: units * (pods + 1) for name, units in size.items()}
            offered[scarce] = size[scarce] * pods - lacking
            table.put(slot, NO_NODES.followed_by([Node("only", offered)], []))
        assert table.places_in_all(size, NodeClaim(), np.arange(2)).tolist() == [pods, pods - 1]


def test_two_billion_pods_take_no_longer_than_a_few():
    table = NodeTable()
    table.widen(1)
    table.put(0, NO_NODES.followed_by([Node(name, {"cpu": 2**40}) for name in "abc"], []))
    offsets, counts, _ = table.pack({"cpu": 1, "pods": 1}, NodeClaim(), [0], 2_000_000_000)
    assert (offsets.tolist(), counts.tolist()) == ([0, 1, 2], [666_666_667, 666_666_667, 666_666_666])
