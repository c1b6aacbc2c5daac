"""A set of components fits whole, on the same nodes, or not at all."""

import random

import pytest

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.manifests.typed import read_as
from placement.model.demand import Demand, decode_demand, encode_demand
from placement.model.errors import InputError
from placement.model.inventory import Usage
from placement.model.quantity import total
from placement.model.targets import BindingState, Target
from placement.propagation.kubernetes import PodTemplate
from placement.propagation.requirements import component_fields
from placement.propagation.workloads.pods import Component, ComponentSet
from tests.builders import (
    AGGREGATED,
    DUPLICATED,
    DYNAMIC,
    EQUAL,
    binding,
    cluster,
    component,
    component_set,
    decided,
    message,
    node,
    result,
    spread,
)
from tests.engine.capacity.fitting import (
    GPU,
    HOSTNAME,
    ZONE,
    apart_by,
    fit,
    fleet_of,
    limit_range,
    member,
    quota,
    workload,
)

HEAD, WORKERS = component("head", 1, 1), component("worker", 2, 4)
FITS, WAITS = ("Success", {"a": 1}), ("Unschedulable", {})
PREEMPTS = {"priority": 9, "extensions": {"preemptionPolicy": "PreemptLowerPriority"}}


def nodes(*cpus, used=(), **inventory):
    used = [*used, *[0] * len(cpus)]
    return member(nodes=[node(f"n{index}", cpu, used[index]) for index, cpu in enumerate(cpus)], **inventory)


def described(*components, **pods):
    """A set whose components have these entries in `extensions.pods`."""
    return component_set("set", *components, extensions={"pods": [{"component": k, **v} for k, v in pods.items()]})


def running(given, *pods, unbound=0):
    """The state of a set on `a`. Each of `pods` is a node's name and the CPUs of one pod there."""
    requested = total({"cpu": int(cpu * 1000), "pods": 1} for _, cpu in pods)
    on_nodes = total({name: 1} for name, _ in pods)
    usage = Usage(requested, on_nodes, replicas=len(pods) + unbound, ready=len(pods), unbound=unbound)
    return BindingState(given, {"a": Target(1).reserving(Demand.of(given).request, usage)}, {"a": usage})


def on_a(*components, **fields):
    return component_set("set", *components, on={"a": 1}, **fields)


def test_a_demand_has_the_components_with_pods_and_is_stored_whole():
    demand = Demand.of(component_set("set", component("idle", 0, 99), HEAD, WORKERS))
    assert [(each.name, each.pods) for each in demand.components] == [("head", 1), ("worker", 2)]
    assert (demand.request, decode_demand(encode_demand(demand))) == ({"cpu": 9000, "pods": 3}, demand)


def test_a_set_with_no_pods_needs_no_room():
    idle = component_set("set", component("head", 0, 9), component("worker", 0, 9), strategy=DUPLICATED)
    assert result(nodes(1), idle) == ("Success", {"a": 0})


@pytest.mark.parametrize("strategy", [EQUAL, DYNAMIC, AGGREGATED])
@pytest.mark.parametrize("components", [(HEAD, WORKERS), (component("worker", 3, 3),)])
def test_divided_gives_the_whole_set_to_one_cluster_that_holds_it(strategy, components):
    given = component_set("set", *components, strategy=strategy)
    assert result(cluster("a", 8), cluster("b", 8), given) == WAITS
    assert result(cluster("a", 9), cluster("b", 8), given) == FITS


def test_duplicated_gives_a_set_to_each_cluster_that_holds_one():
    given = component_set("set", HEAD, WORKERS, strategy=DUPLICATED)
    assert result(cluster("a", 9), cluster("b", 8), cluster("c", 90), given) == ("Success", {"a": 1, "c": 1})


def test_a_divided_set_says_that_it_cannot_be_spread():
    fleet = cluster("a", 9, region="x"), cluster("b", 1, region="y")
    given = component_set("set", HEAD, WORKERS, placement={"spreadConstraints": [spread("region", 2)]})
    assert result(*fleet, given) == FITS
    assert "runs in one cluster and is not spread by region (minGroups 2)" in message(*fleet, given)


@pytest.mark.parametrize("components", [(HEAD, WORKERS), (WORKERS, HEAD)])
@pytest.mark.parametrize(
    ("cpus", "why_not"),
    [
        ((5, 4), None),
        ((9,), None),
        ((4, 4, 4), None),
        ((4, 3, 3), "component worker: 1 of 2 pods fit)"),
        # The head could have the small node, but kube-scheduler would give it a large one.
        ((4, 4, 1), "component worker: 1 of 2 pods fit if other components are scheduled before it"),
        ((4, 4), "short by 1; component worker asks for the most, 8"),
    ],
)
def test_components_share_the_nodes_in_whichever_order_they_come(components, cpus, why_not):
    objects = nodes(*cpus), component_set("set", *components)
    assert result(*objects) == (WAITS if why_not else FITS)
    assert (why_not or "") in message(*objects)


def test_each_component_has_its_own_selector_and_tolerations():
    taint = {"key": "gpu", "effect": "NoSchedule"}
    one = member(nodes=[node("small", 1), node("big", 8, labels={"pool": "gpu"}, taints=[taint])])
    selecting = {"nodeSelector": {"pool": "gpu"}}
    assert (
        result(one, component_set("set", HEAD, component("worker", 2, 4, selecting | {"tolerations": [taint]}))) == FITS
    )
    why = message(one, component_set("set", HEAD, component("worker", 2, 4, selecting)))
    assert "component worker: 0 of 2 pods fit; 1 node(s) had the untolerated taint gpu:NoSchedule" in why


def test_components_with_the_same_host_port_need_different_nodes():
    port = {"hostPorts": [{"port": 80}]}
    clashing = described(HEAD, WORKERS, head=port, worker=port)
    assert (result(nodes(50, 50), clashing), result(nodes(50, 50, 50), clashing)) == (WAITS, FITS)
    assert result(nodes(50, 50), described(HEAD, WORKERS, head={"hostPorts": [{"port": 81}]}, worker=port)) == FITS
    counted = {"resourceSummary": {"allocatable": {"cpu": 100}}, "nodeSummary": {"totalNum": 2, "readyNum": 2}}
    assert "component worker: its host ports allow one pod a node" in message(cluster("a", status=counted), clashing)


def test_anti_affinity_keeps_only_its_own_component_apart():
    given = described(HEAD, WORKERS, worker={"antiAffinityTopologyKeys": [HOSTNAME]})
    assert (result(nodes(50), given), result(nodes(50, 50), given)) == (WAITS, FITS)


@pytest.mark.parametrize(
    ("fields", "least_nodes"), [({}, 3), ({"matchLabelKeys": ["role"]}, 2), ({"namespaces": ["x"]}, 1)]
)
def test_anti_affinity_that_selects_other_components_keeps_those_away_too(fields, least_nodes):
    def task(name, replicas, **spec):
        template = {"metadata": {"labels": {"app": "web", "role": name}}, "spec": {"containers": [{}], **spec}}
        return Component(name, replicas, read_as(PodTemplate, template, is_yaml=False), None, (), ())

    tasks = task("head", 1), task("worker", 2, affinity=apart_by(HOSTNAME, **fields))
    components, extensions = component_fields(ComponentSet(tasks, ()), "default")
    given = component_set("set", *components, extensions=extensions)
    assert [result(nodes(*[8] * count), given) == FITS for count in (1, 2, 3)].index(True) + 1 == least_nodes
    assert ("keeps it away from head" in message(nodes(8, 8), given)) == (least_nodes == 3)


def test_a_pod_can_be_kept_apart_only_from_another_component():
    with pytest.raises(InputError, match="apartFrom: 'haed' is not another of the components"):
        described(HEAD, WORKERS, worker={"apartFrom": [{"topologyKey": ZONE, "components": ["haed"]}]})


def test_each_component_is_admitted_by_itself():
    bare = {"name": "head", "replicas": 1}
    given = described(bare, WORKERS, head={"containers": [{}]}, worker={"runtimeClassName": "sandbox"})
    rules = {
        "limitRanges": [limit_range(defaultRequest={"cpu": 2})],
        "runtimeClasses": [{"name": "sandbox", "overhead": {"cpu": 1}}],
    }
    assert (result(nodes(11, **rules), given), result(nodes(12, **rules), given)) == (WAITS, FITS)
    assert "RuntimeClass sandbox (a: component worker)" in message(nodes(12, runtimeClasses=[]), given)


@pytest.mark.parametrize(("gold", "everyone", "expected"), [(1, 9, FITS), ("999m", 9, WAITS), (1, 8, WAITS)])
def test_each_quota_is_charged_with_the_components_that_it_counts(gold, everyone, expected):
    head = {**HEAD, "replicaRequirements": {"resourceRequest": {"cpu": 1}, "priorityClassName": "gold"}}
    quotas = [quota({"cpu": gold}, {}, "PriorityClass", name="gold"), quota({"cpu": everyone})]
    for components in ((head, WORKERS), (WORKERS, head)):
        assert result(member(quotas=quotas), component_set("set", *components)) == expected


def test_a_pool_adds_the_nodes_that_a_set_lacks():
    def pooled(count):
        pool = {"name": "p", "maxNodes": count, "allocatable": {"cpu": 4}, "labels": {ZONE: "x"}}
        return member(nodes=[node("n0", 3)], spec={"extensions": {"nodePools": [pool]}})

    given = component_set("set", HEAD, WORKERS)
    assert (result(pooled(1), given), result(pooled(2), given)) == (WAITS, FITS)


@pytest.mark.parametrize("cpu", ["1m", "1P"])
def test_huge_counts_are_decided_without_a_step_for_each_pod(cpu):
    given = component_set("set", *(component(f"c{index}", 2**31 - 1, cpu) for index in range(64)))
    assert result(nodes(64, 64), given) == WAITS
    roomy = member(nodes=[{"name": f"n{index}", "allocatable": {"cpu": 10**6}} for index in range(3)])
    tight = component_set("set", component("small", 10**9, "1m"), component("large", 2, 600_000))
    assert result(roomy, tight) == FITS


def test_a_set_reserves_every_component_for_the_bindings_after_it():
    sets = [component_set(name, HEAD, WORKERS) for name in ("first", "second")]
    assert [each.spec.held for each in decided(nodes(9, 8), *sets).values()] == [{"a": 1}, {}]
    assert fit(member(quotas=[quota({"cpu": 12})]), workload(), running(on_a(HEAD, WORKERS))) == 3


@pytest.mark.parametrize("seed", range(5))
def test_a_set_that_is_said_to_fit_is_reserved_whole(seed):
    rng, placed = random.Random(seed), 0
    for _ in range(40):
        parts = [component(f"c{i}", rng.randint(1, 3), rng.randint(1, 5)) for i in range(rng.randint(2, 4))]
        one = nodes(*(rng.randint(3, 10) for _ in range(4)))
        if Engine().decide(Fleet([one]), Request(BindingState(component_set("set", *parts)))).placed:
            state, placed = running(on_a(*parts)), placed + 1
            assert not fleet_of(one, state).capacity.overcommitted(0, state.key)
    assert 5 < placed < 35


@pytest.mark.parametrize(("pods", "used", "vacant"), [([("n0", 1)], (1,), 1), ([("n0", 4), ("n1", 4)], (4, 4), 0)])
def test_while_some_pods_run_the_others_are_reserved_at_their_own_size(pods, used, vacant):
    state = running(on_a(HEAD, WORKERS), *pods)
    assert fit(nodes(5, 5, 4, used=used), binding("web", 1, 4, EQUAL), state) == vacant
    assert fit(nodes(5, 5, 4, used=used), workload(), state) == 5


def test_pods_that_wait_for_a_node_count_once_in_a_quota():
    state = running(on_a(HEAD, WORKERS), ("n0", 1), unbound=2)
    assert fit(member(quotas=[quota({"cpu": 12}, {"cpu": 9})]), workload(), state) == 3


@pytest.mark.parametrize(
    ("head", "workers", "spare", "overcommitted"),
    [
        ((1, 1), (3, 4), (4,), False),
        ((1, 1), (3, 4), (3, 3), True),
        ((2, 1), (2, 4), (1,), False),
        ((1, 2), (2, 4), (), False),
        ((1, 3), (2, 4), (2,), True),
        ((1, 1), (2, 5), (2, 2), True),
        ((1, 1), (2, 5), (5, 5), False),
    ],
)
def test_a_component_that_grows_is_checked_again(head, workers, spare, overcommitted):
    given = on_a(component("head", *head), component("worker", *workers))
    state = running(given, ("n0", 1), ("n1", 4), ("n2", 4))
    capacity = fleet_of(nodes(2, 4, 4, *spare, used=(1, 4, 4)), state).capacity
    assert capacity.overcommitted(0, state.key, state.usage["a"]) == overcommitted
    assert capacity.overcommitted(0, state.key) == overcommitted


def test_a_further_pod_must_keep_away_from_those_of_its_component_that_run():
    pods = {"pods": [{"component": "worker", "antiAffinityTopologyKeys": [HOSTNAME]}]}
    state = running(on_a(HEAD, component("worker", 3, 4), extensions=pods), ("n0", 1), ("n0", 4), ("n1", 4))
    for cpus, overcommitted in (((50, 50), True), ((50, 50, 50), False)):
        capacity = fleet_of(nodes(*cpus, used=(5, 4)), state).capacity
        assert capacity.overcommitted(0, state.key, state.usage["a"]) == overcommitted


def test_a_set_preempts_what_all_its_components_need():
    low = [binding(f"low-{index}", 1, 4, EQUAL, on={"a": 1}, priority=index) for index in range(3)]
    after = decided(nodes(5, 4, 4, used=(4, 4, 4)), *low, component_set("set", HEAD, WORKERS, **PREEMPTS))
    assert [after[name].spec.held["a"] for name in ("low-0", "low-1", "low-2", "set")] == [0, 0, 1, 1]


@pytest.mark.parametrize(("replicas", "preempts"), [(1, True), (2, True), (3, False)])
def test_a_victim_goes_whole_and_frees_each_pod_where_it_is(replicas, preempts):
    def gpu_node(name):
        return {"name": name, "allocatable": {"cpu": 4, GPU: 1}, "requested": {"cpu": 4, GPU: 1}}

    one = member(nodes=[node("small", 1, 1), gpu_node("g1"), gpu_node("g2")])
    workers = component("worker", 2, 4, **{GPU: 1})
    urgent = binding("urgent", replicas, None, EQUAL, replicaRequirements=workers["replicaRequirements"], **PREEMPTS)
    after = decided(one, on_a(HEAD, workers), urgent)
    assert (after["set"].spec.held, after["urgent"].spec.held) == (
        ({"a": 0}, {"a": replicas}) if preempts else ({"a": 1}, {})
    )
