"""Failure is handled at the speed of the failure."""

import pytest

from placement.settings import Settings
from tests.builders import DUPLICATED, EQUAL, binding, cluster, groups, spread
from tests.support.live import running

AFTER_A_MINUTE = {"application": {"decisionConditions": {"tolerationSeconds": 60}}}


def failed_over(world):
    return [name for (name,) in world.live.sql("SELECT binding FROM placements WHERE cluster = 'b' ORDER BY 1")]


def on_a_then_b(name, priority=0):
    placement = {"clusterAffinities": groups("a", "b")}
    return binding(name, 1, placement=placement, failover={"cluster": {}}, priority=priority)


@pytest.mark.parametrize(
    ("given", "expected"),
    [({}, 6000), ({"moves_per_minute": 7}, 7), ({"moves_per_minute": 7, "failovers_per_minute": 9}, 9)],
)
def test_the_old_limit_alone_counts_for_failovers_too(given, expected, monkeypatch):
    assert Settings(**given).failovers_per_minute == expected
    for name, value in given.items():
        monkeypatch.setenv(f"PLACEMENT_{name.upper()}", str(value))
    assert Settings().failovers_per_minute == expected


def test_failovers_have_a_limit_of_their_own(world):
    world.live.restart(moves_per_minute=1, failovers_per_minute=5, failover_toleration_seconds=0)
    world.live.apply(cluster("a"), cluster("b"), *(on_a_then_b(f"w{number}") for number in range(8)))
    world.live.apply(cluster("a", ready=False))
    assert len(failed_over(world)) == 5


def test_the_highest_priority_fails_over_first_even_if_it_is_due_last(world):
    world.live.restart(failovers_per_minute=1, failover_toleration_seconds=0)
    patient = on_a_then_b("z", priority=9).document()
    toleration = {"key": "cluster.karmada.io/not-ready", "operator": "Exists", "tolerationSeconds": 30}
    patient["spec"]["placement"]["clusterTolerations"] = [toleration]
    world.live.apply(
        cluster("a"), cluster("b"), *map(on_a_then_b, "uvw"), type(on_a_then_b("z")).model_validate(patient)
    )
    world.live.apply(cluster("a", ready=False))
    world.live.wait(60)
    assert failed_over(world) == ["u", "z"]


@pytest.mark.parametrize("pods", [[("web", 0, 1, None)] * 2, []], ids=["never ready", "refused by admission"])
def test_replicas_that_do_not_come_up_move_to_where_they_do(world, pods):
    world.join(a=9, b=9)
    world.live.apply(binding("web", 4, 1, EQUAL, failover=AFTER_A_MINUTE))
    world.live.listing("a", *pods)
    world.live.listing("b", *running("web", 2))
    world.live.wait(59)
    assert world.live.held() == {"a": 2, "b": 2}
    world.live.wait(1)
    assert world.live.held() == {"b": 4}
    assert world.live.history()[-1].cause == "ApplicationFailure"


def test_replicas_that_fail_on_every_target_stay_until_one_recovers(world):
    world.join(a=9, b=9)
    world.broken = {("a", "web"), ("b", "web")}
    world.run(binding("web", 4, 1, EQUAL, failover=AFTER_A_MINUTE))
    world.join(c=9)
    world.live.wait(200)
    assert world.live.held() == {"a": 2, "b": 2}
    world.live.listing("b", *running("web", 2))
    assert "a" not in world.live.held()


def test_a_slow_start_that_makes_progress_is_no_failure(world):
    world.join(a=9, b=9)
    world.live.apply(binding("web", 8, 1, EQUAL, failover=AFTER_A_MINUTE))
    world.live.listing("b", *running("web", 4))
    for _ in range(5):
        world.step("a")
        world.live.wait(50)
    assert world.live.held() == {"a": 4, "b": 4}


def test_a_replacement_that_never_turns_ready_is_given_up_for_another(world):
    world.join(a=9)
    world.run(binding("web", 2, 1, EQUAL, failover=AFTER_A_MINUTE))
    world.join(b=9)
    world.broken.add(("b", "web"))
    world.maintain("a")
    world.join(c=9)
    world.converge()
    world.live.wait(60)
    world.converge()
    assert (world.listed(), world.fewest) == ({"c": 2}, {"web": 2})


@pytest.mark.parametrize("strategy", [EQUAL, DUPLICATED], ids=["Divided", "Duplicated"])
@pytest.mark.parametrize("relaxes", [True, False])
def test_a_relaxed_spread_lets_it_leave_a_dead_region_and_is_restored(world, strategy, relaxes):
    def member(name, ready=True):
        return cluster(name, 99, region=name, ready=ready)

    def web(replicas):
        placement, extensions = {"spreadConstraints": [spread("region", 3)]}, {"relaxSpreadOnFailure": relaxes}
        return binding(
            "web", replicas, 1, strategy, placement=placement, failover={"cluster": {}}, extensions=extensions
        )

    world.live.apply(*map(member, "abc"), web(6))
    world.live.apply(member("a", ready=False))
    world.live.wait(300)
    if not relaxes:
        assert "a" in world.live.held()
        assert world.condition("EvictionBlocked")
        return
    assert world.live.held().keys() == {"b", "c"}
    assert "minGroups counts as 2 by region" in world.condition("SpreadRelaxed")

    world.live.apply(web(8))
    world.maintain("b")
    assert world.live.held() == dict.fromkeys("bc", 4 if strategy is EQUAL else 8)
    assert world.condition("EvictionBlocked")

    world.maintain("b", "None")
    world.live.wait(900)
    world.live.apply(member("a"))
    assert (world.live.held().keys(), world.condition("SpreadRelaxed")) == (set("abc"), None)
