"""Adds pods up by their owners, and traces those upwards, so that every ancestor has the usage of the pods below it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from placement.collector.mounts import Mounts
from placement.collector.nodes import add_amounts, capped
from placement.collector.owners import JOB, OWNER_KINDS, REPLICA_SET, GroupKind, Owner
from placement.collector.pods import Pod
from placement.model.inventory import Usage, Workload


@dataclass(slots=True)
class _Tally:
    """A Usage that is still being counted."""

    requested: dict[str, int] = field(default_factory=dict)
    nodes: dict[str, int] = field(default_factory=dict)
    replicas: int = 0
    ready: int = 0
    pending: int = 0
    unbound: int = 0
    pods: int = 0
    """All of them, terminating or not."""
    from_deployment: int = 0
    distant_owners: Counter[Workload] | None = None
    """How many of the pods point to each. Few pods have any."""
    chain: tuple[Workload, ...] = ()
    """Their owner and its ancestors, as last traced."""

    def count(self, pod: Pod, sign: int) -> None:
        traits = pod.traits
        self.pods += sign
        if traits.from_deployment:
            self.from_deployment += sign
        if traits.distant_owners:
            self.distant_owners = self.distant_owners or Counter()
            self.distant_owners.update(dict.fromkeys(traits.distant_owners, sign))
        if pod.node:
            add_amounts(self.requested, traits.request, sign)
            add_amounts(self.nodes, [(pod.node, 1)], sign)
        if traits.terminating:
            return
        self.replicas += sign
        if traits.ready:
            self.ready += sign
        if traits.pending:
            self.pending += sign
        if not pod.node:
            self.unbound += sign

    def include(self, other: "_Tally") -> None:
        add_amounts(self.requested, other.requested.items())
        add_amounts(self.nodes, other.nodes.items())
        self.replicas += other.replicas
        self.ready += other.ready
        self.pending += other.pending
        self.unbound += other.unbound


class WorkloadSums:
    """`owners` holds the objects of each owning kind by `namespace/name`. Its keeper reports each change to it."""

    def __init__(self, owners: Mapping[GroupKind, Mapping[str, Owner]], mounts: Mounts) -> None:
        self.unbound: dict[str, int] = {}
        """What the pods with no node and no nomination request."""
        self.kinds_met: set[GroupKind] = {JOB}
        """The owning kinds that are worth reading. Jobs always are, since one that has ended has no pods."""
        self._owners = owners
        self._mounts = mounts
        self._tallies: dict[Workload, _Tally] = {}
        """By the pods' own controller."""
        self._below: dict[Workload, list[Workload]] = {}
        """For each workload, the controllers whose chain passes through it."""
        self._untraced: set[Workload] = set()
        self._changed: set[Workload] = set()

    def count_pod(self, pod: Pod, sign: int) -> None:
        owner = pod.traits.owner
        tally = self._tallies.get(owner)
        if tally is None:
            tally = self._tallies[owner] = _Tally()
        tally.count(pod, sign)
        if pod.claims:
            self._mounts.count_pod(pod, sign)
        self._untraced.add(owner)
        if not (pod.node or pod.traits.terminating):
            add_amounts(self.unbound, pod.traits.request, sign)

    def owner_changed(self, workload: Workload, *, has_ended: bool) -> None:
        """`has_ended` is for a Job that is, or was, finished: it has a usage even with no pods."""
        self._untraced.update(self._below.get(workload, ()))
        if has_ended:
            self._changed.add(workload)

    def settle(self) -> set[Workload]:
        """Trace what has changed. Returns the workloads whose usage may differ from before."""
        changed, self._changed = self._changed, set()
        self._untraced.update(self._mounts.settle())
        for owner in self._untraced:
            tally = self._tallies[owner]
            old_chain, tally.chain = tally.chain, self._trace(owner, tally)
            changed.update(old_chain, tally.chain)
            if tally.chain != old_chain:
                self._relink(owner, old_chain, tally.chain)
            if not tally.pods:
                del self._tallies[owner]
        self._untraced = set()
        return changed

    def workloads(self) -> set[Workload]:
        """Every one that may have a usage."""
        ended = [key for key, job in self._owners[JOB].items() if job.finished]
        return self._below.keys() | {workload_named(key, JOB) for key in ended}

    def usage(self, workload: Workload) -> Usage | None:
        """None for one with nothing to show, and for a ReplicaSet that has an owner: nobody places those."""
        below = self._below.get(workload, ())
        known = self._known(workload)
        finished = known is not None and known.finished
        if not (below or finished):
            return None
        if _kind_of(workload) == REPLICA_SET and (self._parent(workload) or self._guessed_parent(workload)):
            return None
        total = _Tally()
        for owner in below:
            total.include(self._tallies[owner])
        counts = total.replicas, total.ready, total.pending, total.unbound
        return Usage(capped(total.requested), total.nodes, *counts, finished, claims=self._mounts.bound_claims(below))

    def _trace(self, owner: Workload, tally: _Tally) -> tuple[Workload, ...]:
        """A chain ends at a kind that we do not read, or where references loop. An owner with no pods has none.

        The workloads that the pods themselves point to are added at its end.
        """
        if not tally.pods:
            return ()
        chain = [owner]
        parent = self._parent(owner) or self._guessed_parent(owner)
        while parent and parent not in chain:
            chain.append(parent)
            parent = self._parent(parent)
        if tally.distant_owners:
            chain += sorted(each for each, pods in tally.distant_owners.items() if pods and each not in chain)
        return tuple(chain)

    def _relink(self, owner: Workload, old: tuple[Workload, ...], new: tuple[Workload, ...]) -> None:
        for link in old:
            self._below[link].remove(owner)
            if not self._below[link]:
                del self._below[link]
        for link in new:
            self._below.setdefault(link, []).append(owner)
            if _kind_of(link) in OWNER_KINDS:
                self.kinds_met.add(_kind_of(link))

    def _parent(self, workload: Workload) -> Workload | None:
        known = self._known(workload)
        return known.parent if known else None

    def _guessed_parent(self, workload: Workload) -> Workload | None:
        """Pods may come before their ReplicaSet, or we may not read those. Its name then has to serve."""
        tally = self._tallies.get(workload)
        is_unknown_replica_set = _kind_of(workload) == REPLICA_SET and self._known(workload) is None
        if is_unknown_replica_set and tally and tally.from_deployment:
            return Workload(workload.namespace, workload.name.rpartition("-")[0], "apps", "Deployment")
        return None

    def _known(self, workload: Workload) -> Owner | None:
        objects = self._owners.get(_kind_of(workload))
        if not objects:
            return None
        return objects.get(f"{workload.namespace}/{workload.name}")


def workload_named(key: str, kind: GroupKind) -> Workload:
    namespace, _, name = key.partition("/")
    return Workload(namespace, name, *kind)


def _kind_of(workload: Workload) -> GroupKind:
    return workload.group, workload.kind
