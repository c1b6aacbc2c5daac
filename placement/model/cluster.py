"""The Cluster object."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from placement.model.base import (
    AnyText,
    Count,
    DnsLabel,
    Flag,
    FreeForm,
    Labels,
    Model,
    RequiredWord,
    Text,
    Time,
    Value,
    Word,
    shared,
)
from placement.model.export_marks import ExportedCluster
from placement.model.inventory import Inventory
from placement.model.meta import UNREADABLE, Condition, Key, ObjectMeta, find_condition, require_unique
from placement.model.quantity import ResourceList
from placement.model.taints import NOT_READY, UNREACHABLE, Taint

READY = "Ready"
COMPLETE_API_ENABLEMENTS = "CompleteAPIEnablements"
CAPACITY_CURRENT = "CapacityCurrent"
STORAGE_CURRENT = "StorageCurrent"
BAD_CREDENTIALS = "BadCredentials"
"""The reason of a false `Ready` that blocks new placement and never evicts."""

_PROVIDERS_THAT_ADD_TOLERATIONS = ("aws", "gcp", "gce")
"""Their managed clusters run the admission plugin ExtendedResourceToleration. Google's nodes call theirs `gce`."""


class SecretReference(Model):
    """Where Karmada keeps a credential. Kept and not used."""

    namespace: Word = ""
    """The Secret's namespace."""
    name: Word = ""
    """The Secret's name."""


class NodePool(Model):
    """Nodes that an autoscaler may add. An observed node belongs to the pool when it has all of `labels`."""

    name: RequiredWord
    """Names the pool."""
    allocatable: ResourceList
    """What each of its nodes offers."""
    max_nodes: Annotated[Count, Field(le=15000)]
    """How many nodes it may grow to."""
    labels: Labels = Field(default_factory=dict)
    """Those of each of its nodes."""
    taints: tuple[Taint, ...] = ()
    """Those of each of its nodes."""


class ClusterSpecExtensions(Model):
    """Fields that Karmada does not have."""

    node_pools: Annotated[tuple[NodePool, ...], Field(max_length=100)] = ()
    """Nodes that an autoscaler may add, which count as room."""
    maintenance: Literal["None", "Cordoned", "Draining"] | None = None
    """As `cordon`, `drain` and `uncordon` set it. Leaving it out changes nothing."""
    extended_resource_toleration: Flag | None = None
    """Whether a pod that requests a device tolerates its taint. The default depends on the provider."""
    prices: ResourceList = Field(default_factory=dict)
    """By the hour: for a core of `cpu`, a GiB of `memory`, and one unit of any other resource."""


class ClusterSpec(Model):
    """What the user says of a cluster."""

    id: Word = ""
    """The UID of its namespace kube-system, for a joined cluster."""
    sync_mode: Literal["Push", "Pull"] = "Push"
    """How Karmada reaches it."""
    api_endpoint: Text = ""
    """The URL of its API server, which the consumer routes hand on."""
    secret_ref: SecretReference | None = None
    """Kept and not used."""
    impersonator_secret_ref: SecretReference | None = None
    """Kept and not used."""
    insecure_skip_tls_verification: Flag | None = Field(None, alias="insecureSkipTLSVerification")
    """Kept and not used."""
    proxy_url: Text = Field("", alias="proxyURL")
    """Kept, without any password, and not used."""
    proxy_header: dict[AnyText, AnyText] = Field(default_factory=dict)
    """Only its keys are kept, since the values may be credentials."""
    provider: Word = ""
    """Who runs it. It overrides what the nodes say."""
    region: Word = ""
    """Where it is. It overrides what the nodes say."""
    zone: Word = ""
    """Its one zone, if `zones` is empty."""
    zones: Annotated[tuple[Word, ...], Field(max_length=64)] = ()
    """The zones that it spans. They override what the nodes say."""
    taints: tuple[Taint, ...] = ()
    """`NoSchedule` keeps new work away, and `NoExecute` evicts too, unless a binding tolerates them."""
    resource_models: tuple[FreeForm, ...] = ()
    """Kept and not used."""
    extensions: ClusterSpecExtensions = ClusterSpecExtensions()
    """Fields that Karmada does not have."""

    @model_validator(mode="after")
    def _taints_can_be_honoured(self) -> Self:
        require_unique((f"{taint.key}:{taint.effect}" for taint in self.taints), "taint")
        if any(taint.effect == "PreferNoSchedule" for taint in self.taints):
            raise ValueError("a cluster's taints must be NoSchedule or NoExecute, not PreferNoSchedule")
        return self


class APIResource(Value):
    """One kind that a cluster serves."""

    name: Word = ""
    """Its plural, as in paths."""
    kind: RequiredWord
    """Such as `Deployment`."""


class APIEnablement(Value):
    """The kinds that a cluster serves in one API version."""

    group_version: RequiredWord
    """Such as `apps/v1`, or `v1` for the core group."""
    resources: tuple[APIResource, ...] = ()
    """The kinds that are served in it."""


class NodeSummary(Model):
    """How many nodes there are, and how many are Ready."""

    total_num: Count = 0
    """All nodes."""
    ready_num: Count = 0
    """Those that are Ready."""


class ResourceSummary(Model):
    """Cluster totals: what usable nodes offer, what their pods request, and what unbound pods request."""

    allocatable: ResourceList = Field(default_factory=dict)
    """What its usable nodes offer."""
    allocating: ResourceList = Field(default_factory=dict)
    """What pods with no node request."""
    allocated: ResourceList = Field(default_factory=dict)
    """What pods on nodes request."""
    allocatable_modelings: tuple[FreeForm, ...] = ()
    """Kept and not used."""


class ClusterStatusExtensions(Model):
    """Fields that Karmada does not have."""

    joined: Flag = False
    """The collector owns the status."""
    mirrored: Flag | None = None
    """It is a copy of a Cluster in Karmada. Only the bridge sets this."""
    provider: Word = ""
    """As its nodes say."""
    region: Word = ""
    """As its nodes say."""
    zones: tuple[Word, ...] = ()
    """As its nodes say."""
    inventory: Inventory | None = None
    """For a declared cluster, or in an export: its nodes, quotas, admission rules and storage."""
    exported: ExportedCluster | None = None
    """Only in the output of `placement export`."""


class ClusterStatus(Model):
    """What the collector found or, for a declared cluster, what the user gave."""

    kubernetes_version: Word = ""
    """The version of its API server."""
    api_enablements: tuple[Annotated[APIEnablement, shared()], ...] = ()
    """The kinds that it serves."""
    conditions: tuple[Condition, ...] = ()
    """`Ready`, and whether its APIs, capacity and storage could be read."""
    node_summary: NodeSummary | None = None
    """How many nodes it has."""
    resource_summary: ResourceSummary | None = None
    """Its totals of each resource."""
    remedy_actions: tuple[Word, ...] = ()
    """Kept and not used."""
    extensions: ClusterStatusExtensions = ClusterStatusExtensions()
    """Fields that Karmada does not have."""

    @model_validator(mode="after")
    def _entries_are_unique(self) -> Self:
        require_unique((condition.type for condition in self.conditions), "condition")
        if inventory := self.extensions.inventory:
            require_unique((node.name for node in inventory.nodes), "node")
        return self


class ClusterMeta(ObjectMeta):
    """Standard Kubernetes metadata. A cluster has no namespace."""

    name: DnsLabel
    namespace: Literal[""] = ""


class Cluster(Model):
    """A member of the fleet: joined (the collector owns its status) or declared."""

    api_version: Literal["cluster.karmada.io/v1alpha1"]
    """The API's group and version."""
    kind: Literal["Cluster"]
    """The kind of the object."""
    metadata: ClusterMeta
    """Its name, and the labels that bindings select it by."""
    spec: ClusterSpec = ClusterSpec()
    """Where it is, its taints, and what else the user says of it."""
    status: ClusterStatus = ClusterStatus()
    """Its health, APIs and room."""

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def key(self) -> Key:
        return Key("", self.metadata.name)

    @property
    def joined(self) -> bool:
        return self.status.extensions.joined

    @property
    def mirrored(self) -> bool:
        return bool(self.status.extensions.mirrored)

    @property
    def is_declared(self) -> bool:
        """Whether its status is whatever a user gave."""
        return not (self.joined or self.mirrored)

    @property
    def source(self) -> str:
        """Where its status comes from, as tables show it."""
        if self.mirrored:
            return "mirrored,joined" if self.joined else "mirrored"
        return "joined" if self.joined else "declared"

    @property
    def provider(self) -> str:
        return self.spec.provider or self.status.extensions.provider

    @property
    def region(self) -> str:
        return self.spec.region or self.status.extensions.region

    @property
    def zones(self) -> tuple[str, ...]:
        return self.spec.zones or ((self.spec.zone,) if self.spec.zone else self.status.extensions.zones)

    @property
    def tolerates_extended_resources(self) -> bool:
        """Whether a pod that requests a resource here, such as a GPU, comes to tolerate the taint of that name."""
        declared = self.spec.extensions.extended_resource_toleration
        if declared is not None:
            return declared
        return self.provider.lower() in _PROVIDERS_THAT_ADD_TOLERATIONS

    @property
    def maintenance(self) -> str:
        """`Cordoned`, `Draining`, or empty."""
        state = self.spec.extensions.maintenance
        return "" if state is None or state == "None" else state

    def condition(self, kind: str) -> Condition | None:
        return find_condition(self.status.conditions, kind)

    @property
    def unreadable(self) -> bool:
        """Whether this only stands in for a stored cluster that cannot be decoded."""
        return self.condition(UNREADABLE) is not None

    @property
    def may_evict(self) -> bool:
        """Whether anything about the cluster could make a target leave it."""
        tainted = any(taint.effect == "NoExecute" for taint in self.spec.taints)
        return tainted or self.maintenance == "Draining" or not self.ready

    @property
    def readiness_taint(self) -> str:
        """The key of the taint that stands for not being ready, or empty when it is ready."""
        ready = self.condition(READY)
        if ready is None:
            return UNREACHABLE if self.joined else ""
        return {"True": "", "False": NOT_READY, "Unknown": UNREACHABLE}[ready.status]

    @property
    def ready(self) -> bool:
        return not self.readiness_taint

    @property
    def figures_current(self) -> bool:
        """Whether what is known of its pods can be acted on."""
        listed = self.condition(CAPACITY_CURRENT)
        return self.ready and (listed is None or listed.status == "True")

    @property
    def ready_since(self) -> Time | None:
        """When it last turned ready or unready, where that is known."""
        ready = self.condition(READY)
        return ready.last_transition_time if ready else None
