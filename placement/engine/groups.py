"""Where the members of each workload affinity and anti-affinity group run."""

from collections import Counter
from collections.abc import Iterable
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
        self._sizes: Counter[Group] = Counter()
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
            self._sizes[group] -= 1
            self._counts[group].subtract(former)
            if not self._sizes[group]:
                del self._sizes[group], self._counts[group]
        for group in joined:
            self._sizes[group] += 1
            self._counts.setdefault(group, Counter()).update(clusters)
        if joined:
            self._members[key] = (joined, clusters)

    def others(self, group: Group, key: Key) -> tuple[int, Counter[str]]:
        """How many members other than this binding have targets, and how many of them each cluster has."""
        joined, clusters = self._members.get(key, ([], []))
        own = group in joined
        return self._sizes[group] - own, self._counts.get(group, Counter()) - Counter(clusters if own else ())
