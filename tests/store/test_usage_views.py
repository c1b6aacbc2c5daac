"""The views that say what is used, what it costs, and what has happened to each cluster."""

from datetime import timedelta

import pytest

from placement.service import capacity_history, retention
from placement.settings import Settings
from placement.store import reserved_sums, tables
from tests.builders import EQUAL, binding, cluster, on_only
from tests.support.live import running

PRICES = {"prices": {"cpu": "0.03", "memory": "0.004", "nvidia.com/gpu": "1.5"}}
EVENTS = "SELECT kind, subject, value_before, value_after, actor FROM cluster_events WHERE id > :id ORDER BY id"


def last_event(live):
    return live.sql("SELECT max(id) FROM cluster_events")[0][0]


def test_a_price_is_for_a_core_a_gib_and_a_unit(live):
    request = {"resourceRequest": {"cpu": "500m", "memory": "2Gi", "nvidia.com/gpu": 1}}
    live.apply(
        cluster("a", extensions=PRICES), cluster("b"), binding("web", 8, None, EQUAL, replicaRequirements=request)
    )
    rows = live.sql("SELECT cluster, resource, requested, running, cost FROM workload_usage ORDER BY 1, 2")
    assert rows[:4] == [
        ("a", "cpu", 2, None, pytest.approx(0.06)),
        ("a", "memory", 8 * 2**30, None, pytest.approx(0.032)),
        ("a", "nvidia.com/gpu", 4, None, 6),
        ("a", "pods", 4, None, 0),
    ]
    assert [cost for *_, cost in rows[4:]] == [None] * 4

    live.apply(cluster("a", extensions={"prices": {"cpu": "1"}}))
    assert live.sql("SELECT sum(cost) FROM workload_usage") == [(2,)]


def test_what_runs_stands_beside_what_is_requested_on_both_sides_of_a_move(live):
    query = "SELECT cluster, requested, running, cost FROM workload_usage WHERE resource = 'cpu' ORDER BY 1"
    live.join("a", 9, extensions={"prices": {"cpu": "1"}})
    live.join("b", 9, extensions={"prices": {"cpu": "2"}})
    live.apply(binding("web", 3, 2, placement=on_only("a")), binding("settings"))
    live.listing("a", *running("web", 2, cpu=2))
    assert live.sql(query) == [("a", 6, 4, 6)]

    live.listing("a", *running("web", 3, cpu=2))
    live.apply(binding("web", 3, 2, placement=on_only("b")))
    assert live.sql(query) == [("a", 6, 6, 6), ("b", 6, 0, 12)]


def test_an_outage_keeps_its_times_after_the_recovery(live):
    live.join("a", 4)
    live.probe("a")
    first = last_event(live)
    for seconds, reason in ((60, "ClusterNotReachable"), (10, "ClusterNotReachable"), (300, "ClusterReady")):
        live.clock.advance(seconds)
        live.probe("a", reason)
    ready = "FROM cluster_events WHERE subject = 'Ready' AND id > :id ORDER BY id"
    assert live.sql(f"SELECT value_before, value_after, reason, actor {ready}", id=first) == [
        ("True", "False", "ClusterNotReachable", "collector"),
        ("False", "True", "ClusterReady", "collector"),
    ]
    assert [str(at)[11:19] for (at,) in live.sql(f"SELECT changed_at {ready}", id=first)] == ["00:01:00", "00:06:10"]


def test_taints_maintenance_and_a_deletion_are_recorded_and_other_edits_are_not(live):
    live.apply(cluster("a", 4))
    first = last_event(live)
    live.apply(cluster("a", 8, labels={"env": "prod"}))
    live.apply(cluster("a", 8, taints=[{"key": "out", "value": "x", "effect": "NoExecute"}]))
    live.apply(cluster("a", 8, extensions={"maintenance": "Cordoned"}))
    live.delete("Cluster", "a")
    assert live.sql(EVENTS, id=first) == [
        ("Taint", "out=x:NoExecute", None, "Present", "tester"),
        ("Taint", "out=x:NoExecute", "Present", None, "tester"),
        ("Maintenance", "", None, "Cordoned", "tester"),
        ("Membership", "", "declared", None, "tester"),
    ]


def test_capacity_is_sampled_once_an_interval(live):
    live.apply(cluster("a", 8, 1))
    for seconds in (0, 299, 1):
        live.clock.advance(seconds)
        capacity_history.sample(live.store, live.settings)
        live.apply(binding("web", 2, 1))
    query = "SELECT cluster, allocatable, used, reserved, free FROM capacity_history WHERE resource = 'cpu'"
    assert live.sql(f"{query} ORDER BY sampled_at") == [("a", 8, 1, 0, 7), ("a", 8, 1, 2, 5)]


def test_a_sample_has_the_figures_of_the_view_however_many_pieces_it_is_added_up_in(live, monkeypatch):
    monkeypatch.setattr(reserved_sums, "_BINDINGS_A_QUERY", 2)
    summary = {"allocatable": {"cpu": 90, "memory": "1Ti"}, "allocated": {"cpu": "1500m"}, "allocating": {"cpu": 2}}
    live.join("joined", 40, 40)
    live.listing("joined", ("other", 0, 3, True), ("other", None, 1, False))
    live.apply(cluster("a", status={"resourceSummary": summary}), cluster("idle", 0))
    live.apply(*(binding(f"w{count}", count, "300m", EQUAL) for count in range(1, 12)))
    for count in (1, 4, 5, 6, 7):
        live.delete("ResourceBinding", f"w{count}")
    capacity_history.sample(live.store, live.settings)

    figures = "SELECT cluster, resource, allocatable, used, reserved, pending FROM {} ORDER BY cluster, resource"
    assert live.sql(figures.format("capacity_history")) == live.sql(figures.format("cluster_capacity"))
    assert live.reserved("a") + live.reserved("joined") == pytest.approx(43 * 0.3)


@pytest.mark.parametrize("stored", ["", "{", '{"cpu":\n2000}'])
def test_a_sample_counts_a_damaged_reservation_as_the_scheduler_does(live, stored):
    live.apply(cluster("a", 8), binding("other", 1, 1), binding("web", 2, 1))
    with live.store.write() as tx:
        tx.execute(tables.targets.update().where(tables.targets.c.replicas == 2).values(reserved=stored))
    capacity_history.sample(live.store, live.settings)
    assert live.sql("SELECT reserved FROM capacity_history WHERE resource = 'cpu'") == [(3,)]


def test_samples_are_thinned_to_hours_then_days_and_expire_with_the_events(live):
    settings = Settings(capacity_sample_seconds=1200, history_retention_days=30)
    live.apply(cluster("a", 8))
    for _ in range(6):
        capacity_history.sample(live.store, settings)
        live.clock.advance(1200)

    def left_after(days):
        live.clock.advance(timedelta(days=days).total_seconds())
        retention.prune(live.store, settings)
        return live.sql("SELECT count(DISTINCT sampled_at) FROM capacity_history")[0][0]

    assert [left_after(days) for days in (0.5, 1, 14)] == [6, 2, 1]
    assert last_event(live)
    assert (left_after(15), last_event(live)) == (0, None)
