"""The view `drift`, and the comparison that the command makes from it."""

import pytest

from placement.model import jobs
from placement.service import maintenance, running_targets
from placement.service.drift import compare
from tests.builders import DUPLICATED, EQUAL, binding, cluster, component, component_set, on_only
from tests.support.seeing import FINISHED, KINDS, join, lose_sight_of, pods, see


def workload(kind="Deployment", name="web", **fields):
    return binding(name, 4, 1, EQUAL, api=KINDS.get(kind, kind), placement=on_only("a", "b"), **fields)


def a_set(kind):
    parts = component("head", 1, 1), component("worker", 4, 1)
    return component_set("web", *parts, strategy=DUPLICATED, api=KINDS[kind], placement=on_only("a", "b"))


def differences(live):
    """By cluster, once the command's rows have proved to be the view's."""
    in_view = live.sql("SELECT cluster, difference, replicas, pods FROM drift ORDER BY namespace, binding, cluster")
    rows = compare(live.store, live.settings).rows
    assert [(row.cluster, row.difference, row.replicas, row.pods) for row in rows] == in_view
    return {name: difference for name, difference, *_ in in_view}


AUTOSCALED = workload(extensions={"autoscaled": True})
CASES = {
    "all as recorded": (workload(), (2, 2, 0), {}),
    "moved away": (workload(), (0, 3, 1), {"a": "NoPods", "b": "MorePods", "c": "NoTarget"}),
    "scaled down": (workload(), (1, 2, 0), {"a": "FewerPods"}),
    "not deployed": (workload(), (0, 0, 0), {"a": "NoPods", "b": "NoPods"}),
    "pending pods count, and ending ones do not": (workload(), (pods(1, unbound=1), 2, pods(0, ending=2)), {}),
    "autoscaled, at any size": (AUTOSCALED, (10, 1, 0), {}),
    "autoscaled, and moved": (AUTOSCALED, (0, 9, 9), {"a": "NoPods", "c": "NoTarget"}),
    "a set": (a_set("RayCluster"), (5, 7, 0), {}),
    "a set that moved": (a_set("RayCluster"), (0, 5, 5), {"a": "NoPods", "c": "NoTarget"}),
    "a set that may have finished": (a_set("PyTorchJob"), (0, 5, 0), {}),
    "a Job near its end": (workload("Job"), (1, FINISHED, FINISHED), {}),
    "a Job that moved": (workload("Job"), (0, 4, 0), {"a": "NoPods", "b": "MorePods"}),
    "a CronJob": (workload("CronJob"), (0, 6, 0), {}),
    "a CronJob that runs elsewhere": (workload("CronJob"), (0, 0, 1), {"c": "NoTarget"}),
    "a kind that is not traced": (workload("Widget"), (0, 0, 0), {}),
    "a kind that proves to be traced": (workload("Widget"), (0, 1, 0), {"a": "NoPods"}),
    "a plain resource": (binding("web", placement=on_only("a", "b")), (0, 0, 0), {}),
    "a DaemonSet": (binding("web", api=KINDS["DaemonSet"], placement=on_only("a", "b")), (9, 0, 3), {"c": "NoTarget"}),
}


@pytest.mark.parametrize(("placed", "found", "expected"), CASES.values(), ids=CASES)
def test_only_real_differences_are_listed(live, placed, found, expected):
    join(live, "abc")
    live.apply(placed)
    assert live.held().keys() == {"a", "b"}
    see(live, placed, **dict(zip("abc", found, strict=True)))
    assert differences(live) == expected


def test_a_job_that_was_deleted_after_it_finished_is_no_difference(live):
    join(live, "ab")
    live.apply(workload("Job"))
    see(live, workload("Job"), a=FINISHED, b=FINISHED)
    see(live, a=0, b=0)
    assert differences(live) == {}


def test_a_target_that_is_being_left_counts_as_recorded(live):
    join(live, "ab")
    live.apply(workload())
    see(live, workload(), a=2, b=2)
    maintenance.set_maintenance(live.store, live.settings, ["a"], "Draining", "ann")
    live.settle()
    see(live, workload(), b=pods(2, unbound=2))
    assert (live.binding().listed, differences(live)) == ({"a": 2, "b": 4}, {})


def test_a_declared_cluster_is_not_compared(live):
    live.apply(cluster("a", 9), cluster("b", 9), workload())
    assert (live.held(), differences(live)) == ({"a": 2, "b": 2}, {})


def test_stale_figures_give_no_verdict(live):
    join(live, "abc")
    live.apply(workload())
    see(live, workload(), a=2, b=1)
    lose_sight_of(live, "b")
    lose_sight_of(live, "c")
    comparison = compare(live.store, live.settings)
    assert (differences(live), comparison.stale, comparison.differs) == ({"b": "Unknown"}, {"b", "c"}, False)


def test_figures_that_nothing_has_renewed_are_stale(live):
    join(live, "ab")
    live.clock.advance(live.settings.capacity_max_age_seconds + 1)
    see(live, a=0)
    assert compare(live.store, live.settings).stale == {"b"}


def test_an_annotation_cannot_pass_for_an_autoscaler(live):
    join(live, "ab")
    web = workload()
    live.apply(web.replace(metadata=web.metadata.replace(annotations={"note": '{"autoscaled":true}'})))
    see(live, web, a=3, b=2)
    assert differences(live) == {"a": "MorePods"}


@pytest.mark.parametrize(
    ("kinds", "found", "expected"),
    [
        (running_targets._ONE_POD_A_REPLICA, {"a": 0, "b": 1}, {"NoPods", "FewerPods"}),
        (jobs._RUN_ONCE - {("batch", "Job")}, {"a": 0, "b": 1}, set()),
        (jobs._RUN_ON_A_SCHEDULE, {"a": 0, "b": 9}, set()),
    ],
)
def test_the_view_knows_the_kinds_that_the_code_does(live, kinds, found, expected):
    join(live, "ab")
    apis = [f"{group}/v1/{kind}".lstrip("/") for group, kind in sorted(kinds)]
    placed = [workload(api, f"w{index}", on={"a": 2, "b": 2}) for index, api in enumerate(apis)]
    live.apply(*placed, settle=False)
    see(live, *placed, **found)
    rows = live.sql("SELECT binding, difference FROM drift")
    assert set(rows) == {(each.key.name, difference) for each in placed for difference in expected}
