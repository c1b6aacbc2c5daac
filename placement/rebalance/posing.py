"""Turns the fleet and the selected bindings into a problem."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints
from placement.engine.fleet.groups import groups_of
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.engine.lacks import vacancy_by_slot
from placement.model.demand import Demand
from placement.model.federated_quota import OVERALL, Scope
from placement.model.meta import Key
from placement.model.prices import unit_prices
from placement.model.quantity import PODS, Amounts
from placement.model.quota_accounts import Holding
from placement.model.targets import BindingState
from placement.planning.moves.room import suppose_running
from placement.planning.proposals import is_left_alone, is_moving
from placement.planning.quotas import as_far_as_granted
from placement.planning.requests import request_now
from placement.planning.situation import Situation
from placement.rebalance.choosing import cheapest
from placement.rebalance.items import Choices, choices_of, is_waiting
from placement.rebalance.problem import Floats, Item, Problem

_MOVES = 0
"""The budget of `--max-moves` comes first."""

_AS_GOOD_AS_ENDLESS = 2**53
"""A cluster that states no number of pods offers more than this."""


class _Pool(NamedTuple):
    """A resource of the clusters or, with a namespace, of that namespace's quota."""

    resource: str
    namespace: str = ""


class Tariff:
    """What replicas cost on each cluster. A resource with no price is free."""

    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._prices: dict[str, Floats] = {}
        for slot, cluster in fleet.clusters.items():
            for resource, price in unit_prices(cluster.spec.extensions.prices).items():
                self._prices.setdefault(resource, np.zeros(fleet.size))[slot] = price

    def by_slot(self, size: Mapping[str, float]) -> Floats:
        priced = (
            self._prices[resource] * units for resource, units in sorted(size.items()) if resource in self._prices
        )
        return sum(priced, np.zeros(self._fleet.size))

    def of(self, state: BindingState) -> float:
        """What a binding's targets cost now."""
        by_slot, slots = self.by_slot(live_size(state)), self._fleet.slots
        ended = {name for name, target in state.targets.items() if target.finished}
        held = state.binding.spec.held.items()
        return sum(by_slot.item(slots[name]) * count for name, count in held if name in slots and name not in ended)


def live_size(state: BindingState) -> dict[str, float]:
    """What one replica of its share stands for. That is more than it requests where an autoscaler runs further pods."""
    binding, request = state.binding, Holding.of(state.binding).request
    held = binding.spec.held
    factor = 1.0
    if binding.spec.extensions.autoscaled and request and any(held.values()):
        pods = sum(usage.replicas for name, usage in state.usage.items() if name in held)
        factor = max(1.0, pods / request[PODS] / sum(held.values()))
    return {resource: units * factor for resource, units in request.items()}


def pose(
    situation: Situation, states: Sequence[BindingState], max_moves: int | None
) -> tuple[Problem, dict[Key, Request]]:
    """The problem, with an item for each binding that could change, and what the engine is asked about each."""
    granted = filter(None, (as_far_as_granted(situation, state) for state in states))
    free_to_change = [state for state in granted if not (is_left_alone(situation, state) or is_moving(state))]
    requests = {state.key: request_now(situation, state) for state in free_to_change}
    choices = {key: choices_of(situation, request) for key, request in requests.items()}
    movable = [state for state in free_to_change if choices[state.key]]

    maker = _ItemMaker(situation, max_moves)
    with situation.fleet.trial():  # No placement has more room than it would with every item gone.
        for state in movable:
            suppose_running(situation, state, dict.fromkeys(state.binding.spec.held, 0))
        items = [item for state in movable if (item := maker.item(state, choices[state.key]))]
    return maker.problem(items), requests


class _ItemMaker:
    """Numbers the pools and the budgets as it meets them."""

    def __init__(self, situation: Situation, max_moves: int | None) -> None:
        self._situation, self._fleet = situation, situation.fleet
        self._tariff = Tariff(situation.fleet)
        self._pools: dict[_Pool, int] = {}
        self._budgets: dict[_Pool, int] = {}
        self._max_moves = np.inf if max_moves is None else float(max_moves)
        self._vacancies: dict[tuple[object, ...], Ints] = {}

    def item(self, state: BindingState, groups: Sequence[Choices]) -> Item | None:
        """None for one that no room would place, and for a placed one that its rules would not place as it is."""
        first = None
        for choices in reversed(groups):
            item = self._in_group(state, choices, fallback=first)
            if item.is_waiting:
                is_of_use = cheapest(item, item.cost, item.cap, 0) is not None
            else:
                is_of_use = item.allows(item.held) and not np.array_equal(item.floor, item.cap)
            first = item if is_of_use else first
        return first

    def problem(self, items: Sequence[Item]) -> Problem:
        taken = np.zeros((len(self._pools), self._fleet.size))
        for item in items:
            taken[item.pools[:, None], item.slots] += np.outer(item.size, item.held)
        room = np.array([self._room(pool, taken[row]) for pool, row in self._pools.items()]).reshape(taken.shape)
        accounts = self._fleet.quotas.accounts
        quotas = [max(0, accounts[namespace].left(Scope(OVERALL, resource))) for resource, namespace in self._budgets]
        return Problem(items, room, np.array([self._max_moves, *quotas], np.float64))

    def _in_group(self, state: BindingState, choices: Choices, fallback: Item | None) -> Item:
        binding, size = state.binding, live_size(state)
        pools = {_Pool(resource): units for resource, units in size.items()}
        pools |= self._assigned(state.key.namespace, Holding.of(binding).request)
        spends = {_MOVES: 1.0} | self._quota_spent(state, choices.total)
        fitting = np.minimum(choices.cap, np.maximum(choices.held, self._vacancy(state)[choices.slots]))
        anti_affinity = [group for group in groups_of(state.key, binding.spec) if group.relation == "anti-affinity"]
        return Item(
            state.key,
            binding.spec.priority,
            is_waiting=is_waiting(binding),
            cost=self._tariff.by_slot(size)[choices.slots],
            pools=np.array([self._pools.setdefault(pool, len(self._pools)) for pool in sorted(pools)]),
            size=np.array([pools[pool] for pool in sorted(pools)]),
            budgets=np.array(list(spends)),
            spends=np.array(list(spends.values())),
            apart=next(iter(anti_affinity), None),
            fallback=fallback,
            **choices._replace(cap=np.where(fitting >= choices.fewest_if_any, fitting, 0))._asdict(),
        )

    def _assigned(self, namespace: str, request: Amounts) -> dict[_Pool, float]:
        account = self._fleet.quotas.accounts.get(namespace)
        resources = {scope.resource for scope in account.caps if scope.cluster != OVERALL} if account else set()
        return {_Pool(resource, namespace): request[resource] for resource in resources & request.keys()}

    def _quota_spent(self, state: BindingState, total: int) -> dict[int, float]:
        account, holding = self._fleet.quotas.accounts.get(state.key.namespace), Holding.of(state.binding)
        if account is None or total <= holding.total:
            return {}
        capped = [_Pool(name, state.key.namespace) for name in holding.request if Scope(OVERALL, name) in account.caps]
        rows = {pool: self._budgets.setdefault(pool, len(self._budgets) + 1) for pool in sorted(capped)}
        return {row: (total - holding.total) * holding.request[pool.resource] for pool, row in rows.items()}

    def _vacancy(self, state: BindingState) -> Ints:
        spec = state.binding.spec
        alike = Demand.of(state.binding), spec.profile_name, spec.rules.strategy
        if alike not in self._vacancies:
            self._vacancies[alike] = vacancy_by_slot(self._situation.engine, self._fleet, state)
        return self._vacancies[alike]

    def _room(self, pool: _Pool, taken: Floats) -> Floats:
        """What is free, and what the items take now. Where less than nothing is free, they may take no more."""
        fleet, capacity = self._fleet, self._fleet.capacity
        if pool.namespace:
            account, room = fleet.quotas.accounts[pool.namespace], np.full(fleet.size, np.inf)
            for name, slot in fleet.slots.items():
                if Scope(name, pool.resource) in account.caps:
                    room[slot] = taken[slot] + account.left(Scope(name, pool.resource))
            return np.asarray(np.maximum(room, taken))

        free = capacity.total.column(pool.resource)
        room = np.where(capacity.unlimited | (free >= _AS_GOOD_AS_ENDLESS), np.inf, taken + free)
        for slot, cluster in fleet.clusters.items():
            # Given targets are taken to be in a declared cluster's figures. If they are not, leaving it frees nothing.
            allocatable = capacity.allocatable(slot).get(pool.resource)
            if cluster.is_declared and allocatable is not None and not cluster.spec.extensions.node_pools:
                room[slot] = min(room.item(slot), allocatable)
        return np.asarray(np.maximum(room, taken))
