"""Probing and listing members that may not be watched, on a virtual clock."""

import threading
from contextlib import closing

import pytest
from sqlalchemy import event, select

from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.model.targets import Target
from placement.service import objects
from placement.store import inventory, members, tables, workloads
from tests.collection.world import PODS, World
from tests.support import objects as kube
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually
from tests.support.scripted import hang


@pytest.fixture
def world(store, clock, tmp_path, scripted):
    east = scripted()
    east.objects, east.watch_answers = [kube.node("n1", 8)], {"*": 403}
    with closing(World(store, clock, tmp_path, east)) as made:
        yield made


def test_the_first_collection_fills_the_status_and_the_inventory(world):
    labels = {"topology.kubernetes.io/region": "eu", "topology.kubernetes.io/zone": "eu-a"}
    taints = [{"key": "gpu", "effect": "NoSchedule"}]
    world.east.objects = [
        kube.node("n1", 8, labels=labels, providerID="gce://p/z/n", taints=taints),
        *kube.deployed("web", ["n1"], 3),
        kube.quota({"cpu": "4"}, {"cpu": "3"}),
        kube.storage_class("fast"),
    ]
    reports = []
    world.collector.collect_all(lambda *report: reports.append(report))

    east = world.cluster()
    assert [each.status for each in east.status.conditions] == ["True"] * 4
    assert (east.status.kubernetes_version, east.provider, east.region, east.zones) == (
        "v1.26.0",
        "gce",
        "eu",
        ("eu-a",),
    )
    assert (east.status.resource_summary.allocated["cpu"], east.metadata.generation, reports[-1]) == ("3", 1, (1, 1))
    found = world.read(inventory.load)["east"]
    (node,) = found.nodes
    assert (node.requested, node.labels, str(node.taints[0])) == ({"cpu": 3000, "pods": 1}, labels, "gpu:NoSchedule")
    assert (found.quotas[0].used, found.storage.classes[0].name) == ({"cpu": 3000}, "fast")
    web = Workload("default", "web", "apps", "Deployment")
    usage = world.read(workloads.usage, [web, web._replace(kind="StatefulSet"), web._replace(namespace="other")])
    assert {workload: found["east"].nodes for workload, found in usage.items()} == {web: {"n1": 1}}


def test_probes_and_listings_keep_their_own_intervals(world):
    world.tick()
    for _ in range(12):
        world.tick(after=5)
    assert (len(world.east.asked("/readyz")), len(world.east.asked(PODS))) == (7, 2)


def test_only_what_changed_is_written(world):
    world.east.objects += [kube.node("n2"), kube.node("n3"), *kube.deployed("web", ["n1"]), kube.pod("waiting")]
    world.until(lambda: world.condition("Watched"))
    revision, statements = world.revision, []
    engine = world.read(lambda tx: tx.dialect.engine)
    event.listen(engine, "before_cursor_execute", lambda _, __, statement, *___: statements.append(statement))
    world.tick(after=60)
    assert world.revision == revision
    assert world.read(members.get, "east").measured_at == world.clock()
    writes = [each for each in statements if each.startswith(("INSERT", "UPDATE", "DELETE"))]
    assert all("members" in each or "leases" in each or "revisions" in each for each in writes)

    world.east.objects = [kube.node("n1"), kube.node("n2", unschedulable=True)]
    world.tick(after=60)
    nodes = world.read(inventory.load, ["east"])["east"].nodes
    assert [(node.name, node.cordoned, node.requested) for node in nodes] == [("n1", False, {}), ("n2", True, {})]
    assert (world.revision, world.read(lambda tx: tx.execute(select(tables.workloads)).all())) == (revision + 1, [])


def test_the_same_figures_are_news_after_they_had_grown_too_old(world):
    world.until(lambda: world.condition("Watched"))
    revision = world.revision
    world.tick(after=301)
    assert world.revision == revision + 1


@pytest.mark.parametrize(("status", "reason"), [(401, "BadCredentials"), (500, "ClusterNotReady")])
def test_ready_flips_only_after_the_threshold_in_both_directions(world, status, reason):
    world.tick()
    for answers, before, after in (({"*": status}, "ClusterReady", reason), ({}, reason, "ClusterReady")):
        world.east.answers = answers
        reasons = []
        for _ in range(4):
            world.tick(after=10)
            reasons.append(world.condition("Ready")[1])
        assert reasons == [before, before, before, after]


def test_one_good_probe_restarts_the_threshold(world):
    world.tick()
    for failing in (True, True, True, False, True, True, True):
        world.east.answers = {"*": 401} if failing else {}
        world.tick(after=10)
        assert (world.cluster().ready, world.read(members.get, "east").probe_ok) == (True, not failing)


def test_the_first_probe_applies_at_once_and_time_locked_out_does_not_count_as_time_down(world):
    world.east.answers["*"] = 401
    world.tick()
    assert world.condition("Ready") == ("False", "BadCredentials")
    world.east.answers["*"] = 500
    world.tick(after=3600)
    assert (world.condition("Ready"), world.cluster().ready_since) == (("False", "ClusterNotReady"), world.clock())


def test_partial_discovery_stores_what_answered_and_a_total_failure_keeps_the_last_list(world):
    def served():
        return [group.group_version for group in world.cluster().status.api_enablements]

    world.tick()
    world.east.answers = {"/apis": 500, "/version": 500}
    world.tick(after=10)
    assert (served(), world.condition("CompleteAPIEnablements")) == (["apps/v1", "v1"], ("False", "Failed"))
    assert world.cluster().status.kubernetes_version == "v1.26.0"
    world.east.answers = {"/apis/apps/v1": 503}
    world.tick(after=10)
    assert (served(), world.condition("CompleteAPIEnablements")) == (["v1"], ("False", "Partial"))
    assert world.cluster().condition("CompleteAPIEnablements").message == "no answer from apps/v1"


@pytest.mark.parametrize("path", [PODS, "*"])
def test_a_failed_listing_keeps_the_last_figures_and_says_that_they_are_stale(world, path):
    world.tick()
    summary, measured = world.cluster().status.resource_summary, world.clock()
    world.east.objects, world.east.answers = [], {path: 403}
    world.tick(after=60)
    assert world.condition("CapacityCurrent") == world.condition("StorageCurrent") == ("False", "ListingFailed")
    assert (world.cluster().status.resource_summary, len(world.read(inventory.load)["east"].nodes)) == (summary, 1)
    assert world.read(members.get, "east").measured_at == measured
    world.east.answers = {}
    world.tick(after=60)
    assert world.condition("CapacityCurrent") == ("True", "Complete")


def test_refused_storage_and_quotas_keep_their_last_data(world):
    refused = {"/api/v1/persistentvolumes": 403, "/api/v1/resourcequotas": 403}
    world.east.objects += [kube.quota({"cpu": "4"}, {}), kube.storage_class("fast")]
    world.east.answers = refused
    world.tick()
    assert world.read(inventory.load)["east"].storage is None
    world.east.answers = {}
    world.tick(after=60)
    world.east.objects, world.east.answers = [kube.node("n2")], refused
    world.tick(after=60)
    found = world.read(inventory.load)["east"]
    assert (found.nodes[0].name, found.quotas[0].name, found.storage.classes[0].name) == ("n2", "limits", "fast")
    assert world.condition("CapacityCurrent") == ("True", "Partial")
    assert world.condition("StorageCurrent") == ("False", "ListingFailed")


def test_nothing_is_taken_from_a_context_that_now_leads_elsewhere(world, scripted):
    world.tick()
    before, impostor = world.cluster().status, scripted()
    impostor.apis = {"v1": ["Secret"]}
    write_kubeconfig(world.folder / "east", {"east": impostor.context})
    world.tick(after=60)
    world.tick(after=60)
    after = world.cluster().status
    assert world.condition("Ready") == ("False", "BadCredentials")
    assert (after.api_enablements, after.resource_summary) == (before.api_enablements, before.resource_summary)


def test_a_cluster_that_turns_out_to_be_joined_already_is_never_ready(world):
    world.east.answers["*"] = 500
    world.join(twin=world.east)
    world.east.answers = {}
    world.tick()
    assert "already joined as east" in world.cluster("twin").condition("Ready").message
    assert (world.cluster("twin").ready, list(world.read(inventory.load))) == (False, ["east"])


@pytest.mark.parametrize("path", ["/readyz", PODS])
def test_hung_members_do_not_starve_one_that_answers(world, scripted, path):
    hung = {f"a{index}": scripted() for index in range(3)}
    world.join(**hung)
    for member in hung.values():
        member.answers[path] = hang
    narrow = world.another("narrow", collector_concurrency=1, probe_timeout_seconds=600, listing_timeout_seconds=600)
    eventually(lambda: narrow.tick() or (narrow.busy == hung.keys() and world.condition("CapacityCurrent")))
    assert world.condition("CapacityCurrent") == ("True", "Complete")


def test_probes_go_on_while_a_listing_hangs(world):
    world.east.answers[PODS] = hang
    world.until(lambda: world.east.asked(PODS))
    world.east.apis["example.com/v1"] = ["Widget"]
    world.clock.advance(60)
    world.until(lambda: len(world.cluster().status.api_enablements) == 3)
    assert len(world.east.asked(PODS)) == 1


def test_a_lease_is_renewed_while_its_read_is_under_way(world):
    world.east.answers["/readyz"] = hang
    second = world.another("second")
    for _ in range(5):
        world.collector.tick()
        world.clock.advance(6)
        second.tick()
        assert not second.busy
    world.collector.close()
    assert world.read(members.get, "east").holder is None


def test_a_listing_that_outlived_its_lease_is_dropped(world):
    world.east.answers[PODS] = hang
    world.until(lambda: world.east.asked(PODS))
    world.east.objects, world.east.answers = [kube.node("newer")], {}
    world.clock.advance(11)
    world.another("second").collect_all()
    world.clock.advance(11)
    world.east.answers["/readyz"] = 500  # No new listing may stand in for the old one.
    world.east.released.set()
    eventually(lambda: len(world.east.asked("/api/v1/persistentvolumes")) == 2)
    world.tick()
    assert list(world.nodes()) == ["newer"]


def test_collect_all_waits_for_a_cluster_that_another_collector_holds(world):
    world.east.answers[PODS] = hang
    world.until(lambda: world.east.asked(PODS))
    world.east.objects = [kube.node("newer")]
    world.clock.advance(1)
    world.east.released.set()
    world.another("second").collect_all(lambda *_: world.collector.tick())
    assert [node.name for node in world.read(inventory.load)["east"].nodes] == ["newer"]


def test_a_cluster_deleted_while_it_is_read_stays_deleted(world):
    world.east.answers[PODS] = hang
    world.until(lambda: world.east.asked(PODS))
    objects.delete(world.store, [("Cluster", Key("", "east"))], "ann")
    world.east.released.set()
    eventually(lambda: world.east.asked("/api/v1/persistentvolumes"))
    world.tick()
    assert (world.cluster(), world.read(inventory.load)) == (None, {})


def test_closing_ends_a_credential_plugin_that_hangs(world):
    started, lane = world.folder / "started", threading.enumerate()
    plugin = {"apiVersion": "v1", "command": "sh", "args": ["-c", f"touch '{started}'; exec sleep 600"]}
    write_kubeconfig(world.folder / "east", {"east": ({"server": world.east.url}, {"exec": plugin})})
    patient = world.another("patient", probe_timeout_seconds=600)
    patient.tick()
    eventually(started.exists)
    patient.close()
    eventually(lambda: not any(each.name == "probe" and each not in lane for each in threading.enumerate()))
    assert world.condition("Ready") is None


def test_deleting_a_cluster_whose_credential_plugin_hangs_holds_up_no_tick(world):
    started = world.folder / "started"
    plugin = {"apiVersion": "v1", "command": "sh", "args": ["-c", f"touch '{started}'; exec sleep 600"]}
    write_kubeconfig(world.folder / "east", {"east": ({"server": world.east.url}, {"exec": plugin})})
    patient = world.another("patient", probe_timeout_seconds=600)
    patient.tick()
    eventually(started.exists)
    objects.delete(world.store, [("Cluster", Key("", "east"))], "ann")
    tick = threading.Thread(target=patient.tick)
    tick.start()
    eventually(lambda: not tick.is_alive())


def test_a_listing_ends_when_its_cluster_is_deleted(world):
    world.east.answers[PODS] = hang
    world.until(lambda: world.east.asked(PODS))
    objects.delete(world.store, [("Cluster", Key("", "east"))], "ann")
    world.tick()
    world.east.released.set()
    eventually(lambda: not any(each.name == "listing" for each in threading.enumerate()))
    assert world.east.asked("/api/v1/persistentvolumes") == []


@pytest.mark.parametrize("text", ["x" * 400, "a\x00b"], ids=["long", "NUL"])
def test_text_that_an_api_server_does_not_check_leaves_the_member_readable(world, text):
    container = {"name": "main", "ports": [{"containerPort": 80, "hostPort": 80, "hostIP": text}]}
    scope = {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "In", "values": [text]}]}
    world.east.objects += [
        kube.pod("odd", on="n1", containers=[container]),
        kube.quota({"pods": "1"}, {}, scopeSelector=scope),
    ]
    world.tick()
    assert world.condition("CapacityCurrent") == ("True", "Complete")
    found = world.read(inventory.load)["east"]
    assert ([each.port for each in found.nodes[0].host_ports], len(found.quotas)) == ([80], 1)


def test_a_reservation_shrinks_with_the_listing_that_sees_its_pods(world):
    world.tick()
    world.place()
    replica_set, first, second = kube.deployed("web", ["n1", "n1"])
    world.east.objects += [replica_set, first, kube.pod("web-abc-1", owner="ReplicaSet/web-abc")]
    world.tick(after=60)
    assert (world.target.reserved, world.target.waited) == ({"cpu": 1000, "pods": 1}, 60)
    assert world.queued() == ["PodsObserved"]

    pending_since = world.clock()
    world.tick(after=60)
    (usage,) = world.read(workloads.usage, [Workload("default", "web", "apps", "Deployment")]).values()
    assert (usage["east"].pending_since, world.queued()) == (pending_since, [])

    world.east.objects[-1] = second
    world.tick(after=60)
    assert (world.target.reserved, world.target.waited, world.queued()) == ({}, 0, ["PodsObserved"])

    world.east.objects.pop()
    world.tick(after=60)
    assert (world.target.reserved, world.target.grown_at) == ({"cpu": 1000, "pods": 1}, world.clock())


def test_a_reservation_ends_after_its_time_of_successful_listings(world):
    world.tick()
    world.place()
    world.east.answers[PODS] = 403
    world.tick(after=86400)
    world.east.answers = {}
    for waited in (120, 180, 240):
        world.tick(after=60)
        assert (world.target.waited, world.target.not_observed) == (waited, False)
    revision = world.revision
    world.tick(after=60)
    assert (world.target.reserved, world.target.not_observed, world.queued()) == ({}, True, ["PodsObserved"])
    world.tick(after=60)
    assert (world.target.reserved, world.revision, world.queued()) == ({}, revision + 1, [])

    world.east.objects += kube.deployed("web", ["n1", "n1"])
    world.tick(after=60)
    assert (world.target.not_observed, world.target.assumed, world.queued()) == (False, {}, ["PodsObserved"])


def test_a_finished_job_releases_its_room_even_after_it_is_cleaned_up(world):
    world.place(api="batch/v1/Job")
    world.east.objects.append(kube.job("web", complete=True))
    world.tick()
    assert (world.target.reserved, world.target.finished, world.queued()) == ({}, True, ["PodsObserved"])
    world.east.objects.pop()
    world.tick(after=60)
    assert (world.target.reserved, world.target.finished, world.queued()) == ({}, True, [])


@pytest.mark.parametrize(("others", "causes"), [({}, []), ({"west": Target(2, "Draining")}, ["PodsObserved"])])
def test_ready_pods_wake_only_a_binding_that_waits_for_them(world, others, causes):
    world.place(**others)
    world.east.objects += kube.deployed("web", ["n1", "n1"])
    world.tick()
    assert world.queued() == causes


@pytest.mark.parametrize("exempt", [{"/readyz": {}}, {}], ids=["readyz passes", "readyz is throttled too"])
def test_throttling_makes_the_figures_stale_and_never_the_cluster_unready(world, exempt):
    world.tick()
    world.east.answers = {"*": lambda handler: handler.answer(429, [("Retry-After", 3600)]), **exempt}
    for _ in range(10):
        world.tick(after=60)
        assert (world.condition("Ready"), world.member().probe_ok) == (("True", "ClusterReady"), True)
    assert "throttling" in world.cluster().condition("CapacityCurrent").message


def test_a_cluster_whose_row_cannot_be_read_is_passed_over_until_it_can(world, scripted, caplog):
    west = scripted()
    west.objects, west.watch_answers = [kube.node("w1")], {"*": 403}
    world.join(west=west)
    east = tables.clusters.c.name == "east"
    with world.store.write() as tx:
        document = tx.execute(select(tables.clusters.c.document).where(east)).scalar_one()
        tx.execute(tables.clusters.update().where(east).values(document="{"))
    world.another("sync").collect_all()
    world.tick(after=60)
    assert (world.nodes(), list(world.nodes("west"))) == ({}, ["w1"])
    assert not any(record.exc_info for record in caplog.records)

    with world.store.write() as tx:
        tx.execute(tables.clusters.update().where(east).values(document=document))
    world.tick(after=10)
    assert list(world.nodes()) == ["n1"]
