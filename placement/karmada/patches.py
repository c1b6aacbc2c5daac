"""The merge patch that gives Karmada a binding's targets. Karmada delivers them at once, and checks nothing."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import orjson

from placement.karmada.annotations import MOVE, MoveNote
from placement.karmada.membership import Membership
from placement.karmada.remote import RemoteBinding
from placement.model.base import Document
from placement.model.binding import SCHEDULED, Binding
from placement.model.exports import APPLIED_PLACEMENT


class Change(NamedTuple):
    """A patch of the object itself, and the targets that it leaves."""

    targets: Mapping[str, int]
    clusters: list[Document] | None
    """None leaves `spec.clusters` alone."""
    annotations: Mapping[str, str | None]

    def patch(self, version: str) -> Document:
        patch: Document = {"metadata": {"resourceVersion": version}}
        if self.annotations:
            patch["metadata"]["annotations"] = dict(self.annotations)
        if self.clusters is not None:
            patch["spec"] = {"clusters": self.clusters or None}
        return patch


def deliverable(binding: Binding, delivered: Mapping[str, int], members: Membership) -> dict[str, int]:
    """What must run now, by cluster. During a move that is more than the decision."""
    spec, evicted = binding.spec, binding.status.extensions.karmada.evicted
    is_delivered_whole = spec.is_indivisible and spec.replica_count > 0  # Even to a target with a count of 0.
    left_already = _failing_over(binding, members.down) - delivered.keys()
    return {
        name: replicas
        for name, replicas in binding.listed.items()
        if name in members.names and name not in evicted and name not in left_already
        if replicas or not is_delivered_whole
    }


def changes(
    binding: Binding,
    remote: RemoteBinding,
    delivered: Mapping[str, int],
    wanted: Mapping[str, int],
    down: Container[str],
) -> tuple[Change, ...]:
    """The change that is wanted, if any, and after it the lesser ones to try while a quota refuses.

    The last resort is to drop the clusters that are down at once. Replicas there must not keep out their replacements.
    """
    whole = _change(binding, remote, delivered, wanted)
    if whole.clusters is None and not whole.annotations:
        return ()
    if not binding.status.extensions.moving:
        return (whole,)
    steps = list(_smaller_steps(delivered, wanted))
    dead = _failing_over(binding, down)
    if dead & wanted.keys():
        on_live_clusters = {name: replicas for name, replicas in wanted.items() if name not in dead}
        steps += [on_live_clusters] if on_live_clusters and whole.clusters is not None else []
    return (whole, *(_change(binding, remote, delivered, step) for step in steps))


def _failing_over(binding: Binding, down: Container[str]) -> set[str]:
    """The clusters that are down and that it is leaving."""
    spec = binding.spec
    leaving = (task.from_cluster for task in spec.graceful_eviction_tasks)
    return {name for name in leaving if name in down and not spec.is_dispatching_suspended(name)}


def takes_replicas_away(delivered: Mapping[str, int], wanted: Mapping[str, int]) -> bool:
    return any(name not in wanted or wanted[name] < replicas for name, replicas in delivered.items())


def _change(
    binding: Binding, remote: RemoteBinding, delivered: Mapping[str, int], targets: Mapping[str, int]
) -> Change:
    annotations: dict[str, str | None] = {}
    scheduled, placement = binding.condition(SCHEDULED), remote.spec["placement"]
    if scheduled and scheduled.status == "True" and remote.applied_placement != placement:
        annotations[APPLIED_PLACEMENT] = orjson.dumps(placement).decode()

    note = MoveNote.of(binding, targets)
    text = orjson.dumps(note.document(), option=orjson.OPT_SORT_KEYS).decode() if note else None
    if text != remote.annotations.get(MOVE):
        annotations[MOVE] = text

    clusters = [_entry(binding, name, targets[name]) for name in sorted(targets)]
    is_as_delivered = targets == delivered and not _has_other_components(remote, clusters)
    return Change(targets, None if is_as_delivered else clusters, annotations)


def _entry(binding: Binding, name: str, replicas: int) -> Document:
    """As Go writes it, with no count of 0."""
    spec = binding.spec
    if spec.is_indivisible:
        return {
            "name": name,
            "components": [{"name": each.name, "replicas": each.replicas} for each in spec.components],
        }
    return {"name": name, "replicas": replicas} if replicas else {"name": name}


def _has_other_components(remote: RemoteBinding, clusters: list[Document]) -> bool:
    """A Karmada that does not know this field prunes it, so only counts that it has are compared."""

    def counts(entry: Document) -> dict[str, int]:
        return {each["name"]: each.get("replicas", 0) for each in entry.get("components") or ()}

    ours = {entry["name"]: counts(entry) for entry in clusters}
    return any(counts(entry) not in ({}, ours.get(entry["name"])) for entry in remote.clusters)


def _smaller_steps(delivered: Mapping[str, int], wanted: Mapping[str, int]) -> Iterator[dict[str, int]]:
    """A quota counts the old replicas and their replacements, so a move may have to start fewer at a time."""
    kept = {name: min(replicas, delivered[name]) for name, replicas in wanted.items() if name in delivered}
    growth = sum(wanted.values()) - sum(kept.values())
    freed = sum(delivered.values()) - sum(kept.values())
    halves = {growth >> shift for shift in range(1, growth.bit_length())}
    for allowed in sorted(halves | {freed}, reverse=True):
        if 0 < allowed < growth:
            yield _grown_by(kept, wanted, allowed)


def _grown_by(kept: Mapping[str, int], wanted: Mapping[str, int], allowed: int) -> dict[str, int]:
    step = dict(kept)
    for name in sorted(wanted):
        more = min(allowed, wanted[name] - kept.get(name, 0))
        if more:
            step[name] = kept.get(name, 0) + more
        allowed -= more
    return step
