"""Waiting bindings are retried when that could help, and only then. These count decisions, and time nothing."""

import pytest

from placement.model.errors import UnfinishedError
from placement.model.meta import Key
from placement.plugin import OfBinding, OfCluster, Plugin, Predicate, Reads, Refusal
from placement.service.preview import Preview
from placement.service.simulate import simulate
from placement.settings import Settings
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, node, spread

PREEMPTS = {"extensions": {"preemptionPolicy": "PreemptLowerPriority"}}
OUT = [{"key": "out", "effect": "NoExecute"}]
HOPELESS = {
    "too many": binding("big", 10_000, 1, EQUAL, priority=9),
    "too large": binding("big", 1, 5000, DUPLICATED, priority=9),
    "preempts in vain": binding("big", 10_000, 1, EQUAL, priority=9, **PREEMPTS),
    "cannot spread": binding("big", 2, 1, EQUAL, priority=9, placement={"spreadConstraints": [spread("cluster", 2)]}),
}


def crowd(count, replicas):
    return [binding(f"w{number}", replicas, 1, EQUAL) for number in range(count)]


@pytest.mark.parametrize("big", HOPELESS.values(), ids=HOPELESS)
def test_scale_downs_under_a_hopeless_binding_cost_it_one_retry_at_most(live, decisions, big):
    live.apply(cluster("a", 400), cluster("full", 1, 1), *crowd(80, 3), big)
    decisions.clear()
    live.apply(*crowd(80, 1))
    assert decisions.pop("big", 0) <= 1
    assert list(decisions.values()) == [1] * 80


@pytest.mark.parametrize("big", HOPELESS.values(), ids=HOPELESS)
def test_a_simulation_plays_every_change_however_many_free_room(settings, big):
    world = [cluster("a", 400), cluster("full", 1, 1), *crowd(80, 3), big]
    (result,) = simulate(None, settings, objects=world, changes=[*crowd(80, 1), binding("last", 999, 1)])
    assert [change.after for change in result.changes if change.placed] == [{"a": 1}] * 80
    assert "last" in [change.name for change in result.unplaced]


def test_scale_downs_and_scale_ups_in_turn_never_retry_a_binding_that_lacks_far_more(live, decisions):
    live.apply(cluster("a", 400), *crowd(40, 3), HOPELESS["too many"])
    decisions.clear()
    live.apply(*(binding(f"w{number}", 1 if number % 2 else 4, 1, EQUAL) for number in range(40)))
    assert (decisions["big"], max(decisions.values())) == (0, 2)


def test_a_preview_that_cannot_settle_says_so(with_plugin):
    class Fickle(Plugin):
        def key(self, cycle):
            return "b" if "a" in cycle.held else "a"

        def filter(self, key, fleet):
            yield Refusal(~fleet.named([key]), "cluster(s) were not in favour")

    restless = binding("web", workloadAffinityGroups={"antiAffinityGroup": "g"})
    with pytest.raises(UnfinishedError, match="default/web was decided 200 times"):
        simulate(None, Settings(profiles=with_plugin(Fickle)), objects=[cluster("a"), cluster("b")], changes=[restless])


def _many_small_nodes(millicores_used):
    nodes = [node("n0", 4, f"{millicores_used}m"), *(node(f"n{number}", 4, 1) for number in range(1, 9))]
    return cluster("a", 36, f"{8000 + millicores_used}m", inventory={"nodes": nodes})


WAITERS = {
    "divided": {"replicas": 40, "cpu": 2, "strategy": DYNAMIC},
    "duplicated": {"replicas": 20, "cpu": 2, "strategy": DUPLICATED},
    "no node is large enough": {"replicas": 1, "cpu": 5, "strategy": AGGREGATED},
    "divided, and may preempt": {"replicas": 40, "cpu": 2, "strategy": EQUAL, **PREEMPTS},
    "duplicated, and may preempt": {"replicas": 20, "cpu": 2, "strategy": DUPLICATED, **PREEMPTS},
}


@pytest.mark.parametrize("waiter", WAITERS.values(), ids=WAITERS)
def test_a_millicore_more_retries_nobody(live, decisions, waiter):
    live.apply(_many_small_nodes(900), binding("victim", 1, 1))
    live.apply(*(binding(f"w{number}", priority=5, **waiter) for number in range(30)))
    decisions.clear()
    for used in range(899, 894, -1):
        live.apply(_many_small_nodes(used))
    assert decisions == {}


def test_a_placed_binding_that_lacks_one_cluster_is_not_retried_for_room_on_the_others(live, decisions):
    live.apply(cluster("a", 99, 9), cluster("b", 4, 3), binding("web", 2, 1, DUPLICATED))
    decisions.clear()
    live.apply(cluster("a", 99, 0), cluster("b", 4, "2001m"))
    assert decisions == {}
    live.apply(cluster("b", 4, 2))
    assert (decisions, live.held()) == ({"web": 1}, {"a": 2, "b": 2})


def test_the_last_millicore_that_was_lacking_brings_the_retry(live, decisions):
    live.apply(cluster("a", 4, "2001m"), cluster("b", 2), binding("web", 2, 2, EQUAL))
    assert live.held() == {}
    live.apply(cluster("a", 4, 2))
    assert live.held() == {"a": 1, "b": 1}


def test_what_a_binding_lacks_outlasts_a_restart_but_not_a_change_of_settings(live, decisions):
    live.apply(cluster("a", 4), binding("web", 9, 1, EQUAL), binding("small", 5, 1, EQUAL))
    decisions.clear()
    live.apply(cluster("a", 5), settle=False)
    live.restart()
    live.settle()
    assert (decisions, live.held("small")) == ({"small": 1}, {"a": 5})
    live.restart(profiles={"default": {"plugins": {"ClusterFitsResources": {"enforce": False}}}})
    live.settle()
    assert live.held() == {"a": 9}


def test_new_work_goes_before_retries_of_the_same_priority(live, decisions):
    live.restart(batch_size=5)
    live.apply(cluster("a", 1, 1), *crowd(30, 1))
    decisions.clear()
    live.apply(cluster("a", 100), settle=False)
    while not decisions:
        live.scheduler.step()
    live.apply(binding("new", 1, 1))
    assert list(decisions).index("new") == 5


def test_a_waiter_that_is_retried_at_every_report_does_not_starve_lower_priorities(live, decisions, with_plugin):
    class ReadsAnything(Plugin):
        def limit(self, cycle, slots, held):
            return None

    live.restart(profiles=with_plugin(ReadsAnything), batch_size=1)
    live.apply(cluster("a", 400, 9), HOPELESS["too many"])
    live.apply(*crowd(5, 1), settle=False)
    for report in range(40):
        live.apply(cluster("a", 400, f"{8999 - report}m"), settle=False)
        live.scheduler.step()
    assert (decisions["big"] > 2, live.held("w4")) == (True, {"a": 1})


@pytest.mark.parametrize("strategy", [DUPLICATED, EQUAL])
def test_a_binding_is_retried_when_a_taint_that_it_had_outstayed_is_removed(live, strategy):
    briefly = {"clusterTolerations": [{"key": "out", "operator": "Exists", "tolerationSeconds": 10}]}
    live.apply(cluster("a", 9, taints=OUT))
    live.wait(30)
    live.apply(binding("web", 1, 1, strategy, placement=briefly))
    assert live.held() == {}
    live.apply(cluster("a", 9))
    assert live.held() == {"a": 1}


VICTIM_CHANGES = {
    "loses priority": (binding("low", 2, 1, EQUAL, priority=9), binding("low", 2, 1, EQUAL)),
    "is resumed": (
        binding("low", 2, 1, EQUAL, on={"a": 2}, suspension={"scheduling": True}),
        binding("low", 2, 1, EQUAL),
    ),
}


@pytest.mark.parametrize(("before", "after"), VICTIM_CHANGES.values(), ids=VICTIM_CHANGES)
def test_a_binding_is_retried_when_a_preemption_becomes_possible(live, before, after):
    live.apply(cluster("a", 2, 2 if before.spec.clusters else 0), before)
    live.apply(binding("high", 2, 1, priority=5, **PREEMPTS))
    assert live.held("low") == {"a": 2}
    live.apply(after)
    assert live.held("low") == {"a": 0}
    assert Preview(live.store, live.settings).explain(Key("default", "high")).binding.spec.held == live.held("high")


def test_a_preemptor_is_retried_when_freed_room_and_victims_together_suffice(live):
    live.apply(cluster("a", 4, "1500m"), binding("low", 1, "500m"), binding("high", 1, 3, priority=5, **PREEMPTS))
    assert live.held("high") == {}
    live.apply(cluster("a", 4, 1))
    assert (live.held("high"), live.held("low")) == ({"a": 1}, {"a": 0})


@pytest.mark.parametrize("strategy", [EQUAL, DYNAMIC, AGGREGATED])
@pytest.mark.parametrize("how", ["joins", "is labelled"])
def test_a_cluster_that_newly_falls_under_a_minimum_gets_its_replicas(live, strategy, how):
    edge = {"tier": "edge"}
    limits = {"replicaLimits": [{"targetCluster": {"labelSelector": {"matchLabels": edge}}, "minReplicas": 2}]}
    live.apply(cluster("a", 99), binding("web", 6, 1, strategy, extensions=limits))
    if how == "is labelled":
        live.apply(cluster("b", 9))
    live.apply(cluster("b", 9, labels=edge))
    assert live.held() == {"a": 4, "b": 2}


def test_a_minimum_that_a_new_cluster_cannot_hold_is_reported_until_it_can(live):
    live.apply(cluster("a", 99), binding("web", 6, 1, EQUAL, extensions={"replicaLimits": [{"minReplicas": 2}]}))
    live.apply(cluster("b", 1))
    assert (live.held(), "minReplicas" in live.binding().condition("Scheduled").message) == ({"a": 6}, True)
    live.apply(cluster("b", 2))
    assert live.held() == {"a": 4, "b": 2}


class SameTeam(Predicate):
    """Reads a part of the binding that bindings with equal rules do not share."""

    def read(self, given):
        return given.metadata.labels.get("team")

    def check(self, key, member):
        if member.metadata.labels.get("team") != key:
            yield "cluster(s) were another team's"


class SameTeamDeclared(SameTeam):
    reads = Reads(OfBinding.LABELS, OfCluster.LABELS)


def of_team(name, team):
    made = binding(name)
    return made.replace(metadata=made.metadata.replace(labels={"team": team}))


@pytest.mark.parametrize(("plugin", "woken_by_other_edits"), [(SameTeam, True), (SameTeamDeclared, False)])
def test_wake_ups_follow_what_an_outside_plugin_says_it_reads(
    live, decisions, with_plugin, plugin, woken_by_other_edits
):
    live.restart(profiles=with_plugin(plugin))
    live.apply(cluster("a", labels={"team": "red"}), of_team("red", "red"), of_team("blue", "blue"))
    decisions.clear()
    live.apply(cluster("a", labels={"team": "red"}, region="elsewhere"))
    assert bool(decisions) == woken_by_other_edits
    live.apply(cluster("b", labels={"team": "green"}))
    live.apply(cluster("b", labels={"team": "blue"}))
    assert (live.held("red"), live.held("blue")) == ({"a": 0}, {"b": 0})


def test_a_label_edit_is_decided_where_a_plugin_says_that_it_reads_labels(live, with_plugin):
    live.restart(profiles=with_plugin(SameTeamDeclared))
    live.apply(cluster("a", labels={"team": "red"}), cluster("b", labels={"team": "blue"}), of_team("web", "red"))
    live.apply(of_team("web", "blue"))
    assert live.held() == {"b": 0}
