"""Old replicas go as their replacements turn Ready, and a move that does not get there is seen and can be undone."""

import pytest
from sqlalchemy import text

from placement.model.meta import Key
from placement.model.objects import InvalidObjectError
from placement.service.consumers import listed_targets
from placement.service.overwriting import overwrite
from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    EQUAL,
    attached,
    binding,
    cluster,
    groups,
    needing,
    on_only,
    spread,
    weights,
)
from tests.support.live import running


def web(strategy, replicas=8, **extensions):
    return binding("web", replicas, 1, strategy, extensions=extensions)


def test_a_target_that_shrinks_gives_up_one_replica_for_each_that_turns_ready(world):
    world.join(a=9, b=9)
    world.run(web(weights(a=3, b=1)))
    world.live.apply(web(weights(a=1, b=3)))
    assert world.live.held() == {"a": 2, "b": 6}

    seen = []
    for _ in range(5):
        world.step("b")
        seen.append(world.listed()["a"])
    assert seen == [6, 5, 4, 3, 2]
    assert world.live.sql("SELECT * FROM moves") == []
    assert world.live.binding().status.extensions.moving is None


def test_the_view_and_the_routes_give_what_must_run_beside_the_decision(live):
    live.join("a", 9)
    live.join("b", 9)
    live.apply(web(weights(a=3, b=1)))
    live.apply(web(weights(a=1, b=3)))
    expected = [("a", 6, 2), ("b", 6, 6)]
    assert live.sql("SELECT cluster, replicas, desired_replicas FROM placements ORDER BY 1") == expected
    routes = listed_targets(live.store, Key("default", "web"))
    assert [(each.cluster, each.replicas, each.desired_replicas) for each in routes] == expected
    assert live.reserved("a") == 6
    assert live.sql("SELECT binding, cause, leaving, arriving, replicas_left FROM moves") == [
        ("web", "Edited", '{"a":4}', '{"b":6}', 4)
    ]


def test_where_pods_cannot_be_traced_a_shrinking_target_waits_for_the_grace_period(world):
    world.live.apply(cluster("a", 9), cluster("b", 9), web(weights(a=3, b=1)))
    world.live.apply(web(weights(a=1, b=3)))
    world.live.wait(570)
    assert (world.listed(), world.condition("MoveStalled")) == ({"a": 6, "b": 6}, None)
    world.live.wait(30)
    assert world.listed() == {"a": 2, "b": 6}


def test_a_scale_down_is_not_held_back_even_in_the_middle_of_a_move(world):
    world.join(a=9, b=9)
    world.run(web(EQUAL))
    world.live.apply(web(EQUAL, 6))
    assert world.listed() == {"a": 3, "b": 3}

    world.converge()
    world.maintain("a")
    assert world.listed() == {"a": 3, "b": 6}
    world.live.apply(web(EQUAL, 4))
    assert world.listed() == {"a": 1, "b": 4}


def test_a_preemption_is_not_held_back_and_takes_leaving_replicas_first(world):
    world.join(a=6, b=9)
    world.run(web(weights(a=3, b=1)))
    world.live.apply(web(weights(a=1, b=3)))
    urgent = {"preemptionPolicy": "PreemptLowerPriority"}
    world.live.apply(binding("urgent", 5, 1, priority=9, placement=on_only("a"), extensions=urgent))
    assert (world.listed(), world.live.held()) == ({"a": 1, "b": 7}, {"a": 1, "b": 7})


@pytest.mark.parametrize(("allowed", "at_first"), [(0, 8), (3, 5), ("25%", 6), ("10%", 8), ("100%", None), (99, None)])
def test_max_unavailable_lets_that_many_go_first(world, allowed, at_first):
    world.join(a=9)
    world.run(web(EQUAL, disruption={"maxUnavailable": allowed}))
    world.join(b=9)
    world.maintain("a")
    assert world.listed().get("a") == at_first
    world.converge()
    assert (world.listed(), world.fewest) == ({"b": 8}, {"web": at_first or 0})


@pytest.mark.parametrize("given", [-1, 1.5, True, "101%", "half", "2.5%", "", [1]])
def test_max_unavailable_must_be_a_count_or_a_percentage(given):
    with pytest.raises(InvalidObjectError, match=r"maxUnavailable.*a count such as 2"):
        web(EQUAL, disruption={"maxUnavailable": given})


def test_ready_replicas_are_kept_before_those_on_a_dead_cluster(world):
    world.join(a=9, b=9, c=9, d=9)
    world.run(binding("web", 8, 1, EQUAL, placement=on_only("a", "b")))
    world.live.probe("a", "ClusterNotReachable")
    world.live.apply(binding("web", 8, 1, EQUAL, placement=on_only("c")))
    world.live.listing("c", *running("web", 4))
    assert world.listed() == {"b": 4, "c": 8}


def test_pods_that_were_just_given_up_do_not_count_as_replacements(world):
    world.join(a=9, b=9)
    world.run(web(weights(a=3, b=1)))
    world.live.apply(web(weights(a=1, b=3)))
    world.live.listing("b", *running("web", 6))
    assert world.listed() == {"a": 2, "b": 6}

    # The consumer may have read a=2 already, though all six pods are still seen there.
    world.live.apply(web(weights(a=3, b=1)))
    assert world.listed() == {"a": 6, "b": 6}
    world.live.wait(60)
    assert world.listed() == {"a": 6, "b": 2}


def test_an_export_in_the_middle_of_a_move_carries_on_from_there(world):
    world.join(a=9, b=9)
    world.run(web(weights(a=3, b=1)))
    world.live.apply(web(weights(a=1, b=3)))
    exported = world.live.binding()
    world.live.delete("ResourceBinding", "web")
    world.live.apply(exported)
    assert world.listed() == {"a": 6, "b": 6}
    world.converge()
    assert (world.listed(), world.fewest) == ({"a": 2, "b": 6}, {"web": 8})


def test_repairing_an_unreadable_binding_keeps_its_move(world):
    world.join(a=9, b=9)
    world.run(web(weights(a=3, b=1)))
    world.live.apply(web(weights(a=1, b=3)))
    with world.live.store.write() as tx:
        tx.execute(text("UPDATE bindings SET document = 'damaged'"))
    world.live.apply(web(weights(a=1, b=3)))
    assert (world.listed(), world.live.held()) == ({"a": 6, "b": 6}, {"a": 2, "b": 6})


def test_a_move_whose_replacements_never_turn_ready_is_reported_until_they_do(world):
    world.join(a=9)
    world.run(web(EQUAL, 4))
    world.join(b=9)
    world.broken.add(("b", "web"))
    world.maintain("a")
    world.converge()
    world.live.wait(570)
    assert world.live.sql("SELECT stalled FROM moves") == [(False,)]

    world.live.wait(30)
    awaited = "replicas on b to be Ready (0 of 4)"
    assert world.condition("MoveStalled") == f"The move is waiting for {awaited}."
    assert world.live.sql("SELECT stalled, waiting_for FROM moves") == [(True, awaited)]
    assert world.remaining("a") == {"web": (False, f"MoveStalled: waiting for {awaited}")}

    world.broken.clear()
    world.step("b")
    assert (world.condition("MoveStalled"), world.listed()) == (None, {"a": 3, "b": 4})


def test_a_duplicated_replacement_with_a_shortfall_is_reported_at_once(world):
    def one_copy(replicas):
        return binding("web", replicas, 1, DUPLICATED, placement={"spreadConstraints": [spread(most=1)]})

    world.join(a=9)
    world.run(one_copy(4))
    world.join(b=4)
    world.maintain("a")
    world.live.apply(one_copy(6))
    assert "a cluster with room for 2 more replica(s)" in world.condition("MoveStalled")
    assert world.condition("Shortfall")


@pytest.mark.parametrize("steps_made", [0, 1, 2])
def test_aborting_a_drain_takes_its_moves_back_with_no_dip(world, steps_made):
    world.join(a=9, b=9, c=9)
    world.run(binding("web", 12, 1, weights(a=3, b=2, c=1), **needing("settings")), attached("settings"))
    world.maintain("a")
    for _ in range(steps_made):
        for name in "bca":
            world.step(name)
    world.abort("a")
    assert world.live.held() == {"a": 6, "b": 4, "c": 2}
    assert (world.live.history()[-1].cause, world.live.history()[-1].actor) == ("DrainAborted", "tester")
    world.converge()
    assert (world.listed(), world.fewest) == ({"a": 6, "b": 4, "c": 2}, {"web": 12})
    assert world.listed("settings").keys() == set("abc")


@pytest.mark.parametrize("replicas", [4, None])
def test_an_abort_returns_to_the_earlier_fallback_group(world, replicas):
    world.live.apply(cluster("a", 9), cluster("b", 9))
    world.live.apply(binding("web", replicas, replicas and 1, placement={"clusterAffinities": groups("a", "b")}))
    world.maintain("a")
    assert world.listed().keys() == {"a", "b"}
    world.abort("a")
    assert world.listed() == {"a": replicas or 0}
    assert world.live.binding().status.scheduler_observing_affinity_name == "g0"


def test_an_abort_leaves_finished_moves_and_other_drains_alone(world):
    world.join(a=9, b=9)
    world.run(web(EQUAL, 4), binding("done", 1, 1, EQUAL, on={"a": 1}))
    world.join(c=9)
    world.broken.add(("c", "web"))
    world.maintain("b", "Cordoned")
    world.maintain("a")
    world.maintain("b")
    world.converge()
    world.abort("a")
    assert (world.live.held(), world.listed()) == ({"a": 2, "c": 2}, {"a": 2, "b": 2, "c": 2})
    assert world.listed("done") == {"c": 1}


def test_an_abort_takes_back_only_what_still_has_room(world):
    world.join(a=4)
    world.run(web(EQUAL, 4))
    world.join(b=9)
    world.maintain("a")
    for name in "bbba":
        world.step(name)
    world.ready["a"]["stranger"] = 1
    world.report("a")
    world.abort("a")
    assert world.live.held() == {"a": 3, "b": 1}


@pytest.mark.parametrize("replicas", [4, None])
def test_a_replacement_that_comes_late_gets_the_whole_grace_period(world, replicas):
    world.join(a=9)
    world.run(binding("web", replicas, replicas and 1, AGGREGATED, placement={"spreadConstraints": [spread(most=1)]}))
    world.join(b=9)
    world.maintain("a")
    world.live.probe("b", "ClusterNotReachable")
    world.live.wait(660)
    world.live.apply(cluster("c", 9))
    world.maintain("b")
    world.live.wait(570)
    assert world.listed()["a"] == (replicas or 0)
    world.live.wait(30)
    assert world.listed().keys() == {"c"}


def test_an_edit_that_comes_with_a_scale_down_waits_for_the_replicas_that_stay(world):
    world.join(a=9, b=9)
    world.broken.add(("b", "web"))
    world.run(web(weights(a=3, b=2), 10))
    world.live.apply(web(EQUAL, 6))
    world.converge()
    assert (world.live.held(), world.fewest) == ({"a": 3, "b": 3}, {"web": 6})


def test_a_move_that_adopt_has_frozen_is_finished_with_no_dip(world):
    world.join(a=9)
    world.run(web(EQUAL, 4))
    world.join(b=9)
    world.broken.add(("b", "web"))
    world.maintain("a")
    world.converge()
    overwrite(world.live.store, world.live.settings, "tester")
    world.live.settle()
    world.converge()
    assert (world.live.held(), world.fewest) == ({"b": 4}, {"web": 4})
    world.abort("a")
    assert world.listed() == {"a": 4}


def test_a_duplicated_copy_stays_while_its_replacement_is_preempted(world):
    world.join(a=4, c=4)
    world.run(binding("web", 4, 1, DUPLICATED, placement={"spreadConstraints": [spread(least=2, most=2)]}))
    world.join(b=4)
    world.maintain("a")
    urgent = {"preemptionPolicy": "PreemptLowerPriority"}
    world.live.apply(binding("urgent", 4, 1, priority=9, placement=on_only("b"), extensions=urgent))
    world.converge()
    assert world.fewest == {"web": 8}
    assert world.condition("MoveStalled")


def test_two_drains_are_aborted_one_after_the_other(world):
    world.join(a=9, b=9)
    world.run(web(EQUAL, 4))
    world.join(c=9)
    world.maintain("b", "Cordoned")
    for name in "ab":
        world.maintain(name)
    for name in "ab":
        world.abort(name)
    assert world.listed() == {"a": 2, "b": 2}
