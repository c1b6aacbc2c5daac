"""The ledger: undoing entries, following new figures, judging overcommitment, and the columns that it keeps."""

import random
from dataclasses import replace

import numpy as np
import pytest

from placement.engine.capacity import admission, rules
from placement.engine.fleet.snapshot import Fleet
from placement.model.demand import Demand, decode_demand, encode_demand
from placement.model.inventory import Inventory, Node
from placement.model.meta import Key
from placement.model.objects import InvalidObjectError
from placement.model.ports import host_port
from placement.model.quantity import MAX_AMOUNT, times
from placement.model.resource_checks import MAX_RESOURCES
from placement.model.taints import Taint
from placement.model.targets import Reservation
from tests.builders import EQUAL, binding, cluster, node
from tests.engine.capacity.fitting import (
    GPU,
    HOSTNAME,
    ZONE,
    apart_by,
    container,
    fleet_of,
    limit_range,
    member,
    placed,
    quota,
    workload,
)

SLOT = np.array([0])
DEMANDS = [
    *(Demand.of(workload(container({"cpu": cpu}))) for cpu in (1, 2, 3, 5)),
    Demand.of(workload(container({"cpu": 1, GPU: 1}))),
    Demand.of(workload(container({"cpu": 2}, ports=[{"hostPort": 80}]))),
    Demand.of(workload(container({"cpu": 1}), affinity=apart_by(ZONE))),
    Demand.of(workload(container({"cpu": 1}), nodeSelector={ZONE: "x"})),
]


def answers(fleet):
    """For each demand, how many fit node by node and in total."""
    capacity = fleet.capacity
    replicas = [capacity.rules.replica(0, demand) for demand in DEMANDS]
    return [(capacity.nodes.fit(each, SLOT).item(), capacity.total.fit(each.request, SLOT).item()) for each in replicas]


def random_node(rng, name):
    return Node(
        name,
        {"cpu": rng.choice([4000, 8000, 11000]), **({GPU: 2} if rng.random() < 0.2 else {})},
        {"cpu": rng.choice([0, 1000, 3000])},
        {ZONE: rng.choice("xyz")},
        (Taint(key="special", effect="NoSchedule"),) if rng.random() < 0.1 else (),
        cordoned=rng.random() < 0.1,
        host_ports=(host_port(80),) if rng.random() < 0.2 else (),
    )


def random_reservation(rng):
    demand, count = rng.choice(DEMANDS), rng.randint(1, 3)
    return Reservation(demand, times(demand.request, count), count)


def reserve_at_random(rng, keys, *fleets):
    """Set or end the same reservation in each fleet, and give its key."""
    key, reservation = rng.choice(keys), rng.choice([None, random_reservation(rng), random_reservation(rng)])
    for fleet in fleets:
        fleet.reserve(0, key, reservation)
    return key


@pytest.mark.parametrize("seed", range(20))
def test_a_trial_leaves_no_trace_even_where_reservations_do_not_all_fit(seed):
    rng = random.Random(seed)
    inventories = {"a": Inventory(tuple(random_node(rng, f"n{index}") for index in range(6)))}
    tried, untouched = Fleet([member()], inventories), Fleet([member()], inventories)
    keys = [Key("default", f"w{index}") for index in range(9)]
    for _ in range(25):
        key = reserve_at_random(rng, keys, tried, untouched)
        with tried.trial():
            for other in rng.choices(keys, k=4):
                demand, kept = rng.choice(DEMANDS), rng.choice([None, random_reservation(rng)])
                tried.suppose(0, other, kept, demand, times(demand.request, rng.randint(0, 1)), {"n1": 1})
                answers(tried)
        tried.capacity.overcommitted(0, key)
        assert answers(tried) == answers(untouched)


@pytest.mark.parametrize("seed", range(20))
def test_a_trial_that_changes_or_removes_the_cluster_leaves_its_reservations_on_their_nodes(seed):
    rng = random.Random(seed)
    nodes = tuple(random_node(rng, f"n{index}") for index in range(6))
    tried, untouched = (Fleet([member()], {"a": Inventory(nodes)}) for _ in range(2))
    keys = [Key("default", f"w{index}") for index in range(9)]
    for _ in range(25):
        reserve_at_random(rng, keys, tried, untouched)
        with tried.trial():
            tried.reserve(0, rng.choice(keys), random_reservation(rng))
            with tried.trial() as inner:
                tried.put(member(), Inventory(rng.choice([(), nodes[1:], (*nodes, random_node(rng, "new"))])))
                tried.reserve(0, rng.choice(keys), rng.choice([None, random_reservation(rng)]))
                answers(tried)
                if rng.random() < 0.5:
                    inner.keep()
            if rng.random() < 0.5:
                tried.remove("a")
        assert answers(tried) == answers(untouched)


@pytest.mark.parametrize("units", [1000, MAX_AMOUNT])
def test_stored_reservations_that_are_entered_at_once_count_as_they_do_one_by_one(units):
    rng = random.Random(units)
    clusters = [member(nodes=[node("n1", 50), node("n2", 70)]), member(5000, name="b"), member(5000, name="c")]
    huge = Reservation(DEMANDS[0], {"cpu": units}, 1)
    reservations = [huge, random_reservation(rng), random_reservation(rng)]
    stored = [
        (rng.choice([[1], [1, 2], [2, 1], [0, 2]]), Key("default", f"w{index}"), rng.choice(reservations))
        for index in range(400)
    ]
    stored = [(slots, key, each) for slots, key, each in stored if not (each is huge and 0 in slots)]
    at_once, one_by_one = Fleet(clusters), Fleet(clusters)
    at_once.capacity.enter_stored(stored)
    for slots, key, reservation in stored:
        for slot in slots:
            one_by_one.reserve(slot, key, reservation)

    def room(fleet):
        return answers(fleet), fleet.capacity.total.column("cpu").tolist(), fleet.capacity.holders(2)

    assert room(at_once) == room(one_by_one)
    for _, key, _ in stored:
        at_once.unbook(key)
    assert room(at_once) == room(Fleet(clusters))


def test_pods_that_were_supposed_gone_are_taken_back_with_the_removal_of_their_cluster():
    fleet = Fleet([member(100)])
    with fleet.trial():
        fleet.suppose(0, Key("default", "web"), None, DEMANDS[3], DEMANDS[3].request, {})
        with fleet.trial():
            fleet.remove("a")
        assert fleet.capacity.total.free("cpu", 0) == 105_000
    assert fleet.capacity.total.free("cpu", 0) == 100_000


def test_the_layout_comes_back_though_a_reservation_returns_as_other_objects():
    fleet = Fleet([member(nodes=[node("n1", 4), node("n2", 4)])])
    first, second = Key("default", "first"), Key("default", "second")
    for key in (first, second):
        fleet.reserve(0, key, Reservation(DEMANDS[2], DEMANDS[2].request, 1))
    fleet.reserve(0, first, None)
    with fleet.trial():
        fleet.restore_layout_on_undo([0])
        fleet.reserve(0, second, None)
        admission.admitted.cache_clear()
        rules._as_written.cache_clear()
        fleet.capacity.rules.replica(0, DEMANDS[0])
    [placing] = fleet.capacity.nodes.packings[0].placings(second)
    assert placing.offsets.tolist() == [1]


def test_a_reservation_that_is_put_back_after_its_room_was_taken_moves():
    fleet = Fleet([member(nodes=[node("n1", 5), node("n2", 5)])])
    big = Reservation(DEMANDS[3], DEMANDS[3].request, 1)
    fleet.capacity.enter(0, "first", big)
    taken_out = fleet.capacity.enter(0, "first", None)
    fleet.capacity.enter(0, "second", big)
    fleet.capacity.enter(0, "first", taken_out)
    assert answers(fleet)[0] == (0, 0)


@pytest.mark.parametrize("seed", range(20))
def test_figures_that_change_a_little_give_the_answers_of_a_new_fleet(seed):
    rng = random.Random(seed)
    pool = {"name": "more", "allocatable": {"cpu": 4}, "maxNodes": 3, "labels": {ZONE: "x"}}
    declared = member(spec={"extensions": {"nodePools": [pool] * (seed % 2)}})
    reservations = {Key("default", f"w{index}"): random_reservation(rng) for index in range(3)}

    def booked(fleet):
        for key, reservation in reservations.items():
            fleet.reserve(0, key, reservation)
        return fleet

    nodes = {f"n{index}": random_node(rng, f"n{index}") for index in range(5)}
    followed = booked(Fleet([declared], {"a": Inventory(tuple(nodes.values()))}))
    unreserved = Fleet([declared], {"a": Inventory(tuple(nodes.values()))})
    for _ in range(20):
        name = f"n{rng.randrange(8)}"
        if name in nodes and rng.random() < 0.6:
            nodes[name] = replace(nodes[name], requested={"cpu": rng.randrange(5000)}, host_ports=())
        elif name in nodes and len(nodes) > 1 and rng.random() < 0.5:
            del nodes[name]
        else:
            nodes[name] = random_node(rng, name)
        inventory, before = Inventory(tuple(nodes[each] for each in sorted(nodes))), answers(unreserved)
        followed.put(declared, inventory)
        assert answers(followed) == answers(booked(Fleet([declared], {"a": inventory})))
        may_have_grown = unreserved.capacity.measure(0, declared, inventory)
        assert may_have_grown or np.less_equal(answers(unreserved), before).all()


class Watched(dict):
    """A node's resources, which count how often any of their kind is read."""

    reads = 0

    def get(self, *arguments):
        Watched.reads += 1
        return super().get(*arguments)


def test_new_figures_are_read_only_for_the_nodes_that_changed():
    nodes = [Node(f"n{index:04}", Watched(cpu=8000), Watched(cpu=1000)) for index in range(2000)]
    fleet = Fleet([member()], {"a": Inventory(tuple(nodes))})
    nodes[7] = replace(nodes[7], requested=Watched(cpu=2000))
    del nodes[100]
    Watched.reads = 0
    fleet.put(member(), Inventory(tuple(nodes)))
    assert Watched.reads < 50
    assert fleet.capacity.total.free("cpu", 0) == 1999 * 7000 - 1000


def test_reservations_follow_a_change_of_rules_and_quotas():
    bare = workload(container(), name="other", replicas=2)
    fleet = fleet_of(member(12), bare)
    fleet.put(member(12, limitRanges=[limit_range(defaultRequest={"cpu": 4})], quotas=[quota({"cpu": 9})]))
    replica = fleet.capacity.rules.replica(0, DEMANDS[0])
    assert fleet.capacity.total.free("cpu", 0) == 4000
    assert [each.left[0] for each in fleet.capacity.quotas.headroom("default", replica)] == [1000]
    fleet.put(member(12))
    assert fleet.capacity.total.free("cpu", 0) == 12000


@pytest.mark.parametrize(
    ("cpu", "inventory", "overcommitted"),
    [
        ("2100m", {}, False),
        ("2500m", {}, True),  # The totals suffice, and so does the free room for each pod's growth.
        ("2100m", {"quotas": [quota({"cpu": "6200m"}, {"cpu": 6})]}, True),
        ("2100m", {"limitRanges": [limit_range("Pod", max={"cpu": 2})]}, True),
    ],
)
def test_a_resize_is_overcommitted_unless_the_member_would_run_all_the_new_pods(cpu, inventory, overcommitted):
    nodes = [node("n1", "4400m", 4), node("n2", 4, 2)]
    state = placed(binding("web", 3, cpu, EQUAL, on={"a": 3}), ["n1", "n1", "n2"], each={"cpu": 2})
    capacity = fleet_of(member(nodes=nodes, **inventory), state).capacity
    assert capacity.overcommitted(0, state.key, state.usage["a"]) == overcommitted
    assert capacity.overcommitted(0, state.key) == overcommitted


def test_reserved_pods_that_cannot_be_kept_apart_are_overcommitted():
    state = placed(workload(replicas=3, on={"a": 3}, affinity=apart_by(HOSTNAME)))
    assert fleet_of(member(nodes=[node("n1", 8), node("n2", 8)]), state).capacity.overcommitted(0, state.key)


def test_a_demand_is_stored_and_unpacked_as_it_was_before_it_had_details():
    stored = '{"claims":[],"namespace":"default","requirements":{"resourceRequest":{"cpu":"2"}}}'
    plain = binding("web", 1, 2)
    assert (decode_demand(stored), encode_demand(Demand.of(plain))) == (Demand.of(plain), stored)
    assert tuple(Demand.of(plain)) == ("default", plain.spec.requirements, ())
    assert [decode_demand(encode_demand(each)) for each in DEMANDS] == DEMANDS


def named_resources(count):
    return {f"example.com/r{index}": 1 for index in range(count)}


TOO_MANY = named_resources(MAX_RESOURCES + 1)


@pytest.mark.parametrize(
    "make",
    [
        lambda: binding("web", 1, replicaRequirements={"resourceRequest": TOO_MANY}),
        lambda: binding(
            "web", 1, components=[{"name": "c", "replicas": 1, "replicaRequirements": {"resourceRequest": TOO_MANY}}]
        ),
        lambda: binding("web", 1, extensions={"pods": [{"initContainers": [{"limits": TOO_MANY}]}]}),
        lambda: cluster("a", status={"resourceSummary": {"allocating": TOO_MANY}}),
        lambda: cluster("a", extensions={"nodePools": [{"name": "p", "maxNodes": 1, "allocatable": TOO_MANY}]}),
        lambda: member(nodes=[{"name": name, "allocatable": {name: 1}} for name in TOO_MANY]),
        lambda: member(quotas=[quota(TOO_MANY)]),
        lambda: member(limitRanges=[limit_range(default=TOO_MANY)]),
        lambda: member(runtimeClasses=[{"name": "r", "overhead": TOO_MANY}]),
    ],
)
def test_an_object_that_names_too_many_resources_is_refused(make):
    with pytest.raises(InvalidObjectError, match=f"at most {MAX_RESOURCES} different resources"):
        make()


def test_a_stored_binding_with_thousands_of_resources_reads_and_leaves_no_column_behind():
    plain = binding("wide", 1, 1, EQUAL, on={"a": 1})
    wide = plain.spec.requirements.replace(resource_request=dict.fromkeys(named_resources(3000), "1"))
    stored = type(plain).model_validate_json(plain.replace(spec=plain.spec.replace(replica_requirements=wide)).encode())
    fleet = fleet_of(member(nodes=[{"name": "n1", "allocatable": named_resources(100)}]), placed(stored))
    capacity = fleet.capacity
    assert capacity.overcommitted(0, stored.key)
    assert capacity.total.fit(Demand.of(stored).request, SLOT).item() == 0
    assert capacity.resources_with_columns() > Demand.of(stored).request.keys()
    fleet.unbook(stored.key)
    fleet.put(cluster("a", inventory={"nodes": [node("n1", 8)]}))
    assert capacity.resources_with_columns() == {"cpu", "pods"}


@pytest.mark.parametrize("nominated_first", [True, False])
def test_the_room_that_victims_leave_goes_to_the_nomination(nominated_first):
    def with_use(cpu):
        return member(nodes=[node("large", 9, cpu), node("small", 2)])

    nomination = ("urgent", Reservation(DEMANDS[3], DEMANDS[3].request, 1, nominated=True))
    small = ("small", Reservation(DEMANDS[0], DEMANDS[0].request, 1))
    fleet = Fleet([with_use(6)])
    for key, reservation in (nomination, small) if nominated_first else (small, nomination):
        fleet.capacity.enter(0, key, reservation)
    assert answers(fleet)[0][0] == 1  # The three CPUs that are free on `large` are held.
    fleet.put(with_use(4))
    assert answers(fleet)[0][0] == 1
    fleet.capacity.enter(0, "urgent", None)
    assert answers(fleet)[3][0] == 1
