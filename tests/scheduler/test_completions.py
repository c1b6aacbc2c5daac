"""A Divided Job's completions are divided once, and every one of them always has a cluster to run on."""

import pytest

from placement.service import maintenance
from tests.builders import DUPLICATED, binding, cluster, weights

JOBS = {"apis": ["batch/v1/Job"]}


def job(parallelism=3, strategy=None):
    strategy = strategy or weights(a=2, b=1, c=1)
    return binding("job", parallelism, 1, strategy, api="batch/v1/Job", extensions={"completions": 10})


def shares(live):
    return {share.cluster: share.completions for share in live.binding("job").status.extensions.completions}


@pytest.fixture
def placed(live):
    live.apply(cluster("a", 9, **JOBS), cluster("b", 9, **JOBS), job())
    return live


def test_completions_are_divided_as_the_replicas_are(placed):
    assert (placed.held("job"), shares(placed)) == ({"a": 2, "b": 1}, {"a": 7, "b": 3})


def test_a_duplicated_job_keeps_its_own(live):
    live.apply(cluster("a", 9, **JOBS), job(strategy=DUPLICATED))
    assert shares(live) == {}


def test_scaling_and_a_new_cluster_change_no_share(placed):
    placed.apply(cluster("c", 9, **JOBS), job(8))
    assert (sum(placed.held("job").values()), sorted(placed.held("job")), shares(placed)) == (
        8,
        ["a", "b"],
        {"a": 7, "b": 3},
    )


def test_the_share_of_a_drained_cluster_goes_only_to_a_new_one(placed):
    maintenance.set_maintenance(placed.store, placed.settings, ["b"], "Draining", "operator")
    placed.settle()
    assert (placed.held("job"), placed.binding("job").condition("EvictionBlocked").status) == ({"a": 2, "b": 1}, "True")
    placed.apply(cluster("c", 9, **JOBS))
    assert (placed.held("job"), shares(placed)) == ({"a": 2, "c": 1}, {"a": 7, "b": 3, "c": 3})
    placed.wait(630)
    assert shares(placed) == {"a": 7, "c": 3}
