"""Reads an ordinary manifest: what it is and, for a workload, its replicas and its pod."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from placement.manifests.document import Document
from placement.manifests.typed import Faults, read_as
from placement.model.objects import InvalidObjectError, Path
from placement.propagation import kubernetes as k8s
from placement.propagation.kinds import WorkloadKind, follow, group_kind, nearest_kind

E = TypeVar("E", bound=k8s.Excerpt)

_DETAILS: dict[str, type[k8s.Excerpt]] = {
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


@dataclass(frozen=True, slots=True)
class Pods:
    """What a workload runs. `replicas` is None where the manifest leaves the number out."""

    replicas: int | None
    template: k8s.PodTemplate
    claim_templates: tuple[k8s.Claim, ...] = ()


@dataclass(frozen=True, slots=True)
class Resource:
    """Something that a policy can place. `detail` is a workload's pods, or what it says about other resources."""

    document: Document
    api_version: str
    kind: str
    metadata: k8s.Metadata
    detail: Pods | k8s.Excerpt | None
    namespace: str = ""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


def read_resource(document: Document, workload_kinds: Mapping[str, WorkloadKind]) -> Resource:
    """Its namespace is left empty: the scope of its kind may be in a later file. Raises InvalidObjectError."""
    faults: Faults = []

    def read(model: type[E], value: Any, path: Path = ()) -> E | None:
        try:
            return read_as(model, value, is_yaml=document.origin.is_yaml)
        except InvalidObjectError as error:
            # A bare count is validated inside a wrapper, whose field is no part of the user's path.
            paths = [() for _ in error.paths] if model is k8s.ReplicaCount else error.paths
            faults.extend(((*path, *at), problem.message) for at, problem in zip(paths, error.problems, strict=True))
            return None

    value = document.value
    manifest = read(k8s.Manifest, value)
    if manifest and not (manifest.metadata.name or manifest.metadata.generate_name):
        faults.append((("metadata", "name"), "required field is missing"))
    kind = group_kind(value["apiVersion"], value["kind"])
    detail: Pods | k8s.Excerpt | None = None
    if paths := workload_kinds.get(kind):
        path, found = follow(value, paths.replicas_path)
        count = read(k8s.ReplicaCount, {"replicas": found}, path)
        path, found = follow(value, paths.pod_template_path)
        if found is None:
            faults.append((path, f"is missing, and the setting workload_kinds says that a {kind} has its pod here"))
        elif (template := read(k8s.PodTemplate, found, path)) and count:
            detail = Pods(count.replicas, template)
    elif model := _DETAILS.get(kind):
        detail = _pods_of(read(model, value))
    elif manifest and (meant := _misspelt(manifest.kind, kind.partition(".")[2])):
        faults.append((("kind",), f"unknown kind; did you mean {meant}?"))
    if faults or manifest is None:
        raise InvalidObjectError(list(dict.fromkeys(faults)))
    return Resource(document, manifest.api_version, manifest.kind, manifest.metadata, detail)


def _misspelt(kind: str, group: str) -> str | None:
    """The built-in workload that a kind nearly names. As a plain resource it would be placed with no replicas."""
    known = {"apps": ("Deployment", "StatefulSet", "ReplicaSet", "DaemonSet"), "batch": ("Job", "CronJob")}.get(
        group, ()
    )
    return None if kind in known else nearest_kind(kind, known)


def _pods_of(detail: k8s.Excerpt | None) -> Pods | k8s.Excerpt | None:
    """A workload's pods. Anything else is returned as it is."""
    match detail:
        case k8s.Replicated(spec=spec):
            return Pods(spec.replicas, spec.template, spec.volume_claim_templates)
        case k8s.Job(spec=job):
            at_once = job.parallelism if job.completions is None else min(job.parallelism, job.completions)
            return Pods(at_once, job.template)
        case k8s.CronJob():
            return _pods_of(detail.spec.job_template)
        case k8s.PodTemplate():
            return Pods(1, detail)
    return detail
