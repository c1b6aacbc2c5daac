"""Random operations on 20 apps whose pods run. TESTS_MOVE_OPERATIONS=50 runs the long form, of TESTS_MOVE_SEED."""

import os
import random
import time
from collections import Counter

import pytest

from tests.builders import AGGREGATED, DYNAMIC, EQUAL, binding, on_only, weights
from tests.support import objects
from tests.support.commands import run_cli
from tests.support.programs import eventually

OPERATIONS = int(os.environ.get("TESTS_MOVE_OPERATIONS", "8"))
SEED = int(os.environ.get("TESTS_MOVE_SEED", "1"))
CLUSTERS = "abc"
APPS = [f"app-{number:02}" for number in range(20)]
SETTINGS = {"grace_period_seconds": 10, "lease_seconds": 3}


class Operations:
    """Each is what an operator, or a bad day, would do. None waits for the moves that earlier ones began."""

    def __init__(self, operator, members, rng, database_url):
        self.operator, self.members, self.rng, self._url = operator, members, rng, database_url
        self.sizes = {name: rng.randint(2, 5) for name in APPS}
        self.allowed = {name: rng.choice([0, 0, 0, 1]) for name in APPS}
        self.draining = None
        self.daemon = operator.serve(**SETTINGS)
        self.deployer = None
        self.all = [self.rebalance, self.reweigh, self.edit, self.drain, self.abort, self.kill, self.slow, self.fail]

    def apply(self, names, strategy=lambda: EQUAL, placement=dict):
        def one(name):
            extensions = {"disruption": {"maxUnavailable": self.allowed[name]}}
            return binding(name, self.sizes[name], "100m", strategy(), placement=placement(), extensions=extensions)

        self.operator.apply(*map(one, names))

    def rebalance(self):
        self.operator.run("reschedule", "--all")

    def reweigh(self):
        self.apply(self._some_apps(), lambda: weights(**{name: self.rng.choice([1, 1, 5]) for name in CLUSTERS}))

    def edit(self):
        def clusters():
            return on_only(*self.rng.sample(CLUSTERS, self.rng.randint(1, 2)))

        self.apply(self._some_apps(), lambda: self.rng.choice([EQUAL, DYNAMIC, AGGREGATED]), clusters)

    def drain(self):
        if self.draining:
            self.operator.run("uncordon", self.draining)
        self.draining = self.rng.choice(CLUSTERS)
        self.operator.run("drain", self.draining, "--no-wait")

    def abort(self):
        if not self.draining:
            self.drain()
            time.sleep(self.rng.uniform(0, 2))
        done = run_cli("drain", "--abort", self.draining, env={"PLACEMENT_DATABASE_URL": self._url})
        assert done.returncode == 0 or "could not be taken back" in done.stderr, done.stderr
        self.draining = None

    def kill(self):
        self.daemon.kill()
        self.daemon = self.operator.serve(**SETTINGS)
        self.deployer.url = self.daemon.url

    def slow(self):
        self._hinder_new_pods(self.rng.uniform(2, 6))

    def fail(self):
        self._hinder_new_pods(float("inf"))

    def _hinder_new_pods(self, seconds):
        member = self.members[self.rng.choice(CLUSTERS)]
        for name in self._some_apps():
            member.kubelet.slow_from_now(name, seconds)

    def _some_apps(self):
        return self.rng.sample(APPS, 8)


@pytest.mark.last
def test_no_operation_causes_a_dip_and_every_move_ends_or_is_reported(running_fleet, operator, sqlite_url):
    rng = random.Random(SEED)
    members = dict(zip(CLUSTERS, running_fleet.take(3), strict=True))
    for member in members.values():
        member.create_all(objects.node("n1", 16), objects.node("n2", 16))
    operator.join(**members)
    operations = Operations(operator, members, rng, sqlite_url)
    operations.apply(APPS)
    operations.deployer = running_fleet.deployer(operations.daemon.url, **members)
    for name in APPS:
        operations.deployer.add(name, objects.workload("Deployment", name, cpu="100m"))
    eventually(lambda: {name: running_fleet.ready(name) for name in APPS} == operations.sizes, seconds=120)

    recording = running_fleet.record()
    every_kind_first = rng.sample(operations.all, len(operations.all))
    for operation in [*every_kind_first, *rng.choices(operations.all, k=OPERATIONS)][:OPERATIONS]:
        operation()
        time.sleep(rng.uniform(0, 2))

    def all_have_ended_or_stalled():
        return not operator.sql("SELECT 1 FROM pending_bindings UNION SELECT 1 FROM moves WHERE NOT stalled")

    operator.settle()
    eventually(all_have_ended_or_stalled, seconds=120)
    stalled = operator.sql("SELECT binding FROM moves")
    for member in members.values():
        for name in APPS:
            member.kubelet.slow_from_now(name, 0)
    eventually(lambda: not operator.sql("SELECT 1 FROM moves"), seconds=120)
    eventually(lambda: {name: running_fleet.ready(name) for name in APPS} == operations.sizes, seconds=120)

    causes = Counter(cause for _, cause in operator.moves())
    print(f"moves by cause: {dict(causes)}; stalled until their pods were mended: {len(stalled)}")
    assert causes.total() >= OPERATIONS
    dips = {name: size - recording.fewest_ready(name) for name, size in operations.sizes.items()}
    assert {name: dip for name, dip in dips.items() if dip > operations.allowed[name]} == {}
