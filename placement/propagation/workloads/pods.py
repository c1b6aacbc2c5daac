"""What a workload runs, once its manifest has been read."""

from dataclasses import dataclass
from typing import NamedTuple

from placement.model.objects import Path
from placement.propagation import kubernetes as k8s
from placement.propagation.templates import RawTemplate


class TemplateSource(NamedTuple):
    """A workload in the same namespace, whose pod template another one runs."""

    api_version: str
    kind: str
    name: str


@dataclass(frozen=True, slots=True)
class Pods:
    """Replicas of one template, which can be divided. `replicas` is None where the manifest leaves the number out."""

    replicas: int | None
    template: k8s.PodTemplate | None
    """None only while the `source` has not been found."""
    claim_templates: tuple[k8s.Claim, ...] = ()
    source: TemplateSource | None = None
    job: k8s.JobSpec | None = None
    """Set for a Job and for a CronJob."""


class NamedClaim(NamedTuple):
    """A volume claim. It has no spec if the workload only mounts it."""

    name: str
    spec: k8s.ClaimSpec | None


@dataclass(frozen=True, slots=True)
class Component:
    """Those pods of a workload that are alike."""

    name: str
    replicas: int
    template: k8s.PodTemplate
    raw_template: RawTemplate
    read_from: tuple[Path, ...]
    """The parts of the manifest that its template was made of."""
    claims: tuple[NamedClaim, ...]
    """Each of its pods has its own."""


@dataclass(frozen=True, slots=True)
class ComponentSet:
    """One or more components, which are never divided."""

    components: tuple[Component, ...]
    shared_claims: tuple[NamedClaim, ...]
