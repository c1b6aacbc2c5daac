"""Writes are whole or absent, take a revision only for a change, and queue only what needs a decision."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import text

from placement.engine.plugins import registry
from placement.model.errors import AlreadyExistsError, ConflictError, InputError, NotFoundError
from placement.model.meta import Key
from placement.model.pod_details import POD_ANNOTATION, REQUESTS_ONLY
from placement.model.resource_checks import MAX_RESOURCES
from placement.model.targets import Target
from placement.plugin import OfBinding, OfCluster, Predicate, Reads
from placement.service import objects
from placement.service.binding_writer import write_bindings
from placement.store import bindings, clusters, targets
from tests.builders import binding, cluster

A, WEB = Key("", "a"), Key("default", "web")
RB = "ResourceBinding"


def sql(store, query):
    with store.write() as tx:
        result = tx.execute(text(query))
        return sorted(map(tuple, result)) if result.returns_rows else None


def revision(store):
    return objects.page(store, "Cluster").revision


def outcomes(written):
    return [each.outcome for each in written]


def labelled(**labels):
    return lambda old: old.replace(metadata=old.metadata.replace(labels=old.metadata.labels | labels))


def test_applying_the_same_files_again_writes_nothing(store, settings, clock):
    given = [binding("web", 2, 1, on={"a": 2}), cluster("a", 4, taints=[{"key": "k", "effect": "NoExecute"}])]
    written = objects.apply(store, settings, given, "ann")
    assert [(each.object.key, each.outcome) for each in written] == [(WEB, "created"), (A, "created")]
    assert sql(store, "SELECT binding, cause, actor FROM pending_bindings") == [("web", "Created", "ann")]
    assert sql(store, "SELECT cluster, replicas FROM placements") == [("a", 2)]
    assert sql(store, "SELECT * FROM reservations") == []

    before = revision(store)
    clock.advance(60)
    export = [objects.get(store, RB, WEB), objects.get(store, "Cluster", A)]
    for again in (given, export):
        written = objects.apply(store, settings, again, "ann")
        assert [(each.outcome, each.warnings) for each in written] == [("unchanged", ())] * 2
    assert revision(store) == before


def test_only_a_change_of_spec_queues_a_binding(store, settings):
    objects.apply(store, settings, [cluster("a"), binding("web", 2, on={"a": 2})], "ann")
    sql(store, "DELETE FROM queue")
    for kind, key in ((RB, WEB), ("Cluster", A)):
        assert objects.update(store, settings, kind, key, labelled(env="prod"), "bob").outcome == "configured"
    assert sql(store, "SELECT * FROM pending_bindings") == []

    [written] = objects.apply(store, settings, [binding("web", 3)], "bob")
    assert (written.object.metadata.generation, written.object.spec.held) == (2, {"a": 2})
    assert written.object.document() == objects.get(store, RB, WEB).document()
    assert sql(store, "SELECT cause, actor FROM pending_bindings") == [("Edited", "bob")]
    assert sql(store, "SELECT cluster, replicas FROM placements") == [("a", 2)]
    assert outcomes(objects.apply(store, settings, [binding("web", 1)], "bob", unsized=[WEB])) == ["unchanged"]


def test_an_apply_that_fails_writes_nothing(store, settings, monkeypatch):
    with pytest.raises(InputError, match="ResourceBinding default/web: is given twice"):
        objects.apply(store, settings, [cluster("a"), binding("web", 1), binding("web", 2)], "ann")
    monkeypatch.setattr(bindings, "put", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        objects.apply(store, settings, [cluster("a"), binding("web", 1)], "ann")
    assert objects.page(store, "Cluster").items == []


def test_a_dry_run_answers_as_a_write_would_and_writes_nothing(store, settings):
    [stored] = objects.apply(store, settings, [binding("web", 1)], "ann")
    before = revision(store)
    edited, new = objects.apply(store, settings, [binding("web", 2), cluster("a")], "ann", dry_run=True)
    assert outcomes([edited, new]) == ["configured", "created"]
    assert edited.object.metadata.generation == 2
    assert edited.object.metadata.resource_version == stored.object.metadata.resource_version
    assert objects.create(store, settings, cluster("a"), "ann", dry_run=True).object.metadata.resource_version == ""
    objects.update(store, settings, RB, WEB, labelled(a="b"), "ann", dry_run=True)
    objects.delete(store, [(RB, WEB)], "ann", dry_run=True)
    assert revision(store) == before
    assert objects.get(store, RB, WEB).document() == stored.object.document()
    assert objects.history(store, WEB) == []


def test_a_name_is_created_once(store, settings):
    objects.create(store, settings, binding("web"), "ann")
    objects.create(store, settings, binding("web", namespace="other"), "ann")
    with pytest.raises(AlreadyExistsError, match="default/web"):
        objects.create(store, settings, binding("web", 3), "ann")


def test_only_adopt_can_mark_a_binding_adopted(store, settings):
    marked = binding("web", 1, on={"a": 1}, status={"extensions": {"adoptedGeneration": 1}})
    applied = objects.apply(store, settings, [marked], "ann", dry_run=True)[0]
    created = objects.create(store, settings, marked, "ann", dry_run=True)
    with store.write() as tx:
        adopted = write_bindings(tx, settings, [(None, marked)], "ann")[0]
    assert [each.object.status.extensions.adopted_generation for each in (applied, created, adopted)] == [0, 0, 1]


def test_a_stale_or_renaming_update_is_refused(store, settings):
    first = objects.create(store, settings, binding("web", 1), "ann").object
    objects.update(store, settings, RB, WEB, lambda _: binding("web", 2), "ann")
    with pytest.raises(ConflictError, match="has been modified"):
        objects.update(store, settings, RB, WEB, lambda _: first, "bob")
    with pytest.raises(ConflictError, match="has been modified"):
        objects.delete(store, [(RB, WEB)], "bob", resource_version=first.metadata.resource_version)
    with pytest.raises(ConflictError, match="uid"):
        objects.delete(store, [(RB, WEB)], "bob", uid="another")
    with pytest.raises(InputError, match="cannot become"):
        objects.update(store, settings, RB, WEB, lambda _: binding("api", 2), "bob")
    with pytest.raises(NotFoundError):
        objects.update(store, settings, RB, Key("default", "api"), lambda old: old, "bob")
    assert objects.get(store, RB, WEB).spec.replicas == 2


def test_concurrent_updates_lose_nothing(store, settings):
    objects.create(store, settings, cluster("a"), "ann")
    names = [f"k{number}" for number in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: objects.update(store, settings, "Cluster", A, labelled(**{name: ""}), "ann"), names))
    assert objects.get(store, "Cluster", A).metadata.labels.keys() == set(names)


def test_a_status_update_takes_nothing_but_the_status(store, settings):
    objects.create(store, settings, cluster("a", 4), "ann")
    stored = objects.update(store, settings, "Cluster", A, lambda _: cluster("a", 8, region="eu"), "bot", status=True)
    assert (stored.object.region, stored.object.metadata.generation) == ("", 1)
    assert sql(store, "SELECT allocatable FROM cluster_capacity") == [(8,)]
    with store.read() as tx:
        assert clusters.actors(tx, ["a"]) == {"a": "ann"}


def test_a_declared_clusters_status_update_ends_its_old_reservations(store, settings, clock):
    objects.apply(store, settings, [cluster("a", 8), binding("web", 2, 1), binding("api", 1, 1)], "ann")

    def reserve(key, replicas):
        with store.write() as tx:
            target = Target(replicas, grown_at=tx.now).reserving({"cpu": 1000, "pods": 1}, None)
            targets.put(tx, [(key, "a", target)])

    def report():
        return objects.update(store, settings, "Cluster", A, lambda old: old, "bot", status=True).outcome

    reserve(WEB, 2)
    clock.advance(settings.reservation_timeout_seconds - 1)
    reserve(Key("default", "api"), 1)
    assert report() == "unchanged"
    clock.advance(2)
    objects.update(store, settings, "Cluster", A, labelled(env="prod"), "ann")
    assert sql(store, "SELECT reserved FROM cluster_capacity") == [(3,)]

    before = revision(store)
    assert [report(), report(), revision(store)] == ["configured", "unchanged", before + 1]
    assert sql(store, "SELECT reserved FROM cluster_capacity") == [(1,)]


def test_an_apply_says_what_it_takes_from_a_joined_cluster(store, settings):
    joined = cluster("a", labels={"env": "prod"}, region="eu", status={"extensions": {"joined": True}})
    with store.write() as tx:
        clusters.put(tx, None, joined)
    [written] = objects.apply(store, settings, [cluster("a").replace(status=joined.status)], "ann")
    assert written.warnings == ("removed what the manifest leaves out: label env, spec.region",)


def test_a_cluster_with_targets_is_deleted_only_by_force_or_with_them(store, settings):
    given = [cluster("a"), *(binding(name, 1, on={"a": 1}) for name in "vwxyz")]
    objects.apply(store, settings, given, "ann")
    with pytest.raises(ConflictError, match=r"default/w, default/x, default/y and 1 more; .* --force"):
        objects.delete(store, [("Cluster", A), (RB, Key("default", "v"))], "bob")
    assert len(objects.delete(store, [(each.kind, each.key) for each in given], "bob", dry_run=True)) == 6
    objects.delete(store, [("Cluster", A)], "bob", force=True)
    assert len(sql(store, "SELECT * FROM placements")) == 5


def test_a_deletion_is_whole_and_leaves_history(store, settings, clock):
    objects.apply(store, settings, [binding("web", 2, on={"a": 2})], "ann")
    with pytest.raises(NotFoundError, match="Cluster a not found"):
        objects.delete(store, [(RB, WEB), ("Cluster", A)], "bob")
    objects.delete(store, [(RB, WEB), (RB, WEB)], "bob")
    [entry] = objects.history(store, WEB)
    assert entry == replace(entry, decided_at=clock(), cause="Deleted", actor="bob", before={"a": 2}, after={})
    assert sql(store, "SELECT * FROM placements") == sql(store, "SELECT * FROM pending_bindings") == []
    with pytest.raises(NotFoundError):
        objects.get(store, RB, WEB)


def test_a_page_says_whether_more_follow(store, settings):
    objects.apply(store, settings, map(cluster, "abcd"), "ann")
    first = objects.page(store, "Cluster", limit=2)
    second = objects.page(store, "Cluster", limit=2, after=first.items[-1][0])
    assert [([each.name for each in page.objects()], page.more) for page in (first, second)] == [
        (["a", "b"], True),
        (["c", "d"], False),
    ]


def test_the_targets_of_a_cluster_can_be_read_for_some_workloads_alone(store, settings):
    given = [binding(name, 1, on={"a": 1}) for name in ("api", "db", "web")]
    objects.apply(store, settings, given, "ann")
    with store.read() as tx:
        for some in ([], given[1:2], given[1:]):
            found = targets.on_cluster(tx, "a", [each.workload for each in some])
            assert [each.key for each in found] == [each.key for each in some]


class ByTier(Predicate):
    """Keeps a binding on the clusters that have its `tier` label."""

    reads = Reads(OfBinding.LABELS, OfCluster.LABELS)

    def read(self, binding):
        return binding.metadata.labels.get("tier", "none")

    def check(self, key, cluster):
        if cluster.metadata.labels.get("tier") != key:
            yield "cluster(s) were of another tier"


def test_an_edit_of_labels_queues_only_a_binding_whose_profile_reads_them(live, monkeypatch):
    monkeypatch.setitem(registry.BUILT_IN, "ByTier", ByTier)
    live.restart(profiles={"tiered": {"plugins": {"ByTier": {}}}})
    given = [binding("web", 1, schedulerName="tiered"), binding("plain", 1), binding("lost", 1, schedulerName="none")]
    live.apply(cluster("a", labels={"tier": "gold"}), *given)
    assert live.held() == {}

    live.apply(*map(labelled(tier="gold"), given), settle=False)
    assert live.sql("SELECT binding, cause FROM pending_bindings") == [("web", "Edited")]
    live.settle()
    assert (live.held(), live.binding().metadata.generation) == ({"a": 1}, 1)


@pytest.mark.parametrize(("annotations", "queued"), [({POD_ANNOTATION: REQUESTS_ONLY}, [("web",)]), ({"a": "b"}, [])])
def test_an_annotation_queues_a_binding_only_if_it_changes_what_the_pods_ask_for(live, annotations, queued):
    web = binding("web", 1, 1)
    live.apply(cluster("a", 4), web)
    live.apply(web.replace(metadata=web.metadata.replace(annotations=annotations)), settle=False)
    assert live.sql("SELECT binding FROM pending_bindings") == queued


def test_too_many_resources_are_refused_as_input_and_still_read_from_the_store(store, settings):
    def asking_for(count):
        return {"resourceRequest": {f"example.com/r{number}": "1" for number in range(count)}}

    at_the_limit = binding("web", 1, replicaRequirements=asking_for(MAX_RESOURCES))
    with pytest.raises(InputError, match=rf"spec.replicaRequirements.resourceRequest: .* at most {MAX_RESOURCES} "):
        binding("web", 1, replicaRequirements=asking_for(MAX_RESOURCES + 1))

    many = at_the_limit.spec.replica_requirements.model_validate(asking_for(2 * MAX_RESOURCES))
    older = at_the_limit.replace(spec=at_the_limit.spec.replace(replica_requirements=many))
    objects.apply(store, settings, [older], "ann")
    stored = objects.get(store, RB, WEB)
    assert (stored.unreadable, stored.spec.replica_requirements) == (False, many)


def test_a_quota_key_that_counts_nothing_is_warned_of(store, settings):
    quota = {"namespace": "shop", "name": "q", "hard": {"requests.cpu": 1, "services": 1}}
    [written] = objects.apply(store, settings, [cluster("a", 4, inventory={"quotas": [quota]})], "ann")
    [warning] = written.warnings
    assert warning.startswith("status.extensions.inventory.quotas[0].hard.services: has no effect")
