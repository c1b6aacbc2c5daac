"""What a workload needs is wherever the workload is."""

import pytest

import placement
from placement.model.meta import Key
from placement.service import maintenance
from placement.service.preview import Preview
from placement.service.simulate import ClusterChoice, simulate
from tests.builders import EQUAL, attached, binding, cluster, decided, groups, needing, on_only
from tests.support.live import running

LISTED = "SELECT cluster FROM placements WHERE binding = :name"
A_THEN_B = {"clusterAffinities": groups("a", "b")}


def web(name="web", needs=("conf",), placement=A_THEN_B, replicas=2):
    return binding(name, replicas, 1, EQUAL, placement=placement, **needing(*needs))


def imported(*parents, **spec):
    """As Karmada exports it, with the targets that its parents had at the time."""
    document = binding("conf", requiredBy=[{"namespace": "default", **each} for each in parents], **spec).document()
    del document["spec"]["placement"]
    return placement.parse_object(document)


def drain(live, name):
    maintenance.set_maintenance(live.store, live.settings, [name], "Draining", "operator")
    live.settle()


@pytest.mark.parametrize("dependency_first", [False, True])
def test_a_dependency_is_placed_with_its_parent_and_once(live, dependency_first):
    pair = [attached("conf"), web()] if dependency_first else [web(), attached("conf")]
    live.apply(cluster("a", 1), cluster("b", 9), *pair)
    assert (live.held(), live.held("conf")) == ({"b": 2}, {"b": 0})
    assert [entry.after for entry in live.history("conf")] == [{"b": 0}]
    for options in ({}, {"independent": True}, {"profile": "karmada"}):
        results = decided(cluster("a", 1), cluster("b", 9), *pair, **options)
        assert results["conf"].spec.held.keys() == results["web"].spec.held.keys()


def test_no_commit_ever_shows_a_parent_without_its_dependency(live):
    live.restart(batch_size=1)
    live.join("a", 9)
    live.join("b", 9)
    live.apply(attached("conf"), web())
    live.listing("a", *running("web", 2))
    maintenance.set_maintenance(live.store, live.settings, ["a"], "Draining", "operator")
    seen = []
    for pods_are_ready in (False, True):
        if pods_are_ready:
            live.listing("b", *running("web", 2), settle=False)
        while live.scheduler.step():
            listed = {name: {c for (c,) in live.sql(LISTED, name=name)} for name in ("web", "conf")}
            assert listed["conf"] == listed["web"]
            seen.append("".join(sorted(listed["conf"])))
    assert list(dict.fromkeys(seen)) == ["a", "ab", "b"]


def test_a_shared_dependency_leaves_a_cluster_only_after_the_last_parent(live):
    parents = [web(f"w{number}", placement=on_only(name)) for number, name in enumerate("aab")]
    live.apply(cluster("a"), cluster("b"), attached("conf"), *parents)
    assert sorted(live.held("conf")) == ["a", "b"]
    live.delete("ResourceBinding", "w0", settle=False)
    assert sorted(live.held("conf")) == ["a", "b"]
    live.delete("ResourceBinding", "w1", settle=False)
    assert (sorted(live.held("conf")), live.history("conf")[-1].cause) == (["b"], "ParentDeleted")
    live.apply(web("w2", needs=(), placement=on_only("b")), cluster("c"))
    assert (live.held("conf"), live.binding("conf").condition("Scheduled").reason) == ({}, "Success")


def test_turning_the_flag_off_ends_the_following(live):
    live.apply(cluster("a"), attached("conf"), web())
    live.apply(binding("web", 2, 1, EQUAL, placement=A_THEN_B))
    assert (live.held("conf"), live.binding("conf").spec.required_by) == ({}, ())


def test_a_dependency_that_comes_later_or_is_applied_again_follows_too(live):
    live.apply(cluster("a"), cluster("b"), web())
    live.apply(attached("conf"))
    revision = live.revision
    live.apply(attached("conf"), web())
    assert (live.held("conf"), live.revision) == ({"a": 0}, revision)


def test_its_own_placement_is_decided_as_if_nothing_needed_it(live):
    live.apply(cluster("a"), cluster("b"), cluster("c"), binding("conf", placement=on_only("c")), web())
    assert sorted(live.held("conf")) == ["a", "c"]
    live.apply(binding("conf", placement=on_only("a")))
    live.apply(web(placement=on_only("b")))
    live.wait(630)
    assert (sorted(live.held("conf")), live.draining("conf")) == (["a", "b"], [])
    live.delete("ResourceBinding", "web")
    assert sorted(live.held("conf")) == ["a"]


def test_a_drain_takes_a_dependency_with_a_placement_off_only_with_its_parent(live):
    live.join("a", 9)
    live.join("b", 9)
    live.apply(binding("conf", placement=A_THEN_B), web())
    drain(live, "a")
    live.wait(900)
    assert sorted(live.held("conf")) == ["a", "b"]
    live.listing("b", *running("web", 2))
    assert (live.held("conf"), live.draining("conf")) == ({"b": 0}, [])


def test_an_imported_required_by_is_kept_current(live):
    parent = binding("web", 2, 1, EQUAL, placement=A_THEN_B, on={"a": 2}, propagateDeps=True)
    live.apply(cluster("a"), cluster("b"), cluster("c"), imported({"name": "web", "clusters": [{"name": "c"}]}), parent)
    assert live.held("conf") == {"a": 0}
    drain(live, "a")
    assert sorted(live.held("conf")) == ["a", "b"]
    live.wait(630)
    (entry,) = live.binding("conf").spec.required_by
    assert (live.held("conf"), [each.document() for each in entry.clusters]) == (
        {"b": 0},
        [{"name": "b", "replicas": 2}],
    )
    live.delete("ResourceBinding", "web")
    live.apply(cluster("d"))
    assert live.held("conf") == {}


def test_an_imported_entry_whose_parent_is_not_stored_stands_as_given(live):
    live.apply(cluster("a"), cluster("b"), imported({"name": "elsewhere", "clusters": [{"name": "b"}, {"name": "z"}]}))
    assert live.held("conf") == {"b": 0}
    live.apply(cluster("z"))
    assert sorted(live.held("conf")) == ["b", "z"]


def test_a_workload_goes_only_where_its_dependencies_are_served_and_is_never_moved_for_that(live):
    def member(name, *more):
        return cluster(name, 9, apis=["apps/v1/Deployment", *more])

    everywhere = binding("web", 1, 1, **needing("conf"))
    live.apply(member("a"), member("b", "v1/ConfigMap"), attached("conf"), everywhere)
    assert live.held() == {"b": 1}
    findings = Preview(live.store, live.settings).explain(Key("default", "web")).clusters[-1].findings
    assert "did not serve v1 ConfigMap" in findings[0].reason
    live.apply(member("a", "v1/ConfigMap"), member("b"))
    assert sorted(live.held()) == sorted(live.held("conf")) == ["a", "b"]


@pytest.mark.parametrize(
    "conf", [attached("conf"), binding("conf", placement=on_only("b"))], ids=["attached", "placed"]
)
def test_explain_names_the_parents(live, conf):
    world = [cluster("a"), cluster("b"), conf, web(), web("api")]
    live.apply(*world)
    key = Key("default", "conf")
    for explained in (Preview(live.store, live.settings).explain(key), placement.explain(world, key)):
        assert "default/api, default/web" in explained.message
        assert {row.name: row.note for row in explained.clusters}["a"] == "needed by default/api, default/web"


def test_a_simulation_shows_dependencies_moving(live):
    live.apply(cluster("a"), cluster("b"), attached("conf"), web())
    (result,) = simulate(live.store, live.settings, lose=ClusterChoice(["a"]))
    assert {change.name: change.after for change in result.changes} == {"web": {"b": 2}, "conf": {"b": 0}}


def test_many_parents_of_one_dependency_cost_it_one_write_a_batch(live):
    live.apply(cluster("a"), attached("conf"), *(web(f"w{number}") for number in range(60)))
    ((writes,),) = live.sql("SELECT count(*) FROM revision_log WHERE name = 'conf'")
    assert (len(live.binding("conf").spec.required_by), writes < 10) == (60, True)


def test_a_resource_that_turns_into_a_workload_keeps_running_where_it_is(live):
    live.apply(cluster("a", 4, 4), cluster("b", 4, 4), binding("web", api="apps/v1/Deployment", strategy=EQUAL))
    live.apply(binding("web", 4, 1, EQUAL))
    assert (live.held(), live.reserved("a"), live.binding().condition("Scheduled").reason) == (
        {"a": 2, "b": 2},
        0,
        "Success",
    )


def test_a_parent_that_is_still_queued_keeps_its_dependency(live):
    live.restart(batch_size=1)
    parents = [web(name, needs=(), placement=on_only(name)) for name in "ab"]
    live.apply(cluster("a"), cluster("b"), *parents, binding("conf", placement=on_only("a", "b")))
    live.apply(*(web(name, placement=on_only(name)) for name in "ab"), attached("conf"), settle=False)
    while live.scheduler.step():
        assert sorted(live.held("conf")) == ["a", "b"]
    live.apply(web("other", needs=(), placement=on_only("a")))
    live.apply(web("other", placement=on_only("a")), settle=False)
    live.delete("ResourceBinding", "a", settle=False)
    assert sorted(live.held("conf")) == ["a", "b"]


def attached_and_needing(name, *needs, **spec):
    document = attached(name).document()
    document["spec"] |= {"propagateDeps": True, **spec}
    document["spec"]["extensions"] |= needing(*needs)["extensions"]
    return placement.parse_object(document)


def test_a_dependency_takes_its_own_dependencies_along_in_the_same_commit(live):
    live.apply(cluster("a"), cluster("b"), web(), attached_and_needing("conf", "leaf"), attached("leaf"))
    live.apply(web(placement=on_only("b")), settle=False)
    while live.scheduler.step():
        assert live.held("leaf") == live.held("conf")
    live.wait(630)
    assert live.held("leaf") == {"b": 0}
    live.delete("ResourceBinding", "web")
    assert live.held("leaf") == {}


def test_dependencies_that_need_each_other_follow_their_parent_and_settle(live):
    pair = attached_and_needing("conf", "key"), attached_and_needing("key", "conf")
    live.apply(cluster("a"), cluster("b"), web(), *pair)
    live.apply(web(placement=on_only("b")))
    assert "b" in live.held("conf").keys() & live.held("key").keys()
    assert not live.scheduler.step()


def test_a_dependency_waits_where_it_is_for_a_new_parent_that_fits_nowhere(live):
    live.apply(cluster("a", 4), web(), attached("conf"), web("renamed", replicas=8))
    live.delete("ResourceBinding", "web")
    drain(live, "a")
    [left] = maintenance.remaining(live.store, "a")
    assert (left.blocked, left.why) == (True, "kept until the workload that needs it has targets")
    live.apply(cluster("b", 9))
    assert live.held("conf") == {"b": 0}


def test_a_parent_deleted_while_its_new_dependency_is_planned_leaves_nothing_behind(live, meanwhile):
    live.apply(cluster("a"), web())
    meanwhile(lambda: live.delete("ResourceBinding", "web", settle=False))
    live.apply(attached("conf"))
    assert (live.held("conf"), live.binding("conf").spec.required_by) == ({}, ())


def test_a_suspended_dependency_gains_clusters_and_loses_none(live):
    live.apply(cluster("a"), cluster("b"), web(), attached("conf"))
    live.apply(attached_and_needing("conf", suspension={"scheduling": True}), web(placement=on_only("b")))
    live.wait(630)
    assert sorted(live.held("conf")) == ["a", "b"]
    live.apply(attached("conf"))
    assert live.held("conf") == {"b": 0}


def test_the_dependency_of_a_suspended_parent_is_decided(live):
    live.apply(cluster("a"), binding("web", 1, 1, suspension={"scheduling": True}, **needing("conf")))
    live.apply(attached("conf"))
    assert live.binding("conf").condition("Scheduled").reason == "NoClusterFit"


def test_an_exported_dependency_keeps_its_targets_until_its_parent_is_back(live):
    exported = decided(cluster("a"), web(), attached("conf"))
    live.apply(cluster("a"), exported["conf"])
    assert live.held("conf") == {"a": 0}
