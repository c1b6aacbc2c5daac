"""Puts into words what keeps a replica's pods off the nodes that have room for them."""

from collections import Counter
from collections.abc import Iterator

from placement.engine.arrays import Mask, where
from placement.engine.capacity.admission import AdmittedPod, Replica
from placement.engine.capacity.nodes import Nodes
from placement.model.inventory import Node
from placement.model.selectors import LabelSelector, NodeSelector

_MOST_NAMED = 5


def set_obstacles(nodes: Nodes, replica: Replica, slot: int) -> list[str]:
    """For one cluster: the component of a set that does not fit, and why."""
    packing = nodes.packings.get(slot)
    if packing is None:
        exclusive = [pod for pod in replica.pods if pod.is_exclusive]
        return [f"component {pod.component}: {why}" for pod in exclusive for why in _separations(pod)]
    packing.settle()
    found = packing.misfit(replica)
    if found is None:
        return []
    when = " if other components are scheduled before it" if found.crowded_out else ""
    count = f"component {found.pod.component}: {found.fitting} of {found.pod.per_replica} pods fit{when}"
    shunned = [pod.component for pod in replica.pods if pod.keys_apart(found.pod)][:_MOST_NAMED]
    apart = [f"anti-affinity keeps it away from {', '.join(shunned)}"] if shunned and found.crowded_out else []
    return [count, *obstacles(nodes, found.pod, slot), *apart]


def obstacles(nodes: Nodes, pod: AdmittedPod, slot: int) -> list[str]:
    """For one cluster: what rules its nodes out, commonest first, and then what keeps the pods apart."""
    found: Counter[str] = Counter()
    if slot in nodes.packings:
        nodes.packings[slot].settle()
        found.update(dict(_ruling_out(nodes, pod, slot)))
    counted = [f"{count} node(s) {why}" for why, count in found.most_common(_MOST_NAMED) if count]
    return counted + list(_separations(pod))


def _ruling_out(nodes: Nodes, pod: AdmittedPod, slot: int) -> Iterator[tuple[str, int]]:
    """Each reason with its number of nodes. A node counts under the first reason that applies to it."""
    labels, rows, packing = nodes.table.labels, nodes.table.rows(slot), nodes.packings[slot]
    claim = pod.node_claim
    left: Mask = nodes.table.places(pod.request, None, [slot]) > 0
    for key, value in claim.node_selector.items():
        matching = labels.matching(LabelSelector(match_labels={key: value}))[rows]
        yield f"did not match the node selector {key}={value}", int((left & ~matching).sum())
        left &= matching
    if claim.hard_node_affinity:
        matching = labels.matching(claim.hard_node_affinity)[rows]
        unmatched = where(left & ~matching)
        if len(unmatched):
            yield _unmet(claim.hard_node_affinity, packing.nodes.nodes[unmatched.item(0)]), len(unmatched)
        left &= matching
    for taint, count in labels.repelling(claim, where(left) + rows.start).items():
        yield f"had the untolerated taint {taint}", count
    if pod.host_ports:
        left &= labels.admitting(claim)[rows]
        ports = ", ".join(map(str, pod.host_ports[:_MOST_NAMED]))
        yield f"had no free host port {ports}", int(left[packing.ports_in_use(pod)].sum())


def _unmet(affinity: NodeSelector, example: Node) -> str:
    tests = [test for term in affinity.node_selector_terms for test in term.unmet(example.name, example.labels)]
    return " ".join(["did not match the node affinity", *(f"[{test}]" for test in tests[:_MOST_NAMED])])


def _separations(pod: AdmittedPod) -> Iterator[str]:
    if pod.host_ports:
        yield "its host ports allow one pod a node"
    if pod.apart_by:
        yield f"its anti-affinity allows one pod for each {' and '.join(pod.apart_by)}"
