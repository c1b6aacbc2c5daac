"""The parts of ordinary Kubernetes manifests that bear on placement. All else, a Secret's data too, is not read."""

from typing import Any

from pydantic import ConfigDict, field_validator

from placement.model.base import Count, DnsLabel, Flag, Int32, Labels, Model, Name, RequiredWord, Word
from placement.model.inventory import AccessMode, VolumeMode
from placement.model.quantity import ResourceList
from placement.model.selectors import NodeSelector
from placement.model.taints import Toleration
from placement.propagation.kinds import Kind


class Excerpt(Model):
    """Some of the fields of a Kubernetes type."""

    model_config = ConfigDict(extra="ignore")


class Owner(Excerpt):
    api_version: Word = ""
    kind: Word = ""
    name: Word = ""
    controller: Flag = False


class Metadata(Excerpt):
    name: Word = ""
    generate_name: Word = ""
    namespace: DnsLabel | None = None
    uid: Word = ""
    labels: Labels = {}
    owner_references: tuple[Owner, ...] = ()

    @field_validator("namespace", mode="before")
    @classmethod
    def _empty_is_absent(cls, namespace: Any) -> Any:
        return None if namespace == "" else namespace


class Manifest(Excerpt):
    """Any resource."""

    api_version: RequiredWord
    kind: Kind
    metadata: Metadata


class Resources(Model):
    requests: ResourceList = {}
    limits: ResourceList = {}
    claims: tuple[Any, ...] = ()


class Container(Excerpt):
    resources: Resources | None = None
    restart_policy: Word = ""


class NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: Any = None


class Affinity(Model):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: Any = None
    pod_anti_affinity: Any = None


class ClaimSpec(Excerpt):
    access_modes: tuple[AccessMode, ...] = ()
    resources: Resources = Resources()
    storage_class_name: Word | None = None
    volume_mode: VolumeMode | None = None


class Claim(Excerpt):
    """A PersistentVolumeClaim, or the template of one."""

    metadata: Metadata = Metadata()
    spec: ClaimSpec


class ClaimSource(Excerpt):
    claim_name: Name


class EphemeralSource(Excerpt):
    volume_claim_template: Claim


class Volume(Excerpt):
    name: Word = ""
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: EphemeralSource | None = None


class PodSpec(Excerpt):
    containers: tuple[Container, ...]
    init_containers: tuple[Container, ...] = ()
    resources: Resources | None = None
    overhead: ResourceList = {}
    node_selector: Labels = {}
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    priority_class_name: Word = ""
    volumes: tuple[Volume, ...] = ()


class PodTemplate(Excerpt):
    """A pod template, or a Pod."""

    spec: PodSpec


class ReplicatedSpec(Excerpt):
    replicas: Count | None = None
    template: PodTemplate
    volume_claim_templates: tuple[Claim, ...] = ()


class Replicated(Excerpt):
    """A Deployment, StatefulSet or ReplicaSet."""

    spec: ReplicatedSpec


class JobSpec(Excerpt):
    parallelism: Count = 1
    completions: Count | None = None
    template: PodTemplate


class Job(Excerpt):
    spec: JobSpec


class CronJobSpec(Excerpt):
    job_template: Job


class CronJob(Excerpt):
    spec: CronJobSpec


class ReplicaCount(Excerpt):
    """The count that a configured path leads to."""

    replicas: Count | None = None


class ScaleTarget(Excerpt):
    api_version: Word = ""
    kind: RequiredWord
    name: RequiredWord


class AutoscalerSpec(Excerpt):
    scale_target_ref: ScaleTarget
    min_replicas: Count = 1


class Autoscaler(Excerpt):
    spec: AutoscalerSpec


class PriorityClass(Excerpt):
    value: Int32 = 0
    global_default: Flag = False


class DefinedNames(Excerpt):
    kind: RequiredWord


class DefinitionSpec(Excerpt):
    group: RequiredWord
    names: DefinedNames
    scope: Word = "Namespaced"


class Definition(Excerpt):
    """A CustomResourceDefinition."""

    spec: DefinitionSpec
