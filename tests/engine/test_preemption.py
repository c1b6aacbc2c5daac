from tests.builders import DUPLICATED, DYNAMIC, EQUAL, binding, cluster, decided, node

PREEMPTS = {"preemptionPolicy": "PreemptLowerPriority"}


def held(*objects):
    return {name: each.spec.held for name, each in decided(*objects).items()}


def low(name, replicas, priority, strategy=EQUAL, cpu=1, **on):
    return binding(name, replicas, cpu, strategy, on=on, priority=priority)


def high(replicas, cpu=1, **fields):
    return binding("high", replicas, cpu, DYNAMIC, priority=10, **{"extensions": PREEMPTS, **fields})


def test_it_takes_the_fewest_replicas_of_the_lowest_priority():
    objects = cluster("a", 8, 8), low("one", 2, 1, a=2), low("two", 4, 2, a=4), low("three", 2, 3, a=2), high(3)
    assert held(*objects) == {"one": {"a": 0}, "two": {"a": 3}, "three": {"a": 2}, "high": {"a": 3}}


def test_a_victim_that_would_not_help_is_put_back():
    objects = cluster("a", 1, 1), cluster("b", 4, 4), low("small", 1, 1, a=1), low("big", 1, 2, cpu=4, b=1), high(1, 4)
    assert held(*objects) == {"small": {"a": 1}, "big": {"b": 0}, "high": {"b": 1}}


def test_a_victim_is_placed_elsewhere_if_it_can_be():
    objects = (
        cluster("a", 2, 2, labels={"gpu": "yes"}),
        cluster("b", 9),
        low("low", 2, 1, a=2),
        high(2, match={"gpu": "yes"}),
    )
    assert held(*objects) == {"low": {"b": 2}, "high": {"a": 2}}


def test_a_duplicated_victim_stays_listed_with_no_replicas():
    fleet = cluster("a", 2, 2, labels={"gpu": "yes"}), cluster("b", 2, 2)
    outcome = decided(*fleet, low("low", 2, 1, DUPLICATED, a=2, b=2), high(2, match={"gpu": "yes"}))["low"]
    assert outcome.spec.held == {"a": 0, "b": 2}
    assert outcome.condition("Shortfall")


def test_room_must_come_free_on_one_node():
    nodes = {"nodes": [node("n1", 2, 2), node("n2", 2, 2)]}
    objects = cluster("a", 4, 4, inventory=nodes), low("low", 4, 1, a=4)
    assert held(*objects, high(1, 3)) == {"low": {"a": 4}, "high": {}}
    assert held(*objects, high(1, 2)) == {"low": {"a": 2}, "high": {"a": 1}}


def test_nothing_is_taken_unless_it_is_allowed_and_helps():
    full = cluster("a", 2, 2)
    untouched = {"low": {"a": 2}, "high": {}}
    assert held(full, low("low", 2, 1, a=2), high(1, extensions={})) == untouched
    assert held(full, low("low", 2, 10, a=2), high(1)) == untouched
    assert held(full, low("low", 2, 1, a=2), high(3)) == untouched
    assert held(full, low("low", 2, 1, a=2), high(1, api="example.com/v1/Widget")) == untouched
