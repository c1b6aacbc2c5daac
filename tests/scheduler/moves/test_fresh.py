"""A fresh decision gives the present targets no bonus, and an edit frees replicas that cannot start."""

import pytest

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, on_only, result, spread
from tests.support.live import running

ONE_CLUSTER = {"spreadConstraints": [spread(most=1)]}
ONE_REGION = {"spreadConstraints": [spread("region", most=1), spread(most=1)]}
CHEAPEST = {"clusterPreferences": [{"weight": 10, "numericLabel": {"key": "price"}}]}


def priced(name, price, used=0):
    return cluster(name, 64, used, labels={"price": str(price)}, region=name)


@pytest.mark.parametrize("placement", [ONE_CLUSTER, ONE_REGION], ids=["by cluster", "by region"])
@pytest.mark.parametrize("strategy", [DUPLICATED, EQUAL, DYNAMIC, AGGREGATED])
def test_it_goes_to_the_better_cluster_and_stays_in_a_tie(placement, strategy):
    def web(on):
        return binding("web", 4, 1, strategy, on={on: 4}, placement=placement, extensions=CHEAPEST)

    assert result(priced("a", 5, used=4), priced("b", 1), web("a"), fresh=True)[1] == {"b": 4}
    assert result(priced("a", 5, used=4), priced("b", 1), web("a"))[1] == {"a": 4}
    for here, other in ("ab", "ba"):
        assert result(priced(here, 1, used=4), priced(other, 1), web(here), fresh=True)[1] == {here: 4}


@pytest.mark.parametrize("held", [{"a": 3, "b": 2}, {"a": 2, "b": 3}])
def test_an_odd_replica_stays_where_it_is(held):
    assert result(cluster("a"), cluster("b"), binding("web", 5, 1, EQUAL, on=held), fresh=True)[1] == held


def test_karmadas_profile_keeps_its_bonus():
    web = binding("web", 4, 1, on={"a": 4}, placement=ONE_CLUSTER, extensions=CHEAPEST)
    assert result(priced("a", 5), priced("b", 1), web, fresh=True, profile="karmada")[1] == {"a": 4}


@pytest.mark.parametrize(
    ("strategy", "expected"), [(DYNAMIC, {"a": 2, "b": 4}), (AGGREGATED, {"a": 2, "b": 4}), (DUPLICATED, {"b": 6})]
)
def test_after_an_edit_replicas_that_lack_room_go_to_where_they_fit(world, strategy, expected):
    def web(*names):
        limit = ONE_CLUSTER if strategy is DUPLICATED else {}
        return binding("web", 6, 1, strategy, placement=on_only(*names) | limit)

    world.join(a=6, b=9)
    world.live.apply(web("a"))
    world.live.listing("a", *running("stranger", 4), *running("web", 2), *[("web", None, 1, False)] * 4)
    assert world.live.held() == {"a": 6}
    world.live.apply(web("a", "b"))
    assert world.live.held() == expected
    assert world.condition("EvictionBlocked") is None
