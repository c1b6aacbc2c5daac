"""A change that is passed over as plainly of no concern is one that comparing finds none in either."""

import random

import pytest

from placement.engine.concerns import Concern, Concerns
from placement.engine.decide import Engine
from placement.engine.reach import representative
from tests.builders import EQUAL, binding, cluster, spread, weights

KEYS = ("env", "tier", "example.com/env")


def rules_that_name(key):
    selecting = {"labelSelector": {"matchLabels": {key: "x"}}}
    absent = {"labelSelector": {"matchExpressions": [{"key": key, "operator": "DoesNotExist"}]}}
    by_label = {**EQUAL, "weightPreference": {"staticWeightList": [{"targetCluster": selecting, "weight": 2}]}}
    overflowing = {
        "affinityName": "g",
        "overflowAffinities": [{"affinityName": "o", **selecting}],
        "clusterNames": ["a"],
    }
    placements = [
        {"clusterAffinity": selecting},
        {"clusterAffinity": absent},
        {"clusterAffinities": [overflowing], "replicaScheduling": {**EQUAL, "replicaDivisionPreference": "Aggregated"}},
        {"spreadConstraints": [spread(key), spread("cluster")]},
        {"replicaScheduling": by_label},
        {"replicaScheduling": weights(a=1, b=2)},
    ]
    limited = {"replicaLimits": [{"targetCluster": selecting, "minReplicas": 1}]}
    return [
        *(binding("web", 4, placement=each) for each in placements),
        binding("web", 4, 1, EQUAL, extensions=limited),
    ]


def random_clusters(chance, names):
    def labels():
        return {key: chance.choice("xy") for key in KEYS if chance.random() < 0.3}

    return {name: cluster(name, labels=labels()) for name in names}


@pytest.mark.parametrize("key", KEYS)
def test_the_short_way_gives_what_comparing_does(key, monkeypatch):
    chance, engine = random.Random(key), Engine()
    states = [representative(each) for each in rules_that_name(key)]
    changes = [
        (random_clusters(chance, "ab"), random_clusters(chance, chance.choice(["", "a", "ab", "abc"])))
        for _ in range(40)
    ]

    def concerns():
        return [list(map(Concerns(engine, *change).concern, states)) for change in changes]

    found = concerns()
    monkeypatch.setattr(Concerns, "_is_plainly_unconcerned", lambda *_: False)
    assert found == concerns()
    assert {each == Concern([], None) for row in found for each in row} == {True, False}
