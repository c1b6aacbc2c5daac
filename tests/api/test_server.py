import math
import re
from contextlib import closing

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from placement.api.server import Server
from placement.collection.collector import Collector
from placement.model.errors import InputError
from placement.service import objects
from placement.service.join import join
from placement.settings import Settings
from placement.store.db.database import Store
from tests.api.serving import ARGO, BINDINGS, CLUSTERS, bearer, certificate, names
from tests.builders import binding, cluster
from tests.support.programs import ROOT


def test_a_server_that_cannot_start_says_why(api, sqlite_url, tmp_path):
    cert, key = certificate(tmp_path)
    with Store.open(sqlite_url) as store:
        for settings, cause in (
            ({"listen": "0.0.0.0:0"}, "placement token create"),
            ({"require_tokens": True}, "placement token create"),
            ({"listen": "8080"}, "HOST:PORT"),
            ({"listen": "127.0.0.1:70000"}, "HOST:PORT"),
            ({"listen": f"127.0.0.1:{api.server.port}"}, "already in use"),
            ({"tls_cert_file": cert}, "both"),
            ({"tls_cert_file": cert, "tls_key_file": tmp_path / "missing"}, "missing: No such file"),
            ({"tls_cert_file": key, "tls_key_file": cert}, "not a PEM certificate"),
        ):
            with pytest.raises(InputError, match=cause):
                Server(store, Settings(**{"listen": "127.0.0.1:0"} | settings))


def test_an_address_that_is_not_loopback_always_needs_a_token(api, serve):
    token = api.token("ops", "reader")
    url = f"http://127.0.0.1:{serve(listen='0.0.0.0:0').server.port}{CLUSTERS}"
    assert api.get(url).status_code == 401
    assert api.get(url, headers=bearer(token) | {"Host": "placement.example"}).status_code == 200


def test_a_bug_is_logged_and_not_shown(api, monkeypatch, caplog):
    monkeypatch.setattr(objects, "get", lambda *_: {}["private detail"])
    failed = api.get(f"{CLUSTERS}/a")
    assert failed.json()["reason"] == "InternalError"
    assert "private detail" not in failed.text
    assert "private detail" in caplog.text


def test_while_the_database_is_down_the_api_answers_503_and_then_recovers(postgres, postgres_url, serve, eventually):
    api = serve(postgres_url, require_tokens=True)
    api.apply(cluster("a"))
    start = api.revision()
    with api.watch(CLUSTERS, resourceVersion=start) as events:
        postgres.stop()
        assert [(event["type"], event["object"]["code"]) for event in events] == [("ERROR", 503)]
    for path in ("/readyz", "/metrics", "/ui/clusters", CLUSTERS, f"{CLUSTERS}?watch=true"):
        assert api.get(path).status_code == 503, path
    assert api.post(ARGO, json={}).status_code == 503
    assert api.post(BINDINGS, json=binding("web").document()).json()["reason"] == "ServiceUnavailable"
    assert api.get("/healthz").text == "ok"

    postgres.start()
    eventually(lambda: api.get("/readyz").text == "ok")
    assert api.post(CLUSTERS, json=cluster("b").document()).status_code == 201
    with api.watch(CLUSTERS, resourceVersion=start) as events:
        assert next(events)["object"]["metadata"]["name"] == "b"


def scraped(api):
    families = text_string_to_metric_families(api.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_metrics_read_the_fleet_from_the_database(each_api):
    fleet = [cluster("a", 4), cluster("b", ready=False), cluster("c", ready=False)]
    each_api.apply(*fleet, binding("fits", 1, 1), binding("huge", 1, 100), binding("lost", 1, match={"no": "such"}))
    before = scraped(each_api)
    assert before["placement_queue_depth",] == before["placement_unplaced_bindings", "Undecided"] == 3
    assert before["placement_queue_age_seconds",] > 0
    assert before["placement_scheduler_active",] == 0

    each_api.settle()
    after = scraped(each_api)
    assert after["placement_queue_depth",] == after["placement_queue_age_seconds",] == 0
    assert sum(value for key, value in after.items() if key[0] == "placement_unplaced_bindings") == 2
    assert after["placement_decisions_total", "Success"] > before.get(("placement_decisions_total", "Success"), 0)
    assert [after["placement_cluster_ready", name] for name in "abc"] == [1, 0, 0]
    assert after["placement_evictions_paused",] == 1


def test_a_joined_cluster_is_stale_until_it_is_measured(api, member):
    join(api.store, api.settings, member.kubeconfig, (), actor="test")
    [name] = names(api.get(CLUSTERS).json())
    assert scraped(api)["placement_cluster_staleness_seconds", name] == math.inf
    assert ">Stale</span>" in api.get("/ui/clusters").text
    assert str(member.kubeconfig) not in api.get(CLUSTERS).text + api.get(f"/ui/clusters/{name}").text

    with closing(Collector(api.store, api.settings, "test")) as collector:
        collector.collect_all(None)
    assert scraped(api)["placement_cluster_staleness_seconds", name] < math.inf
    assert ">Stale</span>" not in api.get("/ui/clusters").text


def test_alerts_and_docs_name_exactly_the_metrics_that_exist(api):
    exported = set(re.findall(r"^# TYPE (placement_\w+) ", api.get("/metrics").text, re.MULTILINE))
    exported = {name for name in exported if not name.endswith("_created")}
    [group] = yaml.safe_load((ROOT / "config/alerts.yaml").read_text())["groups"]
    assert {name for rule in group["rules"] for name in re.findall(r"placement_\w+", rule["expr"])} <= exported
    assert set(re.findall(r"placement_\w+", (ROOT / "docs/api.md").read_text())) == exported
