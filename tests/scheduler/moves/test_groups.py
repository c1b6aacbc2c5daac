"""An affinity group moves as a unit or not at all."""

import pytest

from tests.builders import AGGREGATED, EQUAL, attached, binding, groups, needing, on_only

PROD = {"labels": {"env": "prod"}}
NAMES = ("api", "cache", "db")


def member(name, replicas=2, strategy=AGGREGATED, **fields):
    return binding(name, replicas, 1, strategy, workloadAffinityGroups={"affinityGroup": "shop"}, **fields)


def where(world):
    return {"".join(world.live.held(name)) for name in NAMES}


def start_on_a(world, **own):
    """Only `api` cares for the label."""
    world.join({"a": PROD}, a=9)
    own = {"api": {"match": {"env": "prod"}}} | own
    world.run(*(member(name, **own.get(name, {})) for name in NAMES))


def reschedule_to_cheaper(world):
    cheap = {"clusterPreferences": [{"weight": 9, "labelSelector": {"matchLabels": {"cheap": "yes"}}}]}
    for name in set(world.live.sizes) - {"a"}:
        world.relabel(name, env="prod", cheap="yes")
    world.live.apply(member("api", match={"env": "prod"}, extensions=cheap))
    world.reschedule("api")


CAUSES = {
    "drain": lambda world: world.maintain("a"),
    "label": lambda world: world.relabel("a", env="dev"),
    "edit": lambda world: world.live.apply(member("api", placement=on_only("b", "c"))),
    "reschedule": reschedule_to_cheaper,
}


@pytest.mark.parametrize("cause", CAUSES)
def test_it_goes_to_where_all_of_it_fits(world, cause):
    start_on_a(world)
    world.join({"b": PROD, "c": PROD}, b=7, c=6)
    world.ready["b"]["stranger"] = 2
    world.report("b")
    CAUSES[cause](world)
    assert where(world) == {"c"}
    world.converge()
    assert world.fewest == dict.fromkeys(NAMES, 2)
    assert world.live.sql("SELECT DISTINCT cluster FROM placements") == [("c",)]


@pytest.mark.parametrize("cause", CAUSES)
def test_no_member_goes_where_only_some_would_fit(world, cause):
    start_on_a(world)
    world.join({"b": PROD}, b=5)
    CAUSES[cause](world)
    assert where(world) == {"a"}


def test_a_blocked_group_says_why_and_moves_once_there_is_room(world):
    start_on_a(world)
    world.join({"b": PROD}, b=6)
    world.ready["b"]["stranger"] = 1
    world.report("b")
    world.maintain("a")
    assert "moves as a unit, and no clusters can hold all of it" in world.condition("EvictionBlocked", "db")
    world.ready["b"]["stranger"] = 0
    world.report("b")
    assert where(world) == {"b"}


def test_one_member_that_must_stay_keeps_the_others(world):
    start_on_a(world, db={"extensions": {"move": "Never"}})
    world.join({"b": PROD}, b=9)
    world.maintain("a")
    assert where(world) == {"a"}
    assert "db cannot: spec.extensions.move is Never" in world.condition("EvictionBlocked", "api")


def test_the_one_cluster_that_holds_it_is_found_among_many(world):
    preferring_small = {"clusterPreferences": [{"weight": 9, "numericLabel": {"key": "size"}}]}
    start_on_a(world, **{name: {"extensions": preferring_small} for name in NAMES})
    sizes = {f"small-{number}": 5 for number in range(30)} | {"z": 6}
    world.join({name: {"labels": {"size": str(size)}} for name, size in sizes.items()}, **sizes)
    world.maintain("a")
    assert where(world) == {"z"}


def test_the_old_cluster_is_left_together(world):
    start_on_a(world)
    world.join({"b": PROD}, b=9)
    world.broken.add(("b", "db"))
    world.maintain("a")
    world.converge()
    assert [world.listed(name)["a"] for name in NAMES] == [1, 1, 2]
    world.broken.clear()
    world.converge()
    assert world.remaining("a") == {}


def test_an_abort_takes_all_of_it_back(world):
    start_on_a(world)
    world.join({"b": PROD}, b=9)
    world.maintain("a")
    world.abort("a")
    assert world.live.sql("SELECT DISTINCT cluster FROM placements") == [("a",)]


def test_a_dependency_of_several_members_follows_them_all(world):
    world.join(a=9)
    world.run(attached("settings"), *(member(name, **needing("settings")) for name in NAMES))
    world.join(b=9)
    world.maintain("a")
    assert world.listed("settings").keys() == {"a", "b"}
    world.converge()
    assert world.listed("settings").keys() == {"b"}


def test_it_fails_over_and_back_as_a_unit_though_one_member_asks_for_that(world):
    world.live.restart(failover_toleration_seconds=0, backoff_seconds=1, capacity_max_age_seconds=9999)
    world.join(a=9, b=9)
    asking = {"failover": {"cluster": {}}, "extensions": {"failBack": {"afterSeconds": 60}}}
    world.run(member("api", placement={"clusterAffinities": groups("a", "b")}, **asking), *map(member, NAMES[1:]))
    world.live.probe("a", "ClusterNotReachable")
    assert where(world) == {"b"}
    assert world.live.history("db")[-1].cause == "MovedWithGroup"
    world.live.probe("a")
    world.converge()
    world.live.wait(300)
    assert where(world) == {"a"}


@pytest.mark.parametrize("shared", ["a", "b", "c"])
def test_a_scale_down_keeps_the_cluster_that_they_share(world, shared):
    world.join(a=9, b=9, c=9)
    world.run(member("api", 6, EQUAL))
    world.run(member("db", placement=on_only(shared)))
    world.live.apply(member("api", 1, EQUAL))
    assert world.listed("api") == {shared: 1}


def test_a_member_that_allows_any_disruption_still_waits_for_the_others(world):
    start_on_a(world, api={"extensions": {"disruption": {"maxUnavailable": "100%"}}})
    world.join({"b": PROD}, b=9)
    world.maintain("a")
    assert world.listed("api") == {"a": 1, "b": 2}


def test_an_edit_with_a_scale_down_takes_the_group_along(world):
    world.join(a=9, b=9)
    world.run(member("api", 4, EQUAL))
    world.run(member("db", on={"a": 2}))
    world.live.apply(member("api", 2, EQUAL, placement=on_only("b")))
    assert (world.live.held("api"), world.live.held("db")) == ({"b": 2}, {"b": 2})


def test_one_member_searches_for_a_group_that_is_blocked(world, decisions):
    world.join(a=99)
    world.run(*(member(f"m{number:02}", 1) for number in range(30)))
    world.join(b=29)
    decisions.clear()
    world.maintain("a")
    world.live.wait(120)
    assert len(world.live.sql("SELECT 1 FROM placements WHERE cluster = 'a'")) == 30
    assert decisions.total() < 30 * 20
