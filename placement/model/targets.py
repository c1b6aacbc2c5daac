"""A binding's targets as the store keeps them, and the arithmetic of their reservations."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple

from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.jobs import is_seen_to_finish, runs_on_a_schedule, runs_once
from placement.model.meta import Key
from placement.model.quantity import PODS, Amounts, excess, times

TargetState = Literal["Active", "Draining", "Nominated"]
"""Active is in `spec.clusters`, Draining in `gracefulEvictionTasks`, and Nominated is room kept for a preemptor."""

NOTHING: Amounts = {}


class Reservation(NamedTuple):
    """Room that is spoken for or, with negative amounts, pods that are supposed gone from `nodes`."""

    demand: Demand
    amounts: Amounts
    replicas: int
    nodes: Mapping[str, int] | None = None
    unbound: int = 0
    """How many of the pods that it stands for exist already and wait for a node. Quotas count those by themselves."""
    nominated: bool = False
    """Preemption has freed room for it, so it has the first claim on the nodes."""
    away_from: tuple[str, ...] = ()
    """The nodes of the workload's running pods, where anti-affinity keeps the reserved ones away from those."""

    @property
    def is_departure(self) -> bool:
        return self.nodes is not None

    @property
    def avoids_running_pods(self) -> bool:
        """Never for a set of components, since it is not known which of its pods runs where."""
        pod = self.demand.components[0]
        if not pod.details.anti_affinity_topology_keys or self.demand.is_set:
            return False
        return 0 < self.amounts.get(PODS, 0) < self.replicas

    def beside(self, usage: Usage) -> "Reservation":
        """With the nodes that it has to keep away from."""
        return self._replace(away_from=tuple(sorted(usage.nodes)))


class Target(NamedTuple):
    """One binding on one cluster."""

    replicas: int
    """What must run there now."""
    state: TargetState = "Active"
    reserved: Amounts = NOTHING
    """What it should use and the cluster's figures do not show yet."""
    assumed: Amounts = NOTHING
    """What is taken to be in the cluster's figures already, though no traced pod shows it."""
    grown_at: datetime | None = None
    """When it was chosen, or its reservation last grew. None for one that was running already."""
    waited: float = 0
    """Seconds of successful collections for which the reservation has stood."""
    not_observed: bool = False
    """Its reservation ran out before its pods showed up."""
    finished: bool = False
    """Its Job has ended."""
    nominated: int = 0
    """Replicas beyond `replicas` that are to start in room which its victims or its partners give up."""
    desired: int | None = None
    """The share that was decided for an active target, while a move makes that differ from `replicas`."""
    started: bool = False
    """A pod of its Job has been seen running."""
    unready_since: datetime | None = None
    """Since when it has had too few Ready pods, and gained none."""

    def reservation(self, demand: Demand, usage: Usage | None = None) -> Reservation | None:
        """Its entry in the fleet's ledger, if it has one."""
        if not self.reserved:
            return None
        unbound = usage.unbound if usage else 0
        entry = Reservation(demand, self.reserved, self.replicas + self.nominated, None, unbound, self.nominated > 0)
        return entry.beside(usage) if usage and entry.avoids_running_pods else entry

    def reserving(self, request: Amounts, usage: Usage | None) -> "Target":
        """With its reservation set to what it should use, less what its pods use or are assumed to."""
        wanted = NOTHING if self.finished else times(request, self.replicas + self.nominated)
        seen = usage.requested if usage else NOTHING
        if not self.assumed:
            reserved = excess(wanted, seen) if seen else wanted
            is_unchanged = reserved == self.reserved and not self.not_observed
            return self if is_unchanged else self._replace(reserved=reserved, not_observed=False)
        assumed = {name: min(units, wanted[name]) for name, units in self.assumed.items() if name in wanted}
        pods_show_all_that_was_assumed = not excess(assumed, seen)
        if pods_show_all_that_was_assumed:
            return self._replace(reserved=excess(wanted, seen), assumed=NOTHING, not_observed=False)
        counted = {name: max(assumed.get(name, 0), seen.get(name, 0)) for name in wanted}
        return self._replace(reserved=excess(wanted, counted), assumed=assumed)

    def released(self, request: Amounts) -> "Target":
        """With no reservation for its replicas: from now on the cluster's figures are taken to include them."""
        return self._replace(reserved=times(request, self.nominated), assumed=times(request, self.replicas), waited=0)


@dataclass(frozen=True, slots=True)
class BindingState:
    """A binding with what is known of it beyond its document. Both maps are keyed by cluster."""

    binding: Binding
    targets: Mapping[str, Target] = field(default_factory=dict)
    usage: Mapping[str, Usage] = field(default_factory=dict)
    key: Key = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "key", self.binding.key)  # It is asked for many times in each plan.

    @classmethod
    def as_given(cls, binding: Binding) -> "BindingState":
        """A binding seen for the first time. The targets that it lists count as already running."""
        spec = binding.spec
        if not (spec.clusters or spec.graceful_eviction_tasks):
            return cls(binding)
        request = Demand.of(binding).request
        rows = listed_rows(binding.listed, spec.held)
        return cls(binding, {name: target.released(request) for name, target in rows.items()})

    def with_rows_as_listed(self) -> "BindingState":
        """A resource that has turned into a workload has replicas in its document, and none in its rows. They run."""
        listed = self.binding.listed
        behind = [name for name, row in self.targets.items() if row.replicas < listed.get(name, 0)]
        if not behind:
            return self
        request = Demand.of(self.binding).request
        rows = {name: Target(listed[name], self.targets[name].state).released(request) for name in behind}
        return BindingState(self.binding, {**self.targets, **rows}, self.usage)

    def job_has_begun(self, cluster: str) -> bool:
        """Whether it runs once, and a pod of it has been seen running on this target."""
        usage = self.usage.get(cluster)
        has_begun = self.targets[cluster].started or (usage is not None and usage.running > 0)
        return has_begun and runs_once(self.binding.workload)

    def job_is_running(self, cluster: str) -> bool:
        """Whether work is under way there that will end by itself. A Job may have no pod between two attempts."""
        workload, usage = self.binding.workload, self.usage.get(cluster)
        if is_seen_to_finish(workload):
            return self.job_has_begun(cluster) and not self.targets[cluster].finished
        return (runs_once(workload) or runs_on_a_schedule(workload)) and usage is not None and usage.running > 0

    @property
    def nominated(self) -> dict[str, int]:
        """The replicas for which preemption has freed room, by cluster."""
        if self.binding.status.extensions.nomination is None:
            return {}
        return {name: target.nominated for name, target in self.targets.items() if target.nominated}


def listed_rows(listed: Mapping[str, int], held: Mapping[str, int]) -> dict[str, Target]:
    """A row with no reservation yet for each cluster, given what must run there now and what was decided."""
    return {name: _listed_row(replicas, held.get(name)) for name, replicas in listed.items()}


@lru_cache(maxsize=4096)
def _listed_row(replicas: int, share: int | None) -> Target:
    """Targets that are alike get the very same row, so that what follows from it is worked out once."""
    if share is None:
        return Target(replicas, "Draining")
    if replicas == share:
        return Target(replicas)
    return Target(replicas, nominated=max(0, share - replicas), desired=share)
