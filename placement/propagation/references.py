"""What a manifest refers to by name in its own namespace: the objects without which its pods would not start.

Manifests are read as they were written, so a field of the wrong shape names nothing. A member would refuse it anyway.
"""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from placement.propagation.kinds import group_kind
from placement.propagation.resources import Resource
from placement.propagation.templates import as_typed


class Reference(NamedTuple):
    """Names a resource in the namespace of the one that holds the reference."""

    api_version: str
    kind: str
    name: str

    @classmethod
    def to(cls, resource: Resource) -> "Reference":
        return cls(resource.api_version, resource.kind, resource.name)

    @property
    def group_kind(self) -> str:
        return group_kind(self.api_version, self.kind)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


CLAIM = "PersistentVolumeClaim"
INGRESS_KINDS = ("Ingress.networking.k8s.io", "Ingress.extensions")

_IN_A_CONTAINER = {
    "env.valueFrom.configMapKeyRef.name": "ConfigMap",
    "env.valueFrom.secretKeyRef.name": "Secret",
    "envFrom.configMapRef.name": "ConfigMap",
    "envFrom.secretRef.name": "Secret",
}
_VOLUMES_WITH_A_SECRET_REF = ("cephfs", "cinder", "flexVolume", "iscsi", "rbd", "scaleIO", "storageos")
_IN_A_VOLUME = {
    "configMap.name": "ConfigMap",
    "projected.sources.configMap.name": "ConfigMap",
    "secret.secretName": "Secret",
    "projected.sources.secret.name": "Secret",
    "azureFile.secretName": "Secret",
    "csi.nodePublishSecretRef.name": "Secret",
    **{f"{source}.secretRef.name": "Secret" for source in _VOLUMES_WITH_A_SECRET_REF},
    "persistentVolumeClaim.claimName": CLAIM,
}
_IN_A_POD = {
    "imagePullSecrets.name": "Secret",
    "serviceAccountName": "ServiceAccount",
}
_MADE_BY_EACH_CLUSTER = {Reference("v1", "ServiceAccount", "default"), Reference("v1", "ConfigMap", "kube-root-ca.crt")}


def references(resource: Resource) -> set[Reference]:
    """Those of all its pod templates, optional ones too, or an Ingress's TLS Secrets."""
    if resource.group_kind in INGRESS_KINDS:
        return set(_named(resource.document, {"spec.tls.secretName": "Secret"}))
    found: set[Reference] = set()
    for template in resource.pod_templates:
        found.update(_of_pod(template.spec, resource.claim_template_names))
    if resource.template_source:
        found.add(Reference(*resource.template_source))
    if resource.description:
        for kind, paths in resource.description.dependency_paths.items():
            found.update(_named(resource.document, dict.fromkeys(paths, kind)))
    return found - _MADE_BY_EACH_CLUSTER


def values_at(value: Any, path: str) -> list[Any]:
    """All that a dotted path leads to. Where it meets a list, it goes on in each item."""
    found = [value]
    for field in path.split("."):
        inside = [each[field] for each in found if isinstance(each, Mapping) and each.get(field) is not None]
        found = [item for each in inside for item in (each if isinstance(each, list) else [each])]
    return found


def names_at(value: Any, path: str) -> list[str]:
    """As `values_at`, for text. An unquoted name may have been read as a number."""
    scalars = [each for each in values_at(value, path) if each is not None and not isinstance(each, list | dict)]
    return [name for name in map(as_typed, scalars) if name]


def _of_pod(spec: Mapping[str, Any], claim_templates: frozenset[str]) -> Iterator[Reference]:
    yield from _named(spec, _IN_A_POD)
    if not spec.get("serviceAccountName"):
        yield from _named(spec, {"serviceAccount": "ServiceAccount"})  # The field's former name, which still works.
    for field in ("initContainers", "containers", "ephemeralContainers"):
        for container in values_at(spec, field):
            yield from _named(container, _IN_A_CONTAINER)
    for volume in values_at(spec, "volumes"):
        is_replaced_by_a_claim_template = not claim_templates.isdisjoint(names_at(volume, "name"))
        if not is_replaced_by_a_claim_template:
            yield from _named(volume, _IN_A_VOLUME)


def _named(value: Any, kinds_by_path: Mapping[str, str]) -> Iterator[Reference]:
    for path, kind in kinds_by_path.items():
        for name in names_at(value, path):
            yield Reference("v1", kind, name)
