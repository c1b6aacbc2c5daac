"""Daemons are killed and frozen, and the database is restarted, while clients write and watch.

Each round has every fault once. The default is one round with a short lease; TESTS_FAULT_ROUNDS=20 runs twenty with the
default lease. With `pytest -s` it prints the takeover times.
"""

import itertools
import json
import os
import random
import signal
import statistics
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import httpx
import pytest
from sqlalchemy import select, text

from placement.model.errors import UnavailableError
from placement.service import objects
from placement.settings import Settings
from placement.store import listing, log, tables
from placement.store.db.database import Store
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, spread
from tests.support.programs import eventually

ROUNDS = int(os.environ.get("TESTS_FAULT_ROUNDS", "1"))
LEASE = {} if "TESTS_FAULT_ROUNDS" in os.environ else {"PLACEMENT_LEASE_SECONDS": 3}
TAKEOVER_SECONDS = 15

# The writers ask for about twice what the fleet has, so the last free core is always fought over.
CORES = dict.fromkeys("abcd", 12)
BINDINGS_A_WRITER = 12
PATH = "/apis/work.karmada.io/v1alpha2/namespaces/default/resourcebindings"
MERGE = {"Content-Type": "application/merge-patch+json"}


class Daemons:
    """A daemon that is replaced keeps its port, as behind a load balancer."""

    def __init__(self, start, url, store, count):
        self._start, self._env, self._store = start, {"PLACEMENT_DATABASE_URL": url} | LEASE, store
        self.running = [start(env=self._env, wait=False) for _ in range(count)]
        self.all = list(self.running)
        for each in self.running:
            each.wait_until(each.listening)

    def replace(self, old):
        self.all.append(self._start(env=self._env, port=old.port, wait=False))
        self.running[self.running.index(old)] = self.all[-1]

    def leader(self, *, other_than=None):
        def found():
            with suppress(UnavailableError), self._store.read() as tx:
                lease = tables.leases.c
                holder = tx.execute(select(lease.holder).where(lease.name == "scheduler", lease.held_until > tx.now))
                pids = {int(name.split(":")[1]) for name in holder.scalars()}
                return next((each for each in self.running if each.popen.pid in pids and each is not other_than), None)
            return None

        return eventually(found, every=0.05)


class Clients:
    """They pick a daemon at random for each request, and note what they were told."""

    def __init__(self, daemons, revision):
        self.acknowledged = []  # The objects in replies to writes.
        self.deleted = []
        self.watched = [[], []]
        self._daemons, self._first_revision = daemons, revision
        self.writing, self.watching = threading.Event(), threading.Event()

    @contextmanager
    def running(self):
        self.writing.set()
        self.watching.set()
        with ThreadPoolExecutor(4) as pool:
            self._writers = [pool.submit(self._write, seed) for seed in range(2)]
            watchers = [pool.submit(self._watch, seed, events) for seed, events in enumerate(self.watched)]
            try:
                yield
            finally:
                self.writing.clear()
                self.watching.clear()
                for client in self._writers + watchers:
                    client.result()

    def stop_writing(self):
        self.writing.clear()
        for writer in self._writers:
            writer.result()

    def wait_for_writes(self, count):
        wanted = len(self.acknowledged) + count
        eventually(lambda: len(self.acknowledged) >= wanted)

    def _write(self, seed):
        chance, names, mine = random.Random(seed), (f"w{seed}-{number}" for number in itertools.count()), []
        with httpx.Client(timeout=1, trust_env=False) as http:
            while self.writing.is_set():
                url, replicas = chance.choice(self._daemons.running).url + PATH, chance.randint(1, 6)
                if len(mine) < BINDINGS_A_WRITER:
                    mine.append(name := next(names))
                    strategy = chance.choice([EQUAL, DYNAMIC, AGGREGATED, DUPLICATED])
                    rules = {"spreadConstraints": [spread(most=2)]} if strategy is DUPLICATED else None
                    new = binding(name, replicas, 1, strategy, placement=rules, priority=chance.randrange(3))
                    request = http.build_request("POST", url, json=new.document())
                elif chance.random() < 0.7:
                    patch = {"spec": {"replicas": replicas}}
                    request = http.build_request("PATCH", f"{url}/{chance.choice(mine)}", json=patch, headers=MERGE)
                else:
                    request = http.build_request("DELETE", f"{url}/{(name := chance.choice(mine))}")

                # With no answer, or with a 503, the write may or may not have happened.
                with suppress(httpx.TransportError):
                    reply = http.send(request)
                    assert reply.status_code in (200, 201, 404, 503), reply.text
                    if request.method == "DELETE" and reply.status_code != 503:
                        mine.remove(name)
                        self.deleted += [name] if reply.is_success else []
                    elif reply.is_success:
                        self.acknowledged.append(reply.json())
                time.sleep(0.02)

    def _watch(self, seed, events):
        chance = random.Random(seed)
        with httpx.Client(timeout=1, trust_env=False) as http:
            while self.watching.is_set():
                after = events[-1][1]["metadata"]["resourceVersion"] if events else self._first_revision
                url = f"{chance.choice(self._daemons.running).url}{PATH}?watch=true&resourceVersion={after}"
                with suppress(httpx.TransportError), http.stream("GET", url) as reply:
                    assert reply.status_code in (200, 503), reply.read()
                    for event in map(json.loads, reply.iter_lines() if reply.is_success else ()):
                        if event["type"] == "ERROR":
                            assert event["object"]["code"] == 503, event
                        else:
                            events.append((event["type"], event["object"]))
                        if not self.watching.is_set():
                            return
                time.sleep(0.05)


class Trial:
    def __init__(self, store, daemons, first_revision):
        self.store, self.daemons, self.first_revision = store, daemons, first_revision
        self.clients = Clients(daemons, first_revision)
        self.takeovers = defaultdict(list)

    def kill_the_leader(self):
        old = self.daemons.leader()
        began = time.monotonic()
        old.kill()
        self.daemons.replace(old)
        self._recover("kill -9", began, old)
        eventually(lambda: all(each.listening() for each in self.daemons.running))

    def freeze_the_leader(self, *, in_a_write):
        old = self.daemons.leader()
        began = eventually(lambda: self._freeze(old, in_a_write), every=0.01)
        self._recover("SIGSTOP inside a write" if in_a_write else "SIGSTOP", began, old)
        old.send(signal.SIGCONT)  # It wakes up believing that it leads.
        self.clients.wait_for_writes(20)

    def restart_the_database(self, postgres, *, crash):
        postgres.stop(crash=crash)
        for each in self.daemons.running:
            assert httpx.get(each.url + PATH, trust_env=False, timeout=60).status_code == 503
        postgres.start()
        self._recover("database restart", time.monotonic(), None)

    def check(self):
        self.clients.stop_writing()
        eventually(self._is_settled)
        with self.store.read() as tx:
            events = log.since(tx, self.first_revision, limit=10**9, kind="ResourceBinding")
            assert [event.revision for event in events] == list(range(self.first_revision + 1, tx.revision + 1))
            decided = "SELECT binding, cluster, desired_replicas FROM placements WHERE state = 'Active'"
            rows = tx.execute(text(decided)).all()
            stored = {key.name: json.loads(document) for key, document in listing.page(tx, "ResourceBinding")}
        happened = [(event.event, json.loads(event.document)) for event in events]

        by_revision = {document["metadata"]["resourceVersion"]: document for _, document in happened}
        lost = [
            each for each in self.clients.acknowledged if by_revision.get(each["metadata"]["resourceVersion"]) != each
        ]
        assert lost == []
        assert stored.keys().isdisjoint(self.clients.deleted)
        assert replay(happened) == stored
        assert set(rows) == {(name, *target) for name, document in stored.items() for target in held(document).items()}
        for watched in self.clients.watched:
            eventually(lambda watched=watched: len(watched) >= len(happened))
            assert watched[: len(happened)] == happened  # Room that the last write freed may be given out later.
        assert all(each.running for each in self.daemons.running)
        assert not any("Traceback" in each.output() for each in self.daemons.all)

        print(
            f"\n{len(self.clients.acknowledged) + len(self.clients.deleted)} writes acknowledged, {len(events)} events"
        )
        for fault, times in self.takeovers.items():
            print(f"{fault}: {len(times)} times, median {statistics.median(times):.1f} s, longest {max(times):.1f} s")
        if len(self.daemons.running) > 1:  # With no standby there is no takeover, only a start of Python.
            assert max(map(max, self.takeovers.values())) < TAKEOVER_SECONDS

    def _recover(self, fault, began, old):
        """A takeover ends when a leader other than the old one has committed a decision."""
        self.daemons.leader(other_than=old)
        latest = "SELECT COALESCE(MAX(id), 0) FROM decision_history WHERE cause <> 'Deleted'"
        before = self._scalar(latest)
        eventually(lambda: self._scalar(latest) > before, every=0.05)
        self.takeovers[fault].append(time.monotonic() - began)
        self.clients.wait_for_writes(20)
        assert self._scalar("SELECT MIN(free) FROM cluster_capacity") >= 0

    def _freeze(self, daemon, in_a_write):
        """When it was frozen, or None if it was to be caught holding the revision lock and was not."""
        began = time.monotonic()
        daemon.send(signal.SIGSTOP)
        stuck = """
            SELECT COUNT(*) FROM pg_stat_activity WHERE datname = current_database() AND backend_xid IS NOT NULL
            AND wait_event_type = 'Client' AND state_change < clock_timestamp() - interval '0.1 s'
        """
        if in_a_write:
            time.sleep(0.12)
            if not self._scalar(stuck):
                return daemon.send(signal.SIGCONT)
        return began

    def _is_settled(self):
        for each in objects.page(self.store, "ResourceBinding").objects():
            scheduled = each.condition("Scheduled")
            assert scheduled and scheduled.observed_generation == each.metadata.generation, each.key
            assert scheduled.reason in ("Success", "Unschedulable"), scheduled
        return self._scalar("SELECT COUNT(*) FROM pending_bindings") == 0

    def _scalar(self, query):
        with self.store.read() as tx:
            return tx.execute(text(query)).scalar()


def held(document):
    return {target["name"]: target["replicas"] for target in document["spec"].get("clusters", ())}


def replay(events):
    """The bindings that the events leave. No cluster may be overbooked at any revision, and one must have been full."""
    alive, booked, was_full = {}, Counter(), False
    for kind, document in events:
        name = document["metadata"]["name"]
        if name in alive:
            booked.subtract(held(alive.pop(name)))
        if kind != "DELETED":
            alive[name] = document
            booked.update(held(document))
        assert all(booked[where] <= cores for where, cores in CORES.items()), (document["metadata"], booked)
        was_full |= any(booked[where] == cores for where, cores in CORES.items())
    assert was_full
    return alive


@pytest.fixture
def trial(daemon):
    @contextmanager
    def run(url, daemons):
        with Store.open(url) as store:
            objects.apply(store, Settings(), [cluster(name, cores) for name, cores in CORES.items()], "ann")
            started = Trial(store, Daemons(daemon, url, store, daemons), objects.page(store, "Cluster").revision)
            with started.clients.running():
                started.clients.wait_for_writes(50)
                yield started
                started.check()

    return run


def test_three_daemons_on_postgresql_lose_nothing(trial, postgres, postgres_url):
    with trial(postgres_url, daemons=3) as running:
        for number in range(ROUNDS):
            running.kill_the_leader()
            running.freeze_the_leader(in_a_write=number % 2 == 0)
            running.restart_the_database(postgres, crash=number % 2 == 0)


def test_two_daemons_on_one_sqlite_file_lose_nothing(trial, sqlite_url):
    with trial(sqlite_url, daemons=2) as running:
        for _ in range(ROUNDS):
            running.kill_the_leader()


def test_one_daemon_on_sqlite_carries_on_after_kill_9(trial, sqlite_url):
    with trial(sqlite_url, daemons=1) as running:
        for _ in range(ROUNDS):
            running.kill_the_leader()
