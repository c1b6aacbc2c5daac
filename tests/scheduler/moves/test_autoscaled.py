"""An autoscaled workload moves at the size that it really has."""

import pytest

from placement.model.meta import Key
from placement.service.adopt import adopt
from placement.service.consumers import listed_targets
from tests.builders import AGGREGATED, EQUAL, binding, on_only, spread, weights

SCALED_UP = {"a": 10, "b": 10, "c": 4}


def web(strategy=EQUAL, **fields):
    return binding("web", 4, 1, strategy, extensions={"autoscaled": True}, **fields)


def runs(world, **pods):
    for name, count in pods.items():
        world.ready[name]["web"] = count
        world.report(name)


def minimums(world):
    return {each.cluster: each.min_replicas for each in listed_targets(world.live.store, Key("default", "web"))}


@pytest.fixture
def draining(world):
    world.join(a=30, b=30, c=30)
    world.live.apply(web(on={"a": 2, "b": 1, "c": 1}))
    runs(world, **SCALED_UP)
    world.maintain("a")
    return world


def test_the_targets_that_take_over_are_raised_until_the_old_one_has_gone(draining):
    assert (draining.live.held(), minimums(draining)) == ({"b": 2, "c": 2}, {"a": 2, "b": 15, "c": 9})
    assert (draining.live.reserved("b"), draining.live.reserved("c")) == (5, 5)
    runs(draining, b=15, c=8)
    assert "a" in minimums(draining)
    runs(draining, c=9)
    assert minimums(draining) == {"b": 2, "c": 2}


def test_if_the_consumer_ignores_the_minimum_the_old_target_goes_after_the_grace_period(draining):
    draining.live.wait(570)
    assert "a" in minimums(draining)
    draining.live.wait(30)
    assert minimums(draining) == {"b": 2, "c": 2}


def test_raised_pods_that_exist_and_are_not_ready_are_waited_for_beyond_it(draining):
    draining.starting["b"]["web"] = draining.starting["c"]["web"] = 5
    runs(draining, b=10, c=4)
    draining.live.wait(900)
    assert "a" in minimums(draining)
    assert "replicas on b to be Ready (10 of 15)" in draining.condition("MoveStalled")


def test_an_abort_ends_the_raises(draining):
    draining.abort("a")
    assert minimums(draining) == {"a": 2, "b": 1, "c": 1}


def test_each_target_takes_over_only_what_it_has_room_for(world):
    world.join(a=30, b=12, c=12)
    world.live.apply(web(on={"a": 2, "b": 1, "c": 1}))
    runs(world, **SCALED_UP)
    world.maintain("a")
    assert minimums(world) == {"a": 2, "b": 12, "c": 12}


def test_it_goes_to_a_cluster_that_holds_its_pods_and_not_only_its_share(world):
    preferring_b = {
        "autoscaled": True,
        "clusterPreferences": [{"weight": 9, "labelSelector": {"matchLabels": {"n": "b"}}}],
    }
    world.join({"b": {"labels": {"n": "b"}}}, a=30, b=6, c=10)
    one_cluster = {"spreadConstraints": [spread(most=1)]}
    world.live.apply(binding("web", 4, 1, AGGREGATED, on={"a": 4}, placement=one_cluster, extensions=preferring_b))
    runs(world, a=10)
    world.maintain("a")
    assert minimums(world) == {"a": 4, "c": 10}


def test_with_no_room_for_its_pods_it_stays_until_there_is(world):
    world.join(a=30, b=9)
    world.live.apply(web(AGGREGATED, on={"a": 4}))
    world.ready["b"]["stranger"] = 1
    runs(world, a=9, b=0)
    world.maintain("a")
    assert "room for the 9 pods that its autoscaler runs on a" in world.condition("EvictionBlocked")
    world.ready["b"]["stranger"] = 0
    world.report("b")
    assert minimums(world) == {"a": 4, "b": 9}


def test_it_leaves_a_dead_cluster_with_as_many_pods_as_fit(world):
    world.live.restart(failover_toleration_seconds=0)
    world.join(a=30, b=6)
    world.live.apply(web(AGGREGATED, on={"a": 4}, failover={"cluster": {}}))
    runs(world, a=10)
    world.live.probe("a", "ClusterNotReachable")
    assert minimums(world) == {"a": 4, "b": 6}


def test_a_share_that_moves_between_targets_is_raised_above_what_runs_there(world):
    world.join(a=30, b=30)
    world.live.apply(web(weights(a=3, b=1)))
    runs(world, a=3, b=10)
    world.live.apply(web(weights(a=1, b=3)))
    assert minimums(world) == {"a": 3, "b": 12}
    runs(world, b=12)
    assert minimums(world) == {"a": 1, "b": 3}


def test_a_binding_that_holds_its_live_counts_as_an_adopted_one_does_moves_all_of_them(world):
    world.join(a=30, b=10, c=4, d=30)
    runs(world, **SCALED_UP)
    adopt(world.live.store, world.live.settings, [web()], "tester")
    world.maintain("a")
    assert minimums(world)["d"] == 10
    assert minimums(world).keys() == set("abcd")


def test_pods_that_are_added_on_the_old_target_meanwhile_are_taken_over_too(draining):
    runs(draining, a=20)
    assert minimums(draining) == {"a": 2, "b": 20, "c": 14}


def test_added_pods_that_fit_nowhere_stall_the_move(world):
    world.join(a=30, b=8)
    world.live.apply(web(AGGREGATED, on={"a": 4}))
    runs(world, a=5)
    world.maintain("a")
    runs(world, a=10, b=8)
    assert minimums(world) == {"a": 4, "b": 8}
    assert "room for 2 more" in world.condition("MoveStalled")


def test_an_edit_drops_no_target_whose_pods_have_nowhere_to_go(world):
    world.join(a=10, b=10, c=4)
    runs(world, **SCALED_UP)
    adopt(world.live.store, world.live.settings, [web()], "tester")
    world.live.apply(web(placement=on_only("b", "c")))
    assert minimums(world).keys() == set("abc")
    assert "room for the 10 pods" in world.condition("Scheduled")
