"""What each namespace's ResourceQuotas still allow its pods, less the reservations in that namespace."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Ints, Mask, filled, widened
from placement.engine.capacity.admission import AdmittedPod, PodTraits, Replica
from placement.model.demand import sum_over_pods
from placement.model.inventory import Quota
from placement.model.quantity import MAX_AMOUNT, Amounts
from placement.model.quota_keys import counted

NO_QUOTA = 4 * MAX_AMOUNT


class Allowance(NamedTuple):
    """One quota, by the names that `model/quota_keys.py` gives to what it counts."""

    quota: Quota
    hard: Amounts
    used: Amounts

    @classmethod
    def of(cls, quota: Quota) -> "Allowance":
        spent = {counted(key): units for key, units in quota.used.items()}
        hard: dict[str, int] = {}
        used: dict[str, int] = {}
        for key, most in quota.hard.items():
            name = counted(key)
            taken = quota.used.get(key, spent.get(name, 0))
            # Of two keys for one thing, the one with less left is the one that refuses.
            if name and (name not in hard or most - taken < hard[name] - used[name]):
                hard[name], used[name] = most, taken
        return cls(quota, hard, used)

    def covers(self, scopes: Mapping[str, str]) -> bool:
        """Whether it counts what has these scopes. A scope with a value, such as `PriorityClass`, maps to it."""
        return all(test.matches(scopes) for test in self.quota.scopes)


class Headroom(NamedTuple):
    """What the quotas of each cluster have left of one thing, and how much of it a replica takes."""

    name: str
    left: Ints
    per_replica: int


@dataclass(slots=True)
class _Account:
    """One namespace of one cluster."""

    quotas: Sequence[Quota] = ()
    allowances: Sequence[Allowance] = ()
    charged: dict[PodTraits, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))

    def left(self, traits: PodTraits) -> dict[str, int]:
        """The least that is left of each thing, over the quotas that count such a pod."""
        least: dict[str, int] = {}
        for allowance in self.allowances:
            if _counts_pod(allowance, traits):
                for name, left in self.left_of(allowance).items():
                    least[name] = min(least.get(name, NO_QUOTA), left)
        return least

    def left_of(self, allowance: Allowance) -> dict[str, int]:
        """What one quota has left of each thing, after the reservations that it counts."""
        charges = [charge for kind, charge in self.charged.items() if _counts_pod(allowance, kind)]
        left = {}
        for name, hard in allowance.hard.items():
            # Pods that are supposed gone cannot give back more than is used.
            spent = max(0, allowance.used[name] + sum(charge[name] for charge in charges))
            left[name] = max(hard - spent, -NO_QUOTA)
        return left


class Quotas:
    """Columns of headroom for each namespace and kind of pod that has been asked about."""

    def __init__(self) -> None:
        self.defaults_known: Mask = np.zeros(0, np.bool_)
        """Where a pod that does not specify what a quota bounds is surely refused: no unseen LimitRange can help it."""
        self._accounts: dict[str, dict[int, _Account]] = {}
        self._namespaces: dict[int, set[str]] = {}
        self._columns: dict[str, dict[PodTraits, dict[str, Ints]]] = {}
        self._changed: dict[str, set[int]] = defaultdict(set)

    def widen(self, size: int) -> None:
        self.defaults_known = widened(self.defaults_known, size)
        self._columns.clear()

    def put(self, slot: int, quotas: Iterable[Quota]) -> None:
        """Replace a cluster's quotas. What is charged to a namespace stays, for as long as it has any."""
        by_namespace: dict[str, list[Quota]] = defaultdict(list)
        for quota in quotas:
            by_namespace[quota.namespace].append(quota)
        before, self._namespaces[slot] = self._namespaces.get(slot, set()), set(by_namespace)
        for namespace in before - by_namespace.keys():
            del self._accounts[namespace][slot]
            self._columns.pop(namespace, None)
            if not self._accounts[namespace]:
                del self._accounts[namespace]
                self._changed.pop(namespace, None)
        for namespace, listed in by_namespace.items():
            account = self._accounts.setdefault(namespace, {}).setdefault(slot, _Account())
            if listed != account.quotas:
                if [quota.hard.keys() for quota in listed] != [quota.hard.keys() for quota in account.quotas]:
                    self._columns.pop(namespace, None)  # Some of them may now be unused.
                account.quotas, account.allowances = listed, [Allowance.of(quota) for quota in listed]
                self._changed[namespace].add(slot)

    def bound(self, namespace: str) -> bool:
        """Whether some cluster has a quota in the namespace."""
        return namespace in self._accounts

    def allowances(self, slot: int, namespace: str) -> Sequence[Allowance]:
        if namespace in self._accounts and slot in self._accounts[namespace]:
            return self._accounts[namespace][slot].allowances
        return ()

    def charge(self, slot: int, namespace: str, traits: PodTraits, amounts: Amounts, sign: int) -> None:
        """Count reserved pods against the quotas that the namespace has there."""
        charged = self._accounts[namespace][slot].charged[traits]
        for name, units in amounts.items():
            charged[name] += sign * units
            if not charged[name]:
                del charged[name]
        self._changed[namespace].add(slot)

    def headroom(self, namespace: str, replica: Replica) -> list[Headroom]:
        """One for each thing that the replica takes and some quota of the namespace bounds."""
        traits = replica.pods[0].traits
        if any(pod.traits != traits for pod in replica.pods):
            return self._headroom_by_quota(namespace, replica.pods)
        columns = self._left(namespace, traits)
        return [
            Headroom(name, columns[name], units) for name, units in _charge(replica.pods).items() if name in columns
        ]

    def _headroom_by_quota(self, namespace: str, pods: tuple[AdmittedPod, ...]) -> list[Headroom]:
        """For components that scopes can tell apart. Each quota is charged with just those that it counts."""
        found: dict[tuple[str, int], Ints] = {}
        for slot, account in self._accounts.get(namespace, {}).items():
            for allowance in account.allowances:
                charge = _charge(tuple(pod for pod in pods if _counts_pod(allowance, pod.traits)))
                for name, left in account.left_of(allowance).items():
                    if name not in charge:
                        continue
                    if (name, charge[name]) not in found:
                        found[name, charge[name]] = filled(len(self.defaults_known), NO_QUOTA)
                    column = found[name, charge[name]]
                    column[slot] = min(column.item(slot), left)
        return [Headroom(name, column, units) for (name, units), column in sorted(found.items())]

    def unspecified(self, namespace: str, replica: Replica) -> dict[str, Mask]:
        """For each thing that some container leaves out, the clusters with a quota that insists on it."""
        insisting: dict[str, Mask] = {}
        for pod in replica.pods:
            columns = self._left(namespace, pod.traits)
            for name in sorted(pod.unspecified & columns.keys()):
                insisting[name] = ((columns[name] < NO_QUOTA) & self.defaults_known) | insisting.get(name, False)
        return insisting

    def _left(self, namespace: str, traits: PodTraits) -> dict[str, Ints]:
        """What is left for such a pod in each cluster, as a column for each thing that is bounded."""
        if namespace not in self._accounts:
            return {}
        accounts, by_traits = self._accounts[namespace], self._columns.setdefault(namespace, {})
        for slot in self._changed.pop(namespace, set()) & accounts.keys():
            for kind, columns in by_traits.items():
                self._write(columns, slot, accounts[slot].left(kind))
        if traits not in by_traits:
            by_traits[traits] = {}
            for slot, account in accounts.items():
                self._write(by_traits[traits], slot, account.left(traits))
        return by_traits[traits]

    def _write(self, columns: dict[str, Ints], slot: int, left: Amounts) -> None:
        for name in left.keys() - columns.keys():
            columns[name] = filled(len(self.defaults_known), NO_QUOTA)
        for name, column in columns.items():
            column[slot] = left.get(name, NO_QUOTA)


@lru_cache(maxsize=16384)
def _charge(pods: tuple[AdmittedPod, ...]) -> Amounts:
    """What these components of one replica count for in a quota."""
    return sum_over_pods((pod.quota_charge, pod.per_replica) for pod in pods)


def _counts_pod(allowance: Allowance, traits: PodTraits) -> bool:
    if not allowance.quota.scopes:
        return True
    if any(test.key == "VolumeAttributesClass" for test in allowance.quota.scopes):
        return False
    scopes = {
        "Terminating" if traits.terminating else "NotTerminating": "",
        "BestEffort" if traits.best_effort else "NotBestEffort": "",
    }
    if traits.priority_class:
        scopes["PriorityClass"] = traits.priority_class
    if traits.cross_namespace_affinity:
        scopes["CrossNamespacePodAffinity"] = ""
    return allowance.covers(scopes)
