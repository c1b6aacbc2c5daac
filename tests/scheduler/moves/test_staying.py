"""What must not move stays, and a scale-down always applies."""

import pytest

from placement.model.meta import Key
from placement.service import objects
from placement.service.overwriting import overwrite
from tests.builders import AGGREGATED, DUPLICATED, EQUAL, attached, binding, needing, on_only, weights

PROD = {"labels": {"env": "prod"}}


def job(api="batch/v1/Job", **fields):
    return binding("job", 2, 1, AGGREGATED, api=api, **fields)


def never(**fields):
    return binding("web", 4, 1, **{"strategy": EQUAL, "match": {"env": "prod"}} | fields, extensions={"move": "Never"})


@pytest.mark.parametrize(
    "move",
    [
        lambda world: world.maintain("a"),
        lambda world: world.reschedule("web"),
        lambda world: world.relabel("a", env="dev"),
        lambda world: world.live.apply(never(strategy=weights(a=1, b=9))),
        lambda world: world.live.apply(never(placement=on_only("b"))),
    ],
    ids=["drain", "reschedule", "label", "weights", "affinity"],
)
def test_move_never_keeps_the_targets_through_every_voluntary_move(world, move):
    world.join({"a": PROD}, a=9)
    world.run(never())
    world.join({"b": PROD}, b=9)
    move(world)
    assert world.listed() == {"a": 4}


def test_move_never_blocks_a_drain_and_says_so_but_not_a_failover(world):
    world.join({"a": PROD}, a=9)
    world.run(never(failover={"cluster": {}}))
    world.join({"b": PROD}, b=9)
    world.maintain("a")
    assert world.remaining("a") == {"web": (True, "Cannot leave a: spec.extensions.move is Never, so it stays on a.")}
    world.live.probe("a", "ClusterNotReachable")
    world.live.wait(270)
    world.report("b")
    world.live.wait(30)
    assert world.live.held() == {"b": 4}


def test_a_running_job_finishes_where_it_is_and_then_blocks_nothing(world):
    world.join(a=9)
    world.run(job(**needing("input")), attached("input"))
    world.join(b=99)
    world.maintain("a")
    world.reschedule("job")
    assert world.remaining("a")["job"] == (False, "waiting for its Job to finish")

    world.ready["a"]["job"] = 0  # Between two attempts.
    world.report("a")
    world.reschedule("job")
    assert world.listed("job") == {"a": 2}

    world.finish("a", "job")
    assert world.remaining("a") == {}
    world.reschedule("job")
    objects.delete(world.live.store, [("Cluster", Key("", "a"))], "tester")
    world.live.apply(job(**needing("input")), attached("input"))
    assert world.listed("job") == {"a": 2}
    assert world.condition("Finished", "job")


@pytest.mark.parametrize("has_finished", [True, False])
def test_a_job_whose_binding_was_deleted_is_not_started_again_by_the_next_apply(world, has_finished):
    world.join(a=9)
    world.run(job())
    world.join(b=99)
    if has_finished:
        world.finish("a", "job")
    world.maintain("a")
    world.live.delete("ResourceBinding", "job")
    world.live.apply(job())
    assert world.listed("job") == {"a": 2}
    assert bool(world.condition("Finished", "job")) == has_finished


def test_a_job_that_has_not_begun_moves_and_is_never_listed_twice(world):
    world.join(a=9)
    world.live.apply(job())
    world.join(b=9)
    world.maintain("a")
    assert world.listed("job") == {"b": 2}


def test_move_allowed_restarts_a_running_job_and_lets_a_reschedule_run_a_finished_one_again(world):
    world.join(a=9)
    world.run(job(extensions={"move": "Allowed"}))
    world.join(b=9)
    world.maintain("a")
    world.converge()
    assert world.listed("job") == {"b": 2}
    world.finish("b", "job")
    world.join(c=99)
    world.reschedule("job")
    assert (world.listed("job"), world.condition("Finished", "job")) == ({"c": 2}, None)


def test_a_kind_of_job_whose_end_cannot_be_seen_stays_once_it_has_run(world):
    world.join(a=9)
    world.run(job("kubeflow.org/v1/PyTorchJob"))
    world.join(b=9)
    world.maintain("a")
    assert world.remaining("a") == {"job": (False, "waiting for its Job to finish")}
    world.ready["a"]["job"] = 0
    world.report("a")
    ((blocked, why),) = world.remaining("a").values()
    assert blocked
    assert "it has run on a, and may have finished" in why


def test_a_cron_job_is_swapped_in_one_write_between_two_runs(world):
    world.join(a=9)
    world.run(job("batch/v1/CronJob"))
    world.join(b=9)
    world.maintain("a")
    assert world.listed("job") == {"a": 2}
    world.ready["a"]["job"] = 0
    world.report("a")
    assert world.listed("job") == {"b": 2}
    assert world.live.sql("SELECT 1 FROM revision_log WHERE document LIKE '%fromCluster%'") == []


@pytest.mark.parametrize("suspension", [{"dispatching": True}, {"dispatchingOnClusters": {"clusterNames": ["a"]}}])
def test_a_cluster_whose_dispatching_is_suspended_is_not_dropped(world, suspension):
    world.join(a=9, b=9)
    world.run(binding("web", 4, 1, weights(a=1, b=3), suspension=suspension))
    world.maintain("a")
    assert world.remaining("a") == {"web": (True, "dispatching to it is suspended")}
    world.live.apply(binding("web", 1, 1, weights(a=1, b=3), suspension=suspension))
    assert "a" in world.listed()
    assert sum(world.listed().values()) == 1
    world.converge()

    world.live.apply(binding("web", 1, 1, weights(a=1, b=3)))
    world.converge()
    assert world.listed() == {"b": 1}


def test_a_draining_target_stays_while_dispatching_to_it_is_suspended(world):
    world.join(a=9)
    world.run(binding("web", 2, 1, EQUAL))
    world.join(b=9)
    world.maintain("a")
    world.live.apply(binding("web", 2, 1, EQUAL, suspension={"dispatchingOnClusters": {"clusterNames": ["a"]}}))
    world.converge()
    assert world.listed() == {"a": 2, "b": 2}


@pytest.mark.parametrize(
    ("strategy", "replicas", "expected"),
    [
        (EQUAL, 2, {"a": 1, "b": 1}),
        (EQUAL, 0, {"a": 0, "b": 0}),
        (DUPLICATED, 2, {"a": 2, "b": 2}),
        (DUPLICATED, 0, {"a": 0, "b": 0}),
    ],
)
def test_a_scale_down_applies_to_a_binding_that_cannot_be_placed(world, strategy, replicas, expected):
    world.join(a=9, b=9)
    world.run(binding("web", 6, 1, strategy))
    world.live.apply(binding("web", replicas, 1, strategy, placement=on_only("nowhere")))
    assert world.listed() == expected
    assert world.live.binding().condition("Scheduled").reason == "NoClusterFit"


def test_such_a_scale_down_keeps_the_replicas_that_serve(world):
    world.join(a=9, b=9, c=9)
    world.run(binding("web", 9, 1, EQUAL))
    world.live.probe("a", "ClusterNotReachable")
    world.live.delete("Cluster", "b", settle=False)
    world.live.apply(binding("web", 4, 1, EQUAL, placement=on_only("nowhere")))
    assert world.listed() == {"a": 1, "c": 3}


def test_it_stays_listed_there_at_a_scale_to_zero_too(world):
    world.join(a=9)
    world.run(binding("web", 2, 1, EQUAL))
    world.join(b=9)
    world.maintain("a")
    world.live.apply(binding("web", 0, 1, EQUAL, suspension={"dispatchingOnClusters": {"clusterNames": ["a"]}}))
    assert world.listed() == {"a": 0, "b": 0}


@pytest.mark.parametrize(
    ("api", "extensions"), [("batch/v1/Job", {}), (None, {"move": "Never"}), (None, {"holdsData": True})], ids=str
)
def test_an_edit_does_not_pass_for_the_scale_down_that_comes_with_it(world, api, extensions):
    world.join(a=9, b=9)
    world.run(binding("web", 4, 1, EQUAL, api=api, extensions=extensions))
    world.live.apply(binding("web", 2, 1, EQUAL, api=api, extensions=extensions, placement=on_only("b")))
    assert world.listed() == {"a": 1, "b": 1}


def test_a_finished_duplicated_job_is_found_again_too(world):
    world.join(a=9)
    world.run(binding("job", 1, 1, api="batch/v1/Job"))
    world.finish("a", "job")
    world.join(b=9)
    world.live.delete("ResourceBinding", "job")
    world.live.apply(binding("job", 1, 1, api="batch/v1/Job"))
    assert world.listed("job") == {"a": 1}


def test_a_job_that_has_finished_in_part_is_found_again_with_its_shares(world):
    halves = binding("job", 4, 1, EQUAL, api="batch/v1/Job", extensions={"completions": 10})
    world.join(a=9, b=9)
    world.run(halves)
    world.finish("a", "job")
    world.live.delete("ResourceBinding", "job")
    world.live.apply(halves)
    assert world.live.sql("SELECT replicas, completions FROM placements") == [(2, 5), (2, 5)]


def test_a_job_stays_while_it_is_not_known_whether_it_has_begun(world):
    world.join(a=9)
    world.live.apply(job())
    world.live.wait(330)
    world.join(b=9)
    world.maintain("a")
    assert "it is not known whether its Job has begun on a" in world.condition("EvictionBlocked", "job")
    world.report("a")
    assert world.listed("job") == {"b": 2}


def test_a_pending_pod_does_not_let_a_drain_restart_the_running_ones(world):
    failing_over = {"application": {"decisionConditions": {"tolerationSeconds": 60}}}
    world.join(a=3)
    world.live.kinds["job"] = ("batch", "Job")
    world.live.apply(binding("job", 4, 1, AGGREGATED, api="batch/v1/Job", on={"a": 4}, failover=failing_over))
    world.live.listing("a", *[("job", 0, 1, True)] * 3, ("job", None, 1, False))
    world.live.wait(120)
    world.join(b=9)
    world.reschedule("job")
    world.maintain("a")
    assert world.live.held("job") == {"a": 3, "b": 1}


@pytest.mark.parametrize(
    "fields", [{"extensions": {"holdsData": True}}, {"suspension": {"dispatching": True}}], ids=str
)
def test_overwriting_keeps_such_a_target_though_it_has_no_pod_just_now(world, fields):
    world.join(a=9, b=9)
    world.run(binding("web", 2, 1, EQUAL, **fields))
    world.ready["a"]["web"] = 0
    world.report("a")
    overwrite(world.live.store, world.live.settings, "tester")
    assert world.listed() == {"a": 1, "b": 1}
