"""What the kubelet and the recordings need to know of a pod."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from tests.support.kube import Document


class Dependency(NamedTuple):
    """A ConfigMap, a Secret or a Service."""

    kind: str
    namespace: str
    name: str

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/{self.kind.lower()}s/{self.name}"


@dataclass(frozen=True)
class Pod:
    uid: str
    namespace: str
    name: str
    version: str
    workload: str
    node: str | None
    phase: str
    has_ready_condition: bool
    terminating: bool
    images: dict[str, str]
    needs: frozenset[Dependency]

    @classmethod
    def read(cls, document: Document) -> "Pod":
        metadata, spec, status = document["metadata"], document["spec"], document["status"]
        conditions = {each["type"]: each["status"] for each in status.get("conditions", ())}
        return cls(
            uid=metadata["uid"],
            namespace=metadata["namespace"],
            name=metadata["name"],
            version=metadata["resourceVersion"],
            workload=qualified(f"{metadata['namespace']}/{_workload_name(metadata)}"),
            node=spec.get("nodeName"),
            phase=status["phase"],
            has_ready_condition=conditions.get("Ready") == "True",
            terminating="deletionTimestamp" in metadata,
            images={each["name"]: each["image"] for each in spec["containers"]},
            needs=frozenset(_needs(metadata["namespace"], spec)),
        )

    @property
    def path(self) -> str:
        return f"/api/v1/namespaces/{self.namespace}/pods/{self.name}"

    @property
    def running(self) -> bool:
        return self.phase == "Running" and not self.terminating

    @property
    def ready(self) -> bool:
        """A terminating pod gets no traffic, whatever its condition still says."""
        return self.running and self.has_ready_condition


def qualified(name: str) -> str:
    """`web` stands for `default/web`."""
    return name if "/" in name else f"default/{name}"


def _workload_name(metadata: Document) -> str:
    """The name of the pod's topmost controller, which Kubernetes puts at the start of the names below it."""
    owner = next((each for each in metadata.get("ownerReferences", ()) if each.get("controller")), None)
    if owner is None:
        return metadata["name"]
    template_hash = metadata.get("labels", {}).get("pod-template-hash")
    if owner["kind"] == "ReplicaSet" and template_hash:
        return owner["name"].removesuffix(f"-{template_hash}")
    if owner["kind"] == "Job":
        return re.sub(r"-\d{8}$", "", owner["name"])  # A CronJob appends the minute of each run.
    return owner["name"]


def _needs(namespace: str, spec: Document) -> Iterator[Dependency]:
    """What a kubelet would wait for. It does not wait for optional references, nor for image pull secrets."""
    for kind, reference in _references(spec):
        if reference and not reference.get("optional"):
            yield Dependency(kind, namespace, reference.get("name") or reference["secretName"])


def _references(spec: Document) -> Iterator[tuple[str, Document | None]]:
    for volume in spec.get("volumes", ()):
        for source in (volume, *volume.get("projected", {}).get("sources", ())):
            yield "ConfigMap", source.get("configMap")
            yield "Secret", source.get("secret")
    for container in (*spec.get("initContainers", ()), *spec["containers"]):
        for source in container.get("envFrom", ()):
            yield "ConfigMap", source.get("configMapRef")
            yield "Secret", source.get("secretRef")
        for variable in container.get("env", ()):
            yield "ConfigMap", variable.get("valueFrom", {}).get("configMapKeyRef")
            yield "Secret", variable.get("valueFrom", {}).get("secretKeyRef")
