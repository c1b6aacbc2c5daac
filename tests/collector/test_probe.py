"""Readiness, identity and discovery."""

import signal

import pytest

from tests.support import objects
from tests.support.programs import eventually, free_port
from tests.support.scripted import drip, hang

PATIENT, HASTY = 30, 0.3


def kinds(probe):
    return {(group.group_version, resource.kind) for group in probe.apis.served for resource in group.resources}


def test_a_real_member_gives_its_identity_version_and_kinds(member, reader):
    probe = reader(*member.context).probe("", PATIENT)
    assert probe.ok
    assert probe.uid == member.request("GET", "/api/v1/namespaces/kube-system")["metadata"]["uid"]
    assert probe.version == member.request("GET", "/version")["gitVersion"]
    assert {("v1", "Pod"), ("apps/v1", "Deployment")} <= kinds(probe)
    assert ("apps/v1", "Scale") not in kinds(probe)
    assert probe.apis.failed == ()


def test_discovery_follows_new_kinds_and_names_a_broken_group(member, reader):
    reading = reader(*member.context)
    first = reading.probe("", PATIENT)
    assert reading.probe("", PATIENT) == first
    member.create(objects.WIDGETS)
    member.create(objects.BROKEN_API)
    eventually(lambda: ("example.com/v1", "Widget") in kinds(reading.probe("", PATIENT)))
    eventually(lambda: reading.probe("", PATIENT).apis.failed == ("broken.example.com/v1",))
    member.reset()
    eventually(lambda: reading.probe("", PATIENT) == first)


def test_the_walk_finds_what_aggregated_discovery_does(member, reader, monkeypatch):
    aggregated = reader(*member.context).probe("", PATIENT)
    monkeypatch.setattr("placement.collector.discovery._ACCEPT", "application/json")
    assert reader(*member.context).probe("", PATIENT) == aggregated


def test_a_member_whose_etcd_is_frozen_is_reachable_and_not_ready(member, kube_fleet, reader):
    kube_fleet.etcd.send(signal.SIGSTOP)
    try:
        reading = reader(*member.context)
        eventually(lambda: reading.probe("", 5).reason == "ClusterNotReady")
    finally:
        kube_fleet.etcd.send(signal.SIGCONT)


@pytest.mark.parametrize("user", [{"token": "wrong"}, {}], ids=["wrong token", "anonymous"])
def test_an_open_readyz_does_not_prove_credentials(member, reader, user):
    assert reader(member.cluster_entry, user).probe("", PATIENT).reason == "BadCredentials"


def test_an_unchanged_list_of_apis_is_not_sent_again(scripted, reader):
    member = scripted()
    resources = [{"resource": "pods", "responseKind": {"kind": "Pod"}}, {"resource": "kindless"}]
    document = {"kind": "APIGroupDiscoveryList", "items": [{"versions": [{"version": "v1", "resources": resources}]}]}

    def answer(handler):
        if handler.headers["If-None-Match"] == '"1"':
            handler.wfile.write(b"HTTP/1.1 304 Not Modified\r\n\r\n")
        else:
            handler.answer(document, [("ETag", '"1"')])

    member.answers["/api"] = answer
    reading = reader(*member.context)
    assert kinds(reading.probe("", PATIENT)) == {("v1", "Pod"), ("apps/v1", "Deployment")}
    document["items"] = []
    assert ("v1", "Pod") in kinds(reading.probe("", PATIENT))


@pytest.mark.parametrize("fault", [503, 403, hang, {"resources": 7}], ids=["503", "403", "hangs", "malformed"])
def test_one_failing_group_leaves_the_others(scripted, reader, fault):
    member = scripted()
    member.apis = {"v1": ["Pod"], "a.io/v1": ["A"], "b.io/v1": ["B"]}
    member.answers["/apis/a.io/v1"] = fault
    probe = reader(*member.context).probe("", 2)
    assert (probe.ok, kinds(probe), probe.apis.failed) == (True, {("v1", "Pod"), ("b.io/v1", "B")}, ("a.io/v1",))


@pytest.mark.parametrize("root", ["/api", "/apis"])
@pytest.mark.parametrize("fault", [500, {}, []], ids=["500", "empty", "a list"])
def test_a_failed_list_of_groups_gives_no_apis_and_leaves_it_ready(scripted, reader, root, fault):
    member = scripted()
    member.answers[root] = fault
    probe = reader(*member.context).probe("", PATIENT)
    assert (probe.ok, probe.apis) == (True, None)
    assert probe.discovery_failure.startswith(f"{root}: ")


@pytest.mark.parametrize(
    "fault",
    [
        hang,
        drip(b"HTTP/1.1 200 OK\r\nX-Slow: "),
        drip(b"HTTP/1.1 200 OK\r\nContent-Length: 9999999\r\n\r\n"),
        drip(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nfffff\r\n"),
        drip(b"HTTP/1.0 200 OK\r\n\r\n"),
    ],
    ids=["silent", "dripping headers", "dripping body", "dripping chunk", "dripping until closed"],
)
def test_the_deadline_covers_the_whole_reply(scripted, reader, fault):
    member = scripted()
    member.answers["*"] = fault
    probe = reader(*member.context).probe("", HASTY)
    assert (probe.reason, probe.message) == ("ClusterNotReachable", "/readyz: no answer in time")


def test_a_closed_port_is_unreachable(reader):
    probe = reader({"server": f"https://127.0.0.1:{free_port()}"}, {}).probe("", PATIENT)
    assert (probe.reason, probe.message) == ("ClusterNotReachable", "/readyz: the connection was refused")


@pytest.mark.parametrize(
    ("status", "reason"),
    [(302, "ClusterNotReady"), (401, "BadCredentials"), (429, "Throttled"), (503, "ClusterNotReady")],
)
def test_an_error_is_not_retried_followed_or_quoted(scripted, reader, status, reason):
    member = scripted()
    member.answers["/readyz"] = lambda handler: handler.answer(status, [("Retry-After", 3600), ("Location", "/other")])
    probe = reader(*member.context).probe("", PATIENT)
    assert (probe.reason, len(member.requests)) == (reason, 1)
    assert "secret" not in repr(probe)


def test_healthz_stands_in_for_a_missing_readyz(scripted, reader):
    member = scripted()
    member.answers = {"/readyz": 404, "/healthz": {}}
    assert reader(*member.context).probe("", PATIENT).ok


def test_a_connection_that_drops_once_is_made_again(scripted, reader):
    member = scripted()

    def drop(handler):
        del member.answers["/readyz"]
        handler.close_connection = True

    member.answers["/readyz"] = drop
    assert reader(*member.context).probe("", PATIENT).ok


def test_a_reply_has_a_size_limit(scripted, reader, monkeypatch):
    monkeypatch.setattr("placement.kube.transport._MAX_REPLY_BYTES", 100)
    member = scripted()
    member.answers["/readyz"] = ["x" * 200]
    assert "larger than" in reader(*member.context).probe("", PATIENT).message


def test_a_different_cluster_is_asked_nothing_more(scripted, reader):
    member = scripted()
    probe = reader(*member.context).probe("another-uid", PATIENT)
    assert (probe.reason, probe.apis, member.asked("/apis")) == ("BadCredentials", None, [])
    assert "different cluster" in probe.message


def test_kube_system_may_be_closed_only_if_it_always_was(scripted, reader):
    member = scripted()
    member.answers["/api/v1/namespaces/kube-system"] = 403
    reading = reader(*member.context)
    assert reading.probe("", PATIENT).ok
    assert reading.probe(member.uid, PATIENT).reason == "BadCredentials"


def test_a_bug_of_ours_evicts_nothing_and_is_logged_without_its_text(scripted, reader, monkeypatch, caplog):
    def fail(*_, **__):
        raise RuntimeError("Bearer " + "hunter" + "2")

    monkeypatch.setattr("placement.collector.discovery.Discovery.read", fail)
    probe = reader(*scripted().context).probe("", PATIENT)
    assert probe.reason == "BadCredentials"
    assert caplog.records[0].error == "RuntimeError"
    assert "hunter2" not in repr((probe, vars(caplog.records[0])))
