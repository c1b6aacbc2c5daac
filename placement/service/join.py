"""Registers the contexts of a kubeconfig as joined clusters. The file's path is stored, and none of its content."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from placement.collector.contact import Contact, contact
from placement.collector.names import choose_names
from placement.model.cluster import Cluster, ClusterStatus, ClusterStatusExtensions
from placement.model.errors import InputError, Problem
from placement.model.objects import API_VERSIONS, validate
from placement.service.admission import admit_cluster
from placement.settings import Settings
from placement.store import clusters, members
from placement.store.db.database import Store, Transaction
from placement.store.members import Member

Outcome = Literal["joined", "configured", "unchanged", "skipped"]

_NOT_COLLECTED = ClusterStatus(extensions=ClusterStatusExtensions(joined=True))


@dataclass(frozen=True, slots=True)
class Joined:
    """What became of one context. It is skipped when another one leads to the same cluster."""

    name: str
    context: str
    outcome: Outcome
    warnings: tuple[str, ...] = ()


def join(
    store: Store,
    settings: Settings,
    kubeconfig: Path,
    contexts: Sequence[str] = (),
    *,
    name: str | None = None,
    labels: Mapping[str, str] | None = None,
    provider: str | None = None,
    region: str | None = None,
    zones: Sequence[str] = (),
    actor: str,
) -> list[Joined]:
    """Join the contexts, or all that the file has, in one transaction. Joining a cluster again updates it."""
    spec = {field: value for field, value in (("provider", provider), ("region", region), ("zones", zones)) if value}
    metadata = {"name": "unnamed" if name is None else name} | ({"labels": dict(labels)} if labels else {})
    given = validate(
        Cluster, {"apiVersion": API_VERSIONS["Cluster"], "kind": "Cluster", "metadata": metadata, "spec": spec}
    )

    # Not resolved: a mounted Secret is a link whose target changes with every update.
    path = kubeconfig.expanduser().absolute()
    contacts = contact(path, contexts, settings.probe_timeout_seconds, settings.collector_concurrency)
    if name and len(contacts) > 1:
        raise InputError(f"--name fits one cluster, and there are {len(contacts)} contexts; choose one with --context")

    with store.write() as tx:
        return _register(tx, str(path), contacts, name, given, actor)


def _register(
    tx: Transaction, path: str, contacts: Sequence[Contact], name: str | None, given: Cluster, actor: str
) -> list[Joined]:
    stored = {cluster.name: cluster for cluster in clusters.load(tx)}
    known = {member.cluster: member for member in members.load(tx)}
    by_context = {member.context: member for member in known.values() if member.kubeconfig == path}
    by_uid = {member.uid: member for member in known.values() if member.uid}
    by_url = {stored[each.cluster].spec.api_endpoint: each for each in known.values() if each.probe_ok is not False}
    new_names = choose_names([each.context for each in contacts if each.context not in by_context], stored)

    results: dict[str, Joined] = {}
    written: dict[str, str] = {}
    problems = []
    # Of two contexts for one cluster, the one that is in use stays in use.
    for found in sorted(contacts, key=lambda each: each.context not in by_context):
        twin = by_uid.get(found.uid) or (by_url.get(found.url) if found.answered and not found.uid else None)
        if twin and twin.cluster in written:
            note = f"it is the same cluster as context {written[twin.cluster]!r}"
            results[found.context] = Joined(twin.cluster, found.context, "skipped", (note,))
            continue
        member = twin or by_context.get(found.context)
        chosen = name or (member.cluster if member else new_names[found.context])
        if objection := _objection(found, chosen, member, known.get(chosen), by_context.get(found.context), bool(name)):
            problems.append(Problem(objection, f"context {found.context!r}", path))
            continue
        member = known.get(chosen)
        source = Member(chosen, path, found.context, found.uid or (member.uid if member else None))
        outcome = _write(tx, stored.get(chosen), member, source, found.url, given, actor)
        results[found.context], written[chosen] = Joined(chosen, found.context, outcome, found.warnings), found.context
        if found.answered:
            by_url[found.url] = source
        if found.uid:
            by_uid[found.uid] = source
    if problems:
        raise InputError(problems)
    return [results[each.context] for each in contacts]


def _objection(
    found: Contact, name: str, same: Member | None, named: Member | None, user: Member | None, insisted: bool
) -> str:
    """Joined clusters: `same` is the one that the context leads to, `named` has the name, `user` uses the context."""
    if same and same.cluster != name:
        return f"this cluster is already joined as {same.cluster}"
    if user and user.cluster != name:
        return f"it is the context of {user.cluster}, and leads to {name}; delete {user.cluster} or mend the file"
    if named is None:
        return ""
    if named.uid and found.uid and named.uid != found.uid:
        return f"a different cluster is joined as {name}; delete that one first, or choose another name with --name"
    if named is user or (named.uid == found.uid if named.uid else same or insisted):
        return ""
    return f"{name} is already joined, and this context cannot be shown to lead to it; choose another with --name"


def _write(
    tx: Transaction, old: Cluster | None, member: Member | None, source: Member, url: str, given: Cluster, actor: str
) -> Outcome:
    """A declared cluster of that name keeps its labels and spec, and becomes a joined one."""
    base = old or given.replace(metadata=given.metadata.replace(name=source.cluster))
    labels = base.metadata.labels | given.metadata.labels
    chosen = {field: getattr(given.spec, field) for field in given.spec.model_fields_set}
    wanted = base.replace(
        metadata=base.metadata.replace(labels=labels) if labels else base.metadata,
        spec=base.spec.replace(id=source.uid or base.spec.id, api_endpoint=url, **chosen),
    )
    admitted = admit_cluster(old, wanted, tx.now)
    if member is None:
        clusters.put(tx, old, admitted.cluster.replace(status=_NOT_COLLECTED), actor)
    elif admitted.edited:
        clusters.put(tx, old, admitted.cluster, actor)

    moved = member is None or (member.kubeconfig, member.context, member.uid) != (
        source.kubeconfig,
        source.context,
        source.uid,
    )
    if moved:
        # With no lease and no times, a read through the old context is dropped and a new one is due at once.
        members.put(tx, source._replace(measured_at=member.measured_at, probe_ok=member.probe_ok) if member else source)
    return "joined" if member is None else "configured" if moved or admitted.edited else "unchanged"
