from collections import Counter

import pytest

from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    binding,
    cluster,
    decided,
    groups,
    message,
    on_only,
    result,
    spread,
    weights,
)

A, B, C = (cluster(name, 100) for name in "abc")
BOTH = pytest.mark.parametrize("profile", ["default", "karmada"])


def test_ties_spread_over_equal_clusters_the_same_way_every_time():
    objects = [cluster(f"c{n}", 1000) for n in range(10)] + [binding(f"w{n}", 1, 1, EQUAL) for n in range(1000)]
    first, second = ({name: each.spec.held for name, each in decided(*objects).items()} for _ in range(2))
    counts = Counter(name for held in first.values() for name in held)
    assert first == second
    assert len(counts) == 10
    assert all(70 <= count <= 130 for count in counts.values())
    assert {name for each in decided(*objects, profile="karmada").values() for name in each.spec.held} == {"c0"}


@pytest.mark.parametrize("strategy", [EQUAL, DYNAMIC, AGGREGATED])
def test_a_cluster_that_is_not_ready_keeps_its_replicas_and_gets_no_more(strategy):
    fleet = cluster("a", 100, ready=False), B
    assert result(*fleet, binding("web", 8, 1, strategy, on={"a": 2, "b": 2})) == ("Success", {"a": 2, "b": 6})
    assert result(*fleet, binding("web", 8, 1, strategy, on={"a": 2, "b": 2}), fresh=True)[1] == {"a": 2, "b": 6}


def test_under_karmada_a_sticky_target_may_grow():
    given = binding("web", 8, 1, EQUAL, on={"a": 2, "b": 2})
    assert result(cluster("a", 100, ready=False), B, given, profile="karmada") == ("Success", {"a": 4, "b": 4})


def test_static_weights_go_on_from_what_is_held_until_asked_to_start_anew():
    given = binding("web", 8, 1, EQUAL, on={"a": 6})
    assert result(A, B, given)[1] == {"a": 6, "b": 2}
    assert result(A, B, given, fresh=True)[1] == {"a": 4, "b": 4}
    assert result(A, B, given, profile="karmada")[1] == {"a": 4, "b": 4}
    placed = decided(A, B, given)["web"]
    edited = placed.replace(spec=placed.spec.replace(placement=binding("x", 1, 1, weights(a=1, b=3)).spec.placement))
    assert result(A, B, edited)[1] == {"a": 2, "b": 6}


def test_a_static_share_is_capped_at_what_fits_and_the_rest_goes_by_weight():
    given = binding("web", 14, 1, weights(a=10, b=1, c=2))
    assert result(cluster("a", 2), B, C, given)[1] == {"a": 2, "b": 4, "c": 8}
    assert result(cluster("a", 2), B, C, given, profile="karmada")[1] == {"a": 11, "b": 1, "c": 2}


def test_a_cluster_with_no_weight_takes_no_overflow():
    assert message(cluster("a", 2), B, binding("web", 3, 1, weights(a=1))) == (
        "the clusters that qualify can hold 2 of 3 replicas: 1 cluster(s) had insufficient cpu (a: short by 1), "
        "1 cluster(s) had no static weight."
    )


def test_a_duplicated_target_that_cannot_grow_keeps_what_it_has():
    outcome = decided(cluster("a", 3, 2), B, cluster("c", 4), binding("web", 5, 1, DUPLICATED, on={"a": 2, "b": 2}))[
        "web"
    ]
    assert outcome.spec.held == {"a": 2, "b": 5}
    assert outcome.condition("Scheduled").status == "True"
    assert outcome.condition("Shortfall").message == "Of 5 replicas, a has 2."


@pytest.mark.parametrize(("on_b", "expected"), [(5, {"a": 2, "b": 5}), (2, {"a": 2})])
def test_a_larger_duplicated_copy_is_not_dropped_for_one_that_cannot_grow(on_b, expected):
    only_a = binding("web", 5, 1, DUPLICATED, on={"a": 2, "b": on_b}, placement=on_only("a"))
    assert decided(cluster("a", 3, 2), B, only_a, fresh=True)["web"].spec.held == expected


@BOTH
@pytest.mark.parametrize("strategy", [EQUAL, DYNAMIC, AGGREGATED])
def test_a_workload_scaled_to_zero_stays_listed(profile, strategy):
    given = binding("web", 0, 1, strategy, on={"a": 2, "b": 1})
    assert result(A, B, C, given, profile=profile) == ("Success", {"a": 0, "b": 0})


def test_only_the_replicas_of_a_cluster_that_stops_matching_move():
    fleet = [cluster(name, 100, labels={"env": "dev" if name == "b" else "prod"}) for name in "abc"]
    assert result(*fleet, binding("web", 8, 1, EQUAL, on={"a": 5, "b": 3}, match={"env": "prod"}))[1] == {
        "a": 5,
        "c": 3,
    }


def test_with_no_cluster_left_the_targets_stay_except_under_karmada():
    given = binding("web", 2, 1, on={"a": 2}, match={"env": "prod"})
    assert result(A, given) == ("NoClusterFit", {"a": 2})
    assert message(A, given).endswith("The present targets stay.")
    assert result(A, given, profile="karmada") == ("NoClusterFit", {})


def test_the_second_workload_falls_back_when_the_first_fills_the_group():
    rules = {"clusterAffinities": groups("a", "b")}
    outcome = decided(cluster("a", 3), B, *(binding(name, 2, 1, DUPLICATED, placement=rules) for name in "xy"))
    assert [each.spec.held for each in outcome.values()] == [{"a": 2}, {"b": 2}]
    assert outcome["y"].status.scheduler_observing_affinity_name == "g1"


def test_after_the_last_fallback_group_come_the_earlier_ones_except_under_karmada():
    status = {"schedulerObservingAffinityName": "g1"}
    given = binding("web", 2, 1, placement={"clusterAffinities": groups("a", "z")}, status=status)
    assert result(A, given) == ("Success", {"a": 2})
    assert result(A, given, profile="karmada") == ("NoClusterFit", {})


def test_a_scale_up_does_not_fall_back_off_a_cluster_that_is_in_doubt():
    given = binding("web", 4, 1, EQUAL, on={"a": 2}, placement={"clusterAffinities": groups("a", "b")})
    assert result(cluster("a", 100, ready=False), B, given) == ("Unschedulable", {"a": 2})
    assert result(cluster("a", 100, ready=False), B, given, fresh=True) == ("Success", {"b": 4})


def test_overflow_takes_only_what_the_group_cannot():
    term = {"affinityName": "own", "clusterNames": ["a"], "overflowAffinities": [{"affinityName": "cloud"}]}
    given = binding("web", 5, 1, DYNAMIC, placement={"clusterAffinities": [term]})
    assert result(cluster("a", 3), B, given)[1] == {"a": 3, "b": 2}


def test_two_billion_replicas_sum_up():
    given = binding("web", 2_000_000_000, None, EQUAL, placement={"spreadConstraints": [spread("cluster", 3, 3)]})
    assert sorted(result(*map(cluster, "abcd"), given)[1].values()) == [666_666_666, 666_666_667, 666_666_667]


def test_bindings_go_by_priority_and_count_those_before_them_unless_independent():
    objects = cluster("a", 1), binding("low", 1, 1), binding("high", 1, 1, priority=5)
    assert [each.spec.held for each in decided(*objects).values()] == [{}, {"a": 1}]
    assert [each.spec.held for each in decided(*objects, independent=True).values()] == [{"a": 1}, {"a": 1}]


def test_a_suspended_binding_is_not_decided():
    outcome = decided(A, B, binding("web", 9, 1, on={"a": 1}, suspension={"scheduling": True}))["web"]
    assert (outcome.spec.held, [each.type for each in outcome.status.conditions]) == ({"a": 1}, ["Suspended"])


def test_a_dependency_follows_the_bindings_that_require_it():
    given = binding("config", requiredBy=[{"name": "web", "clusters": [{"name": "b"}]}])
    assert result(A, B, given.replace(spec=given.spec.replace(placement=None)))[1] == {"b": 0}


@pytest.mark.parametrize(
    ("strategy", "replicas", "left"),
    [(AGGREGATED, 4, {"b": 4}), (AGGREGATED, 5, {"a": 1, "b": 4}), (DYNAMIC, 1, {"b": 1})],
)
def test_a_scale_down_does_not_keep_only_a_cluster_that_is_down(strategy, replicas, left):
    assert (
        result(cluster("a", 100, ready=False), B, binding("web", replicas, 1, strategy, on={"a": 6, "b": 4}))[1] == left
    )
