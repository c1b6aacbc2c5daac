"""A Divided Job's completions are divided once, and every one of them always has a cluster to run on."""

import pytest

from placement.service import maintenance
from tests.builders import DUPLICATED, binding, cluster, weights

JOBS = {"apis": ["batch/v1/Job"]}


def job(parallelism=3, strategy=None, completions=10):
    strategy = strategy or weights(a=2, b=1, c=1)
    return binding("job", parallelism, 1, strategy, api="batch/v1/Job", extensions={"completions": completions})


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
    assert placed.held("job") == {"a": 2, "b": 1}
    assert "only a new cluster can take over" in placed.binding("job").condition("EvictionBlocked").message
    placed.apply(cluster("c", 9, **JOBS))
    assert (placed.held("job"), shares(placed)) == ({"a": 2, "c": 1}, {"a": 7, "b": 3, "c": 3})
    placed.wait(630)
    assert shares(placed) == {"a": 7, "c": 3}


@pytest.mark.parametrize("before", [job(completions=None), job(strategy=DUPLICATED)], ids=["unknown", "duplicated"])
def test_a_job_that_runs_undivided_gets_no_shares(live, before):
    live.apply(cluster("a", 9, **JOBS), cluster("b", 9, **JOBS), before)
    live.apply(job())
    assert (live.held("job"), shares(live)) == ({"a": 2, "b": 1}, {})


@pytest.mark.parametrize("edited", [job(completions=20), job(strategy=DUPLICATED)], ids=["more", "duplicated"])
def test_an_edit_that_would_change_the_shares_is_told_that_they_stay(placed, edited):
    assert "keeps the completions" not in placed.binding("job").condition("Scheduled").message
    placed.apply(edited)
    assert shares(placed) == {"a": 7, "b": 3}
    assert "keeps the completions" in placed.binding("job").condition("Scheduled").message


def test_with_fewer_replicas_than_clusters_the_other_shares_wait(placed):
    placed.apply(cluster("c", 9, **JOBS))
    for parallelism, held in [(1, {"a": 1, "b": 0}), (0, {"a": 0, "b": 0}), (1, {"a": 1, "b": 0})]:
        placed.apply(job(parallelism))
        assert (placed.held("job"), shares(placed)) == (held, {"a": 7, "b": 3})
    assert "completions of b wait" in placed.binding("job").condition("Shortfall").message
    placed.apply(job(3))
    assert (placed.held("job"), placed.binding("job").condition("Shortfall")) == ({"a": 2, "b": 1}, None)


def test_a_share_that_is_too_small_for_all_its_heirs_still_moves(live):
    live.apply(cluster("a", 9, **JOBS), cluster("b", 9, **JOBS), job(6, weights(a=1, b=1, c=1, d=1), completions=2))
    live.apply(cluster("c", 9, **JOBS), cluster("d", 9, **JOBS))
    maintenance.set_maintenance(live.store, live.settings, ["b"], "Draining", "operator")
    live.wait(630)
    assert ("b" in live.held("job"), sum(shares(live).values())) == (False, 2)
