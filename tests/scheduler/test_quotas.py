"""Federated quotas hold a namespace's growth back, and nothing else."""

import pytest

from placement.model.errors import QuotaError
from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.service import objects
from placement.store import tables
from tests.api.serving import damage
from tests.builders import DUPLICATED, DYNAMIC, EQUAL, binding, cluster, decided, groups, on_only, quota, result, spread
from tests.support.live import running

OUT = [{"key": "out", "effect": "NoExecute"}]
PREEMPTS = {"preemptionPolicy": "PreemptLowerPriority"}


def scheduled(live, name="web"):
    condition = live.binding(name).condition("Scheduled")
    return condition.reason, condition.message


def status(live):
    return objects.get(live.store, "FederatedResourceQuota", Key("default", "team")).status.document()


def with_overall(**overall):
    return parse_object(quota().document() | {"spec": {"overall": overall}})


def test_a_binding_past_the_cap_waits_with_the_numbers_and_is_placed_when_quota_is_freed(live):
    live.apply(cluster("a", 100), quota(cpu=10), binding("old", 4, 2), binding("web", 3, 1))
    assert scheduled(live) == (
        "QuotaExceeded",
        "FederatedResourceQuota team allows 10 cpu in all, other bindings hold 8, and this one asks for 3.",
    )
    assert (live.held(), status(live)["overallUsed"]) == ({}, {"cpu": "8"})

    live.apply(binding("old", 3, 2))
    assert (live.held(), status(live)["overallUsed"]) == ({"a": 3}, {"cpu": "9"})
    assert live.sql("SELECT * FROM quota_usage") == [("default", "team", None, "cpu", 10, 9, 1)]


@pytest.mark.parametrize("change", ["raised", "deleted", "another binding deleted"])
def test_it_is_retried_even_if_the_change_came_while_no_scheduler_ran(live, change):
    live.apply(cluster("a", 100), quota(cpu=10), binding("old", 8, 1), binding("web", 3, 1))
    if change == "raised":
        live.apply(quota(cpu=11), settle=False)
    else:
        live.delete(*(("FederatedResourceQuota", "team") if change == "deleted" else ("ResourceBinding", "old")), False)
    live.restart()
    live.settle()
    assert live.held() == {"a": 3}


def test_freed_quota_goes_to_the_highest_priority_and_too_little_wakes_nobody(live, decisions):
    live.apply(cluster("a", 100), quota(cpu=10), binding("old", 10, 1))
    live.apply(binding("low", 4, 1), binding("high", 4, 1, priority=5))
    decisions.clear()
    live.apply(binding("old", 8, 1))
    assert decisions.keys() == {"old"}

    live.apply(binding("old", 5, 1), binding("new", 4, 1))
    assert [live.held(name) for name in ("high", "low", "new")] == [{"a": 4}, {}, {}]


@pytest.mark.parametrize(
    ("overall", "reason"),
    [
        ({"cpu": "6"}, "Success"),
        ({"requests.cpu": "5999m"}, "QuotaExceeded"),
        ({"cpu": "9", "requests.cpu": "5"}, "QuotaExceeded"),
        ({"memory": "3Gi"}, "Success"),
        ({"requests.memory": "3G"}, "QuotaExceeded"),
        ({"nvidia.com/gpu": "2"}, "QuotaExceeded"),
        ({"requests.nvidia.com/gpu": "2"}, "QuotaExceeded"),
        ({"pods": "2"}, "QuotaExceeded"),
        ({"count/pods": "2"}, "QuotaExceeded"),
        ({"example.com/other": "0"}, "Success"),
    ],
)
def test_either_spelling_of_a_key_counts(overall, reason):
    request = {"resourceRequest": {"cpu": 2, "memory": "1Gi", "nvidia.com/gpu": 1}}
    assert result(cluster("a"), with_overall(**overall), binding("web", 3, replicaRequirements=request))[0] == reason


def test_every_quota_of_the_namespace_holds_and_none_of_another():
    quotas = [quota("wide", cpu=100), quota("narrow", cpu=3), quota("theirs", "shop", cpu=0)]
    placed = decided(cluster("a"), *quotas, binding("fits", 3, 1), binding("web", 1, 1), binding("settings"))
    assert {name: each.spec.held for name, each in placed.items()} == {
        "fits": {"a": 3},
        "web": {},
        "settings": {"a": 0},
    }
    assert "narrow allows 3 cpu" in placed["web"].condition("Scheduled").message


def test_lowering_a_quota_evicts_nothing_and_blocks_only_growth(live):
    live.apply(cluster("a", 100), cluster("b", 100), binding("web", 8, 1, EQUAL))
    live.apply(quota(cpu=2))
    assert (live.held(), scheduled(live)[0]) == ({"a": 4, "b": 4}, "Success")
    assert live.sql("SELECT used, free FROM quota_usage") == [(8, -6)]

    live.apply(binding("web", 9, 1, EQUAL))
    assert (live.held(), scheduled(live)[0]) == ({"a": 4, "b": 4}, "QuotaExceeded")
    live.apply(binding("web", 6, 1, EQUAL))
    assert (live.held(), scheduled(live)[0]) == ({"a": 3, "b": 3}, "Success")
    live.apply(binding("web", 6, 1, EQUAL, placement=on_only("b")))
    assert (live.held(), live.draining()) == ({"b": 6}, ["a"])


@pytest.mark.parametrize("replicas", [8, 20])
@pytest.mark.parametrize("way", [{"taints": OUT}, {"extensions": {"maintenance": "Draining"}}, "deleted"])
def test_no_cap_holds_up_a_failover_or_a_drain_even_of_a_binding_that_waits_for_quota(live, way, replicas):
    live.apply(cluster("a", 100), cluster("b", 100), binding("web", 8, 1, EQUAL))
    live.apply(quota(cpu=2, assignments={"b": 1}), binding("web", replicas, 1, EQUAL))
    if way == "deleted":
        live.delete("Cluster", "a")
    else:
        live.apply(cluster("a", 100, **way))
    assert live.held() == {"b": 8}


def test_an_eviction_passes_an_assignment_only_if_there_is_no_other_place(live):
    live.apply(cluster("a", 100), binding("web", 8, 1, EQUAL))
    live.apply(cluster("b", 100), cluster("c", 100), quota(assignments={"b": 1}))
    live.apply(cluster("a", 100, taints=OUT))
    assert live.held() == {"b": 1, "c": 7}


def test_assignments_steer_replicas_and_say_when_they_are_in_the_way(live):
    live.apply(cluster("a", 100), cluster("b", 100), quota(assignments={"a": 2, "b": 7}))
    live.apply(binding("web", 8, 1, DYNAMIC), binding("more", 2, 1, placement=on_only("a")))
    assert live.held()["a"] <= 2
    assert sum(live.held().values()) == 8
    assert scheduled(live, "more")[0] == "QuotaExceeded"
    assert "allows 2 cpu on a" in scheduled(live, "more")[1]
    shown = {each["clusterName"]: int(each["used"]["cpu"]) for each in status(live)["aggregatedStatus"]}
    assert shown == live.held()

    live.apply(quota(assignments={"a": 4, "b": 7}))
    assert live.held("more") == {"a": 2}


def test_a_team_cannot_pass_an_assignment_by_editing_its_placement(live):
    live.apply(cluster("a", 100), cluster("b", 100), quota(assignments={"b": 1}))
    live.apply(binding("web", 8, 1, placement=on_only("a")))
    live.apply(binding("web", 8, 1, placement=on_only("b")))
    assert (live.held(), scheduled(live)[0]) == ({"a": 8}, "QuotaExceeded")


def test_a_duplicated_binding_takes_no_copy_past_the_cap_and_still_replaces_one(live):
    live.apply(cluster("a", 9), cluster("b", 9), quota(cpu=4), binding("web", 2, 1, DUPLICATED))
    live.apply(cluster("c", 9), cluster("d", 9))
    assert (live.held(), scheduled(live)[0]) == ({"a": 2, "b": 2}, "QuotaExceeded")

    live.apply(cluster("a", 9, taints=OUT))
    assert live.held() == {"b": 2, "c": 2}
    live.apply(quota(cpu=6))
    assert (live.held(), scheduled(live)[0]) == ({"b": 2, "c": 2, "d": 2}, "Success")


def test_larger_replicas_past_the_cap_are_reported_until_there_is_quota_for_them(live):
    live.apply(cluster("a", 100), quota(cpu=10), binding("web", 4, 2))
    live.apply(binding("web", 4, 3))
    assert (live.held(), scheduled(live)[0], status(live)["overallUsed"]) == ({"a": 4}, "QuotaExceeded", {"cpu": "12"})
    live.apply(quota(cpu=12))
    assert (scheduled(live)[0], live.binding().status.extensions.resized_from) == ("Success", None)


def test_nothing_is_preempted_for_a_binding_past_the_cap(live):
    live.apply(cluster("a", 4), quota(cpu=1), binding("theirs", 4, 1, namespace="shop"))
    live.apply(binding("web", 2, 1, priority=9, extensions=PREEMPTS))
    assert scheduled(live)[0] == "QuotaExceeded"
    assert live.sql("SELECT binding, replicas FROM placements") == [("theirs", 4)]


def test_a_victim_does_not_take_back_the_quota_that_its_preemptor_waits_with(live):
    live.join("a", 4)
    live.apply(quota(cpu=4), binding("low", 4, 1, DYNAMIC))
    live.listing("a", *running("low", 4))
    live.join("b", 4)
    live.apply(binding("web", 4, 1, priority=9, placement=on_only("a"), extensions=PREEMPTS))
    live.restart()
    live.settle()
    assert (sum(live.held("low").values()), scheduled(live, "low")[0]) == (0, "QuotaExceeded")
    live.listing("a")
    assert live.held() == {"a": 4}


def test_a_job_that_has_ended_holds_no_quota(live):
    live.join("a", 9, apis=["batch/v1/Job", "apps/v1/Deployment"])
    live.kinds["job"] = ("batch", "Job")
    live.apply(quota(cpu=4), binding("job", 4, 1, api="batch/v1/Job"), binding("web", 2, 1))
    live.listing("a", *running("job", 4))
    assert live.held() == {}
    live.listing("a", finished=["job"])
    assert (live.held(), status(live)["overallUsed"]) == ({"a": 2}, {"cpu": "2"})


@pytest.mark.parametrize("write", [quota(cpu=5), binding("imported", 6, 1, on={"b": 6})])
def test_a_plan_is_not_committed_once_its_quota_has_gone(live, meanwhile, write):
    live.apply(cluster("a", 100), cluster("b", 100), quota(cpu=10))
    meanwhile(lambda: live.apply(write, settle=False))
    live.apply(binding("web", 6, 1, placement=on_only("a")))
    assert (live.held(), scheduled(live)[0]) == ({}, "QuotaExceeded")


def test_a_quota_that_cannot_be_read_goes_on_capping(live):
    live.apply(cluster("a", 100), quota(cpu=2))
    damage(live.store, tables.quotas, "team")
    live.restart()
    live.apply(binding("web", 3, 1), binding("small", 2, 1))
    assert (live.held(), live.held("small")) == ({}, {"a": 2})
    live.apply(quota(cpu=5))
    assert live.held() == {"a": 3}


@pytest.mark.parametrize(
    ("before", "after", "ends_on"),
    [
        ({"clusterAffinities": groups("ab", "cde"), "spreadConstraints": [spread("cluster", 2)]}, {}, {"c", "d"}),
        (on_only("a", "b"), {"clusterAffinity": None, "spreadConstraints": [spread("region", 2)]}, {"b", "e"}),
        (on_only("a", "b"), {"clusterAffinity": None, "spreadConstraints": [spread("cluster", 3, 3)]}, {"b", "c"}),
    ],
    ids=["to the next group", "to the one cluster that keeps its spread", "short of its minGroups"],
)
def test_a_duplicated_binding_at_the_cap_fails_over_with_as_many_copies(live, before, after, ends_on):
    regions = {"a": "x", "b": "y", "c": "y", "d": "y", "e": "z"}
    live.apply(*(cluster(name, 9, region=region) for name, region in regions.items()), quota(cpu=8))
    for placement in (before, before | after):
        live.apply(binding("web", 4, 1, DUPLICATED, placement=placement))
    live.apply(cluster("a", 9, region="x", taints=OUT))
    assert live.held() == dict.fromkeys(ends_on, 4)


def test_one_with_a_short_copy_fails_over_too(live):
    live.apply(cluster("a", 9), cluster("b", 2), binding("web", 2, 1, DUPLICATED))
    live.apply(binding("web", 4, 1, DUPLICATED))
    live.apply(quota(cpu=6), cluster("c", 9))
    assert live.held() == {"a": 4, "b": 2}
    live.apply(cluster("b", 2, taints=OUT))
    assert live.held() == {"a": 4}


def test_a_duplicated_binding_is_placed_once_a_lost_cluster_lets_it_fit(live):
    live.apply(cluster("a", 9), cluster("b", 9), cluster("c", 9), quota(cpu=4), binding("web", 2, 1, DUPLICATED))
    live.delete("Cluster", "c")
    live.wait(120)
    assert live.held() == {"a": 2, "b": 2}


def test_a_request_beyond_64_bits_waits_like_any_other(live):
    huge = binding("web", 2_000_000_000, replicaRequirements={"resourceRequest": {"memory": "1Ti"}})
    live.apply(cluster("a"), quota(memory="1Gi"), huge)
    assert scheduled(live)[0] == "QuotaExceeded"


def test_a_team_cannot_hand_the_binding_of_an_ended_job_to_another_workload(live):
    live.join("a", 100, apis=["batch/v1/Job", "apps/v1/Deployment"])
    live.apply(quota(cpu=4), binding("job", 4, 1, api="batch/v1/Job"))
    live.listing("a", finished=["job"])
    reused = binding("job", 4, 20, resource={"apiVersion": "apps/v1", "kind": "Deployment", "name": "other"})
    with pytest.raises(QuotaError, match="has ended and holds no quota"):
        objects.update(live.store, live.settings, reused.kind, reused.key, lambda _: reused, "team", within_quota=True)


def test_a_duplicated_binding_that_holds_no_replica_gains_no_target_while_it_waits():
    waiting = binding("web", 4, 1, DUPLICATED, on={"b": 0})
    assert result(cluster("a", 9), cluster("b", 9), quota(cpu=2), waiting) == ("QuotaExceeded", {"b": 0})
