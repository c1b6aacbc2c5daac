"""The daemon's life: roles, signals, pruning, and a database that is not there."""

import json
import signal
import socket
import threading
import time

import httpx
import pytest
from sqlalchemy import text

from placement import daemon as wiring
from placement.model.errors import PlacementError, UnavailableError
from placement.service import objects
from placement.settings import Settings
from placement.store import log
from placement.store.db.database import Store
from tests.builders import binding, cluster


def rows(store, query):
    with store.read() as tx:
        return tx.execute(text(query)).all()


def get(daemon, path):
    return httpx.get(daemon.url + path, trust_env=False, timeout=60).status_code


def logged(daemon):
    return [json.loads(line)["message"] for line in daemon.output().split("\n")[:-1]]


@pytest.fixture
def in_process(sqlite_url, monkeypatch):
    """Settings for calling `serve` in the test's own process, whose interpreter it must not tune."""
    monkeypatch.setattr(wiring, "_favour_latency", lambda: None)
    return Settings(database_url=sqlite_url, roles=("scheduler",))


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=lambda number: number.name)
def test_a_signal_stops_it_cleanly_and_frees_the_lease(daemon, sqlite_url, settings, eventually, number):
    env = {"PLACEMENT_DATABASE_URL": sqlite_url, "PLACEMENT_LEASE_SECONDS": 3600}
    running = daemon(env=env)
    with Store.open(sqlite_url) as store:
        objects.apply(store, settings, [cluster("a"), binding("web", 1)], "ann")
        eventually(lambda: rows(store, "SELECT cluster FROM placements") == [("a",)])
        watch = f"{running.url}/apis/cluster.karmada.io/v1alpha1/clusters?watch=true"
        with httpx.stream("GET", watch, trust_env=False, timeout=60) as events:
            assert running.stop(number) == 0
            assert json.loads(events.read())["type"] == "ADDED"
        assert logged(running)[-1] == "Stopped"
        with store.read() as tx:
            held = "SELECT holder FROM active_scheduler WHERE held_until > datetime('now', '+1 minute')"
            assert tx.execute(text(held)).all() == []


def test_it_samples_the_capacity_again_and_again(daemon, sqlite_url, settings, eventually):
    with Store.open(sqlite_url) as store:
        objects.apply(store, settings, [cluster("a", 8), binding("web", 2, 1)], "ann")
        daemon(env={"PLACEMENT_DATABASE_URL": sqlite_url, "PLACEMENT_CAPACITY_SAMPLE_SECONDS": 1})
        query = "SELECT sampled_at FROM capacity_history WHERE resource = 'cpu' AND reserved = 2"
        eventually(lambda: len(rows(store, query)) >= 2)


def test_each_role_does_only_its_own_work(daemon, sqlite_url, settings, eventually):
    env = {"PLACEMENT_DATABASE_URL": sqlite_url, "PLACEMENT_LOG_RETENTION_SECONDS": 0.1}
    with Store.open(sqlite_url) as store:
        objects.apply(store, settings, [cluster("a"), binding("web", 1)], "ann")
        api = daemon("--roles", "api,collector", env=env)
        assert get(api, "/readyz") == 200
        assert rows(store, "SELECT binding FROM pending_bindings") == [("web",)]

        scheduler = daemon("--roles", "scheduler", env=env, wait=False)
        eventually(lambda: rows(store, "SELECT cluster FROM placements") == [("a",)])
        assert not scheduler.listening()

        def log_is_pruned():
            with store.read() as tx:
                return log.pruned(tx) == tx.revision

        eventually(log_is_pruned)


def test_it_waits_for_the_database_at_the_start_and_later(daemon, postgres, postgres_url, settings, eventually):
    postgres.stop()
    patient, impatient = (daemon(env={"PLACEMENT_DATABASE_URL": postgres_url}, wait=False) for _ in range(2))
    eventually(lambda: all("Waiting for the database" in logged(each) for each in (patient, impatient)))
    assert impatient.stop() == 0
    postgres.start()
    eventually(lambda: "Started" in logged(patient))

    postgres.stop(crash=True)
    assert [get(patient, path) for path in ("/healthz", "/readyz", "/apis/cluster.karmada.io/v1alpha1/clusters")] == [
        200,
        503,
        503,
    ]
    postgres.start()
    assert get(patient, "/readyz") == 200
    with Store.open(postgres_url) as store:
        objects.apply(store, settings, [cluster("a"), binding("web", 1)], "ann")
        eventually(lambda: rows(store, "SELECT cluster FROM placements") == [("a",)])
    assert "Traceback" not in patient.output()


def test_a_port_that_is_taken_is_bad_usage(run_cli, sqlite_url):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run_cli("serve", "--listen", f"127.0.0.1:{taken.getsockname()[1]}", "--database-url", sqlite_url)
    assert done.returncode == 2
    assert "cannot listen" in done.stderr


def test_a_part_that_fails_ends_the_daemon(in_process, monkeypatch, caplog):
    monkeypatch.setattr(wiring.StoredScheduler, "run", lambda *_: 1 / 0)
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(PlacementError, match="the scheduler failed"):
        wiring.serve(in_process)
    assert "ZeroDivisionError" in caplog.text
    assert signal.getsignal(signal.SIGTERM) == before


def test_the_wait_for_the_database_at_the_start_has_an_end(postgres, monkeypatch):
    monkeypatch.setattr(wiring, "_START_SECONDS", 0)
    with pytest.raises(UnavailableError, match="does not exist"):
        wiring.serve(Settings(database_url=postgres.url("missing"), roles=("scheduler",)))


def test_a_signal_that_another_thread_receives_stops_it(in_process, monkeypatch, caplog, eventually):
    """The system gives a signal to any thread, such as one that is just starting."""
    caplog.set_level("INFO")
    was_stopped = []

    def receive_the_signal(_, stop):
        eventually(lambda: "Started" in caplog.messages)
        time.sleep(0.1)  # The main thread is waiting by now.
        signal.pthread_kill(threading.get_ident(), signal.SIGTERM)
        was_stopped.append(stop.wait(20))

    monkeypatch.setattr(wiring.StoredScheduler, "run", receive_the_signal)
    wiring.serve(in_process)
    assert was_stopped == [True]
