"""The replicas that a preemptor could take, and what the fleet would look like without them."""

from collections.abc import Callable, Iterable, Iterator, Set
from itertools import compress, islice
from typing import NamedTuple

from placement.engine.fleet.snapshot import Fleet
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.meta import Key
from placement.model.quantity import PODS, Amounts, excess, times, total
from placement.model.targets import NOTHING, BindingState, Target

MAX_VICTIMS = 10_000
"""How many targets of other bindings one preemption looks at. Those of the lowest priority are taken."""

_STEPS_PER_HEARTBEAT = 100


class Victim(NamedTuple):
    """One target of a binding of lower priority."""

    state: BindingState
    cluster: str
    replicas: int
    demand: Demand


def possible_victims(residents: Iterable[BindingState], priority: int, clusters: Set[str]) -> list[Victim]:
    """The targets on these clusters that may give way to this priority, those to take first coming first."""
    ours_to_change = [each for each in residents if not (each.binding.spec.suspended or each.binding.spec.is_read_only)]
    lower = [each for each in ours_to_change if each.binding.spec.priority < priority]
    lower.sort(key=lambda state: (state.binding.spec.priority, state.key))

    def targets() -> Iterator[Victim]:
        for state in lower:
            demand = Demand.of(state.binding)
            for name in sorted(state.targets.keys() & clusters):
                target = state.targets[name]
                if target.state == "Active" and not target.finished:
                    yield Victim(state, name, target.replicas, demand)

    return list(islice(targets(), MAX_VICTIMS))


def most_freed(fleet: Fleet, residents: Iterable[BindingState], resources: Iterable[str]) -> dict[str, list[int]]:
    """For each resource and slot, at least as much as the fleet's totals would gain if all these lost everything."""
    freed = {resource: [0] * fleet.size for resource in resources}
    for state in residents:
        demand = Demand.of(state.binding)
        variants = fleet.capacity.rules.variants(demand).replicas
        added = total(replica.added for replica in variants if replica.added)
        last, amounts = None, NOTHING
        for name, target in state.targets.items():
            slot, holding = fleet.slots.get(name), (target, state.usage.get(name))
            if slot is None:
                continue
            if holding != last:  # A binding's targets are often alike.
                last, amounts = holding, _all_of(demand, *holding, added)
            for resource, by_slot in freed.items():
                by_slot[slot] += amounts.get(resource, 0)
    return freed


class Losses:
    """How many replicas each victim is supposed to lose. It keeps the fleet in step, so use it within a trial."""

    def __init__(self, fleet: Fleet, victims: list[Victim], heartbeat: Callable[[], object]) -> None:
        self.victims = victims
        self.counts = [0] * len(victims)
        self._fleet = fleet
        self._heartbeat = heartbeat
        self._steps = 0
        for victim in victims:  # Even with no loss, pods beyond a victim's replicas are on their way out.
            if not _just_runs(victim):
                self._suppose(victim, 0)

    def take(self, index: int, count: int) -> None:
        """Suppose that one victim loses this many replicas, in place of what was supposed of it before."""
        if count != self.counts[index]:
            self.counts[index] = count
            self._suppose(self.victims[index], count)

    def take_first(self, number: int) -> None:
        """Suppose that this many victims lose everything, and the others nothing."""
        for index, victim in enumerate(self.victims[:number]):
            self.take(index, victim.replicas)
        for index in compress(range(number, len(self.counts)), self.counts[number:]):
            self.take(index, 0)

    def restore(self, counts: list[int]) -> None:
        """Go back to an earlier copy of `counts`."""
        for index, count in enumerate(counts):
            self.take(index, count)

    def by_binding(self) -> dict[Key, dict[str, int]]:
        """The replicas that each binding loses, by cluster."""
        lost: dict[Key, dict[str, int]] = {}
        for victim, count in zip(self.victims, self.counts, strict=True):
            if count:
                lost.setdefault(victim.state.key, {})[victim.cluster] = count
        return lost

    def _suppose(self, victim: Victim, count: int) -> None:
        """The replicas that are only reserved go first, and then running ones."""
        self._steps += 1
        if self._steps % _STEPS_PER_HEARTBEAT == 0:
            self._heartbeat()
        state, cluster, _, demand = victim
        target, usage = state.targets[cluster], state.usage.get(cluster)
        shrunk = target._replace(replicas=victim.replicas - count).reserving(demand.request, usage)
        gone = _gone(demand, target, usage, shrunk.replicas)
        nodes = usage.nodes if usage else {}
        reservation = shrunk.reservation(demand, usage)
        self._fleet.suppose(self._fleet.slots[cluster], state.key, reservation, demand, gone, nodes)


def _just_runs(victim: Victim) -> bool:
    """Whether it reserves nothing, has no reason to, and has no pod too many. With no loss, nothing changes."""
    state, cluster, replicas, demand = victim
    target = state.targets[cluster]
    if target.reserved or state.binding.edited:
        return False
    return _running_pods(target, state.usage.get(cluster)) == replicas and not demand.is_set


def _gone(demand: Demand, target: Target, usage: Usage | None, staying: int) -> Amounts:
    """What leaves the cluster's figures if only so many of its replicas stay."""
    if demand.is_set:
        return NOTHING if staying else _whole_set(target, usage)
    return times(_pod_size(demand, usage), max(0, _running_pods(target, usage) - staying))


def _all_of(demand: Demand, target: Target, usage: Usage | None, added: Amounts) -> Amounts:
    """Its reservation and its pods, and what a member may add to each of those."""
    parts = [target.reserved, _gone(demand, target, usage, staying=0)]
    if added:
        parts.append(times(added, target.replicas + target.nominated + _running_pods(target, usage)))
    return total(parts)


def _running_pods(target: Target, usage: Usage | None) -> int:
    """The pods that the cluster's figures include. Replicas that never showed up hold nothing."""
    seen = usage.requested.get(PODS, 0) if usage else 0
    assumed = 0 if target.not_observed else target.assumed.get(PODS, 0)
    return max(seen, assumed)


def _whole_set(target: Target, usage: Usage | None) -> Amounts:
    """What a set of components frees. It goes whole or stays whole, whatever pods it has beyond its counts."""
    seen = usage.requested if usage else NOTHING
    assumed = NOTHING if target.not_observed else target.assumed
    return total([seen, excess(assumed, seen)])


def _pod_size(demand: Demand, usage: Usage | None) -> Amounts:
    """What ending one pod frees: the mean of those that were seen, or else what the binding asks for."""
    if usage is None or not usage.requested.get(PODS):
        return demand.request
    return {resource: units // usage.requested[PODS] for resource, units in usage.requested.items()}
