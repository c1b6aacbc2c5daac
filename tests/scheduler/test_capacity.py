"""Reservations, priority and preemption, through the store."""

import random

import pytest

from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster
from tests.support.live import running

PREEMPTS = {"priority": 10, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}


def test_workloads_that_arrive_together_fill_the_fleet_and_no_more_also_after_a_restart(live):
    live.apply(cluster("a", 2), cluster("b", 2), *(binding(f"w{n}", 1, 1, EQUAL) for n in range(20)))
    for _ in range(2):
        assert live.sql("SELECT cluster, sum(replicas) FROM placements GROUP BY 1 ORDER BY 1") == [("a", 2), ("b", 2)]
        assert live.sql("SELECT count(*) FROM unscheduled_bindings") == [(16,)]
        live.restart()
        live.settle()


def test_a_reservation_shrinks_as_pods_are_bound_and_grows_with_the_request(live):
    live.join("a", 10)
    live.apply(binding("web", 3, 1))
    assert live.reserved("a") == 3
    live.listing("a", *running("web", 2), ("web", None, 1, False))
    assert live.reserved("a") == 1
    live.listing("a", *running("web", 3))
    live.apply(binding("web", 3, 2), binding("other", 5, 1))
    assert (live.reserved("a"), live.held("other")) == (3, {})


def test_a_workloads_own_pods_never_count_against_it(live):
    live.join("a", 4)
    live.listing("a", *running("web", 4))
    live.apply(binding("web", 2, 2), binding("other", 1, 1))
    assert (live.held(), live.held("other"), live.reserved("a")) == ({"a": 2}, {}, 0)


def test_a_reservation_whose_pods_never_show_ends_after_enough_listings(live):
    live.restart(reservation_timeout_seconds=150)
    live.join("a", 2)
    live.apply(binding("web", 2, 1), binding("next", 1, 1))
    live.clock.advance(10_000)
    live.listing("a")
    assert (live.reserved("a"), live.binding().condition("NotObserved")) == (2, None)
    live.wait(60)
    live.listing("a")
    assert (live.held(), live.held("next")) == ({"a": 2}, {"a": 1})
    assert live.binding().condition("NotObserved").status == "True"
    live.listing("a", *running("web", 2))
    assert live.binding().condition("NotObserved") is None


def test_on_a_declared_cluster_a_reservation_ends_at_a_later_status_update(live):
    live.restart(reservation_timeout_seconds=100)
    live.apply(cluster("a", 9), binding("web", 2, 1))
    live.apply(cluster("a", 9, 1))
    live.wait(120)
    assert live.reserved("a") == 2
    live.apply(cluster("a", 9, 2), binding("web", 3, 1))
    assert live.reserved("a") == 1


def test_figures_that_are_too_old_admit_nothing_new_and_remove_nothing(live):
    live.join("a", 9)
    live.apply(binding("web", 1, 1))
    live.wait(330)
    live.apply(binding("late", 1, 1))
    assert (live.held(), live.held("late")) == ({"a": 1}, {})
    live.listing("a")
    assert live.held("late") == {"a": 1}


def test_a_finished_job_releases_its_room_and_is_not_placed_again(live):
    live.join("a", 2, apis=["batch/v1/Job", "apps/v1/Deployment"])
    live.apply(binding("job", 2, 1, api="batch/v1/Job"), binding("next", 2, 1))
    live.listing("a", finished=["job"])
    assert (live.held("next"), live.binding("job").condition("Finished").status) == ({"a": 2}, "True")
    live.apply(cluster("b", 9, apis=["batch/v1/Job"]))
    live.delete("Cluster", "a")
    assert live.held("job") == {"a": 2}


@pytest.mark.parametrize("how", ["deleted", "scaled down", "cluster grew"])
def test_freed_room_goes_to_the_highest_priority_and_nothing_is_evicted(live, how):
    live.apply(cluster("a", 2), binding("old", 1, 1), binding("going", 1, 1))
    live.apply(binding("low1", 1, 1), binding("high", 1, 1, priority=5), binding("low2", 1, 1))
    if how == "deleted":
        live.delete("ResourceBinding", "going", settle=False)
    else:
        live.apply(binding("going", 0, 1) if how == "scaled down" else cluster("a", 3), settle=False)
    live.apply(binding("low3", 1, 1))
    assert [name for name in ("old", "high", "low1", "low2", "low3") if live.held(name)] == ["old", "high"]


def test_a_victim_that_is_only_reserved_gives_way_at_once(live):
    live.apply(cluster("a", 4), binding("low", 4, 1, EQUAL))
    live.apply(binding("high", 3, 1, **PREEMPTS))
    assert (live.held("low"), live.held("high"), live.reserved("a")) == ({"a": 1}, {"a": 3}, 4)
    assert "Preempted default/low." in live.history("high")[-1].message
    assert [(each.cause, each.message) for each in live.history("low")][1] == (
        "Preempted",
        "Preempted by default/high on a.",
    )


def test_room_is_nominated_while_the_victims_pods_end(live):
    live.join("a", 4)
    live.apply(binding("low", 2, 1, EQUAL), binding("mid", 2, 1, EQUAL, priority=1))
    live.listing("a", *running("low", 2), *running("mid", 2))
    live.apply(binding("high", 1, 2, **PREEMPTS), binding("thief", 1, 1, priority=20))
    assert (live.held("low"), live.held("mid"), live.held("high")) == ({"a": 0}, {"a": 2}, {})
    live.restart()
    live.listing("a", *running("low", 1), *running("mid", 2))
    assert (live.held("mid"), live.held("high"), live.held("thief")) == ({"a": 2}, {}, {})
    live.listing("a", *running("mid", 2))
    assert (live.held("low"), live.held("high"), live.held("thief")) == ({"a": 0}, {"a": 1}, {})
    assert live.binding("high").status.extensions.nomination is None


def test_a_nomination_times_out_and_takes_no_further_victim(live):
    live.restart(nomination_timeout_seconds=60)
    live.join("a", 2)
    live.apply(binding("low", 1, 1), binding("mid", 1, 1, priority=1))
    live.listing("a", *running("low", 1), *running("mid", 1))
    live.apply(binding("high", 1, 1, **PREEMPTS))
    assert (live.reserved("a"), live.held("low")) == (1, {"a": 0})
    live.wait(90)
    assert (live.reserved("a"), live.held("mid"), live.held("high")) == (0, {"a": 1}, {})


@pytest.mark.parametrize("seed", range(4))
def test_no_sequence_of_events_overbooks_a_cluster_or_leaks_a_reservation(live, seed):
    rng, sizes = random.Random(seed), {"a": (4, 4, 3), "b": (9,), "c": (2, 2, 2, 5)}
    pods, requests = {name: [] for name in sizes}, {}
    for name, nodes in sizes.items():
        live.join(name, *nodes)

    def wanted(name):
        return dict(live.sql("SELECT binding, replicas FROM placements WHERE cluster = :c", c=name))

    def collect(name):
        """Play the member: end the pods that are no longer wanted, and bind some of the missing ones."""
        counts, kept = wanted(name), []
        for pod in pods[name]:
            kept += [pod] * (sum(each[0] == pod[0] for each in kept) < counts.get(pod[0], 0))
        for workload, count in counts.items():
            for _ in range(rng.randint(0, count - sum(pod[0] == workload for pod in kept))):
                free = [size - sum(pod[2] for pod in kept if pod[1] == n) for n, size in enumerate(sizes[name])]
                if max(free) >= requests[workload]:
                    kept.append((workload, free.index(max(free)), requests[workload], True))
        pods[name] = kept
        live.listing(name, *kept, settle=rng.random() < 0.7)

    alive = {}
    for _ in range(45):
        workload, event = f"w{rng.randint(1, 9)}", rng.random()
        if event < 0.5:
            cpu = requests.setdefault(workload, rng.randint(1, 3))
            rules = alive.setdefault(
                workload,
                {"strategy": rng.choice([DUPLICATED, EQUAL, DYNAMIC, AGGREGATED]), **rng.choice([{}, {}, PREEMPTS])},
            )
            live.apply(binding(workload, rng.randint(0, 5), cpu, **rules), settle=rng.random() < 0.7)
        elif event < 0.62 and alive.pop(workload, None):
            live.delete("ResourceBinding", workload, settle=rng.random() < 0.7)
        elif event < 0.92:
            collect(rng.choice(list(sizes)))
        else:
            live.restart(downtime=1)
        for name, nodes in sizes.items():
            counts = wanted(name)
            present = {each: sum(pod[0] == each for pod in pods[name]) for each in requests}
            assert sum(max(counts.get(each, 0), present[each]) * cpu for each, cpu in requests.items()) <= sum(nodes)
            nominated = live.sql("SELECT count(*) FROM targets WHERE cluster = :c AND nominated > 0", c=name)[0][0]
            owed = sum(max(0, counts.get(each, 0) - present[each]) * cpu for each, cpu in requests.items())
            assert live.reserved(name) == owed or nominated
    for workload in alive:
        live.delete("ResourceBinding", workload)
    assert [live.reserved(name) for name in sizes] == [0, 0, 0]
    for name, nodes in sizes.items():
        live.listing(name)
        live.apply(binding(f"all-{name}", sum(nodes), 1, placement={"clusterAffinity": {"clusterNames": [name]}}))
        assert live.held(f"all-{name}") == {name: sum(nodes)}


def test_the_finished_part_of_a_job_is_not_placed_again(live):
    for name in "ab":
        live.join(name, 9, apis=["batch/v1/Job"])
    live.apply(binding("job", 4, 1, EQUAL, api="batch/v1/Job"))
    live.listing("a", finished=["job"])
    live.delete("Cluster", "a")
    assert live.held("job") == {"a": 2, "b": 2}


def test_a_request_that_outgrows_its_cluster_is_reported_until_there_is_room(live):
    live.apply(cluster("a", 4), binding("web", 4, 1))
    live.apply(binding("web", 4, 8))
    assert (live.held(), live.binding().condition("Overcommitted").reason) == ({"a": 4}, "RequestsExceedRoom")
    live.apply(cluster("a", 32))
    assert live.binding().condition("Overcommitted") is None


def test_bindings_that_lack_storage_are_retried_when_it_appears(live):
    def member(name, *classes):
        return cluster(name, 9, inventory={"storage": {"classes": [{"name": each} for each in classes]}})

    claims = {"volumeClaims": [{"name": "data", "size": "1Gi", "storageClassName": "fast"}]}
    two = {"spreadConstraints": [{"minGroups": 2}]}
    live.apply(
        member("a", "fast"),
        member("b"),
        binding("copy", 1, 1, extensions=claims),
        binding("web", 2, 1, EQUAL, placement=two, extensions=claims),
    )
    live.apply(member("b", "fast"))
    assert live.held("copy") == live.held() == {"a": 1, "b": 1}


def test_a_nominated_preemptor_that_is_scaled_up_preempts_only_the_difference(live):
    live.join("a", 4)
    live.apply(binding("low", 4, 1, EQUAL))
    live.listing("a", *running("low", 4))
    live.apply(binding("high", 2, 1, **PREEMPTS))
    live.apply(binding("high", 3, 1, **PREEMPTS))
    assert (live.held("low"), live.reserved("a")) == ({"a": 1}, 3)


def test_a_stored_reservation_keeps_away_from_its_running_pods(live):
    apart = {"pods": [{"antiAffinityTopologyKeys": ["kubernetes.io/hostname"]}]}
    live.join("a", 6, 2)
    live.apply(binding("web", 2, 2, EQUAL, extensions=apart))
    live.listing("a", *running("web", 1, cpu=2))
    live.restart()
    live.apply(binding("large", 1, 4, EQUAL))
    assert live.held("large") == {"a": 1}
