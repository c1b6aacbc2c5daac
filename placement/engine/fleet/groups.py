"""Where the members of each workload affinity and anti-affinity group run."""

from collections import Counter
from collections.abc import Iterable, Set
from typing import Literal, NamedTuple

from placement.model.binding import TargetCluster, WorkloadAffinityGroups
from placement.model.meta import Key


class Group(NamedTuple):
    relation: Literal["affinity", "anti-affinity"]
    namespace: str
    name: str


class Groups:
    """Counts, for each group, its members that have targets and how many of them are on each cluster."""

    def __init__(self) -> None:
        self._members: dict[Key, tuple[list[Group], list[str]]] = {}
        self._keys: dict[Group, set[Key]] = {}
        self._counts: dict[Group, Counter[str]] = {}
        self.changed: set[Group] = set()
        """The groups whose members have moved since a caller last cleared this."""

    def put(self, key: Key, groups: WorkloadAffinityGroups | None, targets: Iterable[TargetCluster]) -> None:
        if groups is None and key not in self._members:
            return
        clusters = [target.name for target in targets]
        joined = []
        if groups and clusters:
            both = (
                Group("affinity", key.namespace, groups.affinity_group),
                Group("anti-affinity", key.namespace, groups.anti_affinity_group),
            )
            joined = [group for group in both if group.name]
        left, former = self._members.pop(key, ([], []))
        if (left, former) != (joined, clusters):
            self.changed.update(left, joined)
        for group in left:
            self._keys[group].remove(key)
            self._counts[group].subtract(former)
            if not self._keys[group]:
                del self._keys[group], self._counts[group]
        for group in joined:
            self._keys.setdefault(group, set()).add(key)
            self._counts.setdefault(group, Counter()).update(clusters)
        if joined:
            self._members[key] = (joined, clusters)

    def others(self, group: Group, key: Key, deserted: Set[str] = frozenset()) -> tuple[int, Counter[str]]:
        """How many members other than this binding have targets, and how many of them each cluster has.

        Members that are only on `deserted` clusters do not count.
        """
        keys = self._keys.get(group, set())
        ignored = {each for each in keys if deserted >= set(self._members[each][1])} if deserted else set()
        ignored |= keys & {key}
        without = Counter(name for each in ignored for name in self._members[each][1])
        return len(keys) - len(ignored), self._counts.get(group, Counter()) - without
