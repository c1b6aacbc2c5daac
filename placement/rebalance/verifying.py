"""Has the engine verify each step, and then supposes the step finished, so that the next one finds its room."""

import dataclasses
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from placement.engine.arrays import Ints, where, zeros
from placement.engine.decide import in_the_figures
from placement.engine.framework.cycle import Decision, Request
from placement.engine.verifying import candidates_in
from placement.model.demand import Demand
from placement.model.inventory import Usage
from placement.model.meta import Key
from placement.model.quantity import PODS, Amounts, excess, times
from placement.model.targets import BindingState, Target
from placement.planning.moves.live_size import taking_over
from placement.planning.proposals import objection_to_proposal
from placement.planning.situation import Situation
from placement.rebalance.problem import Item
from placement.rebalance.route import Attempt


def named(situation: Situation, item: Item, placement: Ints) -> dict[str, int]:
    """A placement as targets."""
    names = situation.fleet.names
    return {names[item.slots.item(position)]: placement.item(position) for position in where(placement > 0).tolist()}


class EngineVerifier:
    """It changes the fleet, so use it within a trial of that. `requests` are as the bindings are at the start."""

    def __init__(self, situation: Situation, requests: Mapping[Key, Request]) -> None:
        self._situation, self._fleet = situation, situation.fleet
        self._at_first = requests
        self._requests = dict(requests)
        self._earlier: list[Request] = []

    def most(self, item: Item) -> Ints:
        passed = candidates_in(self._situation.engine, self._fleet, self._requests[item.key], item.group)
        by_slot = zeros(self._fleet.size)
        if passed is not None:
            by_slot[passed.slots] = passed.cap
        return by_slot[item.slots]

    def take(self, item: Item, placement: Ints) -> bool:
        request, targets = self._requests[item.key], named(self._situation, item, placement)
        if objection_to_proposal(self._situation, request, targets, item.group):
            return False
        new = self._finished(request.state, targets, item.group)
        self._fleet.book(new, request.state.targets)
        self._suppose_gone(self._at_first[item.key].state, request.state, new)
        self._earlier.append(request)
        self._requests[item.key] = dataclasses.replace(request, state=new, leave={})
        return True

    @contextmanager
    def within(self, attempt: Attempt) -> Iterator[None]:
        first = len(self._earlier)
        with self._fleet.trial() as trial:
            yield
            if attempt.is_kept:
                trial.keep()
        while not attempt.is_kept and len(self._earlier) > first:
            request = self._earlier.pop()
            self._requests[request.state.key] = request

    def _finished(self, state: BindingState, targets: Mapping[str, int], group: str) -> BindingState:
        """The binding once the old replicas have gone. The new ones are still only reserved."""
        binding, request = state.binding, Demand.of(state.binding).request
        running = dict(targets)
        if binding.spec.extensions.autoscaled and state.usage:
            running |= taking_over(self._situation, state, Decision("Success", "", running)).raised
        rows, usage = {}, {}
        for name, replicas in running.items():
            if replicas == binding.spec.held.get(name) and name in state.targets:
                rows[name] = state.targets[name]
            else:
                left = _left_running(state, name, replicas)
                rows[name] = Target(replicas, reserved=excess(times(request, replicas), left), assumed=left)
            if name in state.usage:
                usage[name] = _at_most(state.usage[name], _left_running(state, name, replicas))
        status = binding.status.updated(scheduler_observing_affinity_name=group)
        return BindingState(binding.replace(spec=binding.spec.with_targets(targets), status=status), rows, usage)

    def _suppose_gone(self, at_first: BindingState, old: BindingState, new: BindingState) -> None:
        demand = Demand.of(at_first.binding)
        for name in sorted(old.binding.spec.held.keys() & self._fleet.slots.keys()):
            if excess(in_the_figures(old, name), in_the_figures(new, name)):
                gone = excess(in_the_figures(at_first, name), in_the_figures(new, name))
                nodes = at_first.usage[name].nodes if name in at_first.usage else {}
                self._fleet.suppose(self._fleet.slots[name], ("moved", new.key), None, demand, gone, nodes)


def _left_running(state: BindingState, cluster: str, replicas: int) -> Amounts:
    """What the cluster's figures will still include of the binding, once it has no more than so many replicas there."""
    running = in_the_figures(state, cluster)
    pods, wanted = running.get(PODS, 0), replicas * Demand.of(state.binding).request[PODS]
    if pods <= wanted or state.binding.spec.extensions.autoscaled:
        return running
    return {resource: units * wanted // pods for resource, units in running.items()}


def _at_most(usage: Usage, left: Amounts) -> Usage:
    requested = {resource: min(units, left.get(resource, 0)) for resource, units in usage.requested.items()}
    return usage if requested == usage.requested else dataclasses.replace(usage, requested=requested)
