"""The rules by which each member changes or refuses a new pod, and which clusters share the same ones."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from placement.engine.arrays import Cache, Ints, zeros
from placement.engine.capacity.admission import NO_RULES, PodRules, Replica, admitted
from placement.model.cluster import Cluster
from placement.model.demand import Demand, PodSet
from placement.model.inventory import Inventory, LimitRange, RuntimeClass
from placement.model.quantity import is_extended


@dataclass(frozen=True, slots=True)
class MemberRules:
    """All of one member's rules. `runtime_classes` is None where they are not known."""

    limit_ranges: tuple[LimitRange, ...] = ()
    runtime_classes: tuple[RuntimeClass, ...] | None = None
    tolerates_extended_resources: bool = False

    @classmethod
    def of(cls, cluster: Cluster, inventory: Inventory) -> "MemberRules":
        return cls(inventory.limit_ranges or (), inventory.runtime_classes, cluster.tolerates_extended_resources)


class Variants(NamedTuple):
    """The different replicas that the members would make of one demand."""

    replicas: list[Replica]
    by_slot: Ints | None = None
    """For each slot, the index of its replica. None where there is only one."""

    def among(self, slots: Ints) -> list[tuple[Replica, Ints | slice]]:
        """Each replica, with the positions in `slots` of the clusters that would make it."""
        if self.by_slot is None:
            return [(self.replicas[0], slice(None))]
        indexes = self.by_slot[slots]
        return [(self.replicas[index], np.flatnonzero(indexes == index)) for index in np.unique(indexes).tolist()]


class RuleQuery(NamedTuple):
    """As much of a demand as decides which rules apply to it. Many demands have the same query."""

    namespace: str
    """Empty if no cluster has a LimitRange there."""
    runtime_classes: tuple[str, ...]
    extended: bool


_NO_RULE_APPLIES = RuleQuery("", (), False)


@dataclass(slots=True)
class _Member:
    rules: MemberRules
    by_namespace: dict[str, list[LimitRange]]
    answers: dict[RuleQuery, PodRules] = field(default_factory=dict)

    def pod_rules(self, query: RuleQuery) -> PodRules:
        if query not in self.answers:
            ranges, classes = self.by_namespace.get(query.namespace, []), self.rules.runtime_classes
            may_be_extended = query.extended or bool(ranges)  # A LimitRange may give it a device by default.
            named = None
            if query.runtime_classes and classes is not None:
                named = tuple(each for each in classes if each.name in query.runtime_classes)
            self.answers[query] = PodRules(
                limit_ranges=tuple(each.limits for each in ranges),
                runtime_classes=named,
                tolerates_extended_resources=may_be_extended and self.rules.tolerates_extended_resources,
            )
        return self.answers[query]


class Rules:
    """Most pods meet no rule anywhere. For those, no work is done for each cluster."""

    def __init__(self) -> None:
        self._size = 0
        self._members: dict[int, _Member] = {}
        """Only those that have some rule."""
        self._namespaces: Counter[str] = Counter()
        """How many clusters have a LimitRange in each."""
        self._cache = Cache()
        self._last_read: tuple[Demand, tuple[Replica, RuleQuery]] | None = None

    def widen(self, size: int) -> None:
        self._size = size
        self._cache.clear()

    def put(self, slot: int, rules: MemberRules) -> None:
        old = self._members.pop(slot, None)
        if old:
            self._namespaces -= Counter(old.by_namespace.keys())
        if rules != MemberRules():
            by_namespace = defaultdict(list)
            for limit_range in sorted(rules.limit_ranges, key=lambda each: each.name):
                by_namespace[limit_range.namespace].append(limit_range)
            self._members[slot] = _Member(rules, dict(by_namespace))
            self._namespaces.update(by_namespace.keys())
        self._cache.clear()
        self._last_read = None

    def limit_ranges(self, slot: int, namespace: str) -> list[LimitRange]:
        return self._members[slot].by_namespace.get(namespace, []) if slot in self._members else []

    def bound(self, namespace: str) -> bool:
        """Whether some cluster has a LimitRange in the namespace."""
        return namespace in self._namespaces

    def replica(self, slot: int, demand: Demand) -> Replica:
        """One replica as this member would create it."""
        written, query = self._read(demand)
        if query == _NO_RULE_APPLIES or slot not in self._members:
            return written
        return admitted(demand.components, self._members[slot].pod_rules(query))

    def replica_on_all(self, slots: Sequence[int], demand: Demand) -> Replica | None:
        """The replica that each of these members would create, or None if they differ."""
        written, query = self._read(demand)
        if query == _NO_RULE_APPLIES:
            return written
        first, *others = (self.replica(slot, demand) for slot in slots)
        return first if all(each is first for each in others) else None

    def variants(self, demand: Demand) -> Variants:
        written, query = self._read(demand)
        if query == _NO_RULE_APPLIES or not self._members:
            return Variants([written])
        rules, by_slot = self._cache.get(query, 8 * self._size, lambda: self._group(query))
        return Variants([admitted(demand.components, each) for each in rules], by_slot if len(rules) > 1 else None)

    def query(self, demand: Demand) -> RuleQuery:
        """Demands with equal queries meet the same rules on every cluster."""
        return self._read(demand)[1]

    def _read(self, demand: Demand) -> tuple[Replica, RuleQuery]:
        """The replica where no rule applies, and the query. A binding asks once for each of its targets in a row."""
        if self._last_read is None or self._last_read[0] is not demand:
            written, query = _as_written(demand.components)
            if demand.namespace in self._namespaces:
                query = query._replace(namespace=demand.namespace)
            self._last_read = demand, (written, query)
        return self._last_read[1]

    def _group(self, query: RuleQuery) -> tuple[list[PodRules], Ints]:
        """The different rules that the query meets, and for each slot the index of its own."""
        indexes, by_slot = {NO_RULES: 0}, zeros(self._size)
        for slot, member in self._members.items():
            by_slot[slot] = indexes.setdefault(member.pod_rules(query), len(indexes))
        return list(indexes), by_slot


@lru_cache(maxsize=16384)
def _as_written(components: tuple[PodSet, ...]) -> tuple[Replica, RuleQuery]:
    """The replica that no rule has changed, and the query for it in a namespace without LimitRanges."""
    replica = admitted(components, NO_RULES)
    classes = tuple(each.details.runtime_class_name for each in components if each.details.runtime_class_name)
    return replica, RuleQuery("", classes, any(map(is_extended, replica.request)))
