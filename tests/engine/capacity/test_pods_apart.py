"""Host ports and required anti-affinity keep pods apart, whatever the room."""

import pytest

from placement.model.targets import BindingState
from tests.builders import cluster, node
from tests.engine.capacity.fitting import (
    HOSTNAME,
    ZONE,
    apart_by,
    container,
    fit,
    fleet_of,
    member,
    placed,
    why_not,
    workload,
)

THREE = [node(name, 8) for name in ("n1", "n2", "n3")]


def listening(port=80, **fields):
    return container({"cpu": 1}, ports=[{"containerPort": 8000, "hostPort": port, **fields}])


def in_zones(*zones, **fields):
    return [node(f"n{index}", 8, labels={ZONE: zone} if zone else {}, **fields) for index, zone in enumerate(zones, 1)]


@pytest.mark.parametrize(
    ("held", "wanted", "fits"),
    [
        ({"port": 80}, {}, 1),
        ({"port": 81}, {}, 2),
        ({"port": 80, "protocol": "UDP"}, {}, 2),
        ({"port": 80, "hostIP": "10.0.0.1"}, {}, 1),
        ({"port": 80}, {"hostIP": "10.0.0.1"}, 1),
        ({"port": 80, "hostIP": "10.0.0.2"}, {"hostIP": "10.0.0.1"}, 2),
    ],
)
def test_a_host_port_needs_a_node_where_it_is_free(held, wanted, fits):
    assert fit(member(nodes=[node("n1", 8, hostPorts=[held]), node("n2", 8)]), workload(listening(**wanted))) == fits


def test_the_ports_of_the_host_network_and_of_sidecars_are_the_nodes():
    three, private = member(nodes=THREE), container({"cpu": 1}, ports=[{"containerPort": 80}])
    assert (fit(three, workload(private)), fit(three, workload(private, hostNetwork=True))) == (24, 3)
    assert fit(three, workload(initContainers=[listening()])) == 24
    assert fit(three, workload(initContainers=[listening() | {"restartPolicy": "Always"}])) == 3


def test_reserved_pods_hold_their_ports():
    three, other = member(nodes=THREE), workload(listening(), name="other", replicas=2)
    assert (fit(three, workload(listening()), other), fit(three, workload(listening(81)), other)) == (1, 3)
    taken = member(nodes=[node("n1", 8, hostPorts=[{"port": 80}])])
    assert "1 node(s) had no free host port 80/TCP" in why_not(taken, workload(listening()))


@pytest.mark.parametrize("each", [None, {"cpu": 2}], ids=["as it is", "resized"])
def test_a_workloads_own_ports_do_not_count_against_it(each):
    nodes = [node("n1", 8, 2, hostPorts=[{"port": 80}]), node("n2", 8), node("n3", 4, hostPorts=[{"port": 80}])]
    assert fit(member(nodes=nodes), placed(workload(listening(), on={"a": 1}), ["n1"], each=each)) == 2


@pytest.mark.parametrize(
    ("keys", "zones", "fits"),
    [
        ([HOSTNAME], "xxy", 3),
        ([ZONE], "xxy", 2),
        ([HOSTNAME, ZONE], "xxyy", 2),
        ([ZONE], ["x", "x", ""], 9),
        ([ZONE, HOSTNAME], ["x", "x", "", ""], 3),
    ],
)
def test_anti_affinity_allows_one_pod_in_each_domain_and_any_on_a_node_without_the_label(keys, zones, fits):
    assert fit(member(nodes=in_zones(*zones)), workload(affinity=apart_by(*keys))) == fits


@pytest.mark.parametrize(
    ("term", "fits"),
    [
        ({"labelSelector": {"matchLabels": {"app": "db"}}}, 24),
        ({"labelSelector": None}, 24),
        ({"labelSelector": {}}, 3),
        ({"namespaces": ["other"]}, 24),
        ({"namespaces": ["other"], "namespaceSelector": {}}, 3),
        ({"namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "other"}}}, 24),
        ({"matchLabelKeys": ["pod-template-hash"]}, 3),
        ({"mismatchLabelKeys": ["app"]}, 24),
    ],
)
def test_only_a_term_that_selects_the_workloads_own_pods_keeps_them_apart(term, fits):
    assert fit(member(nodes=THREE), workload(affinity=apart_by(HOSTNAME, **term))) == fits


@pytest.mark.parametrize("running", [[], ["n1"], ["n3"], ["n1", "n3"]])
def test_scaling_up_counts_the_domains_of_running_and_reserved_pods(running):
    own = workload(replicas=2, on={"a": 2}, affinity=apart_by(ZONE))
    assert fit(member(nodes=in_zones(*"xxyz")), placed(own, running)) == 3


def test_a_pod_on_a_cordoned_node_keeps_its_zone():
    nodes = in_zones(*"xxy")
    nodes[0]["cordoned"] = True
    assert fit(member(nodes=nodes), placed(workload(on={"a": 1}, affinity=apart_by(ZONE)), ["n1"])) == 2


@pytest.mark.parametrize(("used", "fits"), [((0, 0, 0), 3), ((8, 8, 0), 3), ((8, 1, 1), 2)])
def test_replicas_whose_nodes_are_not_known_are_taken_to_be_where_they_leave_least(used, fits):
    nodes = [node(f"n{index}", 8, cpu) for index, cpu in enumerate(used)]
    given = BindingState.as_given(workload(replicas=2, on={"a": 2}, affinity=apart_by(HOSTNAME)))
    assert fit(member(nodes=nodes), given) == fits


@pytest.mark.parametrize(
    ("key", "labels", "fits"), [(HOSTNAME, {}, 5), (ZONE, {ZONE: "y"}, 2), (ZONE, {ZONE: "x"}, 1), (ZONE, {}, 1)]
)
def test_a_pool_adds_hosts_and_the_zone_that_it_names(key, labels, fits):
    pool = {"name": "more", "allocatable": {"cpu": 8}, "maxNodes": 4, "labels": {"pool": "more", **labels}}
    growing = member(nodes=in_zones("x"), spec={"extensions": {"nodePools": [pool]}})
    assert fit(growing, workload(affinity=apart_by(key))) == fits


def test_a_count_of_nodes_bounds_pods_that_need_one_each():
    counted = cluster("a", 100, status={"nodeSummary": {"totalNum": 4, "readyNum": 3}})
    assert (fit(counted, workload(listening())), fit(counted, workload(affinity=apart_by(ZONE)))) == (3, 100)
    assert fit(counted, placed(workload(replicas=2, on={"a": 2}, affinity=apart_by(HOSTNAME)))) == 3
    assert "one pod for each kubernetes.io/hostname" in why_not(counted, workload(affinity=apart_by(HOSTNAME)), 4)


def test_a_reserved_pod_takes_a_node_away_from_the_running_ones():
    web = placed(workload(container({"cpu": 2}), replicas=2, on={"a": 2}, affinity=apart_by(HOSTNAME)), ["n1"])
    pinned = workload(container({"cpu": 2}), name="other", nodeSelector={"pool": "small"})
    assert fit(member(nodes=[node("n1", 8, 2), node("n2", 2, labels={"pool": "small"})]), pinned, web) == 0
    cramped = fleet_of(member(nodes=[node("n1", 8, 2), node("n2", 1)]), web)
    assert cramped.capacity.overcommitted(0, web.key, web.usage["a"])
