"""429 and Retry-After."""

import time

import pytest

from placement.kube.throttling import retry_after
from tests.support.objects import node
from tests.support.scripted import hang

PATIENT = 30
NOON = "Tue, 01 Jan 2030 12:00:00 GMT"
IDENTITY = "/api/v1/namespaces/kube-system"


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("7", 7),
        (" 7 ", 7),
        ("0", 0.1),
        ("9" * 400, 3600),
        ("Tue, 01 Jan 2030 12:00:05 GMT", 5),
        ("Tue Jan  1 12:00:05 2030", 5),
        ("Tue, 01 Jan 2030 11:00:00 GMT", 0.1),
        ("-3", None),
        ("nan", None),
        ("²", None),
        ("soon", None),
        ("", None),
    ],
)
def test_retry_after_is_seconds_or_a_date_by_the_servers_clock(text, seconds):
    assert retry_after({"Retry-After": text, "Date": NOON}) == seconds


@pytest.mark.parametrize("status", [429, 503])
def test_every_request_is_made_again_when_the_server_says_so(scripted, reader, status):
    member, shed = scripted(), set()
    member.objects = [node("a")]

    def shed_once(handler):
        if handler.path in shed:
            handler.answer_as_usual()
        else:
            shed.add(handler.path)
            handler.answer(status, [("Retry-After", "0")])

    member.answers["*"] = shed_once
    reading = reader(*member.context)
    probe = reading.probe("", PATIENT)
    assert (probe.ok, probe.uid, probe.version, probe.apis.failed) == (True, member.uid, "v1.26.0", ())
    listing = reading.list(member.uid, PATIENT, PATIENT).fold.listing()
    assert (len(listing.nodes), listing.gaps, listing.storage_failure) == (1, (), "")


def test_the_pause_is_as_long_as_was_asked(scripted, reader):
    member, times = scripted(), []

    def shed_once(handler):
        times.append(time.monotonic())
        handler.answer({} if len(times) > 1 else 429, [("Retry-After", "1")])

    member.answers["/readyz"] = shed_once
    assert reader(*member.context).probe("", PATIENT).ok
    assert times[1] - times[0] >= 1


@pytest.mark.parametrize(
    "busy",
    [429, hang, lambda handler: handler.answer(503, [("Retry-After", "60")]), 504, 500],
    ids=["shed", "queued", "shed by a gateway", "timed out in the queue", "shed by etcd"],
)
def test_a_server_that_passes_readyz_is_ready_however_busy_it_is(scripted, reader, busy):
    member = scripted()
    member.answers = {"*": busy, "/readyz": {}}
    probe = reader(*member.context).probe(member.uid, 1.5)
    assert (probe.ok, probe.too_busy, probe.apis) == (True, True, None)
    assert probe.discovery_failure.startswith(IDENTITY)
