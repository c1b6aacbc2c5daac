import pytest

from placement.model.meta import Key
from placement.service import objects, tokens
from tests.api.serving import ALL_BINDINGS, ARGO, BINDINGS, CLUSTERS, bearer, names
from tests.builders import binding, cluster

PREEMPTS = {"preemptionPolicy": "PreemptLowerPriority"}
WEB = ["ResourceBinding", ["default", "web"]]
PAGES = ["/ui/clusters", "/ui/clusters/a", "/ui/capacity", "/ui/bindings/web", "/ui/bindings/default/web"]
NO_FLEET_DATA = ["/", "/docs", "/ui/bindings", "/ui/moves", "/ui/quotas", "/version/", "/no/such/route"]


@pytest.fixture
def guarded(serve):
    api = serve(require_tokens=True)
    api.apply(cluster("a"), binding("web", 1, on={"a": 1}))
    return api


def every_request(api):
    """One well-formed request about default/web for each operation that the server describes, and for each page."""
    values = {"namespace": "default", "name": "web", "group": "work.karmada.io", "version": "v1alpha2"}
    bodies = {
        ARGO: {"input": {"parameters": {"namespace": "default", "binding": "web"}}},
        "/decide": binding("web", 1).document(),
    }
    for path, operations in api.get("/openapi.json").json()["paths"].items():
        params = {"namespace": "default", "binding": "web"} if path == "/flux/inputs" else {}
        for method, operation in operations.items():
            if operation["tags"] == ["Commands"]:  # test_operations.py has each of these.
                yield "Commands", {"method": "POST", "url": "/operations/delete", "json": {"objects": [WEB]}}
                continue
            asked = {"method": method.upper(), "url": path.format(**values), "json": bodies.get(path)}
            yield operation["tags"][0], asked | {"params": params}
            if operation["operationId"].startswith("list"):
                yield operation["tags"][0], asked | {"params": {"watch": "true", "timeoutSeconds": 1}}
    yield from (("Page", {"method": "GET", "url": path}) for path in PAGES)
    yield from (("Discovery", {"method": "GET", "url": path}) for path in NO_FLEET_DATA)


def test_every_route_but_health_refuses_a_missing_unknown_or_revoked_token(guarded):
    revoked = guarded.token("gone", "admin")
    assert guarded.get(CLUSTERS, headers=bearer(revoked)).status_code == 200
    tokens.revoke(guarded.store, "gone")
    requests = [request for _, request in every_request(guarded)]
    del guarded.headers["Authorization"]
    assert len(requests) > 50
    for request in requests:
        missing = 200 if request["url"] in ("/healthz", "/readyz") else 401
        wrong = 403 if request["url"] == ARGO else missing
        for headers in ({}, {"Authorization": "Basic ?"}):
            assert guarded.request(**request, headers=headers).status_code == missing, request
        for headers in (bearer("plc_unknown"), bearer(revoked)):
            assert guarded.request(**request, headers=headers).status_code == wrong, request


def test_every_route_with_fleet_data_refuses_a_token_of_another_namespace(guarded):
    outsider, before = bearer(guarded.token("shop", "writer", "shop")), guarded.revision()
    for tag, request in every_request(guarded):
        if (tag != "Discovery" and request["url"] not in ("/healthz", "/readyz")) or "namespaces" in request["url"]:
            assert guarded.request(**request, headers=outsider).status_code == 403, request
    assert "default" not in guarded.get("/ui/bindings", headers=outsider).text
    assert guarded.revision() == before


def test_a_reader_reads_everything_and_writes_nothing(guarded):
    reader = bearer(guarded.token("reader", "reader"))
    for tag, request in every_request(guarded):
        if "watch" not in request.get("params", ()):
            writes = request["method"] != "GET" and tag not in ("Consumers", "Decisions", "Discovery")
            assert (guarded.request(**request, headers=reader).status_code == 403) == writes, request


def test_a_limited_writer_works_in_its_namespace_under_its_own_name(guarded):
    team = bearer(guarded.token("team", "writer", "default", "shop"))
    assert guarded.post(BINDINGS, json=binding("db", 1).document(), headers=team).status_code == 201
    assert names(guarded.get(BINDINGS, headers=team).json()) == ["db", "web"]
    assert "limited to default, shop" in guarded.get(ALL_BINDINGS, headers=team).json()["message"]
    guarded.settle()
    assert objects.history(guarded.store, Key("default", "db"))[0].actor == "token:team"
    for field in ("resource", "replicaRequirements"):
        assert guarded.merge(f"{BINDINGS}/db", {"spec": {field: {"namespace": "bank"}}}, team).status_code == 403


def test_only_an_admin_writes_clusters_or_sets_preemption(guarded):
    writer, web = bearer(guarded.token("writer", "writer")), f"{BINDINGS}/web"
    preemptor = binding("new", 1, extensions=PREEMPTS).document()
    assert guarded.post(CLUSTERS, json=cluster("b").document(), headers=writer).status_code == 403
    assert guarded.merge(f"{CLUSTERS}/a/status", {}, writer).status_code == 403
    assert guarded.post(BINDINGS, json=preemptor, headers=writer).status_code == 403
    assert guarded.merge(web, {"spec": {"extensions": PREEMPTS}}, writer).status_code == 403

    assert guarded.merge(web, {"spec": {"extensions": PREEMPTS}}).status_code == 200
    assert guarded.merge(web, {"spec": {"replicas": 2}}, writer).status_code == 200
    assert guarded.merge(web, {"spec": {"schedulePriority": {"priority": 9}}}, writer).status_code == 403


def test_a_token_given_as_a_password_can_only_read(guarded):
    password = ("anyone", guarded.token("browser", "admin"))
    assert guarded.get(CLUSTERS, auth=password).status_code == 200
    assert guarded.delete(f"{BINDINGS}/web", auth=password).status_code == 401


def test_loopback_refuses_foreign_hosts_and_origins(api):
    port = api.server.port
    for headers, code in (
        ({"Host": f"localhost:{port}"}, 200),
        ({"Host": f"[::1]:{port}"}, 200),
        ({"Origin": api.server.url}, 200),
        ({"Host": "shop.example"}, 403),
        ({"Host": f"127.0.0.1.shop.example:{port}"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "https://shop.example"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
    ):
        assert api.get(CLUSTERS, headers=headers).status_code == code, headers


def test_on_loopback_a_real_token_keeps_its_limits_and_a_placeholder_is_ignored(api):
    limited = bearer(api.token("shop", "reader", "shop"))
    assert api.get(CLUSTERS, headers=limited).status_code == 403
    tokens.revoke(api.store, "shop")
    assert api.get(CLUSTERS, headers=limited).status_code == 401
    assert api.get(CLUSTERS, headers=bearer("placeholder")).status_code == 200
