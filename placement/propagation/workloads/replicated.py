"""Reads a kind that has one replica count and one pod template."""

from placement.propagation import kubernetes as k8s
from placement.propagation.workloads.description import WorkloadKind
from placement.propagation.workloads.paths import Scope
from placement.propagation.workloads.pods import Pods, TemplateSource
from placement.propagation.workloads.reader import Reader


def read_replicated(kind: str, description: WorkloadKind, scope: Scope, reader: Reader) -> Pods:
    """What it gives is of no use if the reader then has faults."""
    counted = reader.field(k8s.ReplicaCount, "replicas", scope.find(description.replicas_path))
    replicas = counted.replicas if counted else None
    claim_templates = _claim_templates(description, scope, reader)
    source = _template_source(description, scope, reader)
    if source:
        return Pods(replicas, None, claim_templates, source)

    path, template = scope.find(description.pod_template_path)
    if template is None:
        reader.faults.append((path, f"is missing, and workload_kinds says that a {kind} has its pod here"))
        return Pods(replicas, None)
    return Pods(replicas, reader.part(k8s.PodTemplate, template, path), claim_templates)


def _claim_templates(description: WorkloadKind, scope: Scope, reader: Reader) -> tuple[k8s.Claim, ...]:
    if description.claim_templates_path is None:
        return ()
    listed = reader.field(k8s.ClaimList, "claims", scope.find(description.claim_templates_path))
    return listed.claims if listed else ()


def _template_source(description: WorkloadKind, scope: Scope, reader: Reader) -> TemplateSource | None:
    if description.template_reference_path is None:
        return None
    path, value = scope.find(description.template_reference_path)
    reference = None if value is None else reader.part(k8s.Reference, value, path)
    return TemplateSource(reference.api_version, reference.kind, reference.name) if reference else None
