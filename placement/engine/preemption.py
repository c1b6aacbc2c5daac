"""The last stage, after a failure for lack of room: the fewest replicas of lower priority that must give way."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from placement.engine.decide import Engine, own_replicas_discounted
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Decision, Request
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.quantity import PODS, Amounts, times
from placement.model.targets import BindingState


class _Victim(NamedTuple):
    state: BindingState
    cluster: str
    replicas: int


def may_preempt(binding: Binding, decision: Decision) -> bool:
    """Whether it is allowed to, and lacks nothing but room."""
    return (
        binding.spec.extensions.preemption_policy == "PreemptLowerPriority"
        and decision.waits_for == "capacity"
        and (decision.reason in ("Unschedulable", "NoClusterFit") or bool(decision.shortfall))
    )


def preempt(
    engine: Engine,
    fleet: Fleet,
    request: Request,
    residents: Iterable[BindingState],
    *,
    heartbeat: Callable[[], object] = lambda: None,
    leaving: Mapping[str, Amounts] = {},
) -> Decision | None:
    """The placement that victims among the residents make possible, or None if even all of them are not enough."""
    cycle = Cycle(fleet, request)
    lower = [each for each in residents if each.binding.spec.priority < cycle.spec.priority]
    lower.sort(key=lambda state: (state.binding.spec.priority, state.key))
    victims = [
        _Victim(state, name, target.replicas)
        for state in lower
        if not state.binding.spec.suspended
        for name, target in sorted(state.targets.items())
        if target.state == "Active" and not target.finished and name in fleet.slots
    ]
    with own_replicas_discounted(fleet, request.state), fleet.trial():
        for name, amounts in leaving.items():
            if name in fleet.slots:
                fleet.suppose(fleet.slots[name], ("leaving", cycle.key), None, cycle.demand, amounts, {})
        return _Search(engine, cycle, victims, heartbeat).run()


class _Search:
    def __init__(
        self, engine: Engine, cycle: Cycle, victims: Sequence[_Victim], heartbeat: Callable[[], object]
    ) -> None:
        self._heartbeat = heartbeat
        self._engine, self._cycle, self._victims = engine, cycle, victims
        self._taken = [-1] * len(victims)

    def run(self) -> Decision | None:
        everyone = range(len(self._victims))
        if not self._fits_taking(everyone, everyone):
            return None
        low, high = 0, len(everyone)
        while low < high:  # The lowest priorities that are enough, so that the placement settles on their clusters.
            middle = (low + high) // 2
            low, high = (low, middle) if self._fits_taking(everyone[:middle], everyone) else (middle + 1, high)
        self._fits_taking(everyone[:low], everyone)
        self._reprieve(everyone[:low])
        decision = self._decide()
        victims: dict[Key, dict[str, int]] = {}
        for victim, taken in zip(self._victims, self._taken, strict=True):
            if taken:
                victims.setdefault(victim.state.key, {})[victim.cluster] = taken
        decision.victims = victims
        return decision if decision.placed else None

    def _reprieve(self, indexes: range) -> None:
        """Put back as many as possible, highest priority first: a whole run at once where it fits."""
        if not indexes or self._fits_taking(range(0), indexes):
            return
        for index in indexes:
            self._take(index, self._victims[index].replicas)
        if len(indexes) > 1:
            self._reprieve(indexes[len(indexes) // 2 :])
            self._reprieve(indexes[: len(indexes) // 2])
            return
        low, high = 0, self._victims[indexes[0]].replicas
        while low < high:
            middle = (low + high) // 2
            self._take(indexes[0], middle)
            low, high = (low, middle) if self._fits() else (middle + 1, high)
        self._take(indexes[0], low)

    def _fits_taking(self, gone: range, among: range) -> bool:
        for index in among:
            self._take(index, self._victims[index].replicas if index in gone else 0)
        return self._fits()

    def _fits(self) -> bool:
        decision = self._decide()
        return decision.placed and not decision.shortfall

    def _decide(self) -> Decision:
        self._heartbeat()
        return self._engine.trace(self._cycle.clone())[0]

    def _take(self, index: int, count: int) -> None:
        """Suppose that a victim loses replicas: first those that are only reserved, then running ones."""
        if self._taken[index] == count:
            return
        self._taken[index] = count
        state, name, replicas = self._victims[index]
        demand, target, usage = Demand.of(state.binding), state.targets[name], state.usage.get(name)
        request = demand.request
        shrunk = target._replace(replicas=replicas - count).reserving(request, usage)
        kept = shrunk.reservation(demand)
        size = request
        if usage and (pods := usage.requested.get(PODS)):
            size = {resource: units // pods for resource, units in usage.requested.items()}
        # Pods beyond its replicas are on their way out already. Replicas that never showed up hold nothing.
        running = max(
            usage.requested.get(PODS, 0) if usage else 0, target.assumed.get(PODS, 0) * (not target.not_observed)
        )
        gone = times(size, max(0, running - shrunk.replicas))
        self._cycle.fleet.suppose(
            self._cycle.fleet.slots[name], state.key, kept, demand, gone, usage.nodes if usage else {}
        )
