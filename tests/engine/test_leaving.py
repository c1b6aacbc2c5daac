"""Evictions, backoffs, cordons and unreadable clusters hold in every profile."""

import pytest

from placement import Settings
from placement.engine import fallback
from placement.engine.decide import Engine
from placement.engine.explain import explain
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.engine.leaving import MAX_TRIES
from placement.engine.plugins.registry import BUILT_IN
from placement.engine.stages.spread import exact
from placement.model.meta import UNREADABLE
from placement.model.targets import BindingState
from tests.builders import DUPLICATED, DYNAMIC, EQUAL, binding, cluster, groups, spread, weights

PROFILES = {"bare": {"disable": list(BUILT_IN)}, "trusting": {"disable": ["ClusterEviction"]}}
in_every_profile = pytest.mark.parametrize("profile", ["default", "karmada", *PROFILES])


def engine(profile):
    return Engine(Settings(profiles=PROFILES).profiles, profile)


def decide(clusters, given, profile="default", **asked):
    return engine(profile).decide(Fleet(clusters), Request(BindingState.as_given(given), **asked))


def unreadable(name):
    return cluster(name, apis=[], status={"conditions": [{"type": UNREADABLE, "status": "True"}]})


@in_every_profile
@pytest.mark.parametrize(("kept", "targets"), [(0, {"b": 4}), (1, {"a": 1, "b": 3})])
def test_a_target_is_left(profile, kept, targets):
    given = binding("web", 4, 1, EQUAL, on={"a": 4})
    assert decide([cluster("a", 9), cluster("b", 9)], given, profile, leave={"a": kept}).targets == targets


@in_every_profile
@pytest.mark.parametrize("held", [{}, {"a": 1}])
def test_an_avoided_cluster_takes_nothing_new(profile, held):
    given = binding("web", 6, 1, EQUAL, on=held)
    targets = decide([cluster("a", 9), cluster("b", 9)], given, profile, avoid=frozenset("a")).targets
    assert targets == held | {"b": 6 - len(held)}


@in_every_profile
@pytest.mark.parametrize("maintenance", ["Cordoned", "Draining"])
@pytest.mark.parametrize("held", [{}, {"a": 1}])
def test_a_cordoned_cluster_takes_nothing_new(profile, maintenance, held):
    clusters = [cluster("a", 9, extensions={"maintenance": maintenance}), cluster("b", 9)]
    assert decide(clusters, binding("web", 6, 1, EQUAL, on=held), profile).targets == held | {"b": 6 - len(held)}


def test_disabling_taint_toleration_opens_only_clusters_that_would_evict_nothing():
    clusters = [
        cluster(effect.lower(), taints=[{"key": "k", "effect": effect}]) for effect in ("NoSchedule", "NoExecute")
    ]
    assert set(decide([*clusters, cluster("down", ready=False)], binding("web"), "bare").targets) == {"noschedule"}


def test_disabling_cluster_eviction_ignores_only_the_tasks_of_other_producers():
    tasks = [
        {"fromCluster": "a", "producer": "someone"},
        {"fromCluster": "b", "producer": "placement", "suppressDeletion": True},
    ]
    clusters, given = [cluster(name) for name in "abc"], binding("web", gracefulEvictionTasks=tasks)
    assert set(decide(clusters, given).targets) == {"c"}
    assert set(decide(clusters, given, "trusting").targets) == {"a", "c"}


def test_an_eviction_is_explained_alike_with_the_plugin_disabled():
    request = Request(BindingState.as_given(binding("web", 2, 1, on={"a": 2})), leave={"a": 0}, avoid=frozenset("b"))
    fleet = Fleet([cluster(name, 9) for name in "abc"])
    rows = explain(engine("trusting"), fleet, request).clusters
    assert rows == explain(engine("default"), fleet, request)[1]
    assert [finding.plugin for row in rows for finding in row.findings] == ["ClusterEviction"] * 2


def test_a_success_names_the_fields_whose_plugins_are_disabled():
    given = binding("web", 2, 1, EQUAL, match={"a": "b"}, extensions={"replicaLimits": [{"maxReplicas": 1}]})
    assert decide([cluster("a")], given, "bare").message.endswith(
        "The profile bare disables the plugin for its clusterAffinity, replicaLimits."
    )
    assert decide([cluster("a")], binding("web"), "bare").message == "Binding has been scheduled successfully."


@in_every_profile
def test_an_unreadable_cluster_takes_nothing_new(profile):
    assert decide([unreadable("a"), cluster("b")], binding("web"), profile).targets == {"b": 0}


@in_every_profile
@pytest.mark.parametrize("strategy", [DUPLICATED, EQUAL, weights(b=1), DYNAMIC])
@pytest.mark.parametrize("rules", [[], [spread("region", 1, 1)], [spread("cluster", 1, 1)]])
@pytest.mark.parametrize("fresh", [False, True])
def test_an_unreadable_cluster_loses_nothing(profile, strategy, rules, fresh):
    clusters = [unreadable("a"), cluster("b", 9, labels={"env": "prod"}, region="x")]
    given = binding("web", 4, 1, strategy, on={"a": 2}, match={"env": "prod"}, placement={"spreadConstraints": rules})
    assert decide(clusters, given, profile, fresh=fresh).targets["a"] == 2


@pytest.mark.parametrize("room", [0, 7, 170, 299])
def test_leaving_hundreds_of_targets_takes_a_bounded_number_of_attempts_and_moves_all_that_fit(monkeypatch, room):
    attempts, real = [], fallback.attempt
    monkeypatch.setattr(fallback, "attempt", lambda *given: attempts.append(1) or real(*given))
    held = {f"c{n}": 1 for n in range(300)}
    clusters = [cluster("spare", room), *(cluster(name, 1, 1) for name in held)]
    decision = decide(clusters, binding("web", 300, 1, DYNAMIC, on=held), leave=dict.fromkeys(held, 0))
    assert (decision.targets.get("spare", 0), len(decision.blocked)) == (room, 300 - room)
    assert set(decision.blocked) == set(decision.targets) - {"spare"}
    assert len(attempts) <= MAX_TRIES + 2


def test_the_exact_searches_of_one_decision_share_a_limit(monkeypatch):
    clusters = [cluster(name, 9, region=name, provider=name) for name in "abc"]
    rules = {"spreadConstraints": [spread("region", 3), spread("provider", 1, 2)]}
    given = binding("web", 3, 1, on={"a": 3}, placement=rules | {"clusterAffinities": groups(*["abc"] * 5)})
    assert decide(clusters, given).reason == "Unschedulable"
    monkeypatch.setattr(exact, "MAX_NODES_PER_DECISION", 120)
    decision = decide(clusters, given)
    assert (decision.reason, decision.targets) == ("SchedulerError", {"a": 3})
    assert "cut short at 120 steps" in decision.message
