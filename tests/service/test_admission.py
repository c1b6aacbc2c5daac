"""Which fields of a written object are the user's, and which are ours."""

from datetime import UTC, datetime, timedelta

import pytest

from placement.model.objects import parse_object
from placement.model.work import Cause
from placement.service.admission import admit_binding, admit_cluster
from tests.builders import EQUAL, binding, cluster

NOW = datetime(2030, 1, 1, tzinfo=UTC)
LATER = NOW + timedelta(hours=1)
STAMP = "2029-05-05T00:00:00Z"
TAINT = {"key": "repair", "effect": "NoExecute"}


def with_metadata(given, **metadata):
    document = given.document()
    return parse_object(document | {"metadata": document["metadata"] | metadata})


def bare_cluster(**spec):
    return parse_object(
        {"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": "a"}, "spec": spec}
    )


def stored_binding(*args, **fields):
    return admit_binding(None, binding("web", *args, **fields), NOW).binding


def stored_cluster(**fields):
    return admit_cluster(None, cluster("a", 4, **fields), NOW).cluster


def test_an_exports_identity_is_replaced_and_its_other_metadata_kept():
    export = with_metadata(
        binding("web"), uid="theirs", generation=9, resourceVersion="77", creationTimestamp=STAMP, finalizers=["a/b"]
    )
    metadata = admit_binding(None, export, NOW).binding.metadata
    assert (metadata.generation, metadata.resource_version, metadata.creation_timestamp) == (1, "", NOW)
    assert metadata.uid not in ("", "theirs")
    assert metadata.finalizers == ("a/b",)


def test_a_new_binding_keeps_only_the_status_that_the_next_decision_needs():
    status = {
        "lastScheduledTime": STAMP,
        "schedulerObservingAffinityName": "backup",
        "schedulerObservedGeneration": 9,
        "conditions": [{"type": "Scheduled", "status": "True"}],
        "extensions": {"backoffs": [{"cluster": "a", "failures": 1, "until": STAMP}]},
    }
    stored = stored_binding(2, on={"a": 2}, status=status)
    assert stored.status.document() == {
        "lastScheduledTime": STAMP,
        "schedulerObservingAffinityName": "backup",
        "extensions": {"scheduledPlacement": stored.spec.placement_digest},
    }
    assert stored_binding(2).status.document() == {}


@pytest.mark.parametrize(
    ("new", "cause"),
    [
        (binding("web", 2, 1, EQUAL), None),
        (binding("web", 2, 1, {"replicaSchedulingType": "Divided"}, schedulerName=""), None),
        (with_metadata(binding("web", 2, 1, EQUAL), labels={"a": "b"}), None),
        (binding("web", 2, 1, EQUAL, on={"z": 2}), None),
        (binding("web", 3, 1, EQUAL), Cause.EDITED),
        (binding("web", 2, 2, EQUAL), Cause.EDITED),
        (binding("web", 2, 1, EQUAL, rescheduleTriggeredAt="2030-02-02T00:00:00Z"), Cause.RESCHEDULED),
        (binding("web", 3, 1, EQUAL, rescheduleTriggeredAt="2030-02-02T00:00:00Z"), Cause.EDITED),
    ],
)
def test_only_a_change_of_meaning_raises_the_generation(new, cause):
    old = stored_binding(2, 1, EQUAL, on={"a": 2}, rescheduleTriggeredAt=STAMP)
    admitted = admit_binding(old, new, LATER)
    metadata = admitted.binding.metadata
    assert (admitted.cause, metadata.generation) == (cause, 2 if cause else 1)
    assert (metadata.uid, metadata.creation_timestamp) == (old.metadata.uid, NOW)


def test_the_engines_fields_stay_and_other_values_are_warned_of():
    old = stored_binding(2, on={"a": 2}, gracefulEvictionTasks=[{"fromCluster": "b"}])
    assert admit_binding(old, binding("web", 2), LATER).warnings == admit_binding(old, old, LATER).warnings == ()
    new = binding("web", 2, on={"z": 2}, gracefulEvictionTasks=[], status={"schedulerObservedGeneration": 5})
    admitted = admit_binding(old, new, LATER)
    assert admitted.binding.document() == old.document()
    assert [warning.split()[0] for warning in admitted.warnings] == [
        "spec.clusters",
        "spec.gracefulEvictionTasks",
        "status",
    ]


def test_a_workload_that_gives_no_replicas_keeps_the_stored_number():
    assert admit_binding(stored_binding(5), binding("web", 1), LATER, unsized=True).binding.spec.replicas == 5
    assert admit_binding(None, binding("web", 1), LATER, unsized=True).binding.spec.replicas == 1


@pytest.mark.parametrize(
    ("new", "edited"),
    [
        (cluster("a", 8), False),
        (cluster("a", 4, syncMode="Push"), False),
        (cluster("a", 4, labels={"env": "prod"}), True),
        (cluster("a", 4, region="eu"), True),
    ],
)
def test_a_clusters_generation_follows_its_labels_and_spec(new, edited):
    admitted = admit_cluster(stored_cluster(), new, LATER)
    assert (admitted.edited, admitted.cluster.metadata.generation) == (edited, 1 + edited)


def test_a_taint_keeps_the_time_at_which_it_was_added():
    taints = [TAINT, {"key": "new", "effect": "NoExecute"}, {"key": "own", "effect": "NoSchedule", "timeAdded": STAMP}]
    admitted = admit_cluster(stored_cluster(taints=[TAINT]), cluster("a", taints=taints), LATER).cluster
    assert [taint.time_added for taint in admitted.spec.taints] == [NOW, LATER, datetime.fromisoformat(STAMP)]


def test_a_declared_condition_keeps_the_time_at_which_it_turned():
    admitted = admit_cluster(stored_cluster(), cluster("a", ready=False), LATER).cluster
    assert (admitted.ready_since, admitted.condition("CompleteAPIEnablements").last_transition_time) == (LATER, NOW)


def test_maintenance_and_a_declared_status_stay_when_omitted():
    old = stored_cluster(extensions={"maintenance": "Draining"})
    admitted = admit_cluster(old, bare_cluster(), LATER)
    assert (admitted.cluster.document(), admitted.edited) == (old.document(), False)
    assert admit_cluster(old, bare_cluster(extensions={"maintenance": "None"}), LATER).cluster.maintenance == ""


def test_a_joined_clusters_status_and_identity_survive():
    old = cluster("a", 4, id="uid", apiEndpoint="https://a.example", status={"extensions": {"joined": True}})
    admitted = admit_cluster(old, cluster("a", 99, region="eu"), LATER)
    assert admitted.cluster.status is old.status
    assert admitted.cluster.spec.document() == {"id": "uid", "apiEndpoint": "https://a.example", "region": "eu"}
    assert admitted.warnings == ("status is ignored: the collector owns that of a joined cluster",)


def test_a_manifest_cannot_make_a_cluster_joined():
    claimed = cluster("a", status={"extensions": {"joined": True}})
    assert not admit_cluster(None, claimed, NOW).cluster.joined
    assert not admit_cluster(stored_cluster(), claimed, NOW).cluster.joined


def test_credentials_are_not_stored():
    given = bare_cluster(
        apiEndpoint="https://me:hunter2@a.example:6443",
        proxyURL="me:hun/ter2@hunter2@proxy.example",
        proxyHeader={"Proxy-Authorization": "Basic hunter2"},
    )
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": given.encode().decode(), "team": "core"}
    admitted = admit_cluster(None, with_metadata(given, annotations=annotations), NOW)
    spec = admitted.cluster.spec
    assert b"ter2" not in admitted.cluster.encode()
    assert "ter2" not in "".join(admitted.warnings)
    assert (spec.api_endpoint, spec.proxy_url, len(admitted.warnings)) == ("https://a.example:6443", "proxy.example", 3)
    assert admitted.cluster.metadata.annotations == {"team": "core"}
