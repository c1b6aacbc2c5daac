"""Finds the replicas that Karmada has delivered to a cluster which has no room for them.

A replica that runs evidently fits. The others are fitted into what is free, oldest binding first.
"""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import replace
from typing import NamedTuple

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.lacks import vacancy_for
from placement.model.cluster import Cluster
from placement.model.demand import Demand
from placement.model.inventory import Inventory
from placement.model.jobs import runs_on_a_schedule
from placement.model.meta import Key
from placement.model.mirroring import is_counted_by_karmada
from placement.model.quantity import PODS, Amounts, amounts, excess, times
from placement.model.targets import BindingState, Reservation


class Surplus(NamedTuple):
    """Of a binding's replicas on one cluster, those that do not run, and how many of them there is room for."""

    cluster: str
    not_running: int
    fitting: int


class Overbooking:
    """Is told of each binding in turn, and then fits all that do not run."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._waiting: list[tuple[BindingState, dict[str, int]]] = []
        self._unscheduled: dict[str, Amounts] = {}
        """By cluster, what its pods that have no node ask for, less those that have been put down to a binding."""
        self._charged_namespaces: defaultdict[str, set[str]] = defaultdict(set)

    def add(self, state: BindingState, delivered: Mapping[str, int]) -> None:
        if runs_on_a_schedule(state.binding.workload):
            return
        not_running = {name: self._not_running(state, name, count) for name, count in delivered.items() if count}
        if any(not_running.values()):
            self._waiting.append((state, {name: count for name, count in not_running.items() if count}))

    def surpluses(self, engine: Engine) -> dict[Key, list[Surplus]]:
        if not self._waiting:
            return {}
        bare, found = self._with_only_what_runs(), defaultdict(list)
        for state, not_running in self._waiting:
            vacancy, demand = vacancy_for(engine, bare, state), Demand.of(state.binding)
            for name, count in sorted(not_running.items()):
                fitting = max(0, min(count, vacancy.get(name, count)))
                if fitting:
                    booked = Reservation(demand, times(demand.request, fitting), fitting)
                    bare.reserve(bare.slots[name], state.key, booked)
                if fitting < count:
                    found[state.key].append(Surplus(name, count, fitting))
        return found

    def _not_running(self, state: BindingState, name: str, delivered: int) -> int:
        cluster, row, pods = self._fleet.get(name), state.targets.get(name), state.usage.get(name)
        is_measured = cluster is not None and not self._fleet.capacity.unknown[self._fleet.slots[name]]
        if cluster is None or not is_measured or (row and row.finished) or (pods and pods.finished):
            return 0
        request = Demand.of(state.binding).request
        if pods is None and not is_counted_by_karmada(state.binding.workload):
            has_shown_up = row is not None and not (row.reserved or row.not_observed)
            return 0 if has_shown_up or cluster.joined else self._takes_unscheduled(cluster, request, delivered)

        existing = pods.replicas if pods else 0
        sets_its_own_count = state.binding.spec.extensions.autoscaled or (row is not None and row.started)
        absent = 0 if sets_its_own_count and pods else max(0, delivered * request[PODS] - existing)
        if pods is None:
            without_a_node = 0
        elif cluster.joined:
            without_a_node = pods.unbound
        else:
            without_a_node = self._takes_unscheduled(cluster, request, existing - pods.ready)
        if without_a_node:
            self._charged_namespaces[name].add(state.binding.workload_namespace)
        return min(delivered, -(-(absent + without_a_node) // request[PODS]))

    def _takes_unscheduled(self, cluster: Cluster, request: Amounts, unready: int) -> int:
        """How many of these unready pods can be among those that the summary says have no node. The rest have one."""
        summary = cluster.status.resource_summary
        left = self._unscheduled.setdefault(cluster.name, amounts(summary.allocating) if summary else {})
        count = min([unready, *(left.get(resource, 0) // units for resource, units in request.items())])
        self._unscheduled[cluster.name] = excess(left, times(request, count))
        return count

    def _with_only_what_runs(self) -> Fleet:
        """With no reservation, and no pod that waits for a node."""
        fleet = self._fleet
        clusters = [_without_unscheduled_pods(cluster) for cluster in fleet.clusters.values()]
        inventories = {
            name: _without_quotas_of(fleet.inventories[slot], self._charged_namespaces.get(name, set()))
            for name, slot in fleet.slots.items()
        }
        return Fleet(clusters, inventories)


def _without_unscheduled_pods(cluster: Cluster) -> Cluster:
    summary = cluster.status.resource_summary
    if summary is None:
        return cluster
    return cluster.replace(status=cluster.status.replace(resource_summary=summary.replace(allocating={})))


def _without_quotas_of(inventory: Inventory, namespaces: Set[str]) -> Inventory:
    """A quota has admitted the pods that wait for a node, and counts them already."""
    if not namespaces:
        return inventory
    return replace(inventory, quotas=tuple(each for each in inventory.quotas if each.namespace not in namespaces))
