"""Victims go once, however late their cluster reports that they have."""

import pytest

from placement.service.simulate import simulate
from tests.builders import EQUAL, binding, cluster, node
from tests.support.live import running

PREEMPTS = {"priority": 10, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}
FULL_CLUSTERS = {
    "by totals": lambda used: cluster("a", 12, used),
    "by nodes": lambda used: cluster("a", 12, used, inventory={"nodes": [node("n", 12, used)]}),
}


def residents():
    return [binding(f"low{number:02}", 1, 1, EQUAL, on={"a": 1}) for number in range(12)]


def survivors(live):
    ((count,),) = live.sql("SELECT sum(replicas) FROM placements WHERE binding LIKE 'low%' AND cluster = 'a'")
    return count


@pytest.mark.parametrize("reporting", FULL_CLUSTERS.values(), ids=FULL_CLUSTERS)
def test_a_declared_cluster_that_reports_late_loses_its_victims_once(live, reporting):
    live.restart(nomination_timeout_seconds=60)
    live.apply(reporting(12), *residents())
    live.apply(binding("high", 1, 4, **PREEMPTS))
    assert survivors(live) == 8
    for turn in range(4):
        live.wait(90)
        live.apply(binding("high", 1, 4, **PREEMPTS | {"priority": 11 + turn}), reporting(12))
        live.restart(nomination_timeout_seconds=60)
        live.wait(150)
        assert (survivors(live), live.held("high")) == (8, {})
    live.apply(reporting(10))
    assert survivors(live) == 8
    live.apply(reporting(8))
    assert (survivors(live), live.held("high")) == (8, {"a": 1})
    assert live.binding("high").status.extensions.preemption is None
    assert live.sql("SELECT count(*) FROM history WHERE name LIKE 'low%' AND message LIKE 'Preempted by%'") == [(4,)]


def test_a_preemptor_that_grows_or_a_second_one_takes_only_the_difference(live):
    live.apply(cluster("a", 12, 12), *residents())
    live.apply(binding("high", 4, 1, **PREEMPTS))
    live.apply(binding("high", 5, 1, **PREEMPTS))
    assert survivors(live) == 7
    live.apply(binding("other", 2, 1, **PREEMPTS))
    assert survivors(live) == 5
    live.apply(cluster("a", 12, 5))
    assert (survivors(live), live.held("high"), live.held("other")) == (5, {"a": 5}, {"a": 2})


def test_a_preview_takes_as_many_victims_as_the_daemon(settings):
    preemptors = [binding("high", 4, 1, **PREEMPTS), binding("other", 2, 1, **PREEMPTS)]
    (result,) = simulate(None, settings, objects=[cluster("a", 12, 12), *residents()], changes=preemptors)
    assert len(result.unplaced) == 6


def test_pods_of_a_victim_that_has_moved_on_still_count_as_on_their_way_out(live):
    only_a = {"placement": {"clusterAffinity": {"clusterNames": ["a"]}}}
    live.join("a", 4)
    live.apply(*(binding(f"low{number}", 1, 1, EQUAL) for number in range(4)))
    live.listing("a", *(pod for number in range(4) for pod in running(f"low{number}", 1)))
    live.apply(cluster("b", 9), binding("high", 2, 1, **PREEMPTS, **only_a))
    assert survivors(live) == 2
    live.apply(binding("high", 2, 1, **PREEMPTS | {"priority": 11}, **only_a))
    assert survivors(live) == 2


def test_after_a_timeout_the_preemptor_rests_and_then_takes_the_same_number_again(live):
    live.restart(nomination_timeout_seconds=60)
    live.join("a", 2)
    live.apply(binding("low0", 1, 1), binding("low1", 1, 1))
    live.listing("a", *running("low0", 1), *running("low1", 1))
    live.apply(binding("high", 1, 1, **PREEMPTS))
    counts = []
    for _ in range(5):
        counts.append(survivors(live))
        live.wait(30)
    assert counts == [1, 1, 2, 2, 1]


@pytest.mark.parametrize(("replicas", "fields"), [(4, {"suspension": {"scheduling": True}}), (0, {})])
def test_a_preemptor_that_is_idle_for_a_while_takes_its_victims_once(live, replicas, fields):
    idle, active = binding("high", replicas, 1, EQUAL, **PREEMPTS, **fields), binding("high", 4, 1, EQUAL, **PREEMPTS)
    live.apply(cluster("a", 12, 12), *residents())
    for turn in (active, idle, active, idle):
        live.apply(turn)
        assert survivors(live) == 8
    live.apply(cluster("a", 12, 8))
    assert (survivors(live), live.binding("high").status.extensions.preemption) == (12, None)


def test_plain_resources_do_not_use_up_the_search_for_victims(live, monkeypatch):
    monkeypatch.setattr("placement.backends.sql.view.MAX_RESIDENTS", 3)
    monkeypatch.setattr("placement.backends.memory.backend.MAX_RESIDENTS", 3)
    world = [cluster("a", 4, 4), *(binding(f"conf{n}") for n in range(3)), binding("low", 4, 1, EQUAL, on={"a": 4})]
    high = binding("high", 2, 1, **PREEMPTS)
    live.apply(*world)
    (result,) = simulate(live.store, live.settings, changes=[high])
    live.apply(high)
    assert live.held("low") == {change.name: change.after for change in result.changes}["low"] == {"a": 2}


def test_a_hopeless_preemptor_that_has_targets_is_not_retried_for_a_millicore(live, decisions):
    live.apply(cluster("a", 8, "900m"), binding("low", 1, 1), binding("high", 1, "500m", EQUAL, **PREEMPTS))
    live.apply(binding("high", 99, "500m", EQUAL, **PREEMPTS))
    decisions.clear()
    for used in range(899, 894, -1):
        live.apply(cluster("a", 8, f"{used}m"))
    assert decisions == {}
    live.apply(cluster("a", 50, 0))
    assert live.held("high") == {"a": 99}
