"""On a fleet with no spare room, bindings exchange theirs as far as `maxUnavailable` allows."""

import pytest

from tests.builders import EQUAL, binding, on_only, weights


def app(name, allowed, cpu=1, replicas=4, strategy=EQUAL, **fields):
    return binding(name, replicas, cpu, strategy, extensions={"disruption": {"maxUnavailable": allowed}}, **fields)


@pytest.mark.parametrize("allowed", [(1, 1), (1, 0), (0, "50%")], ids=str)
@pytest.mark.parametrize("at_once", [True, False])
def test_two_workloads_swap_full_clusters(world, allowed, at_once):
    world.join(a=4, b=4)
    world.run(app("x", allowed[0], placement=on_only("a")), app("y", allowed[1], placement=on_only("b")))
    world.live.apply(app("x", allowed[0], placement=on_only("b")), settle=not at_once)
    world.live.apply(app("y", allowed[1], placement=on_only("a")))
    world.live.wait(120)
    world.converge()
    assert (world.listed("x"), world.listed("y")) == ({"b": 4}, {"a": 4})
    assert world.fewest["x"] >= 4 - allowed[0]
    assert world.fewest["y"] >= (2 if allowed[1] == "50%" else 4 - allowed[1])
    assert world.live.sql("SELECT * FROM moves") == []


def test_with_no_disruption_allowed_neither_moves_and_both_say_why(world):
    world.join(a=4, b=4)
    world.run(app("x", 0, placement=on_only("a")), app("y", 0, placement=on_only("b")))
    world.live.apply(app("x", 0, placement=on_only("b")), app("y", 0, placement=on_only("a")))
    assert (world.listed("x"), world.listed("y")) == ({"a": 4}, {"b": 4})
    assert len(world.live.sql("SELECT * FROM unscheduled_bindings WHERE message LIKE '%nsufficient cpu%'")) == 2


def test_three_go_round_in_a_circle(world):
    world.join(a=4, b=4, c=4)
    world.run(*(app(name, 1, placement=on_only(home)) for name, home in zip("xyz", "abc", strict=True)))
    world.live.apply(*(app(name, 1, placement=on_only(home)) for name, home in zip("xyz", "bca", strict=True)))
    world.converge()
    assert [world.listed(name) for name in "xyz"] == [{"b": 4}, {"c": 4}, {"a": 4}]
    assert world.fewest == dict.fromkeys("xyz", 3)


def test_weights_are_swapped_as_far_as_the_partners_balance(world):
    to_a, to_b = weights(a=3, b=1), weights(a=1, b=3)
    world.join(a=11, b=9)
    world.run(*(app(f"x{n}", 1, strategy=to_a) for n in range(3)), *(app(f"y{n}", 1, strategy=to_b) for n in range(2)))
    world.live.apply(
        *(app(f"x{n}", 1, strategy=to_b) for n in range(3)), *(app(f"y{n}", 1, strategy=to_a) for n in range(2))
    )
    world.converge()
    assert [world.listed(f"y{n}") for n in range(2)] == [{"a": 3, "b": 1}] * 2
    assert sum(world.listed(f"x{n}")["b"] for n in range(3)) == 7
    assert set(world.fewest.values()) <= {3, 4}


def test_an_exchange_that_would_wait_in_a_circle_never_begins(world):
    """The one CPU that `x` may free holds no pod of `y`, and `y` may free none."""
    world.join(a=4, b=4)
    world.live.apply(app("x", 1, placement=on_only("a")), app("y", 0, cpu=2, replicas=2, placement=on_only("b")))
    world.live.apply(app("x", 1, placement=on_only("b")), app("y", 0, cpu=2, replicas=2, placement=on_only("a")))
    assert (world.listed("x"), world.listed("y")) == ({"a": 4}, {"b": 2})

    world.live.apply(app("x", 2, placement=on_only("b")))
    assert (world.live.held("x"), world.live.held("y")) == ({"b": 4}, {"a": 2})


def test_the_room_that_is_freed_goes_to_the_partner_and_no_one_else(world):
    world.join(a=4, b=4)
    world.run(app("x", 1, placement=on_only("a")), app("y", 1, placement=on_only("b")))
    world.live.apply(app("x", 1, placement=on_only("b")), app("y", 1, placement=on_only("a")))
    world.live.apply(binding("greedy", 1, 1, EQUAL, priority=9))
    world.converge()
    assert (world.listed("x"), world.listed("y"), world.listed("greedy")) == ({"b": 4}, {"a": 4}, {})


def test_a_drain_with_nowhere_to_go_gives_up_nothing_whatever_is_allowed(world):
    world.join(a=4, b=4)
    world.run(app("x", "100%", placement=on_only("a", "b"), replicas=8))
    world.maintain("a")
    assert world.listed("x") == {"a": 4, "b": 4}
