import pytest

from placement.engine.stages.spread import exact
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, message, result, spread, weights

pytestmark = pytest.mark.parametrize("profile", ["default", "karmada"])


def spreading(replicas, strategy, *constraints, **fields):
    return binding("web", replicas, 1, strategy, placement={"spreadConstraints": constraints}, **fields)


@pytest.mark.parametrize("strategy", [DYNAMIC, AGGREGATED, weights(a=100, b=1), weights(a=1)])
def test_every_required_cluster_holds_a_replica(profile, strategy):
    given = spreading(2, strategy, spread("cluster", 2, 2))
    assert result(cluster("a", 100), cluster("b", 10), given, profile=profile) == ("Success", {"a": 1, "b": 1})


def test_selection_prefers_heavier_clusters(profile):
    given = spreading(10, weights(a=2, b=8), spread("cluster", 1, 1))
    assert result(cluster("a", 100), cluster("b", 50), given, profile=profile)[1] == {"b": 10}


@pytest.mark.parametrize("strategy", [EQUAL, DYNAMIC, AGGREGATED])
def test_spread_by_label(profile, strategy):
    fleet = [cluster(name, cpu, labels={"stage": stage}) for name, cpu, stage in [("a", 90, "dev"), ("b", 5, "prod")]]
    assert result(*fleet, cluster("c", 99), spreading(2, strategy, spread("stage", 2, 2)), profile=profile)[1] == {
        "a": 1,
        "b": 1,
    }


def test_a_cluster_counts_for_each_zone_that_it_lists(profile):
    fleet = cluster("a", 9, zones=["x", "y", "z"]), cluster("b", 99, zones=["x"]), cluster("c", 99, zones=["y"])
    assert result(*fleet, spreading(3, DYNAMIC, spread("zone", 3), spread("cluster", 1, 1)), profile=profile)[1] == {
        "a": 3
    }
    assert result(*fleet, spreading(3, DUPLICATED, spread("zone", 2, 2)), profile=profile)[1] == {"b": 3, "c": 3}


def test_no_max_groups_drops_no_cluster(profile):
    fleet = [cluster(name, 9, region=name) for name in "abc"]
    assert result(*fleet, spreading(1, DUPLICATED, spread("region", 2)), profile=profile)[1] == dict.fromkeys("abc", 1)


def test_with_fewer_replicas_than_groups_each_goes_to_another_and_the_groups_must_exist(profile):
    fleet = [
        cluster(name, cpu, region=region) for name, cpu, region in zip("abcd", (90, 80, 2, 1), "xxyz", strict=True)
    ]
    assert result(*fleet, spreading(2, AGGREGATED, spread("region", 3)), profile=profile)[1] == {"a": 1, "c": 1}
    assert message(*fleet, spreading(2, AGGREGATED, spread("region", 4)), profile=profile) == (
        "spread by region needs 4 groups, and the clusters that qualify are in 3."
    )


def test_constraints_that_conflict_are_named(profile):
    fleet = [cluster(name, 9, region=name, provider=name) for name in "abc"]
    assert message(*fleet, spreading(3, EQUAL, spread("region", 3), spread("provider", 1, 2)), profile=profile) == (
        "no choice among 3 clusters meets spread by region (minGroups 3), provider (minGroups 1, maxGroups 2) "
        "and holds 3 replicas."
    )


def test_twenty_of_fifty_regions(profile):
    fleet = [cluster(f"c{n}", 10 + n % 7, region=f"r{n % 50}") for n in range(1000)]
    _, held = result(
        *fleet, spreading(100, DYNAMIC, spread("region", 20, 20), spread("cluster", 20, 40)), profile=profile
    )
    assert (len({int(name[1:]) % 50 for name in held}), sum(held.values())) == (20, 100)


def test_a_search_cut_short_says_so_and_keeps_the_targets(profile, monkeypatch):
    monkeypatch.setattr(exact, "MAX_NODES", 0)
    fleet = [cluster(f"c{n}", 9, zones=[f"z{n * k % 31}" for k in (1, 5, 11)]) for n in range(1, 31)]
    given = spreading(9, DUPLICATED, spread("zone", 27), spread("cluster", 1, 9), on={"c1": 9})
    assert result(*fleet, given, profile=profile) == ("SchedulerError", {"c1": 9})
    assert "cut short" in message(*fleet, given, profile=profile)


def test_static_shares_that_are_valid_with_no_selection_stand(profile):
    fleet = cluster("a", 9, region="x"), cluster("b", 9, region="x"), cluster("c", 9, region="y")
    given = spreading(3, EQUAL, spread("region", 1, 2), spread("cluster", 2, 3))
    assert result(*fleet, given, profile=profile)[1] == dict.fromkeys("abc", 1)


def test_few_replicas_under_static_weights_need_only_that_the_groups_exist(profile):
    fleet = [cluster(name, 9, region=name) for name in "abc"]
    given = spreading(2, weights(a=1, b=1), spread("region", 1, 2), spread("cluster", 3, 3))
    assert result(*fleet, given, profile=profile) == ("Success", {"a": 1, "b": 1})
