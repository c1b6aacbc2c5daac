"""`adopt --overwrite`: the record becomes what runs, and the scheduler then leaves it so."""

import pytest
from sqlalchemy import text

from placement.backends.sql import backend
from placement.model.errors import ConflictError, WarningsError
from placement.model.meta import Key
from placement.model.moves import Move, MovingTarget
from placement.model.targets import BindingState
from placement.service import maintenance
from placement.service.adopt import adopt
from placement.service.drift import compare
from placement.service.overwriting import overwrite
from placement.store import bindings
from tests.builders import DUPLICATED, EQUAL, attached, binding, cluster, component, component_set, needing, on_only
from tests.support.seeing import FINISHED, KINDS, join, lose_sight_of, pods, see

WEB = Key("default", "web")


def workload(kind="Deployment", replicas=4, strategy=EQUAL, name="web", **fields):
    return binding(name, replicas, 1, strategy, api=KINDS[kind], **fields)


def a_set(kind, **fields):
    return component_set("web", component("head", 1, 1), component("worker", 4, 1), api=KINDS[kind], **fields)


def record(live, *placed):
    """Place these while the fleet is a and b, and then let c join unnoticed."""
    join(live, "ab")
    live.apply(*placed)
    live.join("c", 50, apis=KINDS.values(), settle=False)


def overwritten(live, **options):
    """Each result by name."""
    return {each.binding.key.name: each for each in overwrite(live.store, live.settings, "ann", **options).results}


def standing(live, name="web"):
    """What must run once the scheduler has had its turn, by both the document and the rows."""
    live.settle()
    rows = dict(live.sql("SELECT cluster, replicas FROM placements WHERE binding = :name", name=name))
    assert live.binding(name).listed == live.held(name) == rows
    return rows


def drain(live, name):
    maintenance.set_maintenance(live.store, live.settings, [name], "Draining", "ann")
    live.settle()


AUTOSCALED = {"extensions": {"autoscaled": True}}
# What was placed on a and b, what is then found on a, b and c, the targets that result, and part of a warning.
CASES = {
    "drained": (workload(), (0, 4, 0), {"b": 4}, None),
    "divided anew": (workload(), (1, 1, 2), {"a": 1, "b": 1, "c": 2}, None),
    "scaled up": (workload(), (5, 5, 0), {"a": 5, "b": 5}, "asks for 4 replicas in all, and 10 run"),
    "scaled down": (workload(), (1, 1, 0), {"a": 1, "b": 1}, "and 2 run"),
    "scaled up from 0": (workload(replicas=0), (0, 3, 0), {"a": 0, "b": 3}, "asks for 0"),
    "in the middle of a move": (workload(), (2, pods(2, unbound=2), 0), {"a": 2, "b": 4}, "and 6 run"),
    "duplicated": (workload(strategy=DUPLICATED), (0, 4, 0), {"b": 4}, None),
    "restarting a pod": (workload("StatefulSet"), (0, pods(1, ending=1), 2), {"b": 2, "c": 2}, None),
    "restarting every pod": (workload(), (pods(0, ending=2), 2, 1), {"a": 2, "b": 2, "c": 1}, "are ending"),
    "autoscaled": (workload(**AUTOSCALED), (0, 10, 14), {"b": 2, "c": 2}, None),
    "autoscaled, onto its other target": (workload(**AUTOSCALED), (0, 24, 0), {"b": 4}, None),
    "a set": (a_set("RayCluster"), (0, 0, 5), {"c": 1}, None),
    "a set that may have finished": (
        a_set("PyTorchJob", strategy=DUPLICATED),
        (0, 5, 5),
        {"a": 1, "b": 1, "c": 1},
        "may have finished",
    ),
    "a Job near its end": (workload("Job"), (0, 1, 1), {"b": 2, "c": 2}, None),
    "a Job that finished in part": (workload("Job"), (FINISHED, 0, 2), {"a": 2, "c": 2}, None),
    "a Job that finished elsewhere": (workload("Job"), (0, FINISHED, FINISHED), {"b": 2, "c": 2}, None),
    "a Job of which one part moved": (workload("Job"), (0, 0, 2), {"a": 2, "b": 2, "c": 2}, "between two pods"),
    "a CronJob": (workload("CronJob", 1, DUPLICATED), (0, 3, 2), {"a": 1, "b": 1, "c": 1}, "between two runs"),
    "a kind that is traced in part": (workload("Widget"), (0, 1, 0), {"b": 4}, None),
    "a DaemonSet": (binding("web", api=KINDS["DaemonSet"]), (0, 3, 3), {"a": 0, "b": 0, "c": 0}, None),
}


@pytest.mark.parametrize(("placed", "found", "targets", "warning"), CASES.values(), ids=CASES)
def test_what_runs_becomes_the_record_and_stands(live, placed, found, targets, warning):
    record(live, placed)
    see(live, placed, **dict(zip("abc", found, strict=True)))
    result = overwritten(live)["web"]
    assert (result.result, result.binding.spec.held) == ("adopted", targets)
    assert any(warning in each for each in result.warnings) if warning else result.warnings == ()
    assert standing(live) == targets
    assert overwritten(live)["web"].result == "unchanged"


@pytest.mark.parametrize(
    ("placed", "found"),
    [
        (workload(), (2, 2)),
        (workload(**AUTOSCALED), (9, 1)),
        (workload("Job"), (1, 0)),
        (workload("Job"), (FINISHED, FINISHED)),
        (workload("CronJob"), (1, 0)),
        (binding("web"), (0, 0)),
    ],
)
def test_a_record_that_is_right_is_not_written(live, placed, found):
    join(live, "ab")
    live.apply(placed)
    see(live, placed, a=found[0], b=found[1])
    live.settle()
    revision = live.revision
    assert (overwritten(live)["web"].result, live.revision) == ("unchanged", revision)


@pytest.mark.parametrize("kind", ["Deployment", "CronJob", "Widget"])
def test_the_record_is_kept_where_no_pod_is_found(live, kind):
    record(live, workload(kind))
    result = overwritten(live)["web"]
    assert (result.result, result.warnings) == ("skipped", ("no pod of it was found, so its record is kept",))
    assert standing(live) == {"a": 2, "b": 2}


def test_it_leaves_one_history_row_no_drift_and_only_the_reservations_of_waiting_pods(live):
    record(live, workload())
    see(live, workload(), a=0, b=3, c=pods(0, unbound=1))
    outcome = overwrite(live.store, live.settings, "ann")
    assert "run `placement drain a` again" in outcome.warnings[0]
    assert [live.reserved(name) for name in "abc"] == [0, 0, 1]
    live.settle()
    entries = [(each.cause, each.actor, each.before, each.after) for each in live.history()]
    assert entries[1:] == [("Adopted", "ann", {"a": 2, "b": 2}, {"b": 3, "c": 1})]
    assert compare(live.store, live.settings).rows == []


def test_a_dry_run_reports_the_same_and_writes_nothing(live):
    record(live, workload(**needing("conf")), attached("conf"))
    see(live, workload(), b=4)
    revision, entries = live.revision, live.history()
    previewed = {name: each.binding.spec.held for name, each in overwritten(live, dry_run=True).items()}
    assert (live.revision, live.history(), live.sql("SELECT * FROM pending_bindings")) == (revision, entries, [])
    assert previewed == {name: each.binding.spec.held for name, each in overwritten(live).items()}


def test_a_warning_taken_as_an_error_undoes_everything(live):
    record(live, workload(), workload(name="absent"))
    see(live, workload(), a=1, b=3)
    with pytest.raises(WarningsError, match="no pod of it was found"):
        overwritten(live, warnings_as_errors=True)
    assert live.held() == {"a": 2, "b": 2}


@pytest.mark.parametrize("found", [{"a": 2, "b": 2}, {"b": 4}])
@pytest.mark.parametrize("work", ["edit", "reschedule"])
def test_work_that_was_queued_in_the_backup_moves_nothing(live, work, found):
    record(live, workload())
    if work == "edit":
        live.apply(workload(replicas=1, placement=on_only("c")), settle=False)
    else:
        maintenance.reschedule(live.store, live.settings, [WEB], "bob")
    see(live, workload(), **found)
    overwritten(live)
    assert standing(live) == found


def test_a_binding_that_was_never_decided_is_adopted(live):
    join(live, "ab")
    live.apply(workload(), settle=False)
    maintenance.reschedule(live.store, live.settings, [WEB], "bob")
    see(live, workload(), b=4)
    overwritten(live)
    assert standing(live) == {"b": 4}


def test_a_plan_made_from_the_old_record_is_not_stored(live, monkeypatch):
    record(live, workload())
    see(live, workload(), b=4)
    maintenance.reschedule(live.store, live.settings, [WEB], "bob")
    commit, interruptions = backend.SqlBackend.commit, []

    def commit_after_an_overwrite(self, *arguments):
        if not interruptions:
            interruptions.append(overwritten(live)["web"].before)
        return commit(self, *arguments)

    monkeypatch.setattr(backend.SqlBackend, "commit", commit_after_an_overwrite)
    assert (standing(live), interruptions) == ({"b": 4}, [{"a": 2, "b": 2}])


def test_a_move_that_the_backup_caught_is_cleared(live):
    join(live, "ab")
    live.apply(workload())
    see(live, workload(), a=2, b=2)
    drain(live, "a")
    with live.store.write() as tx:
        old = bindings.states(tx, [WEB])[WEB]
        move = Move(since=tx.now, progressed_at=tx.now, targets=(MovingTarget(cluster="b", replicas=3),))
        status = old.binding.status.replace(extensions=old.binding.status.extensions.replace(moving=move))
        bindings.put(tx, [(old, BindingState(old.binding.replace(status=status), old.targets))])
    see(live, workload(), a=0, b=4)

    assert overwritten(live)["web"].before == {"a": 2, "b": 3}
    stored, notes = live.binding(), live.binding().status.extensions
    assert (stored.spec.graceful_eviction_tasks, notes.moving, notes.arriving) == ((), None, ())
    assert (live.sql("SELECT * FROM moves"), standing(live)) == ([], {"b": 4})


def test_a_drain_that_is_still_under_way_ends_without_a_dip(live):
    join(live, "ab")
    live.apply(workload())
    see(live, workload(), a=2, b=pods(2, unbound=2))
    drain(live, "a")
    assert any("`placement uncordon a` stops that" in each for each in overwritten(live)["web"].warnings)
    live.settle()
    assert live.binding().listed == {"a": 2, "b": 4}
    see(live, workload(), b=4)
    assert standing(live) == {"b": 4}


def test_a_nomination_is_cleared_with_its_room(live):
    join(live, "a")
    low = workload(replicas=49, name="low")
    live.apply(low)
    live.listing("a", *[("low", 0, 1, True)] * 49)
    live.apply(workload(priority=9, extensions={"preemptionPolicy": "PreemptLowerPriority"}))
    assert live.binding().status.extensions.nomination
    live.join("b", 50, apis=KINDS.values(), settle=False)
    see(live, workload(), b=4)
    overwritten(live, keys=[WEB])
    assert live.binding().status.extensions.nomination is None
    assert live.sql("SELECT * FROM reservations WHERE binding = 'web'") == []


@pytest.mark.parametrize("unseen", ["stale", "declared"])
@pytest.mark.parametrize(("on_b", "targets"), [(4, {"b": 4, "c": 2}), (2, {"a": 2, "b": 2, "c": 2})])
def test_doubt_removes_nothing(live, unseen, on_b, targets):
    join(live, "abc" if unseen == "stale" else "ab")
    live.apply(*([cluster("c", 50)] if unseen == "declared" else []), workload(replicas=6))
    if unseen == "stale":
        lose_sight_of(live, "c")
    see(live, workload(), a=0, b=on_b)
    assert any(each.startswith("c is kept") for each in overwritten(live)["web"].warnings)
    assert (standing(live), live.reserved("c")) == (targets, 2)


def test_a_target_on_a_deleted_cluster_is_left_to_the_scheduler(live):
    record(live, workload())
    live.delete("Cluster", "a", settle=False)
    see(live, workload(), b=4)
    result = overwritten(live)["web"]
    assert (result.binding.spec.held, "not registered" in result.warnings[0]) == ({"a": 2, "b": 4}, True)


def test_old_figures_are_refused(live):
    record(live, workload())
    see(live, workload(), b=4)
    live.clock.advance(3600)
    with pytest.raises(ConflictError, match="cannot tell what runs on a, b, c"):
        overwritten(live)


def test_no_binding_is_created_while_any_cluster_is_stale(live):
    record(live, workload())
    see(live, workload(), workload(name="new"), b=4)
    lose_sight_of(live, "c")
    with pytest.raises(ConflictError, match="cannot tell what runs on c"):
        overwritten(live, given=[workload(), workload(name="new")])
    assert live.held() == {"a": 2, "b": 2}


def test_files_replace_the_spec_and_applying_them_again_moves_nothing(live):
    record(live, workload(**needing("old")), attached("old"))
    files = [attached("conf"), workload(replicas=8, **needing("conf")), workload(name="new", replicas=8)]
    see(live, *files[1:], b=7, c=1)
    results = overwritten(live, given=[*files, binding("unrelated")])
    assert {name for name, each in results.items() if not each.adopted or each.warnings} == {"unrelated"}
    assert (live.binding().spec.replicas, live.held("old")) == (8, {})
    live.apply(*files)
    assert [standing(live, name) for name in ("web", "new", "conf")] == [{"b": 7, "c": 1}] * 2 + [{"b": 0, "c": 0}]


def test_a_manifest_with_no_count_keeps_the_stored_one(live):
    record(live, workload())
    see(live, workload(), b=4)
    overwritten(live, given=[workload(replicas=1)], unsized={WEB})
    assert (live.binding().spec.replicas, standing(live)) == (4, {"b": 4})


def test_dependencies_follow_in_the_same_write_and_stay_for_their_other_parents(live):
    middle = attached("middle")
    extensions = workload(**needing("last")).spec.extensions.replace(attached=True)
    middle = middle.replace(spec=middle.spec.replace(propagate_deps=True, extensions=extensions))
    other = workload(name="other", placement=on_only("a"), **needing("shared"))
    own = binding("own", placement=on_only("b"))
    record(live, workload(**needing("middle", "shared", "own")), other, middle, own, *map(attached, ("last", "shared")))
    see(live, workload(), c=4)
    overwritten(live, keys=[WEB])

    expected = {"middle": "c", "last": "c", "shared": "ac", "own": "bc"}
    assert {name: "".join(live.held(name)) for name in expected} == expected
    assert {name: "".join(standing(live, name)) for name in expected} == expected
    assert live.history("last")[-1].cause == "Adopted"


def shares(live):
    live.settle()
    return dict(live.sql("SELECT cluster, completions FROM placements"))


def test_a_jobs_completions_go_to_the_cluster_that_took_its_part_over(live):
    job = workload("Job", extensions={"completions": 11})
    record(live, job)
    before = shares(live)
    see(live, job, b=2, c=1)
    assert overwritten(live)["web"].warnings == ()
    assert shares(live) == {"b": before["b"], "c": before["a"]}


def test_completions_that_cannot_be_worked_out_are_reported(live):
    job = workload("Job", extensions={"completions": 10})
    record(live, job)
    see(live, job, a=2, b=2, c=2)
    assert "its share of completions on c cannot be seen" in overwritten(live)["web"].warnings[0]
    assert shares(live) == {"a": 5, "b": 5, "c": None}


def test_a_finished_job_is_not_run_again_by_a_reschedule_in_the_backup(live):
    record(live, workload("Job"))
    maintenance.reschedule(live.store, live.settings, [WEB], "bob")
    see(live, workload("Job"), a=FINISHED, b=FINISHED)
    overwritten(live)
    assert standing(live) == {"a": 2, "b": 2}
    assert live.binding().condition("Finished")


def test_an_unreadable_binding_needs_its_manifest(live):
    record(live, workload())
    see(live, workload(), b=4)
    with live.store.write() as tx:
        tx.execute(text("UPDATE bindings SET document = 'damaged'"))
    assert overwritten(live)["web"].warnings == ("it cannot be read; give its manifest with -f",)
    assert overwritten(live, given=[workload()])["web"].adopted
    assert standing(live) == {"b": 4}


def test_adopting_a_set_counts_it_as_one_replica(live):
    join(live, "ab")
    see(live, a_set("RayCluster"), b=5)
    assert adopt(live.store, live.settings, [a_set("RayCluster")], "ann")[0].warnings == ()
    assert standing(live) == {"b": 1}


def test_a_workload_keeps_the_clusters_that_it_has_for_a_parents_sake(live):
    parent = workload(name="parent", placement=on_only("a"))
    web = workload(placement=on_only("b", "c"), requiredBy=[{"namespace": "default", "name": "parent"}])
    record(live, parent, web)
    assert live.held() == {"a": 0, "b": 4}
    see(live, web, c=4)
    overwritten(live)
    assert (standing(live), live.binding().status.extensions.inherited) == ({"a": 0, "c": 4}, ("a",))
