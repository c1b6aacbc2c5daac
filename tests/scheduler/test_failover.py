import pytest

from placement.backends.sql import health
from placement.service import maintenance
from tests.builders import DUPLICATED, EQUAL, binding, cluster, groups, spread, weights
from tests.support.live import running

A_THEN_B = {"clusterAffinities": groups("a", "b")}
FAILS_OVER = {"failover": {"cluster": {}}}
OUT = [{"key": "out", "effect": "NoExecute"}]


def tolerating(**fields):
    return {**A_THEN_B, "clusterTolerations": [{"key": "out", "operator": "Exists", **fields}]}


def maintain(live, name, state):
    maintenance.set_maintenance(live.store, live.settings, [name], state, "operator")
    live.settle()


def test_a_no_execute_taint_evicts_after_the_toleration(live):
    rules = {"now": A_THEN_B, "later": tolerating(tolerationSeconds=100), "never": tolerating()}
    live.apply(cluster("a"), cluster("b"), *(binding(name, 1, placement=each) for name, each in rules.items()))
    live.apply(cluster("a", taints=OUT))
    live.wait(90)
    assert [list(live.held(name)) for name in rules] == [["b"], ["a"], ["a"]]
    live.wait(10)
    assert [list(live.held(name)) for name in rules] == [["b"], ["b"], ["a"]]
    assert live.history("later")[-1].cause == "TaintUntolerated"


def test_downtime_counts_towards_no_toleration(live):
    live.apply(cluster("a"), cluster("b"), binding("web", 1, placement=tolerating(tolerationSeconds=100)))
    live.apply(cluster("a", taints=OUT))
    live.wait(60)
    live.restart(downtime=5000)
    live.settle()
    live.wait(30)
    assert live.held() == {"a": 1}
    live.wait(10)
    assert live.held() == {"b": 1}


@pytest.mark.parametrize(("reason", "ends_on"), [("ClusterNotReachable", "b"), ("BadCredentials", "a")])
def test_a_cluster_that_stays_unready_evicts_only_those_that_opted_in(live, reason, ends_on):
    live.join("a", 9)
    live.apply(
        cluster("b"), binding("web", 1, 1, placement=A_THEN_B, **FAILS_OVER), binding("stays", 1, 1, placement=A_THEN_B)
    )
    live.probe("a", reason)
    live.wait(270)
    assert live.held() == {"a": 1}
    live.wait(30)
    live.apply(binding("new", 1, 1, placement=A_THEN_B))
    assert [list(live.held(name)) for name in ("web", "stays", "new")] == [[ends_on], ["a"], ["b"]]


def test_nothing_is_evicted_without_a_destination(live):
    pinned = {"clusterAffinity": {"clusterNames": ["a", "c"]}}
    live.apply(cluster("a"), cluster("b"), binding("web", 2, 1, placement=pinned, **FAILS_OVER))
    live.apply(cluster("a", ready=False))
    live.wait(600)
    assert (live.held(), live.binding().condition("EvictionBlocked").reason) == ({"a": 2}, "NoDestination")
    live.apply(cluster("c"))
    assert (live.held(), live.draining(), live.binding().condition("EvictionBlocked")) == ({"c": 2}, ["a"], None)


@pytest.mark.parametrize(("least", "other_ready", "left"), [(1, True, "b"), (2, True, "ab"), (1, False, "ab")])
def test_a_duplicated_target_goes_when_the_ready_ones_meet_the_constraints(live, least, other_ready, left):
    live.apply(
        cluster("a"),
        cluster("b"),
        binding("web", 1, 1, DUPLICATED, placement={"spreadConstraints": [spread("cluster", least)]}),
    )
    live.apply(cluster("b", ready=other_ready), cluster("a", taints=OUT))
    assert sorted(live.held()) == list(left)


def test_a_replaced_target_drains_until_its_replacements_pods_are_ready(live):
    live.join("a", 9)
    live.join("b", 9)
    live.apply(binding("web", 2, 1, placement=A_THEN_B))
    maintain(live, "a", "Draining")
    live.wait(900)
    live.listing("b", ("web", 0, 1, True), ("web", 0, 1, False))
    assert (live.held(), live.draining()) == ({"b": 2}, ["a"])
    assert (live.history()[-1].cause, live.history()[-1].actor) == ("ClusterDrained", "operator")
    live.listing("b", *running("web", 2))
    assert (live.draining(), live.binding().spec.graceful_eviction_tasks, live.reserved("a")) == ([], (), 0)


def test_a_grace_period_stands_in_for_pods_and_an_edit_can_be_taken_back(live):
    def on(name):
        live.apply(binding("web", 2, 1, placement={"clusterAffinity": {"clusterNames": [name]}}))
        return live.held(), live.draining()

    live.apply(cluster("a", 2), cluster("b", 2))
    assert [on("a"), on("b"), on("a")] == [({"a": 2}, []), ({"b": 2}, ["a"]), ({"a": 2}, ["b"])]
    live.wait(570)
    assert live.draining() == ["b"]
    live.wait(30)
    assert live.draining() == []


def test_purge_mode_directly_skips_draining(live):
    live.apply(
        cluster("a"),
        cluster("b"),
        binding("web", 1, placement=A_THEN_B, failover={"cluster": {"purgeMode": "Directly"}}),
    )
    maintain(live, "a", "Draining")
    assert (live.held(), live.draining()) == ({"b": 1}, [])


def test_a_cordon_keeps_new_work_away_and_moves_none(live):
    live.apply(cluster("a"), binding("web"))
    maintain(live, "a", "Cordoned")
    live.apply(binding("new"))
    assert (live.held(), live.held("new")) == ({"a": 0}, {})
    maintain(live, "a", "None")
    assert live.held("new") == {"a": 0}


def test_replicas_that_stay_pending_move_and_running_ones_stay(live):
    live.join("a", 9)
    live.join("b", 9)
    watching = {"failover": {"application": {"decisionConditions": {"tolerationSeconds": 60}}}}
    live.apply(binding("web", 6, 1, EQUAL, **watching), binding("plain", 6, 1, EQUAL))
    live.listing("a", *running("web", 1), *[(name, None, 1, False) for name in ("web", "web", "plain")])
    live.wait(30)
    assert live.held() == {"a": 3, "b": 3}
    live.wait(30)
    assert (live.held(), live.held("plain"), live.history()[-1].cause) == (
        {"a": 1, "b": 5},
        {"a": 3, "b": 3},
        "ApplicationFailure",
    )
    live.wait(120)
    assert live.held() == {"a": 1, "b": 5}


def test_moves_that_no_user_asked_for_are_paced(live):
    live.restart(moves_per_minute=2)
    names = [f"w{n}" for n in range(5)]
    live.apply(cluster("a"), cluster("b"), *(binding(name, 1, placement=A_THEN_B) for name in names))
    live.apply(cluster("a", taints=OUT))
    moved = []
    for _ in range(4):
        moved.append(sum("b" in live.held(name) for name in names))
        live.wait(30)
    assert moved == [2, 3, 4, 5]


def test_when_most_of_the_fleet_is_unready_only_a_drain_evicts(live, caplog):
    rules = {name: {"clusterAffinities": groups(name, "c")} for name in "ab"}
    live.apply(*map(cluster, "abc"), *(binding(name, 1, placement=each, **FAILS_OVER) for name, each in rules.items()))
    live.apply(cluster("a", ready=False), cluster("b", ready=False))
    live.wait(900)
    assert (live.held("a"), live.held("b"), health.evictions_paused(live.store)) == ({"a": 1}, {"b": 1}, True)
    assert "Evictions are paused" in caplog.text
    maintain(live, "b", "Draining")
    assert live.held("b") == {"c": 1}
    live.apply(cluster("b"))
    live.wait(270)
    assert live.held("a") == {"a": 1}
    live.wait(30)
    assert live.held("a") == {"c": 1}


def test_fail_back_is_opt_in_and_backs_off_exponentially(live):
    live.restart(failover_toleration_seconds=0, backoff_seconds=60)
    returning = binding("web", 1, placement=A_THEN_B, extensions={"failBack": {"afterSeconds": 30}}, **FAILS_OVER)
    live.apply(cluster("a"), cluster("b"), returning, binding("stays", 1, placement=A_THEN_B, **FAILS_OVER))
    waits = []
    for _ in range(3):
        live.apply(cluster("a", ready=False))
        live.apply(cluster("a"))
        waits.append(0)
        while live.held() == {"b": 1} and waits[-1] < 600:
            live.wait(30)
            waits[-1] += 30
    assert waits == [90, 150, 270]
    assert (live.history()[-1].cause, live.held("stays")) == ("FailBack", {"b": 1})


def test_fail_back_restores_static_weights_once_the_cluster_has_been_back_for_a_while(live):
    live.restart(failover_toleration_seconds=0, backoff_seconds=60)
    returning = binding("web", 8, 1, weights(a=3, b=1), extensions={"failBack": {"afterSeconds": 100}}, **FAILS_OVER)
    live.apply(cluster("a"), cluster("b"), returning, binding("stays", 8, 1, weights(a=3, b=1), **FAILS_OVER))
    live.apply(cluster("a", ready=False))
    live.wait(600)
    live.restart()
    live.apply(cluster("a"))
    live.wait(90)
    assert live.held() == {"b": 8}
    live.wait(30)
    assert (live.held(), live.binding().listed, live.held("stays")) == ({"a": 6, "b": 2}, {"a": 6, "b": 8}, {"b": 8})
    assert live.history()[-1].cause == "FailBack"


def test_a_binding_that_was_first_placed_off_its_weights_fails_back_when_there_is_room(live):
    live.apply(cluster("b", 9), binding("hog", 8, 1, EQUAL))
    live.apply(cluster("a", 9), binding("web", 8, 1, EQUAL, extensions={"failBack": {"afterSeconds": 0}}))
    assert live.held() == {"a": 7, "b": 1}
    live.delete("ResourceBinding", "hog")
    assert live.held() == {"a": 4, "b": 4}


def test_fail_back_does_not_move_a_replica_that_a_tie_decides(live):
    live.apply(cluster("a"), cluster("b"))
    ties = {"left": {"a": 3, "b": 2}, "right": {"a": 2, "b": 3}}
    live.apply(*(binding(name, 5, 1, EQUAL, on=on, extensions={"failBack": {}}) for name, on in ties.items()))
    live.apply(cluster("a", labels={"edited": "yes"}))
    live.wait(900)
    assert {name: live.held(name) for name in ties} == ties


@pytest.mark.parametrize("fate", ["deleted", "not ready"])
def test_a_target_keeps_draining_while_its_replacement_is_gone_or_down(live, fate):
    live.apply(cluster("a"), cluster("b"), binding("web", 2, 1, placement=A_THEN_B))
    maintain(live, "a", "Draining")
    live.delete("Cluster", "b") if fate == "deleted" else live.apply(cluster("b", ready=False))
    live.wait(900)
    assert live.draining() == ["a"]
    live.apply(cluster("b"))
    assert live.draining() == []


@pytest.mark.parametrize("other", ["starting", "down"])
def test_the_only_duplicated_target_that_serves_drains_though_nothing_replaces_it(live, other):
    prod = {"env": "prod"}
    live.join("a", 9, labels=prod)
    live.apply(binding("web", 1, 1, match=prod))
    live.listing("a", *running("web", 1))
    live.join("b", 9, labels=prod)
    if other == "down":
        live.listing("b", *running("web", 1))
        live.probe("b", "ClusterNotReachable")
    live.apply(cluster("a"))
    assert (live.held(), live.draining()) == ({"b": 1}, ["a"])
    live.probe("b")
    live.listing("b", *running("web", 1))
    assert live.draining() == []


def test_a_toleration_that_has_run_out_lets_nothing_back_on(live):
    rules = {"clusterTolerations": tolerating(tolerationSeconds=60)["clusterTolerations"]}
    live.apply(cluster("a", taints=OUT), cluster("b"), binding("web", 2, 1, EQUAL, placement=rules))
    assert live.held() == {"a": 1, "b": 1}
    live.wait(60)
    live.apply(binding("web", 4, 1, EQUAL, placement=rules), binding("new", 2, 1, EQUAL, placement=rules))
    assert (live.held(), live.held("new")) == ({"b": 4}, {"b": 2})


@pytest.mark.parametrize("fate", ["deleted", "drained"])
def test_an_affinity_group_leaves_a_cluster_together(live, fate):
    together = {
        "workloadAffinityGroups": {"affinityGroup": "g"},
        "placement": {"spreadConstraints": [spread("cluster", 1, 1)]},
    }
    live.apply(cluster("a"), *(binding(name, 1, **together) for name in "xyz"))
    live.apply(cluster("b"), cluster("c"))
    live.delete("Cluster", "a") if fate == "deleted" else maintain(live, "a", "Draining")
    assert [live.held(name) for name in "xyz"] == [{"b": 1}] * 3


def test_pending_replicas_do_not_take_running_ones_to_the_next_group(live):
    live.join("a", 9)
    watching = {"application": {"decisionConditions": {"tolerationSeconds": 0}}}
    live.apply(cluster("b"), binding("web", 5, 1, EQUAL, placement=A_THEN_B, failover=watching))
    live.listing("a", *running("web", 4), ("web", None, 1, False))
    assert (live.held(), live.binding().condition("EvictionBlocked").status) == ({"a": 5}, "True")


def test_replicas_do_not_return_to_a_draining_cluster_where_their_pods_are_still_pending(live):
    live.restart(backoff_seconds=20)
    live.join("a", 9)
    live.join("b", 9)
    watching = {"application": {"decisionConditions": {"tolerationSeconds": 30}}}
    live.apply(binding("web", 2, 1, EQUAL, failover=watching))
    live.listing("a", ("web", None, 1, False))
    live.wait(60)
    assert (live.held(), live.draining()) == ({"b": 2}, ["a"])
    live.apply(binding("web", 3, 1, EQUAL, failover=watching))
    assert (live.held(), live.draining()) == ({"b": 3}, ["a"])


def test_an_imported_eviction_task_does_not_bar_the_only_cluster_for_ever(live):
    live.apply(cluster("a"), binding("web", 1, gracefulEvictionTasks=[{"fromCluster": "a", "producer": "karmada"}]))
    assert (live.held(), live.draining()) == ({}, ["a"])
    live.wait(600)
    assert (live.held(), live.draining()) == ({"a": 1}, [])


def test_a_target_keeps_draining_when_its_replacement_is_preempted(live):
    live.apply(cluster("a", 2), cluster("b", 2), binding("web", 2, 1, EQUAL, placement=A_THEN_B))
    maintain(live, "a", "Draining")
    live.apply(binding("high", 2, 1, priority=9, extensions={"preemptionPolicy": "PreemptLowerPriority"}))
    live.wait(900)
    assert (live.held(), live.draining()) == ({"b": 0}, ["a"])


@pytest.mark.parametrize("is_a_target", [False, True])
def test_while_evictions_are_paused_no_new_replica_goes_where_a_toleration_has_run_out(live, is_a_target):
    rules = {"clusterTolerations": tolerating(tolerationSeconds=10)["clusterTolerations"]}
    others = [cluster(name, ready=True, labels={"spare": "no"}) for name in "cde"]
    live.apply(cluster("a", taints=OUT), *others)
    only = {"clusterAffinity": {"clusterNames": ["a", "b"]}, **rules}
    if is_a_target:
        live.apply(binding("web", 2, 1, EQUAL, placement=only))
    live.wait(30)
    live.apply(cluster("b"), *(cluster(name, ready=False) for name in "cde"))
    assert health.evictions_paused(live.store)
    live.apply(binding("web", 6, 1, EQUAL, placement=only))
    assert live.held() == ({"a": 2, "b": 4} if is_a_target else {"b": 6})


@pytest.mark.parametrize("disabled", ["ClusterEviction", "TaintToleration"])
def test_a_drain_works_whatever_plugin_is_disabled(live, disabled):
    live.restart(profiles={"default": {"disable": [disabled]}})
    live.apply(cluster("a"), cluster("b"), binding("web", 2, 1, placement=A_THEN_B))
    maintain(live, "a", "Draining")
    assert (live.held(), live.draining()) == ({"b": 2}, ["a"])


def test_application_failover_goes_on_after_a_pause(live):
    pending = [("web", None, 1, False)] * 2
    failover = {"application": {"decisionConditions": {"tolerationSeconds": 60}}}
    live.join("a", 9)
    live.apply(cluster("b", 9), *map(cluster, "xyz"))
    live.apply(binding("web", 2, 1, EQUAL, placement={"clusterAffinities": groups("a", "b")}, failover=failover))
    live.listing("a", *pending)
    live.apply(*(cluster(name, ready=False) for name in "xyz"))
    live.wait(120)
    assert live.held() == {"a": 2}
    live.apply(*map(cluster, "xyz"))
    live.listing("a", *pending)
    live.wait(90)
    assert live.held() == {"b": 2}
