"""Several collectors on one fleet."""

from collections import Counter
from contextlib import closing

import pytest

from placement.store import members
from tests.collection.world import World
from tests.support import objects as kube


@pytest.fixture
def world(store, clock, tmp_path, scripted):
    fleet = {name: scripted() for name in ("east", "north", "south", "west")}
    for member in fleet.values():
        member.objects = [kube.node("n1")]
    with closing(World(store, clock, tmp_path, fleet.pop("east"))) as made:
        made.join(**fleet)
        made.west = fleet["west"]
        made.tick()
        yield made


def shares(world):
    return Counter(member.holder for member in world.read(members.load))


def test_a_new_daemon_gets_a_share_and_hands_it_back_when_it_stops(world):
    second = world.another("second")
    world.until(lambda: shares(world) == {"first": 2, "second": 2}, world.collector, second)
    holders = [member.holder for member in world.read(members.load)]
    for _ in range(10):
        world.until(lambda: True, world.collector, second, pace=3)
    assert [member.holder for member in world.read(members.load)] == holders

    world.west.objects.append(kube.node("n2"))
    world.until(lambda: "n2" in world.nodes("west"), world.collector, second, pace=0.2)
    second.close()
    world.tick()
    assert shares(world) == {"first": 4}


def test_no_member_is_left_unread_in_the_name_of_a_daemon_that_has_its_share(world):
    second = world.another("second")
    world.until(lambda: shares(world) == {"first": 2, "second": 2}, world.collector, second)
    with world.store.write() as tx:  # As after a restore, or a claim whose commit only seemed to fail.
        members.set_holder(tx, ["east", "north", "south", "west"], "first")
    world.until(lambda: shares(world) == {"first": 2, "second": 2}, world.collector, second)


@pytest.mark.parametrize("set_back", [0, 3600])
def test_a_dead_daemon_loses_its_members_after_one_lease_whatever_the_clock_did(world, set_back):
    second = world.another("second")
    world.clock.advance(-set_back)
    for _ in range(9):
        second.tick()
        world.clock.advance(1)
    assert shares(world) == {"first": 4}
    world.clock.advance(2)
    second.tick()
    assert shares(world) == {"second": 4}


def test_a_live_daemon_keeps_its_share_when_the_clock_is_set_back(world):
    second = world.another("second")
    world.until(lambda: shares(world) == {"first": 2, "second": 2}, world.collector, second)
    holders = [member.holder for member in world.read(members.load)]
    world.clock.advance(-3600)
    for _ in range(15):
        world.until(lambda: True, second, world.collector, pace=1)
        assert [member.holder for member in world.read(members.load)] == holders


def test_a_daemon_that_was_frozen_stores_nothing_of_what_it_had(world):
    world.until(lambda: world.condition("Watched"))
    world.east.objects = [kube.node("older")]
    world.east.history.current("/api/v1/nodes")
    world.east.objects = [kube.node("newer")]
    world.clock.advance(11)
    world.another("sync").collect_all()
    world.east.answers["/readyz"] = 500
    world.tick(after=2)
    assert list(world.nodes()) == ["newer"]
