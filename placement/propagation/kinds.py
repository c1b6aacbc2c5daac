"""What is known about kinds of resource: which are workloads, and which have no namespace."""

import difflib
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict

from placement.model.base import RequiredWord
from placement.model.objects import Path


def _check_kind(text: str) -> str:
    is_word = text.isascii() and text.replace("-", "").isalnum()
    if not (is_word and text[0].isalpha()):
        raise ValueError(f"{text[:80]!r} is not a kind; write it like Deployment, in ASCII letters and digits")
    return text


def _check_group_kind(text: str) -> str:
    kind = text.partition(".")[0]
    is_capitalised_word = kind.isalnum() and kind[0].isupper()
    has_version = "/" in text
    if has_version or not is_capitalised_word:
        raise ValueError(f"{text[:80]!r} is not a kind with its group; write it like Rollout.argoproj.io")
    return text


def _check_path(text: str) -> str:
    steps = text.removeprefix(".").split(".")
    if not all(step.replace("-", "").replace("_", "").isalnum() for step in steps):
        raise ValueError(f"{text[:80]!r} is not a path; write it like spec.template or spec.groups.0.replicas")
    return text


Kind = Annotated[RequiredWord, AfterValidator(_check_kind)]
GroupKind = Annotated[str, AfterValidator(_check_group_kind)]
FieldPath = Annotated[str, AfterValidator(_check_path)]


class WorkloadKind(BaseModel):
    """Where a kind keeps its replica count and its pod template."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    replicas_path: FieldPath = "spec.replicas"
    pod_template_path: FieldPath = "spec.template"


def group_kind(api_version: str, kind: str) -> str:
    """As kubectl writes it: `Deployment.apps`, or `Pod` in the core group."""
    group = api_version.rpartition("/")[0]
    return f"{kind}.{group}" if group else kind


def nearest_kind(kind: str, known: Iterable[str]) -> str | None:
    """The known kind that this one nearly spells, in any case."""
    names = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(kind[:100].lower(), names, n=1, cutoff=0.8)
    return names[nearest[0]] if nearest else None


def follow(value: Any, path: str) -> tuple[Path, Any]:
    """The steps of a dotted path, and what is there or None."""
    steps: list[str | int] = []
    for step in path.removeprefix(".").split("."):
        if isinstance(value, list) and step.isdecimal():
            index = int(step)
            steps.append(index)
            value = value[index] if index < len(value) else None
        else:
            steps.append(step)
            value = value.get(step) if isinstance(value, dict) else None
    return tuple(steps), value


# By API group, the kinds of Kubernetes and of its own add-ons that have no namespace.
_CLUSTER_SCOPED = {
    "": "Namespace Node PersistentVolume",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "gateway.networking.k8s.io": "GatewayClass",
    "networking.k8s.io": "IngressClass IPAddress ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding",
    "resource.k8s.io": "DeviceClass ResourceSlice",
    "scheduling.k8s.io": "PriorityClass",
    "snapshot.storage.k8s.io": "VolumeSnapshotClass VolumeSnapshotContent",
    "storage.k8s.io": "CSIDriver CSINode StorageClass VolumeAttachment VolumeAttributesClass",
}
CLUSTER_SCOPED = frozenset(
    group_kind(f"{group}/", kind) for group, kinds in _CLUSTER_SCOPED.items() for kind in kinds.split()
)
