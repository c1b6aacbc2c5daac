"""Registers the contexts of a kubeconfig as joined clusters. Only the paths of its files are stored."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from placement.collection.conditions import awaiting_first_listing
from placement.collector.contact import Contact, contact
from placement.collector.names import choose_names
from placement.kube.kubeconfig_files import files_of, find_source
from placement.model.cluster import Cluster, ClusterStatus, ClusterStatusExtensions
from placement.model.errors import InputError, Problem
from placement.model.kinds import CLUSTER
from placement.model.mirrored_objects import require_not_mirrored
from placement.model.objects import validate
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
    kubeconfig: Path | None,
    contexts: Sequence[str] = (),
    *,
    name: str | None = None,
    labels: Mapping[str, str] | None = None,
    provider: str | None = None,
    region: str | None = None,
    zones: Sequence[str] = (),
    actor: str,
) -> list[Joined]:
    """Join the contexts, or all that the kubeconfig has, in one transaction. Joining a cluster again updates it.

    With no `kubeconfig`, it is the one that kubectl would use.
    """
    template = _template(name, labels, {"provider": provider, "region": region, "zones": zones})
    source = find_source(kubeconfig)
    contacts = contact(source, contexts, settings.probe_timeout_seconds, settings.collector_concurrency)
    if name and len(contacts) > 1:
        raise InputError(f"--name fits one cluster, and there are {len(contacts)} contexts; choose one with --context")
    with store.write() as tx:
        return _Registration(tx, source, template, actor).register(contacts, name)


def _template(name: str | None, labels: Mapping[str, str] | None, spec: Mapping[str, object]) -> Cluster:
    """The options as a Cluster, so that they are validated before any member is called."""
    metadata: dict[str, object] = {"name": "unnamed" if name is None else name}
    if labels:
        metadata["labels"] = dict(labels)
    given = {field: value for field, value in spec.items() if value}
    document = {"apiVersion": CLUSTER.api_version, "kind": CLUSTER.name, "metadata": metadata, "spec": given}
    return validate(Cluster, document)


class _Registration:
    """Matches contexts with the clusters that are already joined, and writes them.

    One cluster must never be joined under two names, or its capacity would count twice. And a name must never pass
    to another cluster, or the workloads placed there would be taken to run where they do not.
    """

    def __init__(self, tx: Transaction, source: str, template: Cluster, actor: str) -> None:
        self._tx = tx
        self._source = source
        self._template = template
        self._actor = actor
        self._clusters = {cluster.name: cluster for cluster in clusters.load(tx)}
        self._members = {member.cluster: member for member in members.load(tx)}
        self._by_uid = {member.uid: member for member in self._members.values() if member.uid}
        self._by_url = {
            self._clusters[name].spec.api_endpoint: member
            for name, member in self._members.items()
            if name in self._clusters and member.probe_ok is not False
        }

    def register(self, contacts: Sequence[Contact], given_name: str | None) -> list[Joined]:
        """The result for each contact, in their order. Raises InputError if any cannot be joined."""
        by_context = self._members_using(contacts)
        in_use = [found for found in contacts if found.context in by_context]
        new = [found for found in contacts if found.context not in by_context]
        new_names = choose_names([found.context for found in new], self._clusters)

        results: dict[str, Joined] = {}
        context_of: dict[str, str] = {}  # By the name of each cluster that has been written.
        problems = []
        for found in (*in_use, *new):  # Of two contexts for one cluster, the one that is in use stays in use.
            reached = self._member_reached_by(found)
            if reached and reached.cluster in context_of:
                note = f"it is the same cluster as context {context_of[reached.cluster]!r}"
                results[found.context] = Joined(reached.cluster, found.context, "skipped", (note,))
                continue
            using = by_context.get(found.context)
            same = reached or using
            name = given_name or (same.cluster if same else new_names[found.context])
            objection = self._objection(found, name, same, using, name_was_given=bool(given_name))
            if objection:
                problems.append(Problem(objection, f"context {found.context!r}", found.place))
                continue
            results[found.context] = Joined(name, found.context, self._write(found, name), found.warnings)
            context_of[name] = found.context
        if problems:
            raise InputError(problems)
        return [results[found.context] for found in contacts]

    def _members_using(self, contacts: Sequence[Contact]) -> dict[str, Member]:
        """By context, the joined cluster that is read through it.

        A context stays the same one when KUBECONFIG gains or loses files that take no part in defining it.
        """
        defined_in = {found.context: found.files for found in contacts}
        using = {}
        for member in self._members.values():
            if member.context not in defined_in or member.proxy_path:
                continue
            if member.kubeconfig == self._source:
                using[member.context] = member
            elif defined_in[member.context].issubset(files_of(member.kubeconfig)):
                using.setdefault(member.context, member)
        return using

    def _member_reached_by(self, found: Contact) -> Member | None:
        """The joined cluster that answered, known by its UID or, where it will not show that, by its URL."""
        if found.uid:
            return self._by_uid.get(found.uid)
        return self._by_url.get(found.url) if found.answered else None

    def _objection(
        self, found: Contact, name: str, same: Member | None, using: Member | None, *, name_was_given: bool
    ) -> str:
        """Why the context cannot be joined under this name, or "" if it can.

        `same` is the joined cluster that the context is taken to be, and `using` the one that is read through it now.
        """
        if same and same.cluster != name:
            return f"this cluster is already joined as {same.cluster}"
        if using and using.cluster != name:
            other = using.cluster
            return f"it is the context of {other}, and leads to {name}; delete {other} or mend the file"
        holder = self._members.get(name)
        if holder is None:
            return ""
        if holder.uid and found.uid and holder.uid != found.uid:
            return f"a different cluster is joined as {name}; delete that one first, or choose another name with --name"
        if holder.uid:
            leads_to_holder = holder.uid == found.uid
        else:  # The holder has never shown a UID, so its URL or the user's word has to do.
            leads_to_holder = same is not None or name_was_given
        if leads_to_holder or holder is using:
            return ""
        return f"{name} is already joined, and this context cannot be shown to lead to it; choose another with --name"

    def _write(self, found: Contact, name: str) -> Outcome:
        """Store the cluster, and the way to reach it."""
        before = self._members.get(name)
        uid = found.uid or (before.uid if before else None)
        member = Member(name, self._source, found.context, uid)
        edited = self._write_cluster(member, found.url, is_new_member=before is None)
        if found.answered:
            self._by_url[found.url] = member
        if found.uid:
            self._by_uid[found.uid] = member

        if before is None:
            members.put(self._tx, member)
            return "joined"
        if (before.kubeconfig, before.context, before.uid) != (member.kubeconfig, member.context, member.uid):
            # With no lease and no times, a read through the old context is dropped and a new one is due at once.
            members.put(self._tx, member._replace(measured_at=before.measured_at, probe_ok=before.probe_ok))
            return "configured"
        return "configured" if edited else "unchanged"

    def _write_cluster(self, member: Member, url: str, *, is_new_member: bool) -> bool:
        """Whether the options changed the cluster. A declared one keeps its labels and spec, and loses its status."""
        old = self._clusters.get(member.cluster)
        if old and old.mirrored:
            self._join_mirrored(old, is_new_member=is_new_member)
            return False
        admitted = admit_cluster(old, self._wanted(old, member, url), self._tx.now)
        if is_new_member:
            clusters.put(self._tx, old, admitted.cluster.replace(status=_NOT_COLLECTED), self._actor)
        elif admitted.edited:
            clusters.put(self._tx, old, admitted.cluster, self._actor)
        return admitted.edited

    def _join_mirrored(self, cluster: Cluster, *, is_new_member: bool) -> None:
        """Only its figures come from the collector. Its labels and its spec remain Karmada's."""
        if self._template.metadata.labels or self._template.spec.model_fields_set:
            require_not_mirrored(cluster)
        if is_new_member:
            clusters.put(self._tx, cluster, cluster.replace(status=awaiting_first_listing(cluster.status)))

    def _wanted(self, old: Cluster | None, member: Member, url: str) -> Cluster:
        """The cluster as it is stored, with the options that were given laid over it."""
        template = self._template
        base = old or template.replace(metadata=template.metadata.replace(name=member.cluster))
        metadata = base.metadata
        if template.metadata.labels:
            metadata = metadata.replace(labels=metadata.labels | template.metadata.labels)
        options = {field: getattr(template.spec, field) for field in template.spec.model_fields_set}
        spec = base.spec.replace(id=member.uid or base.spec.id, api_endpoint=url, **options)
        return base.replace(metadata=metadata, spec=spec)
