"""A stored plan, on joined clusters whose pods take their time."""

import pytest

from placement.model.errors import ConflictError
from placement.service import rebalancing
from tests.builders import DYNAMIC, binding, on_only, weights
from tests.support.live import running


@pytest.fixture
def begun(live):
    """`web` fills the only cluster that `train` may use. The plan is to move it to b, and nothing has started."""
    live.join("a", 4)
    live.apply(binding("web", 4, 1, DYNAMIC))
    live.listing("a", *running("web", 4))
    live.join("b", 4)
    live.apply(binding("train", 1, 4, placement=on_only("a")))
    steps = rebalancing.propose(live.store, live.settings, rebalancing.Selection()).steps
    rebalancing.begin(live.store, steps, "ada")
    return steps


def states(live):
    return live.sql("SELECT binding, state, why FROM rebalance_steps ORDER BY step")


def listed(live, name):
    return live.binding(name).listed


@pytest.mark.parametrize("restarts", [False, True])
def test_each_step_waits_for_the_pods_of_the_one_before(live, begun, restarts):
    def then(*listing):
        if restarts:
            live.restart(downtime=1)
        live.listing(*listing)
        return listed(live, "web"), listed(live, "train")

    assert then("b") == ({"a": 4, "b": 4}, {})
    assert states(live) == [("web", "Moving", ""), ("train", "Pending", "")]
    assert then("b", *running("web", 4)) == ({"b": 4}, {})
    assert then("a") == ({"b": 4}, {"a": 1})
    assert states(live) == [("web", "Done", ""), ("train", "Done", "")]
    assert (live.history("train")[-1].cause, live.history("train")[-1].actor) == ("Rebalanced", "ada")


def test_freed_room_goes_to_the_binding_that_it_was_freed_for(live, begun):
    live.settle()
    live.apply(binding("queue-jumper", 1, 1, priority=9, placement=on_only("a")))
    live.listing("b", *running("web", 4))
    live.listing("a", *running("web", 2))
    assert live.held("queue-jumper") == {}
    live.listing("a")
    assert (live.held("train"), live.held("queue-jumper")) == ({"a": 1}, {})
    live.wait(120)
    assert "rebalance" not in live.binding("queue-jumper").condition("Scheduled").message


def test_a_failover_may_take_that_room(live, begun):
    live.join("c", 1, settle=False)
    live.apply(binding("refugee", 1, 1, placement=on_only("c")))
    live.apply(binding("refugee", 1, 1, DYNAMIC, placement=on_only("a", "c"), failover={"cluster": {}}))
    live.listing("b", *running("web", 4))
    live.delete("Cluster", "c")
    live.listing("a", *running("web", 3))
    assert live.held("refugee") == {"a": 1}


def test_an_edit_overtakes_a_step_and_the_steps_that_built_on_it(live, begun):
    live.apply(binding("web", 4, 1, DYNAMIC, placement=on_only("a")))
    live.wait(30)
    assert [row[:2] for row in states(live)] == [("web", "Dropped"), ("train", "Dropped")]
    assert states(live)[0][2] == "the binding was edited"
    assert listed(live, "web") == {"a": 4}


def test_no_room_is_made_for_a_binding_that_has_gone(live, begun):
    live.delete("ResourceBinding", "train")
    assert states(live) == [
        ("web", "Dropped", "nothing needs the room any more"),
        ("train", "Dropped", "the binding was deleted"),
    ]
    assert listed(live, "web") == {"a": 4}


def test_nothing_moves_to_a_cluster_that_has_gone_down(live, begun):
    live.probe("b", "ClusterNotReachable")
    assert states(live)[0] == ("web", "Dropped", "b is not ready")
    assert listed(live, "web") == {"a": 4}


def test_room_that_never_comes_is_not_waited_for_for_ever(live, begun):
    live.settle()
    live.listing("b", *running("web", 4))
    live.listing("a", *running("intruder", 4))
    live.wait(30)
    assert states(live)[1][:2] == ("train", "Dropped")
    assert rebalancing.standing(live.store).steps_left == 0
    live.listing("a")
    assert live.held("train") == {"a": 1}


def test_an_abort_lets_a_move_end_and_gives_the_room_to_anybody(live, begun):
    live.settle()
    assert rebalancing.abort(live.store, "ada") == 1
    live.apply(binding("urgent", 1, 1, priority=9, placement=on_only("a")))
    live.listing("b", *running("web", 4))
    live.listing("a")
    assert (listed(live, "web"), live.held("urgent"), live.held("train")) == ({"b": 4}, {"a": 1}, {})


def test_a_second_plan_is_not_stored_over_one_that_is_pending(live, begun):
    with pytest.raises(ConflictError, match="another rebalance has begun"):
        rebalancing.begin(live.store, begun[:1], "bob")
    assert len(states(live)) == 2


def test_a_move_that_stalls_gives_up_the_room_of_its_later_steps_and_holds_up_no_other_rebalance(live):
    live.join("a", 6)
    live.join("b", 8)
    to_b, to_a = (
        binding("x", 4, 1, weights(a=1, b=99), on={"a": 4}),
        binding("y", 6, 1, weights(a=99, b=1), on={"b": 6}),
    )
    live.apply(to_b, to_a, settle=False)
    live.listing("a", *running("x", 4), settle=False)
    live.listing("b", *running("y", 6))
    rebalancing.begin(live.store, rebalancing.propose(live.store, live.settings, rebalancing.Selection()).steps, "ada")
    live.delete("ResourceBinding", "y")
    for _ in range(8):
        live.wait(120)
        live.listing("a", *running("x", 4))
        live.listing("b", *[("x", 0, 1, None)] * 2)
    assert ("x", "Dropped", "its earlier move has stalled") in states(live)
    standing = rebalancing.standing(live.store)
    assert (standing.steps_left, standing.without_stalled_moves().steps_left) == (1, 0)


@pytest.mark.parametrize("extensions", [{"move": "Allowed"}, {"failBack": {"afterSeconds": 0}}])
def test_neither_a_rebalance_nor_a_fail_back_runs_the_finished_part_of_a_job_again(live, extensions):
    live.kinds["job"] = ("batch", "Job")
    for name in "ab":
        live.join(name, 9, apis=["batch/v1/Job"])
    live.apply(binding("job", 6, 1, weights(a=1, b=1, c=1), api="batch/v1/Job", extensions=extensions))
    live.listing("b", *running("job", 3))
    live.listing("a", finished=["job"])
    live.join("c", 9, apis=["batch/v1/Job"])
    live.wait(60)
    assert rebalancing.propose(live.store, live.settings, rebalancing.Selection()).steps == []
    assert listed(live, "job") == {"a": 3, "b": 3}
