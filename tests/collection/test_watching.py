"""Watching a stand-in member. The store's clock is virtual, but a watch's terms pass in real time."""

import resource
import threading
import time
from contextlib import closing, contextmanager, suppress

import pytest
from sqlalchemy import event

from placement.model.errors import UnavailableError
from placement.store import inventory, tables
from placement.store.db.database import Store
from tests.collection.world import PODS, World
from tests.support import objects as kube
from tests.support.kube import write_kubeconfig
from tests.support.programs import eventually
from tests.support.scripted import error_event

NODES, QUOTAS = "/api/v1/nodes", "/api/v1/resourcequotas"
ONE_POD, TWO_PODS = {"cpu": 1000, "pods": 1}, {"cpu": 2000, "pods": 2}
CURRENT, WATCHED = ("True", "Complete"), ("True", "Complete")
INTERRUPTED = ("False", "WatchInterrupted")
PACE = 0.2


@pytest.fixture
def start(sqlite_url, clock, tmp_path, scripted):
    """Gives a World whose member has these objects and one node, and is being watched."""
    worlds = []

    def start_watching(*objects, wait=True, **settings):
        east = scripted()
        east.objects = [kube.node("n1"), *objects]
        worlds.append(World(store, clock, tmp_path, east, **settings))
        if wait:
            worlds[-1].until(lambda: worlds[-1].condition("Watched") == WATCHED)
        return worlds[-1]

    with Store.open(sqlite_url, clock=clock) as store:
        yield start_watching
        for world in worlds:
            world.close()


@contextmanager
def statements_of(world):
    seen = []
    engine = world.read(lambda tx: tx.dialect.engine)

    def note(_, __, statement, *___):
        seen.append(statement)

    event.listen(engine, "before_cursor_execute", note)
    yield seen
    event.remove(engine, "before_cursor_execute", note)


def test_changes_are_stored_without_another_listing(store, clock, tmp_path, scripted):
    east = scripted()
    east.objects = [kube.node("n1"), kube.node("n2")]
    with closing(World(store, clock, tmp_path, east)) as world:
        world.until(lambda: world.condition("Watched") == WATCHED)
        before, revision = world.read(inventory.load), world.revision
        replica_set, ready = kube.deployed("web", ["n1"])
        east.objects += [replica_set, ready | {"status": {"phase": "Pending"}}]
        world.until(lambda: world.usage() and world.usage().pending == 1, pace=PACE)
        assert world.nodes() == {"n1": ONE_POD, "n2": {}}
        after = world.read(inventory.load, ["east"], before, revision)
        assert after == world.read(inventory.load)
        assert after["east"].nodes[1] is before["east"].nodes[1]

        revision = world.revision
        east.objects[-1] = ready
        world.until(lambda: world.usage().ready == 1, pace=PACE)
        assert world.revision == revision, "a pod that turns Ready changes no room"
        east.objects = [kube.node("n1"), kube.node("n3"), kube.quota({"cpu": "4"}, {}), kube.claim("data")]
        world.until(lambda: world.nodes() == {"n1": {}, "n3": {}} and not world.usage(), pace=PACE)
        world.until(lambda: world.read(inventory.load)["east"].quotas, pace=PACE)
        assert world.read(inventory.load, ["east"], after, revision) == world.read(inventory.load)
        assert (len(east.asked(PODS)), len(east.asked(NODES))) == (1, 1)


def test_a_quiet_member_stays_current_with_no_revision_and_no_thread_for_its_watches(start):
    world = start()
    world.tick(after=10)
    revision, measured = world.revision, world.member().measured_at
    with statements_of(world) as statements:
        for _ in range(12):
            world.tick(after=10)
    written = {each.split()[2].strip('"') for each in statements if each.startswith("INSERT")}
    assert (written, world.revision) == ({"leases", "members"}, revision)
    assert (world.member().measured_at - measured).total_seconds() > 60
    assert len(world.east.asked(PODS)) == 1
    assert [each.name for each in threading.enumerate()].count("watches") == 1


def test_a_watch_goes_on_from_a_bookmark(start):
    world = start(capacity_max_age_seconds=3)
    world.east.objects.append(kube.node("n2"))
    latest = str(world.east.history.current(PODS)[0])
    world.until(lambda: world.east.watched(PODS)[-1]["query"]["resourceVersion"] == latest)
    assert len(world.east.asked(PODS)) == 1


@pytest.mark.parametrize(
    "refuse",
    [
        lambda handler: handler.answer(410),
        lambda handler: handler.stream([error_event(410)]),
    ],
    ids=["status", "event"],
)
def test_only_the_kind_that_expired_is_listed_again(start, refuse):
    world = start(kube.pod("old", 3, "n1"), capacity_max_age_seconds=3)

    def expire(handler):
        world.east.watch_answers = {}
        world.east.objects[1:] = [kube.pod("new", 1, "n1")]
        refuse(handler)

    world.east.watch_answers[PODS] = expire
    world.until(lambda: world.nodes() == {"n1": ONE_POD}, pace=PACE)
    assert (len(world.east.asked(PODS)), len(world.east.asked(NODES))) == (2, 1)


def test_a_silent_watch_is_stale_and_its_time_counts_against_no_reservation(start):
    world = start(capacity_max_age_seconds=3, probe_timeout_seconds=3, probe_interval_seconds=3600)
    world.place()
    world.east.held_back.add(PODS)
    world.until(lambda: world.condition("CapacityCurrent") == INTERRUPTED)
    assert world.condition("Watched") == INTERRUPTED
    assert PODS in world.cluster().condition("CapacityCurrent").message
    measured = world.member().measured_at
    for _ in range(10):
        world.tick(after=100)
    assert (world.member().measured_at, world.target.waited, world.cluster().ready) == (measured, 0, True)

    world.east.held_back.clear()
    world.until(lambda: world.condition("CapacityCurrent") == CURRENT)
    assert (world.member().measured_at > measured, world.target.waited) == (True, 0)
    world.until(lambda: world.target.not_observed, pace=20)
    assert world.condition("Watched") == WATCHED


def test_a_reservation_is_kept_until_the_quota_shows_its_pods(start):
    world = start(kube.quota({"cpu": "4"}, {"cpu": "0"}))
    world.place()
    world.east.held_back.add(QUOTAS)
    watches = len(world.east.watched(QUOTAS))
    world.east.objects[1:] = [kube.quota({"cpu": "4"}, {"cpu": "2"}), *kube.deployed("web", ["n1", "n1"])]
    world.until(lambda: len(world.east.watched(QUOTAS)) > watches, pace=PACE)
    world.tick(after=5)
    assert world.target.reserved == TWO_PODS

    world.east.held_back.clear()
    world.until(lambda: not world.target.reserved, pace=PACE)
    assert world.read(inventory.load)["east"].quotas[0].used == {"cpu": 2000}


def test_a_claim_is_not_stored_before_its_volume(start):
    world = start()
    volumes = "/api/v1/persistentvolumes"
    world.east.held_back.add(volumes)
    watches = len(world.east.watched(volumes))
    world.east.objects += [kube.volume("disk", "1Gi", phase="Bound", zone="z1"), kube.claim("data", bound_to="disk")]
    world.until(lambda: len(world.east.watched(volumes)) > watches, pace=PACE)
    world.east.held_back.clear()
    (claim,) = world.until(lambda: world.read(inventory.load)["east"].storage.bound_claims, pace=PACE)
    assert claim.node_affinity is not None


def test_a_job_that_ends_and_is_cleaned_up_between_two_ticks_releases_its_room(start):
    world = start(kube.job("web"))
    world.place(api="batch/v1/Job")
    world.east.objects[-1] = kube.job("web", complete=True)
    world.east.history.current(PODS)
    world.east.objects.pop()
    world.until(lambda: world.target.finished, pace=PACE)
    assert world.target.reserved == {}


def test_a_member_that_allows_no_watch_is_listed_and_says_so_until_it_does(start):
    world = start(wait=False)
    world.east.watch_answers = {"*": 403}
    world.east.answers = {"/api/v1/limitranges": 403, "/apis/node.k8s.io/v1/runtimeclasses": 403}
    world.until(lambda: world.condition("Watched") == ("False", "ListOnly"))
    assert "lack the right to watch" in world.cluster().condition("Watched").message
    assert world.condition("CapacityCurrent") == CURRENT
    assert "limitranges" in world.cluster().condition("CapacityCurrent").message
    assert (world.read(inventory.load)["east"].limit_ranges, len(world.east.watches)) == (None, 1)

    world.east.watch_answers = world.east.answers = {}
    world.tick(after=60)
    world.until(lambda: world.condition("Watched") == WATCHED)
    assert world.read(inventory.load)["east"].limit_ranges == ()


def test_a_kind_that_may_not_be_watched_is_listed_beside_the_watches(start):
    world = start(wait=False, listing_interval_seconds=1)
    world.east.watch_answers = {NODES: 403}
    world.until(lambda: world.condition("Watched") == ("True", "Partial"))
    world.east.objects.append(kube.node("n2"))
    world.until(lambda: "n2" in world.nodes(), pace=PACE)
    assert (world.condition("CapacityCurrent"), len(world.east.asked(PODS))) == (CURRENT, 1)


def test_a_member_is_listed_when_no_more_files_may_be_opened(start, monkeypatch):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (20, 20))
    world = start(wait=False)
    world.until(lambda: world.condition("Watched") == ("False", "ListOnly"))
    assert (world.nodes(), world.east.watches) == ({"n1": {}}, [])


def test_a_refused_watch_picks_up_rotated_credentials(start):
    world = start(capacity_max_age_seconds=3, probe_interval_seconds=3600)

    def only_the_new_token(handler):
        if handler.headers["Authorization"] == "Bearer rotated":
            handler.answer_as_usual()
        else:
            handler.answer(401)

    write_kubeconfig(world.folder / "east", {"east": ({"server": world.east.url}, {"token": "rotated"})})
    world.east.answers["*"] = only_the_new_token
    world.until(lambda: world.east.watched(PODS)[-1]["headers"]["Authorization"] == "Bearer rotated")
    world.east.objects.append(kube.pod("new", 1, "n1"))
    world.until(lambda: world.nodes() == {"n1": ONE_POD}, pace=PACE)
    assert len(world.east.asked(PODS)) == 1


def test_nothing_is_watched_through_a_context_that_now_leads_elsewhere(start, scripted):
    world = start(capacity_max_age_seconds=3, ready_threshold_seconds=0)
    impostor = scripted()
    impostor.objects = [kube.node("other")]
    write_kubeconfig(world.folder / "east", {"east": impostor.context})
    world.tick(after=10)
    assert (world.condition("Ready")[1], world.condition("CapacityCurrent")[0]) == ("BadCredentials", "False")
    world.tick(after=60)
    assert (list(world.nodes()), impostor.watches) == (["n1"], [])

    write_kubeconfig(world.folder / "east", {"east": world.east.context})
    world.tick(after=10)
    assert world.condition("CapacityCurrent") == CURRENT


def test_a_failed_probe_makes_the_figures_stale_and_costs_no_listing(start):
    world = start()
    world.east.answers["/readyz"] = 500
    world.tick(after=10)
    assert (world.condition("CapacityCurrent")[0], world.condition("Watched")) == ("False", INTERRUPTED)
    world.east.answers, world.east.objects = {}, [kube.node("n1"), kube.pod("new", 1, "n1")]
    world.tick(after=10)
    world.until(lambda: world.condition("CapacityCurrent") == CURRENT)
    assert (world.nodes(), len(world.east.asked(PODS))) == ({"n1": ONE_POD}, 1)
    assert world.condition("Watched") == WATCHED


def test_a_daemon_that_takes_over_a_member_which_is_down_does_not_call_it_watched(start):
    world = start()
    world.collector.close()
    world.east.answers["/readyz"] = 500
    world.until(lambda: world.condition("Watched") == INTERRUPTED, world.another("second"))


def test_no_change_is_lost_while_the_database_is_away(start, monkeypatch):
    world = start()
    world.east.objects.append(kube.pod("first", 1, "n1"))
    attempts = []

    def unavailable(*_):
        attempts.append(None)
        raise UnavailableError("the database is away")

    def has_failed_thrice():
        with suppress(UnavailableError):
            world.tick(after=PACE)
        return len(attempts) >= 3

    with monkeypatch.context() as patch:
        patch.setattr("placement.store.workloads.put", unavailable)
        eventually(has_failed_thrice)
    assert world.nodes() == {"n1": {}}
    world.east.objects += [kube.node("n2"), kube.pod("second", 1, "n2")]
    world.until(lambda: world.nodes() == {"n1": ONE_POD, "n2": ONE_POD}, pace=PACE)
    assert len(world.east.asked(PODS)) == 1


def test_a_fresh_listing_now_and_then_mends_the_store(start):
    world = start()
    with world.store.write() as tx:
        tx.execute(tables.nodes.update().values(labels="damaged"))
    assert world.read(inventory.load) == {}
    world.tick(after=3600)
    world.until(lambda: world.nodes() == {"n1": {}})
    assert len(world.east.asked(PODS)) == 2


def test_sync_beside_a_watching_daemon_ends_with_current_figures_and_takes_nothing_over(start):
    world = start()
    world.east.held_back.add(PODS)
    world.east.objects.append(kube.pod("unreported", 1, "n1"))
    world.clock.advance(1)

    def daemon_goes_on(*_):
        world.collector.tick()
        if len(world.east.asked(PODS)) > 1:
            world.east.held_back.clear()

    world.another("sync").collect_all(daemon_goes_on)
    assert (world.nodes(), world.member().holder) == ({"n1": ONE_POD}, "first")


def test_a_member_that_was_unready_is_listed_afresh(start):
    """It may come back from a backup, and no watch would tell of what was lost."""
    world = start(kube.pod("lost", 3, "n1"), ready_threshold_seconds=0)
    world.east.answers["/readyz"] = 500
    world.tick(after=10)
    assert (world.cluster().ready, world.condition("Watched")) == (False, INTERRUPTED)

    world.east.objects = [kube.node("n1"), kube.pod("restored", 1, "n1")]
    world.east.forget_history()
    world.east.answers = {}
    world.tick(after=10)
    assert (world.nodes(), world.condition("CapacityCurrent")) == ({"n1": ONE_POD}, CURRENT)
    world.until(lambda: world.condition("Watched") == WATCHED)


def test_a_throttled_watch_is_asked_for_again_no_sooner_than_the_server_said(start):
    world, times = start(capacity_max_age_seconds=3), []

    def shed_once(handler):
        times.append(time.monotonic())
        if len(times) > 1:
            handler.answer_as_usual()
            return
        world.east.objects.append(kube.pod("new", 1, "n1"))
        handler.answer(429, [("Retry-After", "1")])

    world.east.watch_answers = {PODS: shed_once}
    world.until(lambda: world.nodes() == {"n1": ONE_POD}, pace=PACE)
    assert times[1] - times[0] >= 1
    assert (len(world.east.asked(PODS)), world.cluster().ready) == (1, True)


def test_figures_do_not_wait_out_an_interval_for_quotas_that_may_no_longer_be_watched(start):
    world = start(kube.quota({"cpu": "4"}, {"cpu": "0"}), listing_interval_seconds=3600)
    world.place()
    world.east.watch_answers = {QUOTAS: 403}
    world.east.objects[1:] = [kube.quota({"cpu": "4"}, {"cpu": "2"}), *kube.deployed("web", ["n1", "n1"])]
    world.until(lambda: not world.target.reserved, pace=0.01)
    assert world.read(inventory.load)["east"].quotas[0].used == {"cpu": 2000}


def test_what_came_while_a_quota_was_awaited_does_not_wait_for_the_pace_as_well(start):
    world = start(kube.quota({"cpu": "4"}, {"cpu": "0"}))
    world.place()
    world.east.held_back.add(QUOTAS)
    watches = len(world.east.watched(QUOTAS))
    world.east.objects += kube.deployed("web", ["n1", "n1"])
    world.until(lambda: len(world.east.watched(QUOTAS)) > watches, pace=PACE)
    world.east.objects.append(kube.node("n2"))
    world.tick(after=2)
    world.east.held_back.clear()
    world.until(lambda: "n2" in world.nodes())
