"""Folds changes to a member's objects into its figures. A first listing is only the largest such change."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, TypeVar

from placement.collector.kinds import (
    ALL_KINDS,
    LIMIT_RANGE_KIND,
    QUOTA_KIND,
    RULE_KINDS,
    RUNTIME_CLASS_KIND,
    STORAGE_KINDS,
    AnyKind,
    is_an_optional_right,
    is_not_served,
    leaves_a_gap,
    spoils_storage,
)
from placement.collector.listing import Listing, Scope
from placement.collector.mounts import Mounts
from placement.collector.node_sums import NodeSums
from placement.collector.nodes import NODE_KIND, BareNode
from placement.collector.owners import OWNER_KINDS, GroupKind, Owner
from placement.collector.pods import POD_KIND, Pod
from placement.collector.storage import CLAIM_KIND, VOLUME_KIND, storage_of
from placement.collector.workload_sums import WorkloadSums, workload_named
from placement.kube.events import Changes
from placement.kube.faults import ReadError, expecting
from placement.kube.lists import Kind
from placement.model.inventory import Storage, Usage, Workload

T = TypeVar("T")

_OWNING: dict[AnyKind, GroupKind] = {kind: group_kind for group_kind, kind in OWNER_KINDS.items()}


class Fold:
    """The figures depend only on the objects as they now are, never on the order in which they came.

    It remembers what has changed until `stored` is called, so a write that fails loses nothing. Not thread-safe.
    """

    def __init__(self) -> None:
        self._objects: dict[AnyKind, dict[str, Any]] = {kind: {} for kind in ALL_KINDS}
        self._faults: dict[AnyKind, ReadError] = {}
        self._nodes = NodeSums()
        self._mounts = Mounts(self._objects[CLAIM_KIND])
        self._workloads = WorkloadSums({name: self._objects[kind] for name, kind in OWNER_KINDS.items()}, self._mounts)
        self._rules: dict[AnyKind, tuple[Any, ...]] = {}
        self._storage: Storage | None = None
        """This and `_rules` are put together when they are asked for, and kept until their objects change."""

        self.has_news = True
        """Something may have changed since `stored`."""
        self._all_is_new = True
        self._new_nodes: set[str] = set()
        self._new_workloads: set[Workload] = set()
        self._new_rules_or_storage = False
        self._ended_jobs: set[Workload] = set()
        self._new_claims: set[str] = set()

    def apply(self, kind: Kind[T], changes: Changes[T]) -> None:
        if kind in _OWNING:
            self._note_ended_jobs(kind, changes.departed)
        for key, old, new in _updates(self._objects[kind], changes):
            self.has_news = True
            if kind is POD_KIND:
                self._change_pod(old, new)
            elif kind is NODE_KIND:
                self._change_node(key, old, new)
            elif kind in _OWNING:
                self._change_owner(_OWNING[kind], key, old, new)
            else:
                self._change_rule_or_storage(kind, key)

    def set_fault(self, kind: AnyKind, fault: ReadError | None) -> None:
        """Say why a kind cannot be read, or with None that it can again."""
        old = self._faults.get(kind)
        if old is None and fault is None:
            return
        if fault is None:
            del self._faults[kind]
        else:
            self._faults[kind] = fault
        if str(old) != str(fault):
            self.has_news = self._new_rules_or_storage = True

    @property
    def faults(self) -> Mapping[AnyKind, ReadError]:
        return self._faults

    def owner_kinds(self) -> list[AnyKind]:
        """The kinds of owner that the pods have led to so far. Reading those may lead to more."""
        self._settle()
        return [OWNER_KINDS[name] for name in sorted(self._workloads.kinds_met)]

    def awaits_volumes(self) -> bool:
        """Whether a claim has come before its volume. Until that is known, the claim would seem usable anywhere."""
        claims, volumes = self._objects[CLAIM_KIND], self._objects[VOLUME_KIND]
        return any(claims.get(key) and claims[key] not in volumes for key in self._new_claims)

    def listing(self) -> Listing:
        """Everything at first, and after `stored` only what has changed since."""
        self._settle()
        nodes, totals = self._nodes.nodes, self._nodes.totals
        if self._all_is_new:
            names, workloads, scope = set(nodes), self._workloads.workloads(), None
        else:
            names, workloads = self._new_nodes, self._new_workloads
            scope = Scope(frozenset(names), frozenset(workloads), self._new_rules_or_storage)
        with expecting(NODE_KIND.path):
            resource_summary = totals.resource_summary(self._workloads.unbound)
        storage_failure = next(iter(self._faults_where(spoils_storage)), "")
        return Listing(
            nodes=tuple(nodes[name] for name in sorted(names) if name in nodes),
            node_summary=totals.node_summary(),
            resource_summary=resource_summary,
            topology=self._nodes.topology,
            usage=self._usage(workloads),
            quotas=self._current_rules(QUOTA_KIND),
            storage=None if storage_failure else self._current_storage(),
            gaps=self._faults_where(leaves_a_gap),
            storage_failure=storage_failure,
            limit_ranges=self._current_rules(LIMIT_RANGE_KIND),
            runtime_classes=self._current_rules(RUNTIME_CLASS_KIND),
            refusals=self._faults_where(is_an_optional_right),
            scope=scope,
            ended_jobs=frozenset(self._ended_jobs),
        )

    def stored(self) -> None:
        """The last `listing` is in the store, and nothing has been applied since it was made."""
        self.has_news = self._all_is_new = self._new_rules_or_storage = False
        self._new_nodes, self._new_workloads = set(), set()
        self._ended_jobs, self._new_claims = set(), set()

    def unstored(self) -> None:
        """It is no longer known what the store has, so the next `listing` is whole."""
        self.has_news = self._all_is_new = True

    def _change_pod(self, old: Pod | None, new: Pod | None) -> None:
        if old:
            self._nodes.remove_pod(old)
            if self._counts(old):
                self._workloads.count_pod(old, -1)
        if new:
            self._nodes.add_pod(new)
            if self._counts(new):
                self._workloads.count_pod(new, 1)

    def _counts(self, pod: Pod) -> bool:
        """A pod on a node that we do not know is in no node's figures, so it must end no reservation."""
        return not pod.node or self._nodes.knows(pod.node)

    def _change_node(self, name: str, old: BareNode | None, new: BareNode | None) -> None:
        self._nodes.change_node(name, old, new)
        if old and new:
            return
        sign = 1 if new else -1
        for pod in self._nodes.pods_on(name):
            self._workloads.count_pod(pod, sign)

    def _change_owner(self, kind: GroupKind, key: str, old: Owner | None, new: Owner | None) -> None:
        workload = workload_named(key, kind)
        was_finished = old is not None and old.finished
        is_finished = new is not None and new.finished
        self._workloads.owner_changed(workload, has_ended=was_finished or is_finished)
        if is_finished and not was_finished:
            self._end_job(workload)

    def _note_ended_jobs(self, kind: AnyKind, departed: Mapping[str, Any]) -> None:
        """With `ttlSecondsAfterFinished: 0`, a Job finishes and is deleted between two looks."""
        known = self._objects[kind]
        for key, last in departed.items():
            was_seen_finished = key in known and known[key].finished
            if last.finished and not was_seen_finished:
                self._end_job(workload_named(key, _OWNING[kind]))

    def _end_job(self, job: Workload) -> None:
        self._ended_jobs.add(job)
        self._new_workloads.add(job)
        self.has_news = True

    def _change_rule_or_storage(self, kind: AnyKind, key: str) -> None:
        self._new_rules_or_storage = True
        if kind in RULE_KINDS:
            self._rules.pop(kind, None)
        else:
            self._storage = None
        if kind is CLAIM_KIND:
            self._new_claims.add(key)
            self._mounts.claim_changed(key)

    def _settle(self) -> None:
        self._new_nodes |= self._nodes.settle()
        self._new_workloads |= self._workloads.settle()

    def _usage(self, workloads: set[Workload]) -> dict[Workload, Usage]:
        found = {workload: self._workloads.usage(workload) for workload in workloads}
        return {workload: usage for workload, usage in found.items() if usage}

    def _current_rules(self, kind: Kind[T]) -> tuple[T, ...] | None:
        """In order of namespace and name, or None if they cannot be read."""
        if kind in self._faults:
            return () if is_not_served(kind, self._faults[kind]) else None
        if kind not in self._rules:
            objects = self._objects[kind]
            self._rules[kind] = tuple(objects[key] for key in sorted(objects, key=lambda key: key.split("/")))
        return self._rules[kind]

    def _current_storage(self) -> Storage:
        if self._storage is None:
            self._storage = storage_of(*(self._objects[kind] for kind in STORAGE_KINDS))
        return self._storage

    def _faults_where(self, applies: Callable[[AnyKind, ReadError], bool]) -> tuple[str, ...]:
        faults = [(kind, self._faults[kind]) for kind in ALL_KINDS if kind in self._faults]
        return tuple(str(fault) for kind, fault in faults if applies(kind, fault))


def _updates(known: dict[str, Any], changes: Changes[T]) -> Iterator[tuple[str, Any, Any]]:
    """Make the changes to `known`, and give the key, the old and the new state of each object that differs."""
    if changes.whole:
        for key in known.keys() - changes.items.keys():
            yield key, known.pop(key), None
    for key, new in changes.items.items():
        old = known.get(key)
        if new == old:
            continue
        if new is None:
            del known[key]
        else:
            known[key] = new
        yield key, old, new
