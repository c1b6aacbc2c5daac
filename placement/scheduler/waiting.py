"""The bindings that wait for room or for quota, and which of them a change could help."""

import copy
from collections import Counter
from collections.abc import Collection, Mapping
from typing import NamedTuple, Self

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.lacks import RoomCheck
from placement.engine.reach import Representatives
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.federated_quota import OVERALL, Scope
from placement.model.lacks import Lack
from placement.model.meta import Key
from placement.model.quota_accounts import Account
from placement.model.work import Wakeups
from placement.scheduler.backend import Waiter


def waiter_of(binding: Binding, wakeups: Wakeups) -> Waiter:
    spec = binding.spec
    preempts = spec.extensions.preemption_policy == "PreemptLowerPriority"
    in_a_group = spec.workload_affinity_groups is not None
    return Waiter(
        binding.key, spec.priority, spec.eligibility_digest, Demand.of(binding), wakeups, preempts, in_a_group
    )


class _Need(NamedTuple):
    """All that tells whether a waiter could be helped. Thousands may have the same, and it is checked once."""

    priority: int
    digest: str
    demand: Demand | None
    lack: Lack | None
    preempts: bool
    namespace: str


class WaitingRoom:
    """An index over what the backend stores. An entry too many costs one retry, so nothing here is ever rolled back."""

    def __init__(self) -> None:
        self._needs: dict[Key, _Need] = {}
        self._keys: dict[_Need, set[Key]] = {}
        self._priorities: Counter[int] = Counter()
        self._preemptors = 0

    def __len__(self) -> int:
        return len(self._needs)

    @property
    def has_preemptors(self) -> bool:
        return self._preemptors > 0

    @property
    def digests(self) -> set[str]:
        return {need.digest for need in self._keys}

    @property
    def namespaces(self) -> set[str]:
        return {need.namespace for need in self._keys}

    def outranks(self, priority: int) -> bool:
        """Whether any binding of a higher priority waits."""
        return any(waiting > priority for waiting in self._priorities)

    def add(self, waiter: Waiter) -> None:
        self.discard(waiter.key)
        need = _Need(
            waiter.priority, waiter.digest, waiter.demand, waiter.wakeups.lack, waiter.preempts, waiter.key.namespace
        )
        self._needs[waiter.key] = need
        self._keys.setdefault(need, set()).add(waiter.key)
        self._priorities[need.priority] += 1
        self._preemptors += need.preempts

    def discard(self, key: Key) -> None:
        need = self._needs.pop(key, None)
        if need is None:
            return
        self._keys[need].remove(key)
        if not self._keys[need]:
            del self._keys[need]
        self._priorities[need.priority] -= 1
        if not self._priorities[need.priority]:
            del self._priorities[need.priority]
        self._preemptors -= need.preempts

    def helped_by_room(self, check: RoomCheck, above_priority: int | None = None) -> set[Key]:
        """Those whose lack the roomier clusters could supply."""
        helped: set[Key] = set()
        for need, keys in self._keys.items():
            wanted = above_priority is None or need.priority > above_priority
            if wanted and check.could_supply(need.digest, need.demand, need.lack):
                helped |= keys
        return helped

    def helped_by_quota(self, fleet: Fleet, eased: Collection[str], above_priority: int | None = None) -> set[Key]:
        """Those in these namespaces whose lack the quota that is left could supply."""
        helped: set[Key] = set()
        for need, keys in self._keys.items():
            wanted = need.namespace in eased and (above_priority is None or need.priority > above_priority)
            if wanted and _could_supply(fleet.quotas.accounts.get(need.namespace), need.lack):
                helped |= keys
        return helped

    def helped_by_victims(
        self, engine: Engine, fleet: Fleet, known: Representatives, lowest_priority: Mapping[int, int]
    ) -> set[Key]:
        """The preemptors that may have a new victim, given the lowest priority that arrived or changed in each slot."""
        helped: set[Key] = set()
        checks: dict[int, RoomCheck] = {}
        for need, keys in self._keys.items():
            if not need.preempts:
                continue
            if need.priority not in checks:
                slots: Collection[int] = [slot for slot, lowest in lowest_priority.items() if lowest < need.priority]
                checks[need.priority] = RoomCheck(engine, fleet, slots, known)
            if checks[need.priority].reaches(need.digest):
                helped |= keys
        return helped

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._needs = dict(self._needs)
        twin._keys = {need: set(keys) for need, keys in self._keys.items()}
        twin._priorities = self._priorities.copy()
        return twin


def _could_supply(account: Account | None, lack: Lack | None) -> bool:
    """A cap that was edited is worth a retry in any case, so that the binding's message has the new figure."""
    if lack is None or not lack.quota:
        return lack is None
    scopes = [Scope(OVERALL, each.resource) for each in lack.quota]
    if account is None or any(scope not in account.caps for scope in scopes):
        return True
    is_edited = any(account.caps[scope].hard != each.hard for scope, each in zip(scopes, lack.quota, strict=True))
    return is_edited or all(account.left(scope) >= each.units for scope, each in zip(scopes, lack.quota, strict=True))
