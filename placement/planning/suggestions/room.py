"""Remedies that give a binding more room: capacity or nodes in a cluster, or a higher quota."""

import dataclasses
from collections.abc import Iterator
from functools import partial

from placement.engine.capacity.admission import Replica
from placement.model.base import Document
from placement.model.cluster import ResourceSummary
from placement.model.federated_quota import OVERALL
from placement.model.inventory import Node, Quota
from placement.model.quantity import PODS, Amounts, amounts, excess, quantities, quantity, times, total
from placement.model.quota_keys import counted
from placement.model.reports import SuggestedChange
from placement.model.taints import repels
from placement.planning.suggestions.remedies import MOST_OF_A_KIND, Case, Remedy, Severity

_MOST_NEW_NODES = 500
_HOSTNAME = "kubernetes.io/hostname"
_PODS_A_NODE = 110
"""The kubelet's default."""


def remedies(case: Case) -> Iterator[Remedy]:
    """The size of each is a number of replicas to make room for, or of nodes to add."""
    fleet, replicas = case.fleet, case.spec.replica_count
    if not replicas:
        return
    yield from _of_federated_quotas(case)
    for slot in _worth_enlarging(case):
        name, replica = fleet.names[slot], fleet.capacity.rules.replica(slot, case.demand)
        if fleet.capacity.quotas.allowances(slot, case.demand.namespace):
            yield Remedy(Severity.ROOM, f"member-quota {name}", partial(_raise_member_quota, case, slot), replicas)
        if fleet.inventories[slot].nodes:
            for model in _node_models(fleet.inventories[slot].nodes, replica):
                most = min(replicas * replica.request[PODS], _MOST_NEW_NODES)
                yield Remedy(Severity.ROOM, f"room {name} {model.name}", partial(_add_nodes, case, slot, model), most)
        elif fleet.clusters[slot].status.resource_summary:
            yield Remedy(Severity.ROOM, f"room {name}", partial(_add_capacity, case, slot), replicas)


def _worth_enlarging(case: Case) -> list[int]:
    """The roomiest clusters, the targets, and for a spread the roomiest one of further groups."""
    fleet = case.fleet
    slots = case.roomiest(case.open & ~fleet.capacity.unknown)
    found = slots[:MOST_OF_A_KIND] + [slot for slot in slots if fleet.names[slot] in case.spec.held][:MOST_OF_A_KIND]
    for constraint in case.spec.rules.spread_constraints:
        if constraint.domain == "cluster":
            found += slots[: constraint.min_groups]
        else:
            group_of = {slot: group for group, members in fleet.values(constraint.domain).items() for slot in members}
            roomiest_of = {group_of.get(slot): slot for slot in reversed(slots)}
            found += sorted(roomiest_of.values(), key=slots.index)[: constraint.min_groups]
    return list(dict.fromkeys(found))


def _listed(units: Amounts) -> str:
    return " and ".join(f"{quantity(resource, value)} {resource}" for resource, value in sorted(units.items()))


def _add_capacity(case: Case, slot: int, _spec: Document, replicas: int) -> SuggestedChange:
    """For a cluster of which only totals are known."""
    fleet, cluster = case.fleet, case.fleet.clusters[slot]
    wanted = times(fleet.capacity.rules.replica(slot, case.demand).request, replicas)
    gap = excess(wanted, {resource: fleet.capacity.total.free(resource, slot) for resource in wanted})
    status = cluster.status.replace(resource_summary=_enlarged(cluster.status.resource_summary, gap))
    fleet.put(cluster.replace(status=status), fleet.inventories[slot])
    description = f"add or free {_listed(gap)} on the cluster {cluster.name}"
    return SuggestedChange(action="AddCapacity", cluster=cluster.name, amounts=quantities(gap), description=description)


def _enlarged(summary: ResourceSummary | None, more: Amounts) -> ResourceSummary | None:
    return summary and summary.replace(allocatable=quantities(total([amounts(summary.allocatable), more])))


def _node_models(nodes: tuple[Node, ...], replica: Replica) -> Iterator[Node]:
    """For each pod, the largest node there is that would take it if empty, or else a nameless one, no smaller."""
    models = {}
    for pod in replica.pods:
        claim = pod.node_claim
        terms = claim.hard_node_affinity.node_selector_terms if claim.hard_node_affinity else ()
        suitable = [
            node
            for node in nodes
            if not excess(pod.request, node.allocatable)
            and claim.node_selector.items() <= node.labels.items()
            and not any(repels(taint, claim.tolerations) for taint in node.taints)
            and not (terms and all(term.unmet(node.name, node.labels) for term in terms))
        ]
        if suitable:
            model = max(
                suitable, key=lambda node: min(node.allocatable[key] // pod.request[key] for key in pod.request)
            )
            models[model.name] = model
        else:
            size = {
                key: max(units, *(node.allocatable.get(key, 0) for node in nodes)) for key, units in pod.request.items()
            }
            models[""] = Node("", {**size, PODS: _PODS_A_NODE}, labels=dict(claim.node_selector))
    yield from models.values()


def _add_nodes(case: Case, slot: int, model: Node, _spec: Document, count: int) -> SuggestedChange:
    fleet, cluster, inventory = case.fleet, case.fleet.clusters[slot], case.fleet.inventories[slot]
    names = (f"(new) {number}" for number in range(len(inventory.nodes), len(inventory.nodes) + count))
    new = [Node(name, model.allocatable, {}, {**model.labels, _HOSTNAME: name}, model.taints) for name in names]
    summary = _enlarged(cluster.status.resource_summary, times(model.allocatable, count))
    enlarged = dataclasses.replace(inventory, nodes=(*inventory.nodes, *new))
    fleet.put(cluster.replace(status=cluster.status.replace(resource_summary=summary)), enlarged)

    if model.name:
        what = f"like {model.name}"
    else:
        size = {resource: units for resource, units in model.allocatable.items() if resource != PODS}
        labels = [f"the label {key}={value}" for key, value in model.labels.items()]
        what = "with " + " and ".join(filter(None, [_listed(size), *labels]) if size or labels else ["room for a pod"])
    return SuggestedChange(
        action="AddNodes",
        cluster=cluster.name,
        subject=model.name,
        amounts=quantities(model.allocatable),
        count=count,
        labels={} if model.name else model.labels,
        description=f"add {count} node{'' if count == 1 else 's'} {what} to the cluster {cluster.name}",
    )


def _raise_member_quota(case: Case, slot: int, _spec: Document, replicas: int) -> SuggestedChange:
    fleet, namespace = case.fleet, case.demand.namespace
    cluster, inventory = fleet.clusters[slot], fleet.inventories[slot]
    headrooms = fleet.capacity.quotas.headroom(namespace, fleet.capacity.rules.replica(slot, case.demand))
    gap: dict[str, int] = {}
    for each in headrooms:
        lacking = each.per_replica * replicas - each.left.item(slot)
        if lacking > gap.get(each.name, 0):
            gap[each.name] = lacking

    def raised(quota: Quota) -> Quota:
        hard = {key: units + gap.get(counted(key), 0) for key, units in quota.hard.items()}
        return dataclasses.replace(quota, hard=hard) if quota.namespace == namespace else quota

    fleet.put(cluster, dataclasses.replace(inventory, quotas=tuple(map(raised, inventory.quotas))))
    description = f"raise the ResourceQuota of the namespace {namespace} on {cluster.name} by {_listed(gap)}"
    return SuggestedChange(
        action="RaiseClusterQuota", cluster=cluster.name, amounts=quantities(gap), description=description
    )


def _of_federated_quotas(case: Case) -> Iterator[Remedy]:
    fleet, replicas = case.fleet, case.spec.replica_count
    account = fleet.quotas.accounts.get(case.binding.key.namespace)
    capped = {scope.cluster for scope in account.caps} if account else set()
    if OVERALL in capped:
        copies = 1 if case.spec.divided else max(1, len(fleet.slots))
        yield Remedy(Severity.ROOM, "quota", partial(_raise_federated_quota, case, OVERALL), replicas * copies)
    for slot in case.roomiest(case.open & fleet.named(capped))[:MOST_OF_A_KIND]:
        name = fleet.names[slot]
        yield Remedy(Severity.ROOM, f"assignment {name}", partial(_raise_federated_quota, case, name), replicas)


def _raise_federated_quota(case: Case, cluster: str, _spec: Document, replicas: int) -> SuggestedChange:
    """So that the binding may hold this many replicas, on one cluster or OVERALL."""
    key, ledger = case.binding.key, case.fleet.quotas
    account, own = ledger.accounts[key.namespace], ledger.holding(key)
    caps, gap, quotas = [], {}, set()
    for cap in account.all_caps:
        asked = replicas * case.demand.request.get(cap.scope.resource, 0)
        needed = account.used[cap.scope] - own.units(cap.scope) + asked
        is_in_the_way = cap.scope.cluster == cluster and asked > own.units(cap.scope) and needed > cap.hard
        caps.append(cap._replace(hard=needed) if is_in_the_way else cap)
        if is_in_the_way:
            gap[cap.scope.resource] = needed - account.caps[cap.scope].hard
            quotas.add(cap.quota)
    ledger.replace_caps(key.namespace, caps)
    subject, where = ", ".join(sorted(quotas)), "" if cluster == OVERALL else f" on {cluster}"
    return SuggestedChange(
        action="RaiseQuota",
        cluster=cluster,
        subject=subject,
        amounts=quantities(gap),
        description=f"raise the FederatedResourceQuota {subject}{where} by {_listed(gap)}",
    )
