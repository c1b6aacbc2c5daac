import pytest

from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, cluster, message, result, spread

FLEET = (
    cluster("a", 100, labels={"cost": "3.5"}),
    cluster("b", 20, labels={"cost": "12", "green": "yes"}),
    cluster("c", 10, labels={"cost": "0.9"}),
    cluster("d", 200, labels={"cost": "unknown"}),
)


def limited(replicas, strategy, **limits):
    rules = [
        {"targetCluster": {"clusterNames": [name]}, "minReplicas": least, "maxReplicas": most}
        for name, (least, most) in limits.items()
    ]
    return binding("web", replicas, 1, strategy, extensions={"replicaLimits": rules})


@pytest.mark.parametrize(
    ("strategy", "targets"),
    [
        (EQUAL, {"a": 3, "b": 3, "c": 5, "d": 1}),
        (DYNAMIC, {"a": 5, "b": 1, "c": 5, "d": 1}),
        (AGGREGATED, {"a": 6, "c": 5, "d": 1}),
    ],
)
def test_replica_limits_hold_under_every_division(strategy, targets):
    assert result(*FLEET, limited(12, strategy, c=(5, None), d=(0, 1))) == ("Success", targets)


def test_a_minimum_that_cannot_be_met_is_reported():
    assert (
        message(*FLEET, limited(3, EQUAL, a=(2, None), b=(2, None)))
        == "minReplicas asks for 4 replicas in all, and there are 3."
    )
    assert message(*FLEET, limited(30, EQUAL, c=(11, None))).startswith(
        "minReplicas asks for 11 replicas on c, which can hold 10"
    )


@pytest.mark.parametrize(
    ("preference", "best"),
    [
        ({"numericLabel": {"key": "cost"}}, "c"),
        ({"numericLabel": {"key": "cost", "prefer": "Highest"}}, "b"),
        ({"labelSelector": {"matchLabels": {"green": "yes"}}}, "b"),
    ],
)
def test_preferences_decide_selection_aggregation_and_ties(preference, best):
    prefers = {"clusterPreferences": [{"weight": 50, **preference}]}
    one = {"spreadConstraints": [spread("cluster", 1, 1)]}
    assert result(*FLEET, binding("web", 4, 1, placement=one, extensions=prefers))[1] == {best: 4}
    assert result(*FLEET, binding("web", 4, 1, AGGREGATED, extensions=prefers))[1] == {best: 4}
    assert result(*FLEET, binding("web", 1, 1, EQUAL, extensions=prefers))[1] == {best: 1}
    assert result(*FLEET, binding("web", 4, 1, on={"d": 4}, placement=one, extensions=prefers))[1] == {"d": 4}
