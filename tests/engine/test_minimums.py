"""A success never leaves a `minReplicas` unmet in silence."""

import random

import pytest

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.model.targets import BindingState
from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, cluster, decided, spread, weights
from tests.engine.test_properties import constraints, fleet

EDGE = {"tier": "edge"}
STRATEGIES = [EQUAL, weights(a=1, b=1), DYNAMIC, AGGREGATED]


def web(replicas, strategy, *constraints, least=2, match=EDGE, **fields):
    limits = [{"targetCluster": {"labelSelector": {"matchLabels": match}}, "minReplicas": least}]
    placement = {"spreadConstraints": constraints}
    return binding("web", replicas, 1, strategy, placement=placement, extensions={"replicaLimits": limits}, **fields)


def decide(clusters, given, profile="default"):
    return Engine(default=profile).decide(Fleet(clusters), Request(BindingState.as_given(given)))


def running(clusters, given, profile="default"):
    return decided(*clusters, given, profile=profile)["web"]


def test_only_a_minimum_makes_a_divided_binding_take_up_further_clusters():
    assert decide([cluster("a", 9)], web(4, EQUAL)).extends
    assert not decide([cluster("a", 9)], web(4, EQUAL, least=0)).extends
    assert decide([cluster("a", 9)], running([cluster("a", 9)], web(4, EQUAL))).extends


@pytest.mark.parametrize("profile", ["default", "karmada"])
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("rules", [[], [spread("cluster", 2)], [spread("cluster", 1, 3)], [spread("region", 1, 3)]])
def test_a_cluster_that_newly_qualifies_gets_its_minimum(profile, strategy, rules):
    old = [cluster("a", 20, region="x"), cluster("b", 20, region="y")]
    before = running(old, web(8, strategy, *rules), profile)
    after = decide([*old, cluster("new", 4, region="z", labels=EDGE)], before, profile)
    assert (after.placed, sum(after.targets.values())) == (True, 8)
    assert after.targets["new"] >= 2
    assert "minReplicas" not in after.message


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_full_cluster_that_newly_qualifies_fails_the_binding_and_moves_nothing(strategy):
    before = running([cluster("a", 20)], web(8, strategy))
    after = decide([cluster("a", 20), cluster("new", 1, labels=EDGE)], before)
    assert (after.reason, after.targets, after.waits_for) == ("Unschedulable", {"a": 8}, "capacity")
    assert after.message.startswith("minReplicas asks for 2 replicas on new, which can hold 1")


def test_a_full_cluster_that_a_max_groups_lets_it_leave_out_is_named_and_waited_for():
    before = running([cluster("a", 20)], web(8, EQUAL, spread("cluster", 1, 3)))
    after = decide([cluster("a", 20), cluster("new", 1, labels=EDGE)], before)
    assert (after.placed, after.targets, after.below_minimum, after.waits_for) == (True, {"a": 8}, ("new",), "capacity")
    assert after.message.endswith("minReplicas is not met on new, which cannot take enough replicas now.")


def test_a_cluster_for_which_max_groups_has_no_place_is_named():
    before = running([cluster("a", 20)], web(8, EQUAL, spread("cluster", 1, 1)))
    after = decide([cluster("a", 20), cluster("new", 20, labels=EDGE)], before)
    assert (after.targets, after.below_minimum, after.waits_for) == ({"a": 8}, (), None)
    assert after.message.endswith("minReplicas is not met on new, which the spread constraints leave out.")


def test_a_sticky_target_below_its_minimum_is_named_and_fails_nothing():
    clusters = [cluster("a", 20), cluster("b", 20, labels=EDGE, ready=False)]
    after = decide(clusters, web(8, EQUAL, on={"a": 3, "b": 1}))
    assert (after.placed, after.targets, after.below_minimum) == (True, {"a": 7, "b": 1}, ("b",))


def test_a_minimum_is_not_met_out_of_a_sticky_target():
    clusters = [cluster("a", 20, ready=False), cluster("new", 20, labels=EDGE)]
    after = decide(clusters, web(4, EQUAL, on={"a": 4}))
    assert (after.reason, after.targets) == ("Unschedulable", {"a": 4})


def test_minimums_beyond_the_replicas_fail_under_a_spread_with_no_max_groups():
    clusters = [cluster(name, 9, region=name, labels=EDGE) for name in "abc"]
    after = decide(clusters, web(4, DYNAMIC, spread("region", 2)))
    assert after.message == "minReplicas asks for 6 replicas in all, and there are 4."


@pytest.mark.parametrize("seed", range(4))
def test_every_minimum_is_met_or_named_and_deciding_again_moves_nothing(seed):
    rng, checked = random.Random(seed), 0
    for _ in range(100):
        clusters = fleet(rng, 5)
        rules = constraints(rng) if rng.random() < 0.8 else []
        strategy, least = rng.choice([EQUAL, weights(c0=1, c1=3), DYNAMIC, AGGREGATED]), rng.randint(1, 3)
        given = web(rng.choice([2, 5, 9, 20]), strategy, *rules, least=least, match={"env": "dev"})
        outcome = running(clusters, running(clusters[:3], given))
        scheduled = outcome.condition("Scheduled")
        if scheduled.reason != "Success":
            continue
        for each in clusters:
            qualifies = each.name in outcome.spec.held or (each.ready and not each.spec.taints)
            if qualifies and each.metadata.labels["env"] == "dev":
                checked += 1
                assert (outcome.spec.held.get(each.name, 0) < least) == (each.name in scheduled.message)
        assert running(clusters, outcome).spec.held == outcome.spec.held
    assert checked > 20
