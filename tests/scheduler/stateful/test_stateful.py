"""Both backends, driven through the same random life. TESTS_STATEFUL_SEEDS=200 runs the long form."""

import os
import random

import pytest

from placement.store.db.database import Store
from tests.scheduler.stateful import invariants
from tests.scheduler.stateful.operations import Operations
from tests.scheduler.stateful.quotas import Auditor, UnderQuota
from tests.scheduler.stateful.rebalancing import Rebalancing
from tests.scheduler.stateful.twins import Twins
from tests.support.live import Live

SEEDS = int(os.environ.get("TESTS_STATEFUL_SEEDS", "3"))
STEPS = 60
SHORT_TIMERS = {
    "failover_toleration_seconds": 30,
    "grace_period_seconds": 45,
    "backoff_seconds": 20,
    "nomination_timeout_seconds": 70,
    "reservation_timeout_seconds": 100,
    "capacity_max_age_seconds": 400,
}


@pytest.fixture
def rng(seed):
    return random.Random(seed)


@pytest.fixture
def twins(request, clock, seed, rng):
    url = request.getfixturevalue("postgres_url" if seed % 8 == 2 else "sqlite_url")
    with Store.open(url, clock=clock) as store:
        limits = {"moves_per_minute": rng.choice([2, 120]), "batch_size": rng.choice([1, 3, 1000])}
        yield Twins(Live(store, clock), **SHORT_TIMERS, **limits)


@pytest.mark.parametrize("seed", range(SEEDS))
def test_the_promises_hold_at_every_step_of_a_random_life(twins, rng):
    live_a_life(twins, Operations(twins, rng))


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_no_burst_restart_or_race_takes_a_namespace_past_its_quota(twins, rng, monkeypatch):
    auditor = Auditor(twins, monkeypatch)
    live_a_life(twins, UnderQuota(twins, rng, auditor), auditor.the_status_shows_what_is_held)
    assert twins.live.sql("SELECT id FROM decision_history WHERE reason = 'QuotaExceeded'")


@pytest.mark.parametrize("seed", range(SEEDS // 2))
def test_the_promises_hold_while_rebalances_are_carried_out(twins, rng):
    operations = Rebalancing(twins, rng)
    live_a_life(twins, operations)
    assert operations.done["rebalance"]


def live_a_life(twins, operations, *further_checks):
    for _ in range(STEPS):
        for _ in range(operations.rng.choice([1, 1, 2, 4])):
            operations.do_one()
        settle_and_check(twins, operations)
        for check in further_checks:
            check()
    assert len(twins.live.sql("SELECT id FROM decision_history")) > 5


def settle_and_check(twins, operations):
    states, loads = twins.stored_states(), invariants.loads(twins, operations.pods)
    ((last_entry,),) = twins.live.sql("SELECT coalesce(max(id), 0) FROM history")
    twins.settle()
    victims = twins.live.sql("SELECT name FROM history WHERE cause = 'Preempted' AND id > :id", id=last_entry)

    invariants.no_decision_has_failed(twins)
    invariants.both_backends_agree(twins)
    invariants.dependencies_are_where_their_parents_are(twins)
    invariants.nothing_is_overbooked(twins, operations, loads)
    preempted = {name for (name,) in victims}
    invariants.nothing_is_lost(twins, states, preempted)
    invariants.no_move_costs_capacity(twins, states, preempted)
    invariants.no_group_is_split(twins, states, preempted)
    invariants.every_move_ends_or_is_reported(twins)
    invariants.nothing_waits_in_vain(twins)
    invariants.nothing_flaps_or_stays_queued(twins)
