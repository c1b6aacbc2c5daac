"""Writes and deletes clusters.

No binding is queued here: the scheduler follows the log, and knows which ones a change concerns.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from placement.model.cluster import Cluster
from placement.model.errors import ConflictError
from placement.model.meta import Key
from placement.model.mirrored_objects import require_not_mirrored
from placement.model.targets import Target
from placement.service.admission import admit_cluster, gives_status, lost_to_manifest, same_meaning
from placement.service.declared_reports import after_report
from placement.service.ended_targets import has_ended_on
from placement.service.writing import Writer, Written, reads_the_same
from placement.settings import Settings
from placement.store import clusters, targets
from placement.store.db.database import Transaction

_NAMED_IN_AN_ERROR = 3


class ClusterWriter(Writer[Cluster]):
    def apply(
        self, tx: Transaction, settings: Settings, given: Sequence[Cluster], actor: str, unsized: Collection[Key]
    ) -> list[Written]:
        results = []
        for new in given:
            old = clusters.get(tx, new.name)
            if old:
                require_not_mirrored(old)
            written = write_cluster(tx, settings, old, new, actor, reported=gives_status(new))
            results.append(replace(written, warnings=written.warnings + lost_to_manifest(old, new)))
        return results

    def update(
        self, tx: Transaction, settings: Settings, old: Cluster, new: Cluster, actor: str, *, status: bool
    ) -> Written:
        if old.mirrored and not _sets_only_maintenance(old, new):
            require_not_mirrored(old)
        # An edit of a label carries the stored status along, and that measures nothing.
        carried_along = not status and same_meaning(old.status, new.status)
        return write_cluster(tx, settings, old, new, actor, reported=gives_status(new) and not carried_along)

    def delete(self, tx: Transaction, stored: Sequence[Cluster], actor: str, *, force: bool) -> None:
        require_not_mirrored(*stored)
        for cluster in stored:
            if not force:
                _require_empty(tx, cluster)
            clusters.delete(tx, cluster, actor)


def write_cluster(
    tx: Transaction, settings: Settings, old: Cluster | None, new: Cluster, actor: str, *, reported: bool
) -> Written:
    """`reported` says that the status is a new measurement, even if it reads the same."""
    admitted = admit_cluster(old, new, tx.now)
    if old is None:
        return Written(clusters.put(tx, None, admitted.cluster, actor), "created", admitted.warnings)

    version = old.metadata.resource_version
    freed_room = False
    if reported and not old.joined:
        freed_room = _end_old_reservations(tx, settings, old.name)
    if not freed_room and reads_the_same(old, admitted.cluster):
        return Written(old, "unchanged", admitted.warnings, version)
    stored = clusters.put(tx, old, admitted.cluster, actor if admitted.edited else None)
    return Written(stored, "configured", admitted.warnings, version)


def _sets_only_maintenance(old: Cluster, new: Cluster) -> bool:
    """A cordon or a drain through the API. Karmada knows of neither."""
    spec = new.spec.replace(extensions=new.spec.extensions.replace(maintenance=old.spec.extensions.maintenance))
    same_metadata = (old.metadata.labels, old.metadata.annotations) == (new.metadata.labels, new.metadata.annotations)
    return same_metadata and same_meaning(old.spec, spec) and same_meaning(old.status, new.status)


def _end_old_reservations(tx: Transaction, settings: Settings, cluster: str) -> bool:
    """End those that a declared cluster's new figures are taken to include, and say whether there were any."""
    ended: list[tuple[Key, str, Target | None]] = []
    for key, _, demand, target in targets.on_cluster(tx, cluster):
        after = after_report(target, demand.request, tx.now, settings.reservation_timeout_seconds)
        if after is not target:
            ended.append((key, cluster, after))
    targets.put(tx, ended)
    return bool(ended)


def _require_empty(tx: Transaction, cluster: Cluster) -> None:
    placed = [each for each in targets.on_cluster(tx, cluster.name) if each.target.state != "Nominated"]
    has_finished_jobs = any(each.target.finished for each in placed)
    held = [str(each.key) for each in placed if not (has_finished_jobs and has_ended_on(tx, each.key, cluster.name))]
    if not held:
        return
    named = ", ".join(held[:_NAMED_IN_AN_ERROR])
    if len(held) > _NAMED_IN_AN_ERROR:
        named += f" and {len(held) - _NAMED_IN_AN_ERROR} more"
    # A stand-in cannot be drained.
    way_out = "replace it with `placement apply` and drain it" if cluster.unreadable else "drain it first"
    raise ConflictError(f"Cluster {cluster.name} still holds {named}; {way_out}, or delete it with --force")
