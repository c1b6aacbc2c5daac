"""A row that cannot be decoded is set aside and reported, removes nothing, and can be replaced or deleted."""

import json
import logging

import pytest
from sqlalchemy import text

from placement.model.errors import ConflictError, ExpiredError
from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.model.selectors import parse_label_selector
from placement.service import (
    binding_overview,
    cluster_overview,
    consumers,
    maintenance,
    objects,
    overview,
    paging,
    tokens,
    watching,
)
from placement.service.watching import ObjectFilter
from placement.store import bindings, clusters, members, targets
from tests.builders import DYNAMIC, EQUAL, binding, cluster, groups, weights

A, WEB = Key("", "a"), Key("default", "web")
RB = "ResourceBinding"

DAMAGED_DOCUMENTS = {
    "cut short": "document = substr(document, 1, 90)",
    "no object": "document = '[]'",
    "invalid field": """document = replace(document, '"spec":{', '"spec":{"sprocket":1,')""",
    "invalid label": """document = replace(document, '"team":"shop"', '"team":"sh\\u0000op!"')""",
    "another name": """document = replace(document, '"metadata":{"name":"', '"metadata":{"name":"x')""",
}
DAMAGED_BINDINGS = DAMAGED_DOCUMENTS | {
    "footprint": "footprint = '{\"claims\": 7}'",
    "document and footprint": "document = '', footprint = 'oops'",
}


def write_sql(store, statement):
    with store.write() as tx:
        tx.execute(text(statement.replace(":", r"\:")))


def damage(store, table, name, change=DAMAGED_DOCUMENTS["cut short"]):
    write_sql(store, f"UPDATE {table} SET {change} WHERE name = '{name}'")


def labelled(given, **labels):
    return given.replace(metadata=given.metadata.replace(labels=labels))


def web(replicas=4, strategy=EQUAL, **fields):
    return labelled(binding("web", replicas, 1, strategy, **fields), team="shop")


def reserved_cpu(store):
    """As the scheduler reads it, which must be as the collector does."""
    with store.read() as tx:
        booked = {
            name: each.amounts["cpu"] for key, names, each in targets.reservations(tx) if key == WEB for name in names
        }
        rows = {name: row for name in booked for row in targets.on_cluster(tx, name) if row.key == WEB}
    assert {name: row.target.reserved["cpu"] for name, row in rows.items()} == booked
    assert all(row.demand.request["cpu"] == 1000 for row in rows.values())
    return booked


@pytest.fixture
def placed(live):
    live.apply(cluster("a", 8, labels={"team": "shop"}), cluster("b", 8), web(priority=7), binding("other", 1))
    assert live.held() == {"a": 2, "b": 2}
    return live


@pytest.mark.parametrize("change", DAMAGED_BINDINGS.values(), ids=DAMAGED_BINDINGS)
def test_an_unreadable_binding_keeps_its_targets_and_reservations_until_it_is_replaced(placed, store, change):
    before = placed.binding()
    damage(store, "bindings", "web", change)

    stand_in = placed.binding()
    assert "placement apply" in stand_in.condition("Unreadable").message
    assert (stand_in.spec.held, stand_in.spec.replicas, stand_in.spec.priority) == (before.spec.held, 4, 7)
    assert (stand_in.workload, stand_in.metadata.labels) == (before.workload, {"team": "shop"})
    assert stand_in.metadata.resource_version == before.metadata.resource_version
    assert stand_in.metadata.generation == before.metadata.generation
    assert parse_object(stand_in.document()).document() == stand_in.document()
    assert reserved_cpu(store) == {"a": 2000, "b": 2000}
    assert [each.unreadable for each in objects.page(store, RB).objects()] == [False, True]
    with pytest.raises(ConflictError, match="cannot be read"):
        consumers.listed_targets(store, WEB)

    [written] = objects.apply(store, placed.settings, [web(priority=7)], "ann")
    assert written.outcome == "configured"
    assert written.object.metadata.uid
    placed.settle()
    assert not placed.binding().unreadable
    assert placed.binding().condition("Scheduled").status == "True"
    assert [(each.cluster, each.replicas) for each in consumers.listed_targets(store, WEB)] == [("a", 2), ("b", 2)]
    assert reserved_cpu(store) == {"a": 2000, "b": 2000}


@pytest.mark.parametrize("change", DAMAGED_DOCUMENTS.values(), ids=DAMAGED_DOCUMENTS)
def test_an_unreadable_cluster_keeps_its_figures_and_maintenance_until_it_is_replaced(placed, store, change):
    maintenance.set_maintenance(store, placed.settings, ["a"], "Cordoned", "ann")
    before = objects.get(store, "Cluster", A)
    damage(store, "clusters", "a", change)

    stand_in = objects.get(store, "Cluster", A)
    assert (stand_in.unreadable, stand_in.ready, stand_in.maintenance) == (True, True, "Cordoned")
    assert stand_in.metadata.labels == {"team": "shop"}
    assert stand_in.metadata.resource_version == before.metadata.resource_version
    assert stand_in.status.resource_summary.allocatable == {"cpu": "8"}
    assert set(stand_in.status.api_enablements) == set(before.status.api_enablements)
    selected = objects.page(store, "Cluster", selector=parse_label_selector("team=shop"))
    assert [each.document() for each in selected.objects()] == [stand_in.document()]

    placed.apply(cluster("a", 9, labels={"env": "prod"}))
    mended = objects.get(store, "Cluster", A)
    assert (mended.unreadable, mended.maintenance) == (False, "Cordoned")
    assert placed.sql("SELECT key FROM labels WHERE name = 'a'") == [("env",)]
    assert placed.held() == {"a": 2, "b": 2}


def test_a_joined_cluster_stays_joined_and_loses_no_target_for_its_lost_zones(live, store):
    for name in "ab":
        live.join(name, 8, zones=["z1"])
    in_zone = {"fieldSelector": {"matchExpressions": [{"key": "zone", "operator": "In", "values": ["z1"]}]}}
    live.apply(web(placement={"clusterAffinity": in_zone}))
    damage(store, "clusters", "a")

    bare = parse_object({"apiVersion": "cluster.karmada.io/v1alpha1", "kind": "Cluster", "metadata": {"name": "a"}})
    live.apply(bare)
    assert live.held() == {"a": 2, "b": 2}
    with store.read() as tx:
        assert (clusters.get(tx, "a").joined, clusters.get(tx, "a").unreadable) == (True, False)
        assert members.get(tx, "a")


def test_a_replaced_binding_stays_in_its_fallback_group(live, store):
    given = web(strategy=DYNAMIC, placement={"clusterAffinities": groups("a", "b")})
    live.apply(cluster("a", 1), cluster("b", 8), given)
    live.apply(cluster("a", 100))
    damage(store, "bindings", "web")
    live.apply(given)
    assert (live.held(), live.binding().status.scheduler_observing_affinity_name) == ({"b": 4}, "g1")


def test_a_replacement_with_other_rules_is_decided_by_them(placed, store):
    damage(store, "bindings", "web")
    placed.apply(web(strategy=weights(a=3, b=1)))
    assert placed.held() == {"a": 3, "b": 1}


@pytest.mark.parametrize("change", ["cut short", "invalid field"])
def test_a_draining_target_outlasts_the_replacement_of_its_binding(live, store, change):
    live.apply(cluster("a", 8), web())
    live.apply(cluster("b", 8))
    maintenance.set_maintenance(store, live.settings, ["a"], "Draining", "ann")
    live.settle()
    damage(store, "bindings", "web", DAMAGED_DOCUMENTS[change])

    [remaining] = maintenance.remaining(store, "a")
    assert remaining.blocked
    assert "cannot be read" in remaining.why
    live.apply(web())
    assert (live.held(), live.draining()) == ({"b": 4}, ["a"])
    live.wait(live.settings.grace_period_seconds + 30)
    assert live.draining() == []


def test_a_stand_in_is_never_stored(placed, store, settings):
    damage(store, "bindings", "web")
    damage(store, "clusters", "a")
    revision, stand_ins = placed.revision, [placed.binding(), objects.get(store, "Cluster", A)]

    def stripped(old):
        return old.replace(status=old.status.replace(conditions=()))

    def put_cluster():
        with store.write() as tx:
            clusters.put(tx, stand_ins[1], stand_ins[1])

    def put_binding():
        with store.write() as tx:
            state = bindings.states(tx, [WEB])[WEB]
            bindings.put(tx, [(state, state)])

    attempts = [
        put_cluster,
        put_binding,
        lambda: maintenance.reschedule(store, settings, [WEB], "ann"),
        lambda: maintenance.set_maintenance(store, settings, ["b", "a"], "Cordoned", "ann"),
        lambda: maintenance.set_maintenance(store, settings, ["a"], "None", "ann"),
    ]
    for each in stand_ins:
        copy = each.replace(metadata=each.metadata.replace(name="copy"))
        attempts += [
            lambda each=each: objects.apply(store, settings, [each], "ann"),
            lambda copy=copy: objects.create(store, settings, copy, "ann"),
            lambda each=each: objects.update(store, settings, each.kind, each.key, stripped, "ann", patch=True),
            lambda each=each: objects.update(store, settings, each.kind, each.key, stripped, "ann", status=True),
        ]
    for attempt in attempts:
        with pytest.raises(ConflictError, match=r"only a stand-in.*placement apply"):
            attempt()
    assert placed.revision == revision


def test_unreadable_objects_can_be_deleted_and_watchers_see_them_go(placed, store):
    damage(store, "bindings", "web", DAMAGED_BINDINGS["document and footprint"])
    damage(store, "clusters", "a")
    revision = placed.revision
    with pytest.raises(ConflictError, match="still holds default/other, default/web"):
        objects.delete(store, [("Cluster", A)], "ann")
    objects.delete(store, [(RB, Key("default", "other")), ("Cluster", A), (RB, WEB)], "ann")

    gone = [parse_object(json.loads(change.document)) for change in watching.changes(store, revision).changes]
    assert [(each.key.name, each.unreadable) for each in gone] == [("other", False), ("web", True), ("a", True)]
    assert placed.history()[-1].before == {"a": 2, "b": 2}
    assert placed.sql("SELECT * FROM placements") == []


def test_pages_and_vitals_show_it_and_it_is_logged_once(placed, store, settings, caplog):
    damage(store, "bindings", "web")
    damage(store, "clusters", "b")
    for _ in range(2):
        listed = binding_overview.binding_list(store, binding_overview.BindingFilter(), "", 0, 50).rows
        assert [(row.key.name, row.state) for row in listed] == [("other", "Scheduled"), ("web", "Unreadable")]
        assert binding_overview.binding_detail(store, WEB).stored.binding.unreadable
        assert cluster_overview.cluster_detail(store, settings, "b").cluster.unreadable
        rows = cluster_overview.cluster_list(store, settings, cluster_overview.ClusterFilter()).rows
        assert [(row.cluster.name, row.cluster.unreadable) for row in rows] == [("b", True), ("a", False)]
    unreadable = overview.vitals(store).unreadable
    assert unreadable == {"Cluster": 1, RB: 1, "ClusterResourceBinding": 0, "FederatedResourceQuota": 0}
    assert [record.object for record in caplog.records if record.levelno == logging.ERROR] == ["default/web", "b"]

    placed.apply(web(), cluster("b", 8), settle=False)
    assert not any(overview.vitals(store).unreadable.values())


@pytest.mark.parametrize("amounts", ["{\n oops", '{"cpu": "many"}', "[]"])
def test_a_damaged_reservation_counts_in_full(placed, store, settings, amounts):
    write_sql(store, f"UPDATE targets SET reserved = '{amounts}', assumed = '{amounts}' WHERE cluster = 'a'")
    assert reserved_cpu(store) == {"a": 2000, "b": 2000}
    assert binding_overview.binding_detail(store, WEB).stored.targets["a"].reserved["cpu"] == 2000
    assert cluster_overview.cluster_detail(store, settings, "a").rooms["cpu"].reserved == 2000


def test_invalid_label_rows_are_left_out_of_a_stand_in_and_go_when_it_is_replaced(placed, store):
    damage(store, "bindings", "web")
    write_sql(store, "INSERT INTO binding_labels SELECT id, 'not a key!', '' FROM bindings WHERE name = 'web'")
    assert placed.binding().metadata.labels == {"team": "shop"}
    placed.apply(web())
    assert placed.sql("SELECT key FROM labels WHERE name = 'web'") == [("team",)]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_bytes_that_are_no_text_spoil_only_their_own_row(placed, store):
    damage(store, "bindings", "web", "document = CAST(x'7bff' AS TEXT), footprint = CAST(x'ff' AS TEXT)")
    assert [each.unreadable for each in objects.page(store, RB).objects()] == [False, True]
    assert reserved_cpu(store) == {"a": 2000, "b": 2000}


@pytest.mark.parametrize("change", ["document = '{'", "old_labels = '7'"])
def test_a_watcher_lists_again_rather_than_get_a_damaged_change(placed, store, change):
    revision = placed.revision
    placed.apply(labelled(web(), team="web"), settle=False)
    write_sql(store, f"UPDATE revision_log SET {change} WHERE revision > {revision}")
    with pytest.raises(ExpiredError, match="default/web cannot be read; list again"):
        watching.changes(store, revision)

    again = paging.page(store, ObjectFilter(RB), 10)
    assert len(again.documents) == 2
    assert watching.changes(store, again.revision).changes == []
    placed.apply(web(6))
    assert placed.held() == {"a": 3, "b": 3}


def test_a_document_with_no_checksum_is_served_as_it_is(placed, store):
    listed, logged = objects.page(store, RB).items, [each.document for each in watching.changes(store, 0).changes]
    for table in ("bindings", "revision_log"):
        write_sql(store, f"UPDATE {table} SET checksum = NULL")
    assert objects.page(store, RB).items == listed
    assert [each.document for each in watching.changes(store, 0).changes] == logged


def test_a_cluster_whose_ready_condition_is_damaged_does_not_turn_ready(store, settings):
    down = cluster("a", 8, ready=False)
    objects.apply(store, settings, [down], "ann")
    damage(store, "clusters", "a", """document = replace(document, '"False"', '"Flase"')""")
    without_status = parse_object({part: value for part, value in down.document().items() if part != "status"})
    [written] = objects.apply(store, settings, [without_status], "ann")
    assert (written.object.ready, written.object.unreadable) == (False, False)
    assert "may lack nodes and quotas" in written.warnings[0]


@pytest.mark.parametrize("namespaces", ["{", "[]", ""])
def test_a_token_with_damaged_namespaces_reaches_none_and_can_be_revoked(store, namespaces):
    secret = tokens.create(store, "ci", "writer", ["shop"])
    damage(store, "tokens", "ci", f"namespaces = '{namespaces}'")
    assert tokens.authenticate(store, secret).namespaces == ("(unreadable)",)
    tokens.revoke(store, "ci")
    assert tokens.authenticate(store, secret) is None


def test_damaged_targets_in_the_history_hide_none_of_its_rows(placed, store):
    damage(store, "history", "web", "targets_after = '{'")
    assert [(entry.cause, entry.after) for entry in placed.history()] == [("Created", {})]
