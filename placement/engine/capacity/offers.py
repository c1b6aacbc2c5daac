"""Reads what one cluster offers before any reservation, from its summary, its nodes and its node pools."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from placement.engine.arrays import UNLIMITED
from placement.engine.capacity.nodes import SUMMARY_NODE, pool_node_name
from placement.model.cluster import STORAGE_CURRENT, Cluster
from placement.model.inventory import Inventory, Node, Quota, Storage
from placement.model.quantity import MAX_AMOUNT, PODS, Amounts, amounts, excess


@dataclass(frozen=True, slots=True)
class Offer:
    """`summary` and `total` are free room; `nodes` are the usable ones, followed by those that pools may add."""

    measured: bool = False
    unmeasured: bool = False
    allocatable: Amounts = field(default_factory=dict)
    summary: Amounts = field(default_factory=dict)
    total: Amounts = field(default_factory=dict)
    nodes: tuple[Node, ...] = ()
    quotas: tuple[Quota, ...] = ()
    storage: Storage | None = None
    storage_current: bool = True

    def may_exceed(self, old: "Offer") -> bool:
        """False only where nothing could fit now that did not fit before."""
        if (self.measured, self.storage, self.storage_current) != (old.measured, old.storage, old.storage_current):
            return True
        if excess(self.summary, old.summary) or excess(self.total, old.total) or bool(self.nodes) != bool(old.nodes):
            return True
        nodes = {node.name: node for node in old.nodes}
        quotas = {(quota.namespace, quota.name): quota for quota in self.quotas}
        return any(_node_grew(node, nodes.get(node.name)) for node in self.nodes) or any(
            _quota_eased(quotas.get((quota.namespace, quota.name)), quota) for quota in old.quotas
        )


def offer_of(cluster: Cluster, inventory: Inventory) -> Offer:
    figures, pools = cluster.status.resource_summary, cluster.spec.extensions.node_pools
    allocatable: Amounts = {}
    summary: dict[str, int] = {}
    if figures:
        allocatable, used = amounts(figures.allocatable), Counter(amounts(figures.allocated))
        used.update(amounts(figures.allocating))
        summary = {PODS: MAX_AMOUNT} | {resource: units - used[resource] for resource, units in allocatable.items()}
    nodes = [node for node in inventory.nodes if node.usable]
    if pools and not inventory.nodes:
        nodes.append(Node(SUMMARY_NODE, {PODS: 0} | {resource: max(0, units) for resource, units in summary.items()}))
    nodes += _pool_nodes(cluster, inventory.nodes)
    total: Amounts = summary
    if inventory.nodes or pools:
        total = _sum(_free(node) for node in nodes)
        allocatable = allocatable or _sum(node.allocatable for node in inventory.nodes if node.usable)
    storage = cluster.condition(STORAGE_CURRENT)
    return Offer(
        measured=bool(figures or inventory.nodes or pools),
        unmeasured=cluster.joined and not figures,
        allocatable=allocatable,
        summary=summary,
        total=total,
        nodes=tuple(nodes),
        quotas=inventory.quotas,
        storage=inventory.storage,
        storage_current=storage is None or storage.status == "True",
    )


def _pool_nodes(cluster: Cluster, observed: tuple[Node, ...]) -> Iterator[Node]:
    for pool in cluster.spec.extensions.node_pools:
        if observed:
            present = sum(pool.labels.items() <= node.labels.items() for node in observed)
        else:  # With only a count of nodes, any of them may be this pool's.
            present = cluster.status.node_summary.total_num if cluster.status.node_summary else 0
        spare = Node(pool_node_name(pool.name), amounts(pool.allocatable), labels=pool.labels, taints=pool.taints)
        yield from [spare] * (pool.max_nodes - present)


def _free(node: Node) -> Amounts:
    return excess({PODS: UNLIMITED, **node.allocatable}, node.requested)


def _sum(parts: Iterator[Amounts]) -> Amounts:
    total: dict[str, int] = {}
    for part in parts:
        for resource, units in part.items():
            total[resource] = total.get(resource, 0) + units
    return {resource: min(units, MAX_AMOUNT) for resource, units in total.items()}


def _node_grew(new: Node, old: Node | None) -> bool:
    return old is None or (new.labels, new.taints) != (old.labels, old.taints) or bool(excess(_free(new), _free(old)))


def _quota_eased(new: Quota | None, old: Quota) -> bool:
    return new is None or (new.hard, new.scopes) != (old.hard, old.scopes) or bool(excess(old.used, new.used))
