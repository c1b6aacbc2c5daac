"""The life of a set of components on joined clusters."""

from placement.service import maintenance
from tests.builders import EQUAL, binding, component, component_set, groups

A_THEN_B = {"clusterAffinities": groups("a", "b")}
PREEMPTS = {"priority": 9, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}
HEAD, WORKERS = ("web", 0, 1, True), [("web", 1, 4, True), ("web", 2, 4, True)]


def web(workers=2, **fields):
    return component_set("web", component("head", 1, 1), component("worker", workers, 4), **fields)


def test_its_reservation_ends_as_its_pods_are_seen(live):
    live.join("a", 4, 4, 4)
    live.apply(web())
    reserved = [live.reserved("a")]
    for pods in ([HEAD], [HEAD, WORKERS[0]], [HEAD, *WORKERS]):
        live.listing("a", *pods)
        reserved.append(live.reserved("a"))
    assert reserved == [9, 8, 4, 0]


def test_a_grown_component_reserves_more_and_is_overcommitted_until_it_fits(live):
    live.join("a", 4, 4, 4, 4)
    live.apply(web())
    live.listing("a", HEAD, *WORKERS, ("other", 3, 1, True))
    live.apply(web(workers=3))
    assert (live.held(), live.reserved("a")) == ({"a": 1}, 4)
    assert live.binding().condition("Overcommitted")
    live.apply(web())
    assert (live.reserved("a"), live.binding().condition("Overcommitted")) == (0, None)


def test_a_waiting_set_is_placed_once_the_nodes_have_room_for_all_of_it(live):
    live.join("a", 4, 4, 4)
    live.listing("a", ("other", 0, 1, True), ("other", 1, 1, True))
    live.apply(web())
    assert "component worker: 1 of 2 pods fit" in live.binding().condition("Scheduled").message
    live.listing("a")
    live.wait(60)
    assert live.held() == {"a": 1}


def test_the_old_set_drains_until_every_pod_of_the_new_one_is_ready(live):
    for name in "ab":
        live.join(name, 4, 4, 4)
    live.apply(web(placement=A_THEN_B))
    live.listing("a", HEAD, *WORKERS)
    maintenance.set_maintenance(live.store, live.settings, ["a"], "Draining", "operator")
    live.settle()
    starting_head, further_worker = ("web", 0, 1, False), ("web", 0, 3, True)
    for pods in (WORKERS, [starting_head, further_worker, *WORKERS]):
        live.listing("b", *pods)
        assert (live.held(), live.draining()) == ({"b": 1}, ["a"])
    live.listing("b", HEAD, *WORKERS)
    assert live.draining() == []


def test_one_pod_that_stays_pending_moves_the_whole_set(live):
    for name in "ab":
        live.join(name, 4, 4, 4)
    live.apply(web(placement=A_THEN_B, failover={"application": {"decisionConditions": {"tolerationSeconds": 30}}}))
    for _ in range(3):
        live.listing("a", HEAD, WORKERS[0], ("web", None, 4, False))
        live.wait(20)
    assert live.held() == {"b": 1}


def test_a_preempted_set_goes_whole_and_its_room_is_awaited_until_its_pods_have_ended(live):
    live.join("a", 4, 4, 4)
    live.apply(web())
    live.listing("a", HEAD, *WORKERS)
    live.apply(binding("small", 1, 1, EQUAL, priority=1))
    small = ("small", 0, 1, True)
    live.listing("a", HEAD, *WORKERS, small)
    live.apply(binding("urgent", 2, 4, EQUAL, **PREEMPTS))
    assert (live.held(), live.held("urgent")) == ({"a": 0}, {})
    live.listing("a", WORKERS[1], small)
    live.wait(60)
    live.listing("a", small)
    live.wait(60)
    assert (live.held(), live.held("urgent"), live.held("small")) == ({"a": 0}, {"a": 2}, {"a": 1})


def test_a_set_that_preempts_keeps_its_room_while_the_victims_end(live):
    live.join("a", 4, 4, 4)
    live.apply(binding("low", 3, 4, EQUAL))
    low = [("low", index, 4, True) for index in range(3)]
    live.listing("a", *low)
    live.apply(web(**PREEMPTS))
    assert (live.held(), live.held("low")) == ({}, {"a": 0})
    live.listing("a", low[0])
    live.apply(binding("late", 1, 4, EQUAL))
    live.listing("a")
    live.wait(60)
    assert (live.held(), live.held("late")) == ({"a": 1}, {})
