"""Where the members of each workload affinity and anti-affinity group run."""

from collections import Counter
from typing import NamedTuple

from placement.model.binding import FINISHED, Binding, BindingSpec
from placement.model.meta import Key
from placement.model.work import Group

__all__ = ["Group", "Groups", "Membership", "groups_of", "membership"]


class Membership(NamedTuple):
    """The groups that one binding counts in, and the clusters that it is on."""

    groups: tuple[Group, ...] = ()
    clusters: tuple[str, ...] = ()


_NO_MEMBERSHIP = Membership()


def groups_of(key: Key, spec: BindingSpec) -> tuple[Group, ...]:
    named = spec.workload_affinity_groups
    if named is None:
        return ()
    together = Group("affinity", key.namespace, named.affinity_group)
    apart = Group("anti-affinity", key.namespace, named.anti_affinity_group)
    return tuple(group for group in (together, apart) if group.name)


def membership(key: Key, binding: Binding | None) -> Membership:
    """A binding counts in its groups only while it has targets. A finished Job runs nothing, and holds nobody back."""
    groups = groups_of(key, binding.spec) if binding else ()
    if not (binding and groups and binding.spec.clusters) or binding.condition(FINISHED):
        return _NO_MEMBERSHIP
    return Membership(groups, tuple(target.name for target in binding.spec.clusters))


class Groups:
    """Counts, for each group, its members that have targets and how many of them are on each cluster."""

    def __init__(self) -> None:
        self._memberships: dict[Key, Membership] = {}
        self._members: dict[Group, set[Key]] = {}
        self._counts: dict[Group, Counter[str]] = {}

    def put(self, key: Key, new: Membership) -> Membership:
        """Set a binding's membership, and return the one that it replaces."""
        old = self._memberships.pop(key, _NO_MEMBERSHIP)
        for group in old.groups:
            self._members[group].remove(key)
            self._counts[group].subtract(old.clusters)
            if not self._members[group]:
                del self._members[group], self._counts[group]
        for group in new.groups:
            self._members.setdefault(group, set()).add(key)
            self._counts.setdefault(group, Counter()).update(new.clusters)
        if new.groups:
            self._memberships[key] = new
        return old

    def of(self, key: Key) -> tuple[Group, ...]:
        """The groups that a binding counts in."""
        return self._memberships.get(key, _NO_MEMBERSHIP).groups

    def members(self, group: Group) -> list[Key]:
        """Those that have targets, in order of key."""
        return sorted(self._members.get(group, ()))

    def others(self, group: Group, key: Key) -> tuple[int, Counter[str]]:
        """How many members other than this binding have targets, and how many of them each cluster has."""
        members = self._members.get(group, set())
        own = Counter(self._memberships[key].clusters if key in members else ())
        return len(members) - (key in members), self._counts.get(group, Counter()) - own
