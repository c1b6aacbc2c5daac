"""What a plan aims at, in which order, and which rules it keeps to."""

import pytest

from placement.rebalance import exact
from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    binding,
    cluster,
    groups,
    node,
    on_only,
    priced,
    quota,
    spread,
    weights,
)
from tests.rebalance.world import World, asking, gpu_case, offering

OUT = [{"key": "out", "effect": "NoExecute"}]
THREE_ON_CHEAP = {"targetCluster": {"clusterNames": ["cheap"]}, "maxReplicas": 3}


@pytest.fixture(params=["exact", "by prices"], autouse=True)
def _method(request, monkeypatch):
    """Each case is small, and is also put to the method for large fleets."""
    if request.param == "by prices":
        monkeypatch.setattr(exact, "_MOST_CHOICES", 0)


def on_the_dear_one(*work, cheap=None):
    """These bindings were placed before the cheap cluster came."""
    world = World(priced("dear", 100, 2), *work)
    world.apply(cheap or priced("cheap", 100, 1))
    return world


def test_the_gpu_case_ends_with_all_placed_and_a_second_plan_is_empty():
    world = World(*gpu_case())
    assert len(world.placed) < 64
    waiting = 64 - len(world.placed)

    report = world.rebalance()

    assert (len(world.placed), len(report.placed), report.still_waiting) == (64, waiting, ())
    assert {move.reason for move in report.moves} == {"Placed", "MakesRoom"}
    assert "it makes room on gpu for default/train-" in report.moves[0].message
    assert world.plan().steps == []


def test_the_same_input_gives_the_same_plan():
    assert World(*gpu_case()).plan() == World(*gpu_case()).plan()


def test_one_binding_of_a_higher_priority_comes_before_two_of_a_lower():
    world = World(cluster("a", 4), binding("web", 4, 1, DYNAMIC))
    only_a = {"placement": on_only("a")}
    world.apply(*(binding(f"low{n}", 1, 2, **only_a) for n in (1, 2)), binding("high", 1, 3, priority=5, **only_a))
    world.apply(cluster("b", 4))
    report = world.rebalance()
    assert (report.placed, report.still_waiting) == (("default/high",), ("default/low1", "default/low2"))
    assert (world.held("web"), report.replicas_moved) == ({"a": 1, "b": 3}, 3)


def test_placing_comes_before_cost():
    world = World(
        priced("cheap", 4, 1), binding("web", 4, 1, DYNAMIC), binding("late", 4, 1, placement=on_only("cheap"))
    )
    world.apply(priced("dear", 4, 9))
    report = world.rebalance()
    assert (world.held("late"), report.cost_before, report.cost_after) == ({"cheap": 4}, 4, pytest.approx(40))


def test_static_weights_come_before_cost():
    world = World(priced("cheap", 100, 1), binding("web", 8, 1, weights(cheap=1, dear=3)))
    world.apply(priced("dear", 100, 2))
    (move,) = world.rebalance().moves
    assert (move.before, move.after, move.reason) == ({"cheap": 8}, {"cheap": 2, "dear": 6}, "Weights")


def test_others_make_way_for_static_weights():
    world = World(cluster("b", 4), binding("other", 4, 1, DYNAMIC))
    world.apply(cluster("a", 8), binding("web", 4, 1, EQUAL))
    assert world.held("web") == {"a": 4}
    world.rebalance()
    assert (world.held("web"), world.held("other")) == ({"a": 2, "b": 2}, {"a": 2, "b": 2})


def test_the_cheap_room_goes_to_the_binding_that_saves_most():
    dearest = [priced("dearest", 100, 9), binding("big-saver", 4, 1, DYNAMIC, placement=on_only("dearest", "cheap"))]
    world = on_the_dear_one(binding("web", 4, 1, DYNAMIC), *dearest, cheap=priced("cheap", 4, 1))
    report = world.rebalance()
    assert (world.held("big-saver"), world.held("web")) == ({"cheap": 4}, {"dear": 4})
    assert report.cost_after == pytest.approx(12)
    assert 11.5 < report.cost_bound <= 12 + 1e-6


def test_nothing_moves_for_no_gain():
    world = on_the_dear_one(binding("web", 4, 1, DYNAMIC), cheap=priced("same", 100, 2))
    assert world.plan().steps == []


@pytest.mark.parametrize("most", [0, 1, 2])
def test_max_moves_counts_bindings_and_spends_them_on_the_largest_savings(most):
    world = on_the_dear_one(*(binding(f"w{size}", size, 1, DYNAMIC) for size in (1, 5, 3)))
    assert {move.name for move in world.rebalance(most).moves} == set(["w5", "w3"][:most])


def test_max_moves_is_not_spent_on_room_that_no_move_is_left_to_use():
    world = World(*gpu_case())
    assert world.plan(max_moves=1).steps == []
    report = world.rebalance(max_moves=12)
    assert len(report.moves) <= 12
    assert len(report.placed) >= 2


@pytest.mark.parametrize(
    ("fields", "held"),
    [
        ({"placement": on_only("dear")}, {"dear": 4}),
        ({"placement": {"spreadConstraints": [spread("cluster", 1, 1)]}}, {"cheap": 4}),
        ({"placement": {"clusterAffinities": [{"affinityName": "first", "clusterNames": ["dear"]}]}}, {"dear": 4}),
        ({"extensions": {"replicaLimits": [THREE_ON_CHEAP]}}, {"cheap": 3, "dear": 1}),
        ({"extensions": {"move": "Never"}}, {"dear": 4}),
        ({"extensions": {"holdsData": True}}, {"dear": 4}),
        ({"extensions": {"holdsData": True, "move": "Allowed"}}, {"cheap": 4}),
        ({"failover": {"cluster": {"purgeMode": "Directly"}}}, {"dear": 4}),
    ],
)
def test_a_saving_breaks_none_of_a_bindings_rules(fields, held):
    world = on_the_dear_one(binding("web", 4, 1, DYNAMIC, **fields))
    world.rebalance()
    assert world.held("web") == held


@pytest.mark.parametrize(
    "closed", [{"taints": OUT}, {"ready": False}, {"apis": ["v1/ConfigMap"]}, {"inventory": {"nodes": [node("n", 1)]}}]
)
def test_a_cluster_that_would_not_run_it_is_no_saving(closed):
    world = on_the_dear_one(binding("web", 2, 2, DYNAMIC), cheap=priced("cheap", 100, 1, **closed))
    assert world.plan().steps == []


def test_it_goes_node_by_node():
    nodes = {"nodes": [node(f"n{number}", 3) for number in range(3)]}
    world = on_the_dear_one(binding("web", 4, 2, DYNAMIC), cheap=priced("cheap", 9, 1, inventory=nodes))
    world.rebalance()
    assert world.held("web") == {"cheap": 3, "dear": 1}


def test_spread_keeps_a_replica_in_the_dear_region():
    two_regions = {"spreadConstraints": [spread("region", 2, 2), spread("cluster", 2, 2)]}
    fleet = [priced("a", 9, 1, region="x"), priced("b", 9, 1, region="x"), priced("c", 20, 5, region="y")]
    world = World(*fleet, binding("web", 6, 1, DYNAMIC, placement=two_regions))
    world.rebalance()
    assert (world.held("web")["c"], len(world.held("web"))) == (1, 2)


def test_aggregated_stays_on_as_few_clusters():
    world = on_the_dear_one(binding("web", 4, 1, AGGREGATED), cheap=priced("cheap", 3, 1))
    assert world.plan().steps == []


def test_a_duplicated_copy_moves_whole():
    one_copy = {"spreadConstraints": [spread("cluster", 1, 1)]}
    work = [binding(name, 3, 1, DUPLICATED, placement=one_copy) for name in ("first", "second")]
    world = on_the_dear_one(*work, cheap=priced("cheap", 5, 1))
    world.rebalance()
    assert sorted([*world.held("first").items(), *world.held("second").items()]) == [("cheap", 3), ("dear", 3)]


def test_a_placed_binding_stays_in_its_fallback_group():
    world = World(priced("a", 9, 5), priced("b", 9, 1), priced("c", 9, 3, ready=False))
    world.apply(binding("web", 2, 1, DYNAMIC, placement={"clusterAffinities": groups("ac", "b")}), priced("c", 9, 3))
    world.rebalance()
    assert world.held("web") == {"c": 2}


def test_affinity_groups_stay_together_and_anti_affinity_groups_apart():
    together = [binding(name, 1, 1, DYNAMIC, workloadAffinityGroups={"affinityGroup": "g"}) for name in ("app", "db")]
    apart = [binding(name, 1, 1, DYNAMIC, workloadAffinityGroups={"antiAffinityGroup": "h"}) for name in ("x", "y")]
    world = on_the_dear_one(priced("dearer", 100, 3), *together, *apart)
    world.rebalance()
    assert world.held("app") == world.held("db")
    assert {*world.held("x"), *world.held("y")} == {"cheap", "dear"}


def test_quotas_bound_both_what_is_placed_and_where_it_goes():
    capped = quota(cpu=6, assignments={"cheap": 3})
    world = on_the_dear_one(capped, binding("web", 4, 1, DYNAMIC), binding("over", 3, 1, DYNAMIC))
    report = world.rebalance()
    assert (world.held("web"), report.still_waiting) == ({"cheap": 3, "dear": 1}, ("default/over",))


def test_two_that_need_each_others_room_go_in_turns():
    """One needs mostly CPU and the other mostly memory, and each is where that is dear. One pod's room is free."""
    room = {"pods": 5, "cpu": 99, "memory": "99Gi"}
    a = offering("a", room, extensions={"prices": {"cpu": "9", "memory": "1"}})
    b = offering("b", room, extensions={"prices": {"cpu": "1", "memory": "9"}})
    world = World(a, asking("compute", 5, {"cpu": 1}))
    world.apply(b, asking("cache", 4, {"memory": "1Gi"}))
    report = world.rebalance()
    assert (world.held("compute"), world.held("cache")) == ({"b": 5}, {"a": 4})
    assert all(move.steps > 1 for move in report.moves)


def test_a_binding_whose_growth_waits_for_quota_still_makes_way():
    world = World(cluster("a", 4), quota(cpu=4), binding("web", 4, 1, DYNAMIC))
    world.apply(cluster("b", 9), binding("web", 5, 1, DYNAMIC))
    world.apply(binding("train", 1, 4, namespace="ml", placement=on_only("a")))
    report = world.rebalance()
    assert (report.placed, report.still_waiting, world.held("web")) == (("ml/train",), ("default/web",), {"b": 4})
    assert world.binding("web").condition("Scheduled").reason == "QuotaExceeded"


def test_a_duplicated_binding_that_waits_for_quota_is_not_called_placeable():
    world = World(*(cluster(name, 9) for name in "abc"), quota(cpu=4), binding("web", 2, 1, DUPLICATED))
    assert world.plan().steps == []


def test_an_aggregated_binding_that_waits_to_grow_is_not_scattered_for_cost():
    def web(replicas):
        return binding("web", replicas, 1, AGGREGATED, placement=on_only("a", "b", "c"))

    world = World(priced("a", 8, 5), binding("other", 1, 4, DYNAMIC, placement=on_only("a", "z")), web(4))
    world.apply(priced("z", 4, 1), priced("b", 1, 1), priced("c", 1, 1), web(8))
    world.rebalance()
    assert world.held("web") == {"a": 8}
