import contextlib
import socket
import threading
from itertools import islice

import pytest

from placement.api import feed, limits, watch
from placement.service import tokens, watching
from tests.api.serving import ALL_BINDINGS, BINDINGS, CLUSTERS, TABLE, bearer, labelled, prune
from tests.builders import binding, cluster


def seen(events, count):
    return [(event["type"], event["object"]["metadata"].get("name")) for event in islice(events, count)]


def revision_of(event):
    return int(event["object"]["metadata"]["resourceVersion"])


def large(name, version):
    plain = cluster(name)
    return plain.replace(metadata=plain.metadata.replace(annotations={"megabyte": f"{version:1000000}"}))


def test_a_watch_with_no_revision_starts_with_what_exists(each_api):
    each_api.apply(binding("old"), binding("elsewhere", namespace="shop"))
    with each_api.watch(BINDINGS) as events:
        assert seen(events, 1) == [("ADDED", "old")]
        each_api.apply(cluster("a"), binding("other", namespace="shop"), binding("new", 1))
        each_api.apply(binding("new", 2))
        each_api.delete(f"{BINDINGS}/old")
        assert seen(events, 3) == [("ADDED", "new"), ("MODIFIED", "new"), ("DELETED", "old")]


def test_an_object_enters_and_leaves_a_watch_with_its_labels(api):
    with api.watch(BINDINGS, labelSelector="env=prod", resourceVersion=api.revision()) as events:
        for replicas, env in enumerate(["dev", "prod", "prod", "dev", "dev", "prod"]):
            api.apply(labelled("web", replicas, env=env))
        assert [kind for kind, _ in seen(events, 4)] == ["ADDED", "MODIFIED", "DELETED", "ADDED"]


def test_initial_events_end_with_a_marked_bookmark(api, monkeypatch):
    monkeypatch.setattr(watching, "BATCH", 2)
    api.apply(*map(cluster, "abc"))
    with api.watch(CLUSTERS, sendInitialEvents="true", resourceVersionMatch="NotOlderThan") as events:
        assert seen(events, 3) == [("ADDED", name) for name in "abc"]
        marked = {"resourceVersion": api.revision(), "annotations": {"k8s.io/initial-events-end": "true"}}
        assert next(events)["object"]["metadata"] == marked


def test_bookmarks_carry_a_quiet_watch_past_other_changes_until_its_timeout(api, monkeypatch):
    monkeypatch.setattr(watch, "BOOKMARK_SECONDS", 0)
    start = api.revision()
    api.apply(cluster("a"))
    with api.watch(BINDINGS, resourceVersion=start, allowWatchBookmarks="true", timeoutSeconds=1) as events:
        marks = {(event["type"], revision_of(event)) for event in events}
    assert marks == {("BOOKMARK", int(api.revision()))}


def test_a_table_watch_sends_rows(api):
    api.apply(cluster("a"))
    with api.watch(CLUSTERS, TABLE, fieldSelector="metadata.name=a", resourceVersion=0) as events:
        assert next(events)["object"]["rows"][0]["cells"][0] == "a"


def test_a_watch_from_a_revision_that_the_log_does_not_hold_is_gone(each_api):
    start = each_api.revision()
    each_api.apply(cluster("a"))
    prune(each_api.store)
    for revision in (start, 999):
        refused = each_api.get(CLUSTERS, params={"watch": "true", "resourceVersion": revision})
        assert (refused.status_code, refused.json()["reason"]) == (410, "Expired")


def test_watchers_miss_and_repeat_nothing_whenever_they_join_and_on_whichever_replica(database_url, serve, monkeypatch):
    monkeypatch.setattr(feed, "_HELD_CHANGES", 5)
    monkeypatch.setattr(watching, "BATCH", 3)
    one, other = serve(database_url), serve(database_url)
    start = int(one.revision())

    def write(api, namespace):
        for step in range(20):
            api.apply(*(binding(name, step, namespace=namespace) for name in "abc"))

    writers = [threading.Thread(target=write, args=each) for each in ((one, "one"), (other, "other"))]
    with one.watch(ALL_BINDINGS, resourceVersion=start) as early:
        for writer in writers:
            writer.start()
        first = list(islice(early, 30))
        with other.watch(ALL_BINDINGS, resourceVersion=start) as late:
            for events in (first + list(islice(early, 90)), islice(late, 120)):
                assert list(map(revision_of, events)) == list(range(start + 1, start + 121))
    for writer in writers:
        writer.join()


def test_nothing_is_kept_for_a_watcher_that_stops_reading(api, monkeypatch):
    monkeypatch.setattr(feed, "_HELD_CHANGES", 2)
    monkeypatch.setattr(watching, "BATCH", 2)
    start = int(api.revision())
    with api.watch(CLUSTERS, resourceVersion=start) as slow, api.watch(CLUSTERS, resourceVersion=start) as quick:
        # Far more than the sockets between server and client can buffer.
        for step in range(30):
            api.apply(large("a", step))
            next(quick)
        prune(api.store)
        *read, last = slow
    assert list(map(revision_of, read)) == list(range(start + 1, start + 1 + len(read)))
    assert (last["type"], last["object"]["code"]) == ("ERROR", 410)


@pytest.mark.skipif(not hasattr(socket, "TCP_USER_TIMEOUT"), reason="needs Linux")
def test_a_watcher_that_never_reads_loses_its_place(serve, monkeypatch, eventually):
    monkeypatch.setattr(limits, "STALLED_SECONDS", 1)
    api = serve()
    api.apply(*(large(f"c{index}", 0) for index in range(10)))
    with api.watch(CLUSTERS):
        eventually(lambda: "placement_api_watchers 0.0" in api.get("/metrics").text)


def test_watchers_are_limited_and_hold_no_thread(serve, eventually):
    api = serve(max_watchers=60)
    threads = threading.active_count()
    with contextlib.ExitStack() as stack:
        watches = [stack.enter_context(api.watch(CLUSTERS, resourceVersion=api.revision())) for _ in range(60)]
        refused = api.get(CLUSTERS, params={"watch": "true"})
        assert (refused.status_code, refused.headers["retry-after"]) == (429, "1")
        api.apply(cluster("a"))
        assert all(seen(events, 1) == [("ADDED", "a")] for events in watches)
        assert threading.active_count() < threads + 15
    eventually(lambda: "placement_api_watchers 0.0" in api.get("/metrics").text)


def test_revoking_a_token_ends_its_watches_before_the_next_change(serve):
    api = serve(require_tokens=True)
    with api.watch(BINDINGS, resourceVersion=api.revision()) as kept:
        token = api.token("ci", "reader", "default")
        with api.watch(BINDINGS, bearer(token), resourceVersion=api.revision()) as revoked:
            api.apply(binding("before"))
            assert seen(revoked, 1) == [("ADDED", "before")]
            tokens.revoke(api.store, "ci")
            api.token("ci", "reader", "default")
            api.apply(binding("after"))
            assert [(event["type"], event["object"]["code"]) for event in revoked] == [("ERROR", 401)]
        assert seen(kept, 2) == [("ADDED", "before"), ("ADDED", "after")]


def test_stopping_the_server_ends_watches_cleanly(api):
    with api.watch(CLUSTERS, allowWatchBookmarks="true") as events:
        api.server.stop()
        assert [event["type"] for event in events] == ["BOOKMARK"]
