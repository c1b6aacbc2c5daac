import random

import pytest

from placement.model.errors import ConflictError, InputError
from placement.model.meta import Key
from placement.service import maintenance
from placement.service.adopt import adopt
from placement.service.simulate import ClusterChoice, simulate
from tests.builders import AGGREGATED, DUPLICATED, DYNAMIC, EQUAL, binding, cluster, node, spread
from tests.support.live import running


def member(rng, name):
    nodes = [node(f"n{n}", rng.randint(2, 9)) for n in range(rng.randint(0, 3))]
    labels = {"env": rng.choice(["prod", "prod", "dev"])}
    return cluster(name, rng.randint(6, 25), labels=labels, region=rng.choice("xyz"), inventory={"nodes": nodes})


def workload(rng, name):
    rules = rng.choice(
        [{}, {}, {"spreadConstraints": [spread("cluster", 1, 2)]}, {"spreadConstraints": [spread("region", 2)]}]
    )
    strategy, match = rng.choice([DUPLICATED, EQUAL, DYNAMIC, AGGREGATED]), rng.choice([None, {"env": "prod"}])
    return binding(
        name, rng.randint(1, 5), rng.randint(1, 2), strategy, match=match, placement=rules, priority=rng.randint(0, 2)
    )


@pytest.mark.parametrize("seed", range(6))
def test_it_predicts_exactly_what_the_scheduler_then_does(live, seed):
    rng, names = random.Random(seed), [f"w{n}" for n in range(18)]
    live.apply(*(member(rng, f"c{n}") for n in range(6)), *(workload(rng, name) for name in names[:15]))
    applied = [member(rng, "c2"), member(rng, "c9"), *(workload(rng, name) for name in names[13:])]
    expected, revision = {name: live.held(name) for name in names[:15]}, live.revision

    (prediction,) = simulate(
        live.store, live.settings, objects=applied, lose=ClusterChoice(["c0"]), drain=ClusterChoice(["c1"])
    )
    assert live.revision == revision
    assert prediction.changes
    expected |= {change.name: change.after for change in prediction.changes}

    live.apply(*applied, settle=False)
    live.delete("Cluster", "c0", settle=False)
    maintenance.set_maintenance(live.store, live.settings, ["c1"], "Draining", "tester")
    live.settle()
    assert {name: live.held(name) for name in names} == expected


def test_each_loss_is_tried_alone_from_the_same_start(settings):
    rng = random.Random(1)
    world = [*(member(rng, f"c{n}") for n in range(5)), *(workload(rng, f"w{n}") for n in range(12))]
    alone = [simulate(None, settings, objects=world, lose=ClusterChoice([f"c{n}"]))[0] for n in range(5)]
    together = simulate(None, settings, objects=world, each="cluster")
    assert [each.document() | {"scenario": ""} for each in together] == [
        each.document() | {"scenario": ""} for each in alone
    ]


def crowded(rng):
    """Nodes so full that it matters on which of them each reservation lies."""
    clusters = [
        cluster(f"c{n}", 32, inventory={"nodes": [node(f"n{m}", 8, f"{rng.randrange(2400)}m") for m in range(4)]})
        for n in range(6)
    ]
    bindings = []
    for number in range(50):
        cpu, strategy = f"{rng.randint(1, 30) * 50}m", rng.choice([EQUAL, DYNAMIC, AGGREGATED])
        urgency = rng.choice([{}, {"priority": 5, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}])
        bindings.append(binding(f"w{number}", rng.randint(1, 6), cpu, strategy, **urgency))
    return clusters, bindings


@pytest.mark.parametrize("seed", range(4))
def test_no_loss_leaves_reservations_on_other_nodes_for_the_next(settings, seed):
    clusters, bindings = crowded(random.Random(seed))
    resized = [cluster("c0", 32, inventory={"nodes": [node(f"n{m}", 6) for m in range(5)]})] if seed % 2 else []
    given = {"objects": [*clusters, *bindings], "changes": resized}
    alone = [simulate(None, settings, **given, lose=ClusterChoice([f"c{n}"]))[0] for n in range(6)]
    together = simulate(None, settings, **given, each="cluster")
    assert [each.changes for each in together] == [each.changes for each in alone]


def test_it_names_the_workloads_that_would_not_survive_and_the_capacity(settings):
    world = cluster("a", 8, region="x"), cluster("b", 2, region="y"), binding("web", 4, 1, AGGREGATED)
    lose_x, lose_y = simulate(None, settings, objects=world, each="region")
    assert [(each.name, each.reason) for each in lose_x.unplaced] == [("web", "Unschedulable")]
    assert (lose_x.scenario, lose_y.changes) == ("lose region x", ())
    cpu = lose_y.capacity[0]
    assert (cpu.allocatable_before, cpu.allocatable_after, cpu.free_before, cpu.free_after) == (
        10_000,
        8000,
        6000,
        4000,
    )


def test_a_name_that_matches_no_cluster_is_an_error(settings):
    with pytest.raises(InputError, match="no cluster matches region 'typo'"):
        simulate(None, settings, objects=[cluster("a")], lose=ClusterChoice(regions=["typo"]))


def test_adopting_moves_and_reserves_nothing_until_a_reschedule(live):
    for name in "abc":
        live.join(name, 9, labels={"env": "dev" if name == "b" else "prod"})
    live.listing("a", *running("web", 1))
    live.listing("b", *running("web", 3))
    given = [binding("web", 4, 2, EQUAL, match={"env": "prod"}), binding("absent", 1)]

    revision = live.revision
    assert [each.adopted for each in adopt(live.store, live.settings, given, "tester", dry_run=True)] == [True, False]
    assert live.revision == revision
    assert adopt(live.store, live.settings, given, "tester")[0].warnings == (
        "b breaks ClusterAffinity: it did not match the placement cluster affinity constraint",
    )
    live.settle()
    live.apply(cluster("d", 99))
    live.listing("b", *running("web", 3))
    assert (live.held(), live.reserved("a"), live.reserved("b")) == ({"a": 1, "b": 3}, 0, 0)
    assert [each.cause for each in live.history()] == ["Adopted"]

    maintenance.reschedule(live.store, live.settings, [Key("default", "web")], "tester")
    live.settle()
    assert (live.held(), live.draining()) == ({"a": 2, "c": 2}, ["b"])


def test_nothing_is_adopted_while_a_clusters_pods_are_not_known(live):
    live.join("a", 9)
    live.probe("a", "ClusterNotReachable")
    with pytest.raises(ConflictError, match="cannot tell what runs on a"):
        adopt(live.store, live.settings, [binding("web", 1)], "tester")
