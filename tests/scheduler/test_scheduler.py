import pytest
from sqlalchemy import text

from placement import metrics
from placement.backends.sql import committing, view
from placement.model.meta import Key
from placement.service import maintenance, objects
from placement.service.preview import Preview
from placement.service.scheduling import StoredScheduler
from placement.store import bindings
from tests.builders import DUPLICATED, DYNAMIC, EQUAL, binding, cluster, on_only, spread
from tests.support.live import running

PROD = {"env": "prod"}


def decisions():
    return sum(sample.value for sample in metrics.DECISIONS.collect()[0].samples if sample.name.endswith("_total"))


def test_a_result_has_its_targets_condition_and_history(live):
    live.apply(cluster("a", 9), cluster("b", 9), binding("web", 4, 1, EQUAL))
    placed = live.binding()
    assert placed.spec.held == {"a": 2, "b": 2}
    assert (placed.metadata.generation, placed.status.scheduler_observed_generation) == (1, 1)
    assert (placed.condition("Scheduled").observed_generation, placed.status.last_scheduled_time) == (1, live.clock())
    live.apply(binding("web", 6, 1, EQUAL))
    assert [(each.cause, each.actor, each.after) for each in live.history()] == [
        ("Created", "tester", {"a": 2, "b": 2}),
        ("Edited", "tester", {"a": 3, "b": 3}),
    ]


def test_bindings_with_many_targets_are_loaded_a_few_at_a_time(live, monkeypatch):
    live.apply(*(cluster(f"c{index}") for index in range(20)), *(binding(f"map{index}") for index in range(90)))
    loaded, states = [], bindings.states
    monkeypatch.setattr(bindings, "states", lambda tx, keys: loaded.append(len(keys)) or states(tx, keys))
    monkeypatch.setattr(view, "_MOST_TARGETS", 400)
    live.apply(cluster("newcomer"))
    assert max(loaded) == 20
    assert live.sql("SELECT count(*) FROM placements WHERE cluster = 'newcomer'") == [(90,)]


def test_an_unchanged_result_writes_nothing(live):
    live.apply(cluster("a", 2), binding("web", 2, 1), binding("big", 9, 1))
    revision = live.revision
    live.restart(downtime=5)
    live.wait(60)
    assert live.revision == revision


def test_a_reschedule_divides_anew_once(live):
    live.apply(cluster("a", 9), binding("web", 4, 1, EQUAL))
    live.apply(cluster("b", 9))
    assert live.held() == {"a": 4}
    maintenance.reschedule(live.store, live.settings, [Key("default", "web")], "tester")
    live.settle()
    assert (live.held(), live.binding().fresh, live.history()[-1].cause) == ({"a": 2, "b": 2}, False, "Rescheduled")


def test_duplicated_and_plain_bindings_extend_and_divided_ones_stay(live):
    one = {"spreadConstraints": [spread("cluster", 1, 1)]}
    live.apply(
        cluster("a", 9),
        binding("copy", 1, 1),
        binding("config"),
        binding("split", 2, 1, EQUAL),
        binding("one", placement=one),
    )
    live.apply(cluster("b", 9))
    assert [sorted(live.held(name)) for name in ("copy", "config", "split", "one")] == [
        ["a", "b"],
        ["a", "b"],
        ["a"],
        ["a"],
    ]


@pytest.mark.parametrize("offline", [False, True])
def test_when_a_target_stops_qualifying_only_its_replicas_move(live, offline):
    live.apply(*(cluster(name, 9, labels=PROD) for name in "ab"), binding("web", 4, 1, DYNAMIC, match=PROD))
    live.apply(cluster("c", 99, labels=PROD), cluster("b", 9), settle=False)
    if offline:
        live.restart(downtime=10_000)
    live.settle()
    assert live.held() == {"a": 2, "c": 2}
    assert (live.history()[-1].cause, live.history()[-1].actor) == ("ClusterEdited", "tester")


def test_a_deleted_clusters_replicas_move_or_wait_for_a_destination(live):
    live.apply(cluster("a", 9), binding("web", 2, 1, EQUAL))
    live.delete("Cluster", "a")
    assert (live.held(), live.binding().condition("Scheduled").reason) == ({"a": 2}, "NoClusterFit")
    live.apply(cluster("b", 9))
    assert (live.held(), live.draining()) == ({"b": 2}, [])


def test_an_api_that_goes_missing_removes_a_target_only_once_discovery_is_complete(live):
    live.apply(cluster("a"), cluster("b"), binding("web"))
    live.apply(cluster("b", apis=[], complete=False), binding("new"))
    assert (sorted(live.held()), sorted(live.held("new"))) == (["a", "b"], ["a"])
    live.apply(cluster("b", apis=[]))
    assert (sorted(live.held()), live.draining()) == (["a"], [])


def test_a_change_touches_only_the_bindings_that_it_concerns(live):
    fleet = cluster("a", 4, labels=PROD), cluster("b", 4)
    live.apply(
        *fleet, binding("web", 1, 1, match=PROD), binding("big", 9, 1, match=PROD), binding("lost", match={"env": "x"})
    )
    before = decisions()
    live.apply(cluster("a", 4, labels={**PROD, "team": "x"}), cluster("b", 400))
    live.apply(cluster("a", 4, 1, labels=PROD))
    live.wait(120)
    assert decisions() == before
    live.apply(cluster("a", 40, labels=PROD))
    assert (decisions() - before, live.held("big")) == (1, {"a": 9})


def test_a_binding_that_waits_for_its_group_is_retried_when_a_member_goes(live):
    apart = {"workloadAffinityGroups": {"antiAffinityGroup": "g"}}
    live.apply(cluster("a"), binding("first", **apart), binding("second", **apart))
    assert live.held("second") == {}
    live.delete("ResourceBinding", "first")
    assert live.held("second") == {"a": 0}


def test_a_result_for_a_binding_that_was_edited_meanwhile_is_redone(live, meanwhile):
    live.apply(cluster("a", 4))
    meanwhile(lambda: live.apply(binding("web", 1, 1), settle=False))
    live.apply(binding("web", 4, 1), binding("other", 3, 1))
    assert ([each.after for each in live.history()], live.held("other")) == ([{"a": 1}], {"a": 3})


def test_room_that_a_discarded_result_gave_up_is_not_used(live, meanwhile):
    live.apply(cluster("a", 4), binding("web", 4, 1))
    meanwhile(lambda: live.apply(binding("web", 4, 1), settle=False))
    live.apply(binding("web", 1, 1), binding("other", 3, 1))
    assert (live.held(), live.held("other"), live.reserved("a")) == ({"a": 4}, {}, 4)


def test_nothing_lands_on_a_cluster_that_was_cordoned_meanwhile(live, meanwhile):
    live.apply(cluster("a"), cluster("b"))
    meanwhile(lambda: maintenance.set_maintenance(live.store, live.settings, ["b"], "Cordoned", "tester"))
    live.apply(binding("web", 1, 1, DUPLICATED))
    assert live.held() == {"a": 1}


def test_a_scheduler_that_was_replaced_commits_nothing(live, meanwhile):
    live.apply(cluster("a", 1))
    rival = StoredScheduler(live.store, live.settings, "rival")
    assert not rival.step()

    def take_over():
        live.clock.advance(61)
        live.apply(binding("urgent", 1, 1, priority=9), settle=False)
        rival.settle()
        rival.close()

    meanwhile(take_over)
    live.apply(binding("web", 1, 1))
    assert (live.held("urgent"), live.held(), live.reserved("a")) == ({"a": 1}, {}, 1)


def test_a_binding_that_cannot_be_read_stalls_no_other(live):
    live.apply(cluster("a"), *(binding(name) for name in ("first", "poison", "last")), settle=False)
    with live.store.write() as tx:
        tx.execute(text("UPDATE bindings SET document = '{}' WHERE name = 'poison'"))
    live.settle()
    assert live.held("first") == live.held("last") == {"a": 0}
    assert live.sql("SELECT binding, reason FROM unscheduled_bindings") == [("poison", "SchedulerError")]


def test_a_batch_that_cannot_be_written_is_retried_one_by_one(live, monkeypatch):
    commit = committing.commit

    def failing(tx, snapshot, batch):
        if any(planned.queued.key.name == "poison" for planned in batch):
            raise OverflowError
        return commit(tx, snapshot, batch)

    monkeypatch.setattr(committing, "commit", failing)
    live.apply(cluster("a", 2), *(binding(name, 1, 1) for name in ("first", "poison", "last")))
    assert [live.held(name) for name in ("first", "poison", "last")] == [{"a": 1}, {}, {"a": 1}]


def test_a_preview_counts_reservations_and_leaves_none(live):
    preview = Preview(live.store, live.settings)
    live.apply(cluster("a", 4), binding("web", 3, 1))
    revision = live.revision
    assert [preview.decide(binding("new", replicas, 1)).reason for replicas in (1, 1, 2)] == [
        "Success",
        "Success",
        "Unschedulable",
    ]
    assert preview.decide(binding("web", 4, 1)).binding.spec.held == {"a": 4}
    assert preview.explain(Key("default", "web")).clusters[0].room == 4
    assert live.revision == revision
    live.delete("ResourceBinding", "web")
    assert preview.decide(binding("new", 4, 1)).reason == "Success"


def test_importing_a_target_on_an_unregistered_cluster_is_warned_of(live):
    written = objects.apply(live.store, live.settings, [cluster("a"), binding("web", on={"a": 0, "b": 0})], "tester")
    assert written[1].warnings == ("spec.clusters: b is not registered, so it counts as a deleted cluster",)


def test_a_binding_is_retried_when_the_full_cluster_that_held_it_up_goes(live):
    minimum = {"replicaLimits": [{"targetCluster": {"clusterNames": ["b"]}, "minReplicas": 1}]}
    live.apply(cluster("a", 9), cluster("b", 1, 1), binding("web", 2, 1, EQUAL, extensions=minimum))
    assert live.held() == {}
    live.delete("Cluster", "b")
    assert live.held() == {"a": 2}


def test_a_cluster_that_cannot_be_read_loses_no_target_and_gets_none(live):
    live.apply(cluster("a", 9, labels=PROD), cluster("b", 9, labels=PROD), binding("web", 4, 1, EQUAL, match=PROD))
    with live.store.write() as tx:
        for table in ("clusters", "followed_clusters"):
            tx.execute(text(f"UPDATE {table} SET document = 'damaged' WHERE name = 'a'"))
    live.restart()
    live.apply(binding("new", 2, 1, EQUAL, match=PROD))
    assert (live.held(), live.draining(), live.held("new")) == ({"a": 2, "b": 2}, [], {"b": 2})
    assert "a cannot be read" in live.binding().condition("Scheduled").message
    live.apply(cluster("a", 9, labels=PROD))
    assert (live.held(), live.binding().condition("Scheduled").reason) == ({"a": 2, "b": 2}, "Success")


def test_a_plan_does_not_put_back_a_reservation_that_ended_meanwhile(live, meanwhile):
    live.join("a", 9)
    live.apply(binding("web", 2, 1))
    meanwhile(lambda: live.listing("a", *running("web", 2), settle=False))
    live.apply(binding("web", 3, 1))
    assert live.reserved("a") == 1


def test_a_binding_that_lost_room_to_a_discarded_result_gets_it(live, meanwhile):
    live.apply(cluster("a", 4))
    meanwhile(lambda: live.delete("ResourceBinding", "web", settle=False))
    live.apply(binding("web", 4, 1), binding("other", 3, 1))
    assert live.held("other") == {"a": 3}


@pytest.mark.parametrize(("late_one_answers", "placed"), [(True, {"a": 3, "b": 3}), (False, {"b": 6})])
def test_a_new_binding_waits_a_moment_for_a_first_listing(live, late_one_answers, placed):
    live.register("a", 9)
    live.clock.advance(600)
    live.join("b", 9, settle=False)
    live.apply(
        binding("web", 6, 1, EQUAL), binding("copy", 1, 1), binding("narrow", 1, 1, EQUAL, placement=on_only("b"))
    )
    assert (live.held(), live.held("copy"), live.held("narrow")) == ({}, {"b": 1}, {"b": 1})
    if late_one_answers:
        live.listing("a")
    else:
        live.wait(20)
    assert live.held() == placed
