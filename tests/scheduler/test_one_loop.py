"""`schedule` and `explain` give what the daemon then does."""

import pytest

import placement
from placement.model.meta import Key
from placement.plugin import OfBinding, OfCluster, Predicate, Reads
from placement.service.simulate import simulate
from tests.builders import EQUAL, binding, cluster, decided, groups

OUT = [{"key": "out", "effect": "NoExecute"}]
WORLDS = {
    "an untolerated NoExecute taint": [
        cluster("a", taints=OUT),
        cluster("b"),
        binding("web", 2, 1, EQUAL, on={"a": 2}),
    ],
    "a cluster that is being drained": [
        cluster("a", extensions={"maintenance": "Draining"}),
        cluster("b"),
        binding("web", 2, 1, EQUAL, on={"a": 2}),
    ],
    "a minimum that the given targets do not meet": [
        cluster("a"),
        cluster("b"),
        binding("web", 4, 1, EQUAL, on={"a": 4}, extensions={"replicaLimits": [{"minReplicas": 1}]}),
    ],
    "a cluster that a later binding leaves": [
        cluster("a"),
        cluster("b"),
        binding("web", 1, workloadAffinityGroups={"antiAffinityGroup": "g"}),
        binding("other", 1, on={"a": 1, "b": 1}, match={"env": "x"}, workloadAffinityGroups={"antiAffinityGroup": "g"}),
        cluster("c", labels={"env": "x"}),
    ],
    "most of the fleet unready": [
        cluster("a", taints=OUT, ready=False),
        cluster("b", ready=False),
        cluster("c"),
        binding("web", 2, 1, EQUAL, on={"a": 2}),
    ],
}


@pytest.mark.parametrize("world", WORLDS.values(), ids=WORLDS)
def test_schedule_and_explain_give_what_the_daemon_does(live, world):
    live.apply(*world)
    offline = decided(*world)["web"].spec
    assert (offline.held, [task.from_cluster for task in offline.graceful_eviction_tasks]) == (
        live.held(),
        live.draining(),
    )
    assert placement.explain(world, Key("default", "web")).binding.spec.held == live.held()


@pytest.mark.parametrize("independent", [False, True])
@pytest.mark.parametrize(("profile", "ends_on"), [("default", "b"), ("karmada", "a")])
def test_a_no_execute_taint_moves_a_target_except_where_karmadas_scheduler_alone_is_asked(
    profile, ends_on, independent
):
    world = [
        cluster("a", taints=OUT),
        cluster("b"),
        binding("web", 1, on={"a": 1}, placement={"clusterAffinities": groups("a", "b")}),
    ]
    assert decided(*world, profile=profile, independent=independent)["web"].spec.held == {ends_on: 1}


def test_a_simulation_sees_a_label_that_a_plugin_reads(live, with_plugin):
    class Residency(Predicate):
        reads = Reads(OfBinding.LABELS, OfCluster.LABELS)

        def read(self, binding):
            return binding.metadata.labels["in"]

        def check(self, key, cluster):
            return [] if cluster.name == key else ["cluster(s) were elsewhere"]

    def web(where):
        plain = binding("web", 1, 1)
        return plain.replace(metadata=plain.metadata.replace(labels={"in": where}))

    live.restart(profiles=with_plugin(Residency))
    live.apply(cluster("a", 9), cluster("b", 9), web("a"))
    (result,) = simulate(live.store, live.settings, changes=[web("b")])
    live.apply(web("b"))
    assert [change.after for change in result.changes] == [live.held()] == [{"b": 1}]


def test_a_simulation_evicts_nothing_while_failing_probes_pause_the_daemon(live):
    live.restart(ready_threshold_seconds=300)
    live.apply(
        cluster("a", 9), cluster("b", 9), binding("web", 1, 1, placement={"clusterAffinities": groups("a", "b")})
    )
    for name in "xyz":
        live.join(name, 9)
        live.probe(name, "ClusterNotReachable")
    tainted = cluster("a", 9, taints=[{"key": "out", "effect": "NoExecute"}])
    (result,) = simulate(live.store, live.settings, changes=[tainted])
    live.apply(tainted)
    assert (result.changes, live.held()) == ((), {"a": 1})
