"""The merge patch that gives Karmada a binding's targets. Karmada delivers them at once, and checks nothing."""

from collections.abc import Container, Iterator, Mapping
from typing import NamedTuple

import orjson

from placement.karmada.annotations import MOVE, MoveNote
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


def deliverable(binding: Binding, delivered: Mapping[str, int], members: Container[str]) -> dict[str, int]:
    """What must run now, by cluster. During a move that is more than the decision."""
    spec, evicted = binding.spec, binding.status.extensions.karmada.evicted
    is_delivered_whole = spec.is_indivisible and spec.replica_count > 0  # Even to a target with a count of 0.
    not_to_restart = binding.leaving.keys() - spec.held.keys() - delivered.keys()
    listed = {**binding.listed, **_never_raised(binding, delivered)}
    return {
        name: replicas
        for name, replicas in listed.items()
        if name in members and name not in evicted and name not in not_to_restart
        if replicas or not is_delivered_whole
    }


def leaves_what_never_ran(binding: Binding, delivered: Mapping[str, int]) -> bool:
    """Whether a move waits to replace replicas that Karmada was never given."""
    if binding.spec.extensions.autoscaled:  # It runs more than it was given.
        return False
    listed = binding.listed
    return any(replicas < listed[name] for name, replicas in _never_raised(binding, delivered).items())


def _never_raised(binding: Binding, delivered: Mapping[str, int]) -> dict[str, int]:
    """The clusters that a move takes replicas from. Old replicas are kept there, and none is started."""
    held, listed = binding.spec.held, binding.listed
    return {name: min(listed[name], max(held.get(name, 0), delivered.get(name, 0))) for name in binding.leaving}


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
    on_live_clusters = {name: replicas for name, replicas in wanted.items() if name not in dead}
    if whole.clusters is not None and on_live_clusters and on_live_clusters != wanted:
        steps.append(on_live_clusters)
    return (whole, *(_change(binding, remote, delivered, step) for step in steps))


def _failing_over(binding: Binding, down: Container[str]) -> set[str]:
    """The clusters that are down and that it is leaving."""
    spec = binding.spec
    leaving = (task.from_cluster for task in spec.graceful_eviction_tasks)
    return {name for name in leaving if name in down and not spec.is_dispatching_suspended(name)}


def scale_down(remote: RemoteBinding) -> Change | None:
    """For a binding that cannot be decided: only the replicas beyond what is asked for go, from the largest target."""
    asked, delivered = remote.spec.get("replicas") or 0, {x["name"]: x.get("replicas", 0) for x in remote.clusters}
    if remote.spec.get("components"):
        return None
    targets = {name: min(replicas, asked) for name, replicas in delivered.items()}
    strategy = remote.spec["placement"].get("replicaScheduling") or {}
    is_in_a_move = MOVE in remote.annotations  # Then some of the surplus may be all that serves.
    if strategy.get("replicaSchedulingType") == "Divided" and not is_in_a_move:
        surplus = sum(targets.values()) - asked
        for name in sorted(targets, key=lambda name: (-targets[name], name)):
            taken = min(max(surplus, 0), targets[name])
            targets[name], surplus = targets[name] - taken, surplus - taken
    if targets == delivered:
        return None
    return Change(targets, [_counted_entry(name, replicas) for name, replicas in targets.items()], {})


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
    spec = binding.spec
    if spec.is_indivisible:
        return {
            "name": name,
            "components": [{"name": each.name, "replicas": each.replicas} for each in spec.components],
        }
    return _counted_entry(name, replicas)


def _counted_entry(name: str, replicas: int) -> Document:
    """As Go writes it, with no count of 0."""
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
