"""What is known about kinds of resource: which are workloads, and which have no namespace."""

import difflib
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Any

from pydantic import AfterValidator

from placement.model.base import RequiredWord
from placement.propagation.workloads.description import WorkloadKind as WorkloadKind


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


Kind = Annotated[RequiredWord, AfterValidator(_check_kind)]
GroupKind = Annotated[str, AfterValidator(_check_group_kind)]


def description_of(kind: str, configured: Mapping[str, WorkloadKind]) -> WorkloadKind | None:
    """How to read a kind's pods, where that is given as data. An entry in the settings replaces a built-in one."""
    if kind in configured:
        return configured[kind]
    return _built_in(kind) if kind in _built_in_documents() else None


@cache
def _built_in(kind: str) -> WorkloadKind:
    return WorkloadKind.model_validate(_built_in_documents()[kind])


@cache
def _built_in_documents() -> dict[str, Any]:
    import yaml  # A command that reads no manifest does not pay for this import.

    text = files("placement.propagation.workloads").joinpath("built_in.yaml").read_text(encoding="utf-8")
    return dict(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))["workload_kinds"])


def group_kind(api_version: str, kind: str) -> str:
    """As kubectl writes it: `Deployment.apps`, or `Pod` in the core group."""
    group = api_version.rpartition("/")[0]
    return f"{kind}.{group}" if group else kind


def is_custom(api_version: str) -> bool:
    """Whether its group is not one of Kubernetes' own. The ending does not tell: `sparkoperator.k8s.io` is custom."""
    group = api_version.rpartition("/")[0]
    return "." in group and group not in _CLUSTER_SCOPED


def nearest_kind(kind: str, known: Iterable[str]) -> str | None:
    """The known kind that this one nearly spells, in any case."""
    names = {name.lower(): name for name in known}
    nearest = difflib.get_close_matches(kind[:100].lower(), names, n=1, cutoff=0.8)
    return names[nearest[0]] if nearest else None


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
