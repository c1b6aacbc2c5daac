"""Reads a kind that has one replica count and one pod template."""

from placement.propagation import kubernetes as k8s
from placement.propagation.workloads.description import WorkloadKind
from placement.propagation.workloads.paths import Found, Scope
from placement.propagation.workloads.pods import Pods, TemplateSource
from placement.propagation.workloads.reader import Reader


def read_replicated(kind: str, description: WorkloadKind, scope: Scope, reader: Reader) -> Pods:
    """What it gives is of no use if the reader then has faults."""
    counted = reader.field(k8s.ReplicaCount, "replicas", scope.find(description.replicas_path))
    replicas = counted.replicas if counted else None
    claim_templates = _claim_templates(description, scope, reader)
    reference = scope.find(description.template_reference_path) if description.template_reference_path else None
    if reference and reference.value is not None:
        return Pods(replicas, None, claim_templates, _template_source(reference, reader))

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


def _template_source(found: Found, reader: Reader) -> TemplateSource | None:
    reference = reader.part(k8s.Reference, found.value, found.path)
    return TemplateSource(reference.api_version, reference.kind, reference.name) if reference else None
