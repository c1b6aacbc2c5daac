"""Reads what one cluster offers before any reservation, from its summary, its inventory and its node pools."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from placement.engine.arrays import UNLIMITED
from placement.engine.capacity.node_set import NO_NODES, POOL_NODE, SUMMARY_NODE, NodeSet
from placement.engine.capacity.rules import MemberRules
from placement.model.cluster import STORAGE_CURRENT, Cluster, NodePool, ResourceSummary
from placement.model.inventory import Inventory, Node, Quota, Storage
from placement.model.quantity import MAX_AMOUNT, PODS, Amounts, amounts, excess, total


@dataclass(frozen=True, slots=True)
class Offer:
    """One cluster's figures."""

    has_figures: bool = False
    awaits_figures: bool = False
    """It is joined and has never been listed, or Karmada has no summary of it."""
    allocatable: Amounts = field(default_factory=dict)
    summary: Amounts = field(default_factory=dict)
    """What is free by its resourceSummary."""
    total: Amounts = field(default_factory=dict)
    """What is free on `nodes`, or by the summary if it lists no nodes and has no pools."""
    nodes: NodeSet = NO_NODES
    unlisted_nodes: int = UNLIMITED
    """How many nodes it has, if that is all that is known of them."""
    quotas: tuple[Quota, ...] = ()
    defaults_known: bool = True
    """Whether it is certain which LimitRanges it has. A declared cluster has those that it declares."""
    rules: MemberRules = field(default_factory=MemberRules)
    storage: Storage | None = None
    storage_current: bool = True
    listed_nodes: Sequence[Node] = field(default=(), compare=False)
    """All that it lists, also those that take no new pod."""
    spare_nodes: Sequence[Node] = field(default=(), compare=False)
    pools: Sequence[NodePool] = field(default=(), compare=False)

    def may_exceed(self, old: "Offer") -> bool:
        """False only where nothing could fit now that did not fit before."""
        if self._terms() != old._terms():
            return True
        totals_grew = excess(self.summary, old.summary) or excess(self.total, old.total)
        nodes_grew = (self.nodes is not old.nodes and self.nodes.grew) or self.unlisted_nodes > old.unlisted_nodes
        return bool(totals_grew) or nodes_grew or _quotas_eased(old.quotas, self.quotas)

    def _terms(self) -> tuple[object, ...]:
        """What has no order of more and less, so that any change in it may be for the better."""
        has_nodes = bool(self.nodes.nodes)
        return self.has_figures, has_nodes, self.defaults_known, self.rules, self.storage, self.storage_current


NO_OFFER = Offer()


def offer_of(cluster: Cluster, inventory: Inventory, last: Offer) -> Offer:
    """`last` is the cluster's previous offer. It only saves work: the figures are the same with any."""
    figures, pools = cluster.status.resource_summary, cluster.spec.extensions.node_pools
    allocatable = amounts(figures.allocatable) if figures else {}
    summary = _free_by_summary(figures, allocatable) if figures else {}
    existing = [node for node in inventory.nodes if node.ready and not node.cordoned]
    if pools and not inventory.nodes:
        existing = [Node(SUMMARY_NODE, {PODS: 0} | {resource: max(0, units) for resource, units in summary.items()})]
    spare = _spare_nodes(cluster, inventory.nodes, last)
    nodes = last.nodes.followed_by(existing, spare)
    by_nodes = bool(inventory.nodes or pools)
    storage = cluster.condition(STORAGE_CURRENT)
    return Offer(
        has_figures=bool(figures) or by_nodes,
        awaits_figures=not (cluster.is_declared or figures),
        allocatable=nodes.total_allocatable() if inventory.nodes and not allocatable else allocatable,
        summary=summary,
        total=nodes.total_free() if by_nodes else summary,
        nodes=nodes,
        unlisted_nodes=UNLIMITED if by_nodes else _counted_nodes(cluster),
        quotas=inventory.quotas,
        defaults_known=inventory.limit_ranges is not None or not cluster.joined,
        rules=MemberRules.of(cluster, inventory),
        storage=inventory.storage,
        storage_current=storage is None or storage.status == "True",
        listed_nodes=inventory.nodes,
        spare_nodes=spare,
        pools=pools,
    )


def _free_by_summary(figures: ResourceSummary, allocatable: Amounts) -> dict[str, int]:
    used = total([amounts(figures.allocated), amounts(figures.allocating)])
    return {PODS: MAX_AMOUNT} | {resource: units - used.get(resource, 0) for resource, units in allocatable.items()}


def _counted_nodes(cluster: Cluster) -> int:
    counts = cluster.status.node_summary
    if counts is None:
        return UNLIMITED
    return counts.ready_num or counts.total_num or UNLIMITED


def _spare_nodes(cluster: Cluster, listed: Sequence[Node], last: Offer) -> Sequence[Node]:
    """The nodes that the cluster's pools may yet add."""
    pools = cluster.spec.extensions.node_pools
    if not pools:
        return ()
    if listed and pools == last.pools and _labels(listed) == _labels(last.listed_nodes):
        return last.spare_nodes
    spare = []
    for pool in pools:
        if listed:
            present = sum(pool.labels.items() <= node.labels.items() for node in listed)
        else:  # With only a count of nodes, any of them may be this pool's.
            present = cluster.status.node_summary.total_num if cluster.status.node_summary else 0
        node = Node(POOL_NODE + pool.name, amounts(pool.allocatable), labels=pool.labels, taints=pool.taints)
        spare += [node] * (pool.max_nodes - present)
    return spare


def _labels(nodes: Sequence[Node]) -> list[dict[str, str]]:
    return [node.labels for node in nodes]


def _quotas_eased(old: Sequence[Quota], new: Sequence[Quota]) -> bool:
    if old == new:
        return False
    by_name = {(quota.namespace, quota.name): quota for quota in new}
    for before in old:
        now = by_name.get((before.namespace, before.name))
        if now is None or now.hard != before.hard or now.scopes != before.scopes or excess(before.used, now.used):
            return True
    return False
