"""The fleet whose pods run, checked wherever a fault in it would let another test pass unearned."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from tests.support import objects
from tests.support.kube import RefusedError, collection, location
from tests.support.programs import eventually
from tests.support.running.pods import Dependency


@pytest.fixture
def pair(running_fleet):
    members = running_fleet.take(2)
    for member in members:
        member.create(objects.node("n1", 8))
    return members


@pytest.fixture
def route():
    """A server that gives whatever `route.reply` holds, including what the real route must never give."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body = server.reply
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        yield server
        server.shutdown()


def listing(**replicas):
    about = {"kind": "Deployment", "replicasPath": "/spec/replicas"}
    entries = [{"cluster": name, "replicas": count, **about} for name, count in replicas.items()]
    return 200, {"output": {"parameters": entries}}


def web(replicas, **pod_spec):
    return objects.workload("Deployment", "web", replicas, **pod_spec)


def test_the_first_member_sends_its_pods_gzipped_and_chunked_and_has_no_room_of_its_own(running_fleet):
    (a,) = running_fleet.take(1)
    trusting = ssl.create_default_context(cafile=a.folder / "apiserver.crt")
    with httpx.Client(verify=trusting, headers={"Authorization": f"Bearer {a.token}"}, trust_env=False) as client:
        reply = client.get(f"{a.url}/api/v1/pods?fieldSelector=status.phase%3DRunning")
    assert (reply.headers["Content-Encoding"], reply.headers["Transfer-Encoding"]) == ("gzip", "chunked")
    assert len(reply.json()["items"]) == 300

    tiny = objects.pod("tiny", "1m")
    a.create(tiny)
    (refusal,) = eventually(lambda: a.request("GET", location(tiny))["status"].get("conditions"))
    assert refusal["reason"] == "Unschedulable"


def test_stock_admission_is_on(pair):
    a, _ = pair
    a.create(objects.quota({"requests.cpu": "2"}, {}, namespace="limited"))
    refused = {
        "exceeded quota": objects.pod("large", 3, namespace="limited"),
        "no PriorityClass": objects.pod("urgent", priorityClassName="absent"),
        "RuntimeClass": objects.pod("sandboxed", runtimeClassName="absent"),
        "service account": objects.pod("nameless", serviceAccountName="absent"),
    }
    for cause, pod in refused.items():

        def is_refused(cause=cause, pod=pod):
            try:
                a.request("POST", f"{collection(pod)}?dryRun=All", pod)
            except RefusedError as error:
                return cause in str(error)
            return False

        eventually(is_refused)


def test_a_dip_is_recorded_however_brief_and_a_move_in_the_right_order_shows_none(running_fleet, pair):
    a, b = pair
    a.apply(web(3))
    eventually(lambda: a.ready("web") == 3)

    recording = running_fleet.record()
    b.apply(web(3))
    eventually(lambda: b.ready("web") == 3)
    a.apply(web(0))
    eventually(lambda: not a.pods("web"))
    assert recording.ready_counts("web") == [3, 4, 5, 6, 5, 4, 3]
    assert recording.fewest_ready("web", on=[a]) == 0

    pod = b.pods("web")[0]
    for ready in ("False", "True"):
        b.request("PATCH", f"{pod.path}/status", {"status": {"conditions": [{"type": "Ready", "status": ready}]}})
    assert recording.fewest_ready("web") == 2
    with pytest.raises(AssertionError, match="has had no pod"):
        recording.fewest_ready("misspelt")


def test_a_pod_starts_only_where_its_config_map_and_secret_exist(running_fleet, pair):
    a, b = pair
    container = {"name": "main", "image": "app", "envFrom": [{"secretRef": {"name": "keys"}}]}
    volumes = [
        {"name": "settings", "configMap": {"name": "settings"}},
        {"name": "extras", "configMap": {"name": "extras", "optional": True}},
    ]
    settings, keys = objects.config_map("settings"), objects.secret("keys")
    lacks_settings = ("default/web", Dependency("ConfigMap", "default", "settings"))
    lacks_keys = ("default/web", Dependency("Secret", "default", "keys"))
    recording = running_fleet.record()
    a.create_all(settings, keys)
    for member in pair:
        member.apply(web(1, containers=[container], volumes=volumes))

    eventually(lambda: a.ready("web") == 1 and recording.lacked(b) == {lacks_settings, lacks_keys})
    assert [pod.phase for pod in b.pods("web")] == ["Pending"]
    assert not recording.lacked(a)
    b.create_all(settings, keys)
    eventually(lambda: b.ready("web") == 1)
    a.delete(keys)
    assert recording.lacked(a) == {lacks_keys}


def test_a_workload_can_be_kept_from_turning_ready_and_a_job_runs_until_it_is_finished(running_fleet, pair):
    a, _ = pair
    job = objects.job("report")
    recording = running_fleet.record()
    a.kubelet.never_ready("web")
    a.create_all(web(2), job)
    eventually(lambda: recording.starts("web") == {a: 2} and a.ready("report") == 1)
    assert recording.ready_counts("web") == [0]

    a.kubelet.heal("web")
    a.kubelet.finish("report")
    eventually(lambda: a.ready("web") == 2 and "completionTime" in a.request("GET", location(job))["status"])
    assert recording.starts("report") == {a: 1}


def test_the_deployer_touches_nothing_on_an_error_and_prunes_what_a_reply_leaves_out(route, running_fleet, pair):
    a, b = pair
    manifest = web(1, namespace="shop")
    route.reply = listing(a=2, b=1)
    deployer = running_fleet.deployer(route.url, a=a, b=b)
    deployer.add("shop/web", manifest)
    eventually(lambda: (a.ready("shop/web"), b.ready("shop/web")) == (2, 1))

    route.reply = 503, {"message": "the database is down"}
    deployer.sync_now()
    assert "the database is down" in deployer.errors["shop/web"]
    for member in pair:
        assert "deletionTimestamp" not in member.request("GET", location(manifest))["metadata"]

    route.reply = listing(b=3)
    eventually(lambda: not a.exists(manifest) and not a.pods("shop/web") and b.ready("shop/web") == 3)
    route.reply = 200, {}
    eventually(lambda: not b.exists(manifest) and not b.pods("shop/web"))


def test_taking_members_again_leaves_nothing_of_the_last_use(running_fleet, pair):
    a, b = pair
    a.create_all(web(2), web(2, namespace="shop"), objects.job("report"))
    a.kubelet.never_ready("web")
    eventually(lambda: a.ready("shop/web") == 2 and a.ready("report") == 1)
    b.stop()

    running_fleet.take(2)
    assert not a.pods("web") + a.pods("shop/web") + a.pods("report")
    for member in pair:
        member.create_all(objects.node("n1", 8), web(1), web(1, namespace="shop"))
    eventually(lambda: (running_fleet.ready("web"), running_fleet.ready("shop/web")) == (2, 2))
