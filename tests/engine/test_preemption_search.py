"""The search for victims by itself: what it takes, and how much work that is."""

import random

import pytest

from placement.engine import victims
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.engine.preemption import MAX_DECISIONS, preempt
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.quantity import times
from placement.model.targets import BindingState, Target
from placement.service import offline
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, node, spread, weights


class CountingEngine(Engine):
    decisions = 0

    def trace(self, cycle):
        self.decisions += 1
        return super().trace(cycle)


def resident(name, priority, cpu=1, **on):
    return BindingState.as_given(binding(name, sum(on.values()), cpu, EQUAL, on=on, priority=priority))


def asking(replicas, strategy=DYNAMIC, *rules, cpu=1, **fields):
    given = binding("high", replicas, cpu, strategy, priority=1000, placement={"spreadConstraints": rules}, **fields)
    return Request(BindingState.as_given(given))


def lost(decision):
    return {key.name: dict(by_cluster) for key, by_cluster in decision.victims.items()}


def crowd(clusters, each):
    """Full clusters in two regions, with residents of one replica whose priorities are mixed."""
    names = [f"c{n}" for n in range(clusters)]
    fleet = Fleet(cluster(name, each, each, region=f"r{n % 2}") for n, name in enumerate(names))
    return fleet, [resident(f"{name}-{n}", n, **{name: 1}) for name in names for n in range(each)]


@pytest.mark.parametrize("strategy", [DYNAMIC, EQUAL, AGGREGATED])
def test_five_hundred_replicas_among_two_thousand_victims_take_few_decisions(strategy):
    (fleet, residents), engine, beats = crowd(100, 20), CountingEngine(), []
    decision = preempt(engine, fleet, asking(500, strategy), residents, heartbeat=lambda: beats.append(1))
    assert set(lost(decision)) == {f"c{c}-{n}" for c in range(100) for n in range(5)}
    assert decision.targets == {f"c{c}": 5 for c in range(100)}
    assert engine.decisions <= MAX_DECISIONS <= len(beats)


def test_a_duplicated_target_that_must_grow_takes_no_victim_on_other_clusters():
    fleet, residents = crowd(50, 4)
    fleet.put(cluster("home", 4, 4))
    decision = preempt(Engine(), fleet, asking(3, DUPLICATED, on={"home": 1}), [*residents, resident("r", 900, home=3)])
    assert (decision.targets, lost(decision)) == ({"home": 3}, {"r": {"home": 2}})


def test_free_room_is_used_before_victims_when_a_spread_needs_one_of_high_priority():
    fleet, residents = crowd(50, 4)
    fleet.put(cluster("free", 99, region="r0"))
    fleet.put(cluster("far", 4, 4, region="far"))
    request = asking(60, EQUAL, spread("region", 3))
    decision = preempt(Engine(), fleet, request, [*residents, resident("r", 900, far=4)])
    assert decision.targets == {"free": 58, "c1": 1, "far": 1}
    assert lost(decision) == {"c1-0": {"c1": 1}, "r": {"far": 1}}


def test_only_the_lowest_victims_on_clusters_that_qualify_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(victims, "MAX_VICTIMS", 3)
    fleet, elsewhere = crowd(2, 5)
    fleet.put(cluster("gpu", 5, 5, labels={"gpu": "yes"}))
    residents = elsewhere + [resident(f"g{n}", 100 + n, gpu=1) for n in range(5)]
    assert set(lost(preempt(Engine(), fleet, asking(2, match={"gpu": "yes"}), residents))) == {"g0", "g1"}
    assert preempt(Engine(), fleet, asking(4, match={"gpu": "yes"}), residents) is None


@pytest.mark.parametrize(("replicas", "taken"), [(4, {}), (5, {"low": {"a": 1}})])
def test_room_that_earlier_victims_gave_up_is_counted_first(replicas, taken):
    fleet, low = Fleet([cluster("a", 12, 12)]), resident("low", 1, a=8)
    leaving = {"a": times(Demand.of(low.binding).request, 4), "deleted": {"cpu": 1}}
    decision = preempt(Engine(), fleet, asking(replicas), [low], leaving=leaving)
    assert (decision.targets, lost(decision)) == ({"a": replicas}, taken)


def test_pods_that_are_ending_already_need_no_victim():
    given = resident("low", 1, a=2).binding
    usage = Usage(replicas=6, requested=times(Demand.of(given).request, 6))
    low = BindingState(given, {"a": Target(2)}, {"a": usage})
    decision = preempt(Engine(), Fleet([cluster("a", 6, 6)]), asking(4), [low])
    assert (decision.targets, lost(decision)) == ({"a": 4}, {})


def test_a_heartbeat_that_raises_ends_the_search_and_leaves_the_fleet_as_it_was():
    (fleet, residents), beats = crowd(2, 4), iter(range(3))
    with pytest.raises(StopIteration):
        preempt(Engine(), fleet, asking(3), residents, heartbeat=lambda: next(beats))
    assert Engine().decide(fleet, asking(1)).reason == "Unschedulable"


@pytest.mark.parametrize("seed", range(4))
def test_the_victims_are_enough_and_the_placement_needs_every_replica_of_them(seed):
    rng, preempted = random.Random(seed), 0
    for _ in range(60):
        names, sizes, residents = "abcde", {}, []
        free, used = {name: rng.choice([0, 0, 1, 3]) for name in names}, dict.fromkeys(names, 0)
        for n in range(12):
            on = {name: rng.randint(1, 4) for name in rng.sample(names, rng.randint(1, 2))}
            sizes[f"r{n}"] = rng.randint(1, 4)
            residents.append(resident(f"r{n}", rng.randint(1, 5), sizes[f"r{n}"], **on))
            for name, count in on.items():
                used[name] += count * sizes[f"r{n}"]
        fleet = Fleet(cluster(name, used[name] + free[name], used[name], region=rng.choice("xyz")) for name in names)
        strategy, cpu = rng.choice([DUPLICATED, EQUAL, weights(a=1, b=3), DYNAMIC, AGGREGATED]), rng.randint(1, 3)
        rules = rng.choice([[], [], [spread("region", 2)], [spread("cluster", 2, 2)], [spread("region", 1, 1)]])
        decision = preempt(Engine(), fleet, asking(rng.randint(2, 12), strategy, *rules, cpu=cpu), residents)
        if decision is None:
            continue
        preempted += bool(decision.victims)
        for name in names:
            here = {victim: by_cluster[name] for victim, by_cluster in lost(decision).items() if name in by_cluster}
            freed = sum(sizes[victim] * count for victim, count in here.items())
            spare = free[name] + freed - decision.targets.get(name, 0) * cpu
            assert spare >= 0
            assert all(spare < sizes[victim] for victim in here)
    assert preempted > 30


@pytest.mark.parametrize(
    ("nodes", "victims", "reserved", "cpu", "lost_cores"),
    [
        ([(4, 4)] * 3, [2] * 6, 0, 4, 4),
        ([(4, 4)] * 3, [2] * 6, 0, 6, 0),
        ([(4, 2), (2, 2), (2, 2)], [2] * 3, 2, 4, 0),
        ([(4, 2), (2, 2), (2, 2)], [2] * 3, 2, 6, 0),
        ([(4, 4)] * 2, [2, 1, 3, 2], 0, 4, 4),
    ],
    ids=["one node", "larger than any node", "beside a reservation", "hidden by a reservation", "of uneven sizes"],
)
def test_victims_on_unknown_nodes_free_what_a_node_has_and_no_more(nodes, victims, reserved, cpu, lost_cores):
    full = cluster("a", inventory={"nodes": [node(f"n{index}", *each) for index, each in enumerate(nodes)]})
    running = [binding(f"v{index}", 1, size, EQUAL, on={"a": 1}, priority=index) for index, size in enumerate(victims)]
    first = [binding("first", 1, reserved, EQUAL, priority=99)] if reserved else []
    preemptor = binding("p", 1, cpu, EQUAL, priority=9, extensions={"preemptionPolicy": "PreemptLowerPriority"})
    placed, *left = offline.schedule([full, preemptor, *running, *first])
    lost = sum(size for size, each in zip(victims, left, strict=False) if not each.spec.held["a"])
    assert (lost >= lost_cores, bool(lost), bool(placed.spec.held)) == (True, lost_cores > 0, lost_cores > 0)


def test_a_run_of_more_victims_than_are_tried_first_is_the_shortest():
    victims = [binding(f"v{index}", 1, 1, EQUAL, on={"a": 1}, priority=index) for index in range(300)]
    preemptor = binding("p", 150, 1, EQUAL, priority=999, extensions={"preemptionPolicy": "PreemptLowerPriority"})
    placed, *left = offline.schedule([cluster("a", 300, 300), preemptor, *victims])
    assert (placed.spec.held, [each.spec.held["a"] for each in left]) == ({"a": 150}, [0] * 150 + [1] * 150)
