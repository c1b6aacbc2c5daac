"""Clusters, bindings and targets come back as they were put, and their rows follow their documents."""

from dataclasses import replace

from sqlalchemy import func, select, text

from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.quantity import MAX_AMOUNT
from placement.model.targets import BindingState, Target
from placement.store import bindings, clusters, tables, targets
from tests.builders import binding, cluster

WEB = Key("default", "web")


def rows(tx, sql):
    return sorted(map(tuple, tx.execute(text(sql))))


def reserving(name, **held):
    given = binding(name, sum(held.values()), "500m", on=held)
    request = given.spec.requirements.request
    return BindingState(given, {where: Target(count).reserving(request, None) for where, count in held.items()})


def test_a_clusters_rows_follow_its_document(store):
    with store.write() as tx:
        old = clusters.put(tx, None, cluster("a", 4, labels={"env": "dev", "old": "x"}), "ann")
        new = clusters.put(tx, old, cluster("a", labels={"env": "prod"}, apis=["v1/Pod"], complete=None, ready=False))
        assert clusters.get(tx, "a").document() == new.document()
        assert new.metadata.resource_version == str(tx.revision)
        assert rows(tx, "SELECT key, value FROM labels") == [("env", "prod")]
        assert rows(tx, "SELECT * FROM cluster_apis") == [("a", "v1", "Pod", "pods")]
        assert rows(tx, "SELECT type, status FROM cluster_conditions") == [("Ready", "False")]
        assert rows(tx, "SELECT * FROM cluster_capacity") == []
        assert clusters.actors(tx, ["a", "b"]) == {"a": "ann"}


def test_a_deleted_cluster_leaves_its_targets_and_who_deleted_it(store):
    with store.write() as tx:
        stored = clusters.put(tx, None, cluster("a", 4, labels={"env": "dev"}), "ann")
        bindings.put(tx, [(None, reserving("web", a=2))])
        clusters.delete(tx, stored, "bob")
        assert clusters.get(tx, "a") is None
        assert rows(tx, "SELECT * FROM labels") == rows(tx, "SELECT * FROM cluster_apis") == []
        assert [each.key for each in targets.on_cluster(tx, "a")] == [WEB]
        assert clusters.actors(tx, ["a"]) == {"a": "bob"}


def test_every_field_of_a_target_is_kept(store, clock):
    kept = {
        "a": Target(2, "Active", {"cpu": 500}, {"pods": 1}, clock(), 1.5, True, False, 3),
        "b": Target(0, "Draining", finished=True),
        "c": Target(0, "Nominated", nominated=1),
    }
    given = binding("web", 2, 1, extensions={"volumeClaims": [{"name": "data", "size": "1Gi"}]})
    with store.write() as tx:
        [stored] = bindings.put(tx, [(None, BindingState(given, kept))])
        state = bindings.states(tx, [Key("default", "missing"), WEB])[WEB]
        assert (state.binding.document(), state.targets) == (stored.document(), kept)
        assert targets.on_cluster(tx, "a") == [(WEB, given.workload, Demand.of(given), kept["a"])]
        assert rows(tx, "SELECT cluster, state FROM placements") == [("a", "Active"), ("b", "Draining")]


def test_putting_a_binding_again_replaces_its_targets_and_labels(store):
    def labelled(state, **labels):
        return replace(state, binding=state.binding.replace(metadata=state.binding.metadata.replace(labels=labels)))

    old, new = labelled(reserving("web", a=1, b=2), x="1", y="1"), labelled(reserving("web", b=3, c=1), y="2", z="1")
    with store.write() as tx:
        bindings.put(tx, [(None, old)])
        bindings.put(tx, [(None, reserving("other", a=1)), (old, new)])
        assert bindings.states(tx, [WEB])[WEB].targets == new.targets
        assert rows(tx, "SELECT name, key, value FROM labels") == [("web", "y", "2"), ("web", "z", "1")]
        bindings.delete(tx, new)
        assert rows(tx, "SELECT binding, cluster FROM placements") == [("other", "a")]
        assert tx.execute(select(func.count()).select_from(tables.targets)).scalar() == 1


def test_a_bulk_larger_than_any_step_keeps_its_order(store):
    states = [reserving(f"w{number}", a=1, b=1, c=1) for number in range(2100, 0, -1)]
    keys = [state.key for state in states]
    with store.write() as tx:
        start = tx.revision
        stored = bindings.put(tx, [(None, state) for state in states])
        assert [int(each.metadata.resource_version) for each in stored] == list(range(start + 1, start + 2101))
        assert list(bindings.states(tx, keys)) == keys
        assert [key for key, names, _ in targets.reservations(tx) for _ in names] == [
            key for key in keys for _ in "abc"
        ]


def test_reservations_are_chosen_by_cluster_or_binding_in_order_of_revision(store):
    web, api = reserving("web", a=1, b=2), reserving("api", a=1)
    with store.write() as tx:
        bindings.put(tx, [(None, web), (None, api), (None, BindingState.as_given(binding("old", 1, 1, on={"a": 1})))])
        bindings.put(tx, [(web, web)])

        def found(**which):
            return [(key.name, where) for key, names, _ in targets.reservations(tx, **which) for where in names]

        assert (found()[0], sorted(found()[1:])) == (("api", "a"), [("web", "a"), ("web", "b")])
        assert found(clusters=["a"]) == [("api", "a"), ("web", "a")]
        assert found(keys=[WEB], clusters=["b"]) == [("web", "b")]
        assert found(keys=[]) == found(clusters=[]) == []
        first, second = (reservation for _, _, reservation in targets.reservations(tx, clusters=["a"]))
        assert first.demand is second.demand
        assert first.amounts is second.amounts


def test_target_rows_alone_take_no_revision(store):
    with store.write() as tx:
        bindings.put(tx, [(None, reserving("web", a=1, b=2))])
        before = tx.revision
        targets.put(tx, [(WEB, "a", None), (WEB, "b", Target(2)), (Key("default", "gone"), "a", Target(1))])
        assert (bindings.states(tx, [WEB])[WEB].targets, tx.revision) == ({"b": Target(2)}, before)


def test_a_reservation_beyond_64_bits_is_capped(store):
    with store.write() as tx:
        clusters.put(tx, None, cluster("a", 4))
        huge = {"a": Target(2, reserved={"cpu": 2**90})}
        bindings.put(tx, [(None, BindingState(binding(f"w{number}", 2), huge)) for number in range(10)])
        assert {row[2].amounts["cpu"] for row in targets.reservations(tx)} == {MAX_AMOUNT}
        assert rows(tx, "SELECT free FROM cluster_capacity")[0][0] < 0


def test_capacity_is_in_cores_and_base_units(store):
    summary = {
        "allocatable": {"cpu": "8", "memory": "16Gi", "nvidia.com/gpu": "2"},
        "allocated": {"cpu": "1500m", "memory": "1Gi"},
        "allocating": {"cpu": "250m"},
    }
    with store.write() as tx:
        clusters.put(tx, None, cluster("a", status={"resourceSummary": summary}))
        clusters.put(tx, None, cluster("j", status={"resourceSummary": summary, "extensions": {"joined": True}}))
        bindings.put(tx, [(None, reserving("web", a=1, j=2)), (None, reserving("api", a=2))])
        assert rows(tx, "SELECT * FROM cluster_capacity WHERE cluster = 'a' OR resource = 'cpu'") == [
            ("a", "cpu", 8, 1.75, 1.5, 4.75, 0.25),
            ("a", "memory", 16 * 2**30, 2**30, 0, 15 * 2**30, 0),
            ("a", "nvidia.com/gpu", 2, 0, 0, 2, 0),
            ("j", "cpu", 8, 1.5, 1, 5.5, 0.25),
        ]
        assert rows(tx, "SELECT resource, reserved FROM reservations WHERE cluster = 'j'") == [("cpu", 1), ("pods", 2)]


def test_a_node_that_is_not_usable_has_nothing_free(store):
    node = {
        "cluster": "a",
        "ready": True,
        "labels": "{}",
        "taints": "[]",
        "allocatable": '{"cpu":4000,"nvidia.com/gpu":2}',
        "requested": '{"cpu":500}',
    }
    with store.write() as tx:
        clusters.put(tx, None, cluster("a"))
        tx.insert_many(tables.nodes, [node | {"name": name, "cordoned": name == "n2"} for name in ("n1", "n2")])
        assert rows(tx, "SELECT node, resource, allocatable, used, free FROM node_capacity") == [
            ("n1", "cpu", 4, 0.5, 3.5),
            ("n1", "nvidia.com/gpu", 2, 0, 2),
            ("n2", "cpu", 4, 0.5, 0),
            ("n2", "nvidia.com/gpu", 2, 0, 0),
        ]


def test_a_reservation_says_how_many_of_its_own_pods_have_no_node(live, store):
    for name in "ab":
        live.join(name, 8)
    live.apply(binding("web", 3, 1), binding("api", 1, 1))
    live.listing("a", ("web", None, 1, False), ("web", None, 1, False), ("stranger", None, 1, False))
    with store.read() as tx:
        for only in ({}, {"clusters": ["a"]}, {"keys": [Key("default", "web")]}):
            found = {
                (key.name, name): each.unbound
                for key, names, each in targets.reservations(tx, **only)
                for name in names
            }
            assert {place: count for place, count in found.items() if count} == {("web", "a"): 2}
