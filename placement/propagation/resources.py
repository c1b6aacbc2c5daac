"""Reads an ordinary manifest: what it is and, for a workload, its replicas and its pod."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeVar

from placement.model.objects import InvalidObjectError, Path
from placement.propagation import kubernetes as k8s
from placement.propagation.kinds import CLUSTER_SCOPED, WorkloadKind, follow, group_kind, nearest_kind
from placement.propagation.templates import RawTemplate, find_templates

E = TypeVar("E", bound=k8s.Excerpt)

_EXCERPTS: dict[str, type[k8s.Excerpt]] = {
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


class Validator(Protocol):
    """Makes a model of a value, or raises InvalidObjectError. The caller knows how its format spells scalars."""

    def __call__(self, model: type[E], value: Any, /) -> E: ...


@dataclass(frozen=True, slots=True)
class Pods:
    """What a workload runs. `replicas` is None where the manifest leaves the number out."""

    replicas: int | None
    template: k8s.PodTemplate
    claim_templates: tuple[k8s.Claim, ...] = ()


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
    """Set for a workload."""
    excerpt: k8s.Excerpt | None = None
    """Set for a resource that bears on others: an autoscaler, a claim, a priority class or a definition of a kind."""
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
        return self.pods is not None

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
    reader = _Reader(value, validate)
    manifest = reader.manifest()
    kind = group_kind(value["apiVersion"], value["kind"])
    pods, excerpt = None, None
    if kind in workload_kinds:
        pods = reader.configured_pods(kind, workload_kinds[kind])
    elif kind in _EXCERPTS:
        excerpt = reader.part(_EXCERPTS[kind], value)
        pods = _pods_of(excerpt)
    elif manifest:
        reader.check_spelling(manifest)
    if reader.faults or manifest is None:
        raise InvalidObjectError(list(dict.fromkeys(reader.faults)))
    resource = Resource(manifest.api_version, manifest.kind, manifest.metadata, value, find_templates(value))
    return replace(resource, pods=pods) if pods else replace(resource, excerpt=excerpt)


def in_namespaces(resources: Sequence[Resource], default: str, cluster_scoped_kinds: Collection[str]) -> list[Resource]:
    """The resources in the same order, each with its own namespace, the default one, or none if its kind has none."""
    cluster_scoped = {*CLUSTER_SCOPED, *cluster_scoped_kinds}
    for resource in resources:
        match resource.excerpt:
            case k8s.Definition(spec=defined) if defined.scope == "Cluster":
                cluster_scoped.add(f"{defined.names.kind}.{defined.group}")

    def namespace_of(resource: Resource) -> str:
        if resource.group_kind in cluster_scoped:
            return ""
        return resource.metadata.namespace or default

    return [replace(resource, namespace=namespace_of(resource)) for resource in resources]


class _Reader:
    """Reads parts of one manifest. A part that is not valid is None, and its faults are kept."""

    def __init__(self, value: dict[str, Any], validate: Validator) -> None:
        self._value = value
        self._validate = validate
        self.faults: list[tuple[Path, str]] = []

    def part(self, model: type[E], value: Any, path: Path = ()) -> E | None:
        """`path` is where the value is in the manifest."""
        try:
            return self._validate(model, value)
        except InvalidObjectError as error:
            for inner, problem in zip(error.paths, error.problems, strict=True):
                self.faults.append(((*path, *inner), problem.message))
            return None

    def manifest(self) -> k8s.Manifest | None:
        manifest = self.part(k8s.Manifest, self._value)
        if manifest and not (manifest.metadata.name or manifest.metadata.generate_name):
            self.faults.append((("metadata", "name"), "required field is missing"))
        return manifest

    def configured_pods(self, kind: str, paths: WorkloadKind) -> Pods | None:
        """The pods of a kind that the setting `workload_kinds` describes."""
        replicas = self._replicas_at(paths.replicas_path)
        path, found = follow(self._value, paths.pod_template_path)
        if found is None:
            message = f"is missing, and the setting workload_kinds says that a {kind} has its pod here"
            self.faults.append((path, message))
            return None
        template = self.part(k8s.PodTemplate, found, path)
        return Pods(replicas, template) if template else None

    def check_spelling(self, manifest: k8s.Manifest) -> None:
        """A misspelt Deployment would be taken for a plain resource, and placed with no replicas."""
        known = _BUILT_IN_WORKLOADS.get(manifest.api_version.rpartition("/")[0], ())
        meant = nearest_kind(manifest.kind, known)
        if meant and manifest.kind not in known:
            self.faults.append((("kind",), f"unknown kind; did you mean {meant}?"))

    def _replicas_at(self, dotted_path: str) -> int | None:
        path, found = follow(self._value, dotted_path)
        try:
            return self._validate(k8s.ReplicaCount, {"replicas": found}).replicas
        except InvalidObjectError as error:
            # A bare count is validated inside a wrapper, whose field is no part of the user's path.
            self.faults += [(path, problem.message) for problem in error.problems]
            return None


def _pods_of(excerpt: k8s.Excerpt | None) -> Pods | None:
    """None for anything but a built-in workload."""
    match excerpt:
        case k8s.Replicated(spec=spec):
            return Pods(spec.replicas, spec.template, spec.volume_claim_templates)
        case k8s.Job(spec=job):
            at_once = job.parallelism if job.completions is None else min(job.parallelism, job.completions)
            return Pods(at_once, job.template)
        case k8s.CronJob():
            return _pods_of(excerpt.spec.job_template)
        case k8s.PodTemplate():
            return Pods(1, excerpt)
    return None
