import re

import pytest

from placement import Key, explain
from placement.api.wording import verdict_in_words
from tests.builders import EQUAL, binding, cluster, groups, message, node, quota, result, spread, weights

WEB = Key("default", "web")
TAINTS = [{"key": "gpu", "effect": "NoSchedule"}]


def rows(*objects):
    return {row.name: row for row in explain(objects, WEB).clusters}


def test_every_cluster_has_a_verdict_and_all_its_reasons():
    fleet = (
        cluster("a", 9),
        cluster("b", 9, apis=[], complete=False),
        cluster("c", 9, apis=[], taints=TAINTS),
        cluster("d", 1),
    )
    found = rows(*fleet, binding("web", 3, 2, EQUAL, on={"b": 1, "gone": 1}))
    assert {name: (row.chosen, row.replicas, row.verdict, row.sticky) for name, row in found.items()} == {
        "a": (True, 2, "Success", False),
        "b": (True, 1, "Success", True),
        "c": (False, 0, "UnschedulableAndUnresolvable", False),
        "d": (False, 0, "Unschedulable", False),
        "gone": (False, 0, "UnschedulableAndUnresolvable", False),
    }
    assert [each.plugin for each in found["c"].findings] == ["APIEnablement", "TaintToleration"]
    assert [each.reason for each in found["d"].findings] == ["cluster(s) had insufficient cpu (short by 1)"]
    assert (found["a"].room, found["b"].note) == (4, "passed only as a sticky target")


def test_a_cluster_that_qualifies_and_is_not_chosen_is_told_why():
    assert rows(cluster("a"), cluster("b"), binding("web", 3, 1, weights(a=1)))["b"].note == "has no static weight"


def test_an_unknown_profile_is_an_error_on_every_cluster():
    found = rows(cluster("a"), binding("web", 1, on={"a": 1}, schedulerName="nope"))["a"]
    assert (found.verdict, found.chosen) == ("Error", True)
    assert "'nope' is not a profile" in found.findings[0].reason


def test_short_by_is_the_whole_gap():
    assert "(a: short by 29)" in message(cluster("a", 51), binding("web", 40, 2, EQUAL))
    assert "(a: short by 79)" in message(cluster("a", 1), binding("web", 40, 2, EQUAL))
    assert "(a: short by 19)" in message(cluster("a", 51), cluster("b", 11), binding("web", 40, 2, EQUAL))
    assert result(cluster("a", 70), cluster("b", 11), binding("web", 40, 2, EQUAL))[0] == "Success"


@pytest.mark.parametrize(
    ("constraint", "gaps"), [(spread("cluster", 1, 1), [10, 14, 15]), (spread("region", 1, 1), [10, 9, 9])]
)
def test_the_gap_counts_only_the_clusters_that_may_be_used_together(constraint, gaps):
    fleet = cluster("a", 10, region="x"), cluster("b", 6, region="y"), cluster("c", 5, region="y")
    found = rows(*fleet, binding("web", 20, 1, EQUAL, placement={"spreadConstraints": [constraint]}))
    assert [found[name].findings[0].reason for name in "abc"] == [
        f"cluster(s) had insufficient cpu (short by {gap})" for gap in gaps
    ]


def test_a_gap_in_the_totals_does_not_hide_that_the_nodes_are_too_small():
    fragmented = cluster("a", inventory={"nodes": [node("n1", 3), node("n2", 3)]})
    text = message(fragmented, binding("web", 9, 2, EQUAL))
    assert ("short by 12" in text, "2 of 9 more replicas fit" in text) == (True, True)


def test_a_selector_that_matches_nothing_is_set_against_what_the_nearest_clusters_have():
    fleet = (
        cluster("a", labels={"env": "prod", "tier": "gold"}),
        cluster("b", labels={"env": "dev"}, taints=TAINTS),
    )
    web = binding("web", match={"env": "production", "tier": "gold"})
    assert message(*fleet, web) == (
        "0/2 clusters are available: 2 cluster(s) did not match the placement cluster affinity constraint"
        " (asks for env=production, found env=prod)."
    )
    assert rows(*fleet, web)["b"].findings[0].detail == (
        "asks for env=production, found env=dev; asks for tier=gold, found no label tier"
    )


def test_the_selected_clusters_that_come_nearest_lead():
    prod = {"env": "prod"}
    fleet = (
        cluster("a", 99, taints=TAINTS),
        cluster("b", 99, labels=prod, apis=["apps/v1beta2/Deployment"]),
        cluster("c", 0, labels=prod),
        cluster("d", 3, labels=prod),
    )
    web = binding("web", 4, 1, match=prod)
    assert [(name, verdict_in_words(row)) for name, row in rows(*fleet, web).items()] == [
        ("d", "Too small"),
        ("c", "No room"),
        ("b", "Refused"),
        ("a", "Not selected"),
    ]
    assert message(*fleet, web) == (
        "0/4 clusters are available: 2 cluster(s) had insufficient cpu (d: short by 1),"
        " 1 cluster(s) did not have the API resource (asks for apps/v1 Deployment, found it in apps/v1beta2),"
        " 1 cluster(s) did not match the placement cluster affinity constraint."
    )


def test_each_fallback_group_is_explained_by_name():
    fleet = cluster("a", 1), cluster("b", 9, taints=TAINTS), cluster("c", 9), cluster("d", 9)
    found = explain([*fleet, binding("web", 2, 1, placement={"clusterAffinities": groups(*"abcd")})], WEB)
    assert [(each.name, each.chosen) for each in found.groups] == [
        ("g0", False),
        ("g1", False),
        ("g2", True),
        ("g3", False),
    ]
    assert ["short by 1" in found.groups[0].message, "gpu" in found.groups[1].message] == [True, True]
    assert found.groups[3].message == "It could take the binding, and is not needed."
    assert {row.name: (row.group, verdict_in_words(row)) for row in found.clusters} == {
        "a": ("g0", "Too small"),
        "b": ("g1", "Refused"),
        "c": ("g2", "Chosen"),
        "d": ("g3", "Eligible"),
    }
    failed = message(*fleet, binding("web", 2, 1, placement={"clusterAffinities": groups(*"ab")}))
    assert re.fullmatch(r"Group g0: .*short by 1.* Group g1: .*gpu.*", failed)


def test_a_draining_target_says_what_it_waits_for():
    fleet = cluster("a", 4, 3, extensions={"maintenance": "Draining"}), cluster("b", 9), cluster("c", 0)
    found = rows(*fleet, binding("web", 3, 1, EQUAL, on={"a": 3}))
    assert [(name, verdict_in_words(row), row.draining) for name, row in found.items()][:2] == [
        ("b", "Chosen", None),
        ("a", "Draining", 3),
    ]
    assert found["a"].note == "3 old replica(s) run here until their replacements are ready"


def test_a_preemptor_names_its_victims_and_what_each_loses():
    preempts = {"priority": 5, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}
    objects = cluster("a", 4, 4), binding("low", 4, 1, EQUAL, on={"a": 4}), binding("web", 3, 1, EQUAL, **preempts)
    found = explain(objects, WEB)
    assert [(each.name, each.priority, each.replicas) for each in found.victims] == [("low", 0, {"a": 3})]
    assert found.message.endswith("It would preempt default/low.")
    assert (verdict_in_words(found.clusters[0]), found.clusters[0].note) == ("Chosen", "preemption would make the room")


def test_a_cluster_with_room_does_not_pass_for_chosen_under_a_quota():
    row = rows(cluster("a", 90), quota(cpu=5), binding("web", 4, 2, EQUAL))["a"]
    assert (verdict_in_words(row), row.note) == ("Eligible", "has room, but the namespace's quota does not allow more")
