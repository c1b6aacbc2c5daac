"""Whatever is accepted reads back, also after admission and the scheduler have worked on it."""

import copy
import os
import random

import pytest

from placement.model.errors import InputError
from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.service import binding_overview, cluster_overview, consumers, maintenance, objects, watching
from tests.builders import EQUAL, binding, cluster, groups, node

SEEDS = range(int(os.environ.get("TESTS_READ_BACK_SEEDS", "2")))
EDITS_A_SEED = 300

TIME = "2030-01-01T00:00:00Z"
EDGE_TIMES = [
    "0002-01-01T00:00:00+01:00",
    "0002-01-01T00:00:00+23:59",
    "9998-12-31T23:00:00-02:00",
    "9998-12-31T23:59:59.999999-23:59",
]
ODD_TIMES = [*EDGE_TIMES, "0001-01-01T00:00:00+14:00", "9999-12-31T23:59:59-12:00", "1582-10-05T00:00:00Z", 2**37, -1]


def nested(depth):
    value = 1
    for _ in range(depth):
        value = {"in": value}
    return value


UNSTORABLE = ["\ud800", {"\udfff": ""}, 2**64, -(2**63) - 1, 10**400, float("nan"), [float("inf")], nested(300)]
ODD_TEXT = ["", "\0", "a\udc80", "\U0001f680", "\u2028\n", "x" * 317, "\U0001f680" * 317, "'\"\\%:", "1e99", "9" * 30]
ODD_NUMBERS = [0, -1, 2**31 - 1, 2**31, 2**63 - 1, -(2**63), 2**64 - 1, 1e308, 5e-324, -0.0]
ODD_VALUES = [*UNSTORABLE, *ODD_TEXT, *ODD_NUMBERS, nested(99), None, True, [], {}]

METADATA = {
    "labels": {"team": "shop"},
    "annotations": {"note": "free"},
    "creationTimestamp": TIME,
    "deletionTimestamp": TIME,
    "deletionGracePeriodSeconds": 1,
    "generation": 1,
    "managedFields": [{"free": 1}],
    "finalizers": ["kept"],
}


def full_cluster(name):
    taint = {"key": "k", "value": "v", "effect": "NoExecute", "timeAdded": TIME}
    ready = {"type": "Ready", "status": "False", "lastTransitionTime": TIME, "reason": "Down", "message": "down"}
    summary = {"allocatable": {"cpu": "64"}, "allocated": {"cpu": "1"}, "allocatableModelings": [{"free": 1}]}
    document = cluster(
        name,
        region="eu",
        zones=["z"],
        apiEndpoint="https://member.example",
        proxyHeader={"free": ""},
        resourceModels=[{"free": 1}],
        taints=[taint],
        inventory={"nodes": [node("n", 64, taints=[taint])]},
        status={"conditions": [ready], "resourceSummary": summary, "kubernetesVersion": "v1"},
    ).document()
    return document | {"metadata": document["metadata"] | METADATA}


def full_binding(name):
    task = {"fromCluster": "b", "replicas": 1, "creationTimestamp": TIME, "gracePeriodSeconds": 1}
    toleration = {"key": "k", "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 1}
    document = binding(
        name,
        2,
        "1m",
        EQUAL,
        priority=1,
        clusters=[{"name": "a", "replicas": 2, "components": [{"free": 1}]}],
        gracefulEvictionTasks=[task | {"preservedLabelState": {"free": ""}}],
        rescheduleTriggeredAt=TIME,
        placement={"clusterTolerations": [toleration], "clusterAffinities": groups("a", "b")},
        failover={"application": {"decisionConditions": {"tolerationSeconds": 1}}},
        workloadAffinityGroups={"affinityGroup": name},
        extensions={"failBack": {"afterSeconds": 1}},
        status={"lastScheduledTime": TIME, "aggregatedStatus": [{"free": 1}], "schedulerObservingAffinityName": "g0"},
    ).document()
    return document | {"metadata": document["metadata"] | METADATA}


def leaves(value, path=()):
    """The path and the value of each scalar."""
    if isinstance(value, dict | list):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, (*path, step))
    else:
        yield path, value


def with_value(document, path, value):
    edited = parent = copy.deepcopy(document)
    for step in path[:-1]:
        parent = parent[step]
    parent[path[-1]] = value
    return edited


def with_times(document, time):
    for path, value in list(leaves(document)):
        if value == TIME:
            document = with_value(document, path, time)
    return parse_object(document)


def assert_all_reads_back(live):
    """Every object and change decodes, was decided without a fault, and is accepted again as it reads."""
    stored = [each for kind in ("Cluster", "ResourceBinding") for each in objects.page(live.store, kind).objects()]
    assert [each.key for each in stored if each.unreadable] == []
    assert live.sql("SELECT binding, message FROM binding_overview WHERE reason = 'SchedulerError'") == []
    again = objects.apply(live.store, live.settings, [parse_object(each.document()) for each in stored], "ann")
    assert [each.object.key for each in again if each.outcome != "unchanged"] == []
    assert watching.changes(live.store, 0).changes
    assert cluster_overview.cluster_list(live.store, live.settings, cluster_overview.ClusterFilter()).rows
    assert binding_overview.binding_list(live.store, binding_overview.BindingFilter(), "", 0, 50).rows


@pytest.mark.parametrize("time", EDGE_TIMES)
def test_a_time_at_either_end_of_the_range_reads_back_from_every_field(live, time):
    web = Key("default", "web")
    live.apply(with_times(full_cluster("a"), time), cluster("b", 8), with_times(full_binding("web"), time))
    maintenance.reschedule(live.store, live.settings, [web], "ann")
    live.wait(60)
    assert_all_reads_back(live)
    assert consumers.listed_targets(live.store, web)


@pytest.mark.parametrize("make", [full_cluster, full_binding])
def test_a_free_form_field_refuses_what_json_cannot_hold_and_names_the_field(make):
    document = make("a")
    for path in [path for path, _ in leaves(document) if path[-1] in ("free", "note")]:
        for value in UNSTORABLE:
            with pytest.raises(InputError) as refusal:
                parse_object(with_value(document, path, value))
            assert refusal.value.problems[0].field.startswith(path[0]), path
            str(refusal.value).encode()


@pytest.mark.parametrize("seed", SEEDS)
def test_any_value_in_any_field_is_refused_or_reads_back(live, seed):
    chance, accepted = random.Random(seed), {}
    for number in range(EDITS_A_SEED):
        document = chance.choice([full_cluster, full_binding])(f"n{number}")
        path, old = chance.choice(list(leaves(document)))
        value = chance.choice(ODD_TIMES if old == TIME else ODD_VALUES)
        try:
            given = parse_object(with_value(document, path, value))
        except InputError as refusal:
            str(refusal).encode()
        else:
            accepted[given.kind, given.key] = given
    assert EDITS_A_SEED / 10 < len(accepted) < EDITS_A_SEED

    for written in objects.apply(live.store, live.settings, accepted.values(), "ann"):
        assert objects.get(live.store, written.object.kind, written.object.key).document() == written.object.document()
    live.apply(with_times(full_cluster("a"), TIME), cluster("b", 8))
    live.wait(60)
    assert_all_reads_back(live)
