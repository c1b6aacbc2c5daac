"""The parts of ordinary Kubernetes manifests that bear on placement. All else, a Secret's data too, is not read."""

from typing import Annotated, Any, Literal

from pydantic import ConfigDict, Field, field_validator, model_validator

from placement.model.base import Count, DnsLabel, Flag, Int32, Int64, LabelKey, Labels, Model, Name, RequiredWord, Word
from placement.model.inventory import AccessMode, VolumeMode
from placement.model.quantity import ResourceList
from placement.model.selectors import LabelSelector, NodeSelector
from placement.model.taints import PodToleration
from placement.propagation.kinds import Kind

PortNumber = Annotated[Count, Field(le=65535)]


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


class Port(Excerpt):
    """A port that a container takes on its node."""

    container_port: PortNumber = 0
    host_port: PortNumber = 0
    host_ip: Word = Field("", alias="hostIP")
    protocol: Literal["", "TCP", "UDP", "SCTP"] = ""


class Container(Excerpt):
    resources: Resources | None = None
    restart_policy: Word = ""
    ports: tuple[Port, ...] = ()


class NodeAffinity(Model):
    required_during_scheduling_ignored_during_execution: NodeSelector | None = None
    preferred_during_scheduling_ignored_during_execution: Any = None


class PodAffinityTerm(Excerpt):
    topology_key: LabelKey
    label_selector: LabelSelector | None = None
    namespaces: tuple[Word, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[Word, ...] = ()
    mismatch_label_keys: tuple[Word, ...] = ()


class PreferredTerm(Excerpt):
    """Of a preference, only the namespaces that it looks at matter: a quota's scope can tell."""

    namespaces: tuple[Word, ...] = ()
    namespace_selector: Any = None


class WeightedTerm(Excerpt):
    pod_affinity_term: PreferredTerm = PreferredTerm()


class PodAffinity(Excerpt):
    """A pod's affinity to other pods, or its anti-affinity."""

    required_during_scheduling_ignored_during_execution: tuple[PodAffinityTerm, ...] = ()
    preferred_during_scheduling_ignored_during_execution: tuple[WeightedTerm, ...] = ()

    @property
    def terms(self) -> tuple[PodAffinityTerm | PreferredTerm, ...]:
        preferred = (each.pod_affinity_term for each in self.preferred_during_scheduling_ignored_during_execution)
        return (*self.required_during_scheduling_ignored_during_execution, *preferred)


class Affinity(Model):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class ClaimSpec(Excerpt):
    access_modes: tuple[AccessMode, ...] = ()
    resources: Resources = Resources()
    storage_class_name: Word | None = None
    volume_mode: VolumeMode | None = None
    volume_attributes_class_name: Word = ""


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
    tolerations: tuple[PodToleration, ...] = ()
    priority_class_name: Word = ""
    runtime_class_name: Word = ""
    host_network: Flag = False
    active_deadline_seconds: Int64 | None = None
    volumes: tuple[Volume, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _without_private_ports(cls, spec: Any) -> Any:
        """A port that is not the node's has no bearing on placement, so whatever it holds is not a fault here."""
        if not isinstance(spec, dict) or spec.get("hostNetwork"):
            return spec
        lists = [name for name in ("containers", "initContainers") if isinstance(spec.get(name), list)]
        return spec | {name: [_with_host_ports_only(each) for each in spec[name]] for name in lists}


def _with_host_ports_only(container: Any) -> Any:
    """Other ports are emptied and not dropped, so that a fault is reported at the right index."""
    if not isinstance(container, dict) or "ports" not in container:
        return container
    ports = container["ports"] if isinstance(container["ports"], list) else []
    return container | {"ports": [port if isinstance(port, dict) and port.get("hostPort") else {} for port in ports]}


class TemplateMetadata(Excerpt):
    labels: dict[Word, Word] = {}


class PodTemplate(Excerpt):
    """A pod template, or a Pod."""

    metadata: TemplateMetadata = TemplateMetadata()
    spec: PodSpec


class StoredTemplate(Excerpt):
    """A resource of the kind PodTemplate, which runs nothing until a workload refers to it."""

    template: PodTemplate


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
    completion_mode: Word = ""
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


class ClaimList(Excerpt):
    """The claim templates that a configured path leads to."""

    claims: tuple[Claim, ...] = ()


class Reference(Excerpt):
    """Names another resource in the same namespace."""

    api_version: Word = ""
    kind: RequiredWord
    name: RequiredWord


class AutoscalerSpec(Excerpt):
    scale_target_ref: Reference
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
