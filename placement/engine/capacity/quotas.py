"""What each namespace's ResourceQuotas still allow, less the reservations in that namespace."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from placement.engine.arrays import Ints, filled
from placement.model.binding import ReplicaRequirements
from placement.model.inventory import Quota
from placement.model.quantity import MAX_AMOUNT, PODS, Amounts

NO_QUOTA = 4 * MAX_AMOUNT


class _PodClass(NamedTuple):
    """All that a quota's scopes can tell of a pod."""

    priority_class: str
    best_effort: bool

    def within(self, quota: Quota) -> bool:
        scopes = {"NotTerminating": "", "BestEffort" if self.best_effort else "NotBestEffort": ""}
        if self.priority_class:
            scopes["PriorityClass"] = self.priority_class
        return all(scope.matches(scopes) for scope in quota.scopes)


class Quotas:
    """Columns of headroom for each namespace and class of pod that has been asked about."""

    def __init__(self) -> None:
        self.listed: dict[int, dict[str, list[Quota]]] = {}
        self._size = 0
        self._slots: dict[str, set[int]] = defaultdict(set)
        self._charged: dict[tuple[int, str], Counter[str]] = {}
        self._columns: dict[str, dict[_PodClass, dict[str, Ints]]] = defaultdict(dict)

    def widen(self, size: int) -> None:
        self._size = size
        self._columns.clear()

    def put(self, slot: int, quotas: Iterable[Quota]) -> None:
        """Replace a cluster's quotas. Its reservations must then be charged again."""
        old = self.listed.pop(slot, {})
        for namespace in old:
            self._slots[namespace].remove(slot)
            del self._charged[slot, namespace]
        for quota in quotas:
            self.listed.setdefault(slot, {}).setdefault(quota.namespace, []).append(quota)
            self._slots[quota.namespace].add(slot)
            self._charged[slot, quota.namespace] = Counter()
        for namespace in {*old, *self.listed.get(slot, ())}:
            self._refresh(slot, namespace)

    def charge(self, slot: int, namespace: str, amounts: Amounts, sign: int) -> None:
        if (charged := self._charged.get((slot, namespace))) is not None:
            charged.update({resource: sign * units for resource, units in amounts.items()})
            self._refresh(slot, namespace)

    def headroom(self, namespace: str, requirements: ReplicaRequirements) -> dict[str, Ints]:
        """A column for each requested resource that some quota of the namespace bounds."""
        if not self._slots.get(namespace):
            return {}
        pods = _PodClass(requirements.priority_class_name, requirements.request.keys() == {PODS})
        columns = self._columns[namespace].get(pods)
        if columns is None:
            columns = self._columns[namespace][pods] = {}
            for slot in self._slots[namespace]:
                self._fill(columns, slot, namespace, pods)
        return {resource: column for resource, column in columns.items() if resource in requirements.request}

    def _refresh(self, slot: int, namespace: str) -> None:
        for pods, columns in self._columns.get(namespace, {}).items():
            self._fill(columns, slot, namespace, pods)

    def _fill(self, columns: dict[str, Ints], slot: int, namespace: str, pods: _PodClass) -> None:
        for column in columns.values():
            column[slot] = NO_QUOTA
        for quota in filter(pods.within, self.listed.get(slot, {}).get(namespace, ())):
            for name, hard in quota.hard.items():
                # A limit is never below its request, so a bound on limits bounds requests too.
                resource = name.removeprefix("limits.")
                left = hard - quota.used.get(name, 0) - self._charged[slot, namespace][resource]
                if resource not in columns:
                    columns[resource] = filled(self._size, NO_QUOTA)
                columns[resource][slot] = min(columns[resource].item(slot), max(left, -NO_QUOTA))
