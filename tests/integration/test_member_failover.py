"""Failover when real API servers stop and start."""

import time

from tests.builders import AGGREGATED, binding, groups
from tests.support import objects
from tests.support.programs import eventually

TOLERATION = 3
READY, DOWN = "ClusterReady", "ClusterNotReachable"


def test_only_bindings_that_opted_in_fail_over_and_back_and_never_when_all_is_down(operator, members):
    a, b, c = fleet = members(3)
    for member in fleet:
        member.create(objects.node("n1", 16))
    operator.join(a=a, b=b, c=c)
    rules = {"placement": {"clusterAffinities": groups("a", "b", "c")}}
    opted_in = rules | {"failover": {"cluster": {}}}
    placed = operator.sync(
        binding("stays", 2, 1, AGGREGATED, **rules),
        binding("leaves", 2, 1, AGGREGATED, **opted_in),
        binding("returns", 2, 1, AGGREGATED, **opted_in, extensions={"failBack": {"afterSeconds": 1}}),
    )
    assert placed == {name: {"a": 2} for name in ("stays", "leaves", "returns")}
    daemon = operator.serve(failover_toleration_seconds=TOLERATION, backoff_seconds=1)

    def after_the_toleration(**reasons):
        """That nothing moves can be shown only by waiting until it would have."""
        eventually(lambda: operator.reasons() == reasons, 120)
        time.sleep(TOLERATION + 2)
        operator.settle()
        return operator.placements()

    a.stop()
    failed_over = placed | {"leaves": {"b": 2}, "returns": {"b": 2}}
    eventually(lambda: operator.placements() == failed_over)
    assert operator.placements("Draining") == {"leaves": {"a": 2}, "returns": {"a": 2}}
    b.create_all(*objects.deployed("leaves", ["n1"] * 2), *objects.deployed("returns", ["n1"] * 2))
    eventually(lambda: not operator.placements("Draining"))
    moves = operator.moves()
    assert sorted(moves) == [("leaves", "ClusterFailure"), ("returns", "ClusterFailure")]

    b.stop()
    c.stop()
    assert after_the_toleration(a=DOWN, b=DOWN, c=DOWN) == failed_over
    assert operator.moves() == moves

    for member in fleet:
        member.launch()
    eventually(lambda: operator.placements()["returns"] == {"a": 2}, 120)
    assert after_the_toleration(a=READY, b=READY, c=READY) == failed_over | {"returns": {"a": 2}}
    assert operator.moves() == [*moves, ("returns", "FailBack")]
    assert daemon.stop() == 0
