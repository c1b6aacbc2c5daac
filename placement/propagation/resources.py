"""Reads an ordinary manifest: what it is and, for a workload, what it runs."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from placement.model.objects import InvalidObjectError, Path
from placement.propagation import kubernetes as k8s
from placement.propagation.kinds import CLUSTER_SCOPED, WorkloadKind, description_of, group_kind, nearest_kind
from placement.propagation.templates import RawTemplate, find_templates
from placement.propagation.workloads.components import read_components
from placement.propagation.workloads.missed_counts import MissedCount, missed_counts
from placement.propagation.workloads.paths import Scope
from placement.propagation.workloads.pods import ComponentSet, Pods, TemplateSource
from placement.propagation.workloads.reader import Reader, Validator
from placement.propagation.workloads.replicated import read_replicated

_EXCERPTS: dict[str, type[k8s.Excerpt]] = {
    "PodTemplate": k8s.StoredTemplate,
    "Deployment.apps": k8s.Replicated,
    "StatefulSet.apps": k8s.Replicated,
    "ReplicaSet.apps": k8s.Replicated,
    "Job.batch": k8s.Job,
    "CronJob.batch": k8s.CronJob,
    "Pod": k8s.PodTemplate,
    "HorizontalPodAutoscaler.autoscaling": k8s.Autoscaler,
    "FederatedHPA.autoscaling.karmada.io": k8s.Autoscaler,
    "PersistentVolumeClaim": k8s.Claim,
    "PriorityClass.scheduling.k8s.io": k8s.PriorityClass,
    "CustomResourceDefinition.apiextensions.k8s.io": k8s.Definition,
}
"""What is read of each kind, beyond its metadata."""

_BUILT_IN_WORKLOADS = {"apps": ("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"), "batch": ("Job", "CronJob")}


@dataclass(frozen=True, slots=True, eq=False)
class Resource:
    """Something that a policy can place."""

    api_version: str
    kind: str
    metadata: k8s.Metadata
    document: Mapping[str, Any]
    """The manifest as it was parsed. A scalar in it may have any type: an unquoted name such as 123 is no `str`."""
    pod_templates: tuple[RawTemplate, ...] = ()
    """Every pod template that it holds, whether or not its pods are counted."""
    pods: Pods | None = None
    """Set for a workload of one template."""
    component_set: ComponentSet | None = None
    """Set for a workload that is made of components."""
    description: WorkloadKind | None = None
    """Set if its kind is described as data."""
    unread_templates: tuple[Path, ...] = ()
    """Where it has pod templates that the description passes over."""
    missed_counts: tuple[MissedCount, ...] = ()
    """Looked for only where the description is the user's, whose paths may be mistyped."""
    excerpt: k8s.Excerpt | None = None
    """Set for a resource that bears on others, such as an autoscaler, a claim or a priority class."""
    namespace: str = ""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    @property
    def is_workload(self) -> bool:
        """Whether its pods are counted. A DaemonSet has a pod template, and is no workload."""
        return self.pods is not None or self.component_set is not None

    @property
    def template_source(self) -> TemplateSource | None:
        """The workload whose pod template it runs, as a Rollout with a `workloadRef` does."""
        return self.pods.source if self.pods else None

    @property
    def counted_templates(self) -> tuple[k8s.PodTemplate, ...]:
        if self.component_set:
            return tuple(component.template for component in self.component_set.components)
        return (self.pods.template,) if self.pods and self.pods.template else ()

    @property
    def divisible_completions(self) -> int:
        """Those of an ordinary Job, or 0. Shares of an Indexed Job would all run the first indexes."""
        job = self.pods.job if self.pods else None
        if job is None or self.kind == "CronJob" or job.completion_mode == "Indexed":
            return 0
        return job.completions or 0

    @property
    def claim_template_names(self) -> frozenset[str]:
        """The volumes for which its controller makes claims. They replace a pod's volumes of the same name."""
        return frozenset(claim.metadata.name for claim in self.pods.claim_templates) if self.pods else frozenset()

    @property
    def describes_others(self) -> bool:
        return self.excerpt is not None

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def read_resource(value: dict[str, Any], workload_kinds: Mapping[str, WorkloadKind], validate: Validator) -> Resource:
    """`value` has an apiVersion and a kind. Raises InvalidObjectError with every fault in it.

    The namespace is left for `in_namespaces` to fill in, because the kind's definition may not have been read yet.
    """
    reader = Reader(validate)
    manifest = _manifest(value, reader)
    kind = group_kind(value["apiVersion"], value["kind"])
    description = description_of(kind, workload_kinds)
    pods, component_set, excerpt = None, None, None
    if description and description.components is not None:
        component_set = read_components(description, Scope(value), reader)
    elif description:
        pods = read_replicated(kind, description, Scope(value), reader)
    elif kind in _EXCERPTS:
        excerpt = reader.part(_EXCERPTS[kind], value)
        pods = _pods_of(excerpt)
    elif manifest:
        reader.faults += _misspelling(manifest)
    if reader.faults or manifest is None:
        raise InvalidObjectError(list(dict.fromkeys(reader.faults)))

    resource = Resource(
        manifest.api_version,
        manifest.kind,
        manifest.metadata,
        value,
        find_templates(value),
        pods=pods,
        description=description,
        missed_counts=tuple(missed_counts(workload_kinds[kind], value)) if kind in workload_kinds else (),
        excerpt=None if pods else excerpt,
    )
    if component_set:
        return _with_components(resource, component_set)
    if description and pods:
        unread = _outside(resource.pod_templates, [Scope(value).find(description.pod_template_path).path])
        return replace(resource, unread_templates=tuple(found.path for found in unread))
    return resource


def in_namespaces(resources: Sequence[Resource], default: str, cluster_scoped_kinds: Collection[str]) -> list[Resource]:
    """The resources in the same order, each with its own namespace, the default one, or none if its kind has none.

    That settles which resource a reference means, so a workload that runs another's pod template is given it here.
    """
    cluster_scoped = {*CLUSTER_SCOPED, *cluster_scoped_kinds}
    for resource in resources:
        match resource.excerpt:
            case k8s.Definition(spec=defined) if defined.scope == "Cluster":
                cluster_scoped.add(f"{defined.names.kind}.{defined.group}")

    def namespace_of(resource: Resource) -> str:
        if resource.group_kind in cluster_scoped:
            return ""
        return resource.metadata.namespace or default

    placed = [replace(resource, namespace=namespace_of(resource)) for resource in resources]
    sources = {(each.namespace, each.group_kind, each.name): each for each in placed if each.pod_templates}
    return [_with_referenced_template(resource, sources) for resource in placed]


def _manifest(value: dict[str, Any], reader: Reader) -> k8s.Manifest | None:
    manifest = reader.part(k8s.Manifest, value)
    if manifest and not (manifest.metadata.name or manifest.metadata.generate_name):
        reader.faults.append((("metadata", "name"), "required field is missing"))
    return manifest


def _misspelling(manifest: k8s.Manifest) -> list[tuple[Path, str]]:
    """A misspelt Deployment would be taken for a plain resource, and placed with no replicas."""
    known = _BUILT_IN_WORKLOADS.get(manifest.api_version.rpartition("/")[0], ())
    meant = nearest_kind(manifest.kind, known)
    if meant and manifest.kind not in known:
        return [(("kind",), f"unknown kind; did you mean {meant}?")]
    return []


def _with_components(resource: Resource, component_set: ComponentSet) -> Resource:
    """Its templates become those of its components, as they were put together, and any that none of them read."""
    read = [path for component in component_set.components for path in component.read_from]
    unread = _outside(resource.pod_templates, read)
    return replace(
        resource,
        component_set=component_set,
        pod_templates=(*(component.raw_template for component in component_set.components), *unread),
        unread_templates=tuple(found.path for found in unread),
    )


def _outside(templates: Sequence[RawTemplate], parts: Sequence[Path]) -> list[RawTemplate]:
    """The templates that are in none of these parts of the manifest."""
    return [found for found in templates if not any(found.path[: len(part)] == part for part in parts)]


def _with_referenced_template(resource: Resource, sources: Mapping[tuple[str, str, str], Resource]) -> Resource:
    """`sources` are by namespace, kind and name."""
    if resource.pods is None or resource.pods.source is None:
        return resource
    api_version, kind, name = resource.pods.source
    source = sources.get((resource.namespace, group_kind(api_version, kind), name))
    if source and isinstance(source.excerpt, k8s.StoredTemplate):
        pods = replace(resource.pods, template=source.excerpt.template)
    elif source and source.pods:
        pods = replace(resource.pods, template=source.pods.template)
    else:
        return resource
    return replace(resource, pods=pods, pod_templates=source.pod_templates)


def _pods_of(excerpt: k8s.Excerpt | None) -> Pods | None:
    """None for anything but a built-in workload."""
    match excerpt:
        case k8s.Replicated(spec=spec):
            return Pods(spec.replicas, spec.template, spec.volume_claim_templates)
        case k8s.Job(spec=job):
            at_once = job.parallelism if job.completions is None else min(job.parallelism, job.completions)
            return Pods(at_once, job.template, job=job)
        case k8s.CronJob():
            return _pods_of(excerpt.spec.job_template)
        case k8s.PodTemplate():
            return Pods(1, excerpt)
    return None
