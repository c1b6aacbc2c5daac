"""What is inside a cluster: nodes, quotas, admission rules, storage, and the pods of each workload.

These are dataclasses because the collector and the store make them by the hundred thousand. Pydantic validates them
only where a declared cluster gives them in a document.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Literal, NamedTuple

from pydantic import with_config

from placement.model.base import CONFIG, Flag, Labels, RequiredWord, Word, shared
from placement.model.ports import HostPort
from placement.model.quantity import Amounts, ParsedBytes, ParsedRatios, ParsedResources
from placement.model.selectors import LabelSelector, NodeSelector, Requirement
from placement.model.taints import Taint, Toleration

AccessMode = Literal["ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod"]
VolumeMode = Literal["Filesystem", "Block"]


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Node:
    """`requested` sums its bound and nominated pods, with their number under `pods`. They hold `host_ports`."""

    name: RequiredWord
    """Unique in its cluster."""
    allocatable: Annotated[ParsedResources, shared()]
    """What it offers to pods, with their number under `pods`."""
    requested: ParsedResources = field(default_factory=dict)
    """What its pods request, with their number under `pods`."""
    labels: Annotated[Labels, shared()] = field(default_factory=dict)
    """What node selectors and affinities test."""
    taints: tuple[Taint, ...] = ()
    """They keep away the pods that do not tolerate them."""
    ready: Flag = True
    """A node that is not takes no pod."""
    cordoned: Flag = False
    """A node that is takes no new pod."""
    host_ports: tuple[HostPort, ...] = ()
    """Those that its pods hold."""

    @property
    def usable(self) -> bool:
        return self.ready and not self.cordoned


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Quota:
    """A ResourceQuota. `model/quota_keys.py` says what each key of `hard` and `used` counts.

    Each of `scopes` has a scope's name as its key, such as `PriorityClass`.
    """

    namespace: RequiredWord
    """The namespace that it bounds."""
    name: RequiredWord
    """Its name."""
    hard: ParsedResources
    """Its bounds."""
    used: ParsedResources = field(default_factory=dict)
    """What is used of each."""
    scopes: tuple[Requirement, ...] = ()
    """Which pods it counts. With none, all."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class LimitRangeItem:
    """Bounds on each container, pod or claim. The defaults are a container's: `default` is that of its limits."""

    type: Literal["Container", "Pod", "PersistentVolumeClaim"]
    """What it bounds."""
    min: ParsedResources = field(default_factory=dict)
    """The least that may be asked for."""
    max: ParsedResources = field(default_factory=dict)
    """The most that may be asked for."""
    default: ParsedResources = field(default_factory=dict)
    """The limits of a container that gives none."""
    default_request: ParsedResources = field(default_factory=dict)
    """The requests of a container that gives none."""
    max_limit_request_ratio: ParsedRatios = field(default_factory=dict)
    """By how many times a limit may exceed its request."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class LimitRange:
    """The defaults that a namespace gives to containers, and the sizes that it admits."""

    namespace: RequiredWord
    """The namespace that it governs."""
    name: RequiredWord
    """Its name. Where several give a default, the first by name counts."""
    limits: tuple[LimitRangeItem, ...] = ()
    """Its defaults and bounds."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class RuntimeClass:
    """What is added to each pod that names the class: `overhead.podFixed`, and the two fields of `scheduling`."""

    name: RequiredWord
    """As pods name it."""
    overhead: ParsedResources = field(default_factory=dict)
    """Added to each pod's request."""
    node_selector: Labels = field(default_factory=dict)
    """Added to each pod's node selector."""
    tolerations: tuple[Toleration, ...] = ()
    """Added to each pod's tolerations."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class StorageCapacity:
    """A CSIStorageCapacity: what a class can still provision for the nodes of one topology segment."""

    capacity: ParsedBytes
    """How much can still be provisioned."""
    maximum_volume_size: ParsedBytes | None = None
    """The largest single volume."""
    node_topology: LabelSelector | None = None
    """The nodes that it is for."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class StorageClass:
    """`capacities` is None where the driver publishes none, which sets no limit."""

    name: RequiredWord
    """As claims name it."""
    default: Flag = False
    """A claim that names no class gets this one."""
    provisions: Flag = True
    """It makes volumes on demand. Otherwise a claim needs an available one."""
    allowed_topologies: NodeSelector | None = None
    """The nodes that it can make volumes for."""
    capacities: tuple[StorageCapacity, ...] | None = None
    """What its driver can still provision. If not given, there is no limit."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Volume:
    """A PersistentVolume that is still available. `reserved_for` is the `namespace/name` of a claim it is kept for."""

    name: RequiredWord
    """The volume's name."""
    size: ParsedBytes
    """Its capacity."""
    storage_class_name: Word = ""
    """Its class. It may have none."""
    access_modes: tuple[AccessMode, ...] = ("ReadWriteOnce",)
    """The ways in which it can be mounted."""
    volume_mode: VolumeMode = "Filesystem"
    """Whether it is a file system or a raw device."""
    node_affinity: NodeSelector | None = None
    """The nodes that can mount it."""
    reserved_for: Word = ""
    """The `namespace/name` of the only claim that may have it."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class BoundClaim:
    """A PersistentVolumeClaim that has its volume, with that volume's node affinity."""

    namespace: RequiredWord
    """The claim's namespace."""
    name: RequiredWord
    """The claim's name."""
    node_affinity: NodeSelector | None = None
    """The nodes that can mount its volume."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class UnboundClaim:
    """A PersistentVolumeClaim that has no volume yet. Quotas count it already."""

    namespace: RequiredWord
    """The claim's namespace."""
    name: RequiredWord
    """The claim's name."""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Storage:
    """A cluster's classes, available volumes and claims."""

    classes: tuple[StorageClass, ...] = ()
    """Its StorageClasses."""
    volumes: tuple[Volume, ...] = ()
    """Its PersistentVolumes that are still available."""
    bound_claims: tuple[BoundClaim, ...] = ()
    """The claims that have a volume, and so data."""
    unbound_claims: tuple[UnboundClaim, ...] = ()
    """The claims that have none yet."""

    def class_of(self, asked: str | None) -> str | None:
        """The class of a new claim: the one that it asks for, or else the default one, if there is one."""
        if asked is not None:
            return asked
        return next((each.name for each in self.classes if each.default), None)


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Inventory:
    """With no nodes the cluster's summary stands in for them. A field that is None is not known."""

    nodes: tuple[Node, ...] = ()
    """Its nodes, for fitting pods one by one."""
    quotas: tuple[Quota, ...] = ()
    """The ResourceQuotas of its namespaces."""
    storage: Storage | None = None
    """Its storage. If not given, it takes no workload that has claims."""
    limit_ranges: tuple[LimitRange, ...] | None = None
    """The LimitRanges of its namespaces."""
    runtime_classes: tuple[RuntimeClass, ...] | None = None
    """Its RuntimeClasses. If not given, a pod may name any."""


class Workload(NamedTuple):
    """Names the owner of some pods in a member cluster. The group is empty for the core API."""

    namespace: str
    name: str
    group: str
    kind: str


@dataclass(frozen=True, slots=True)
class Usage:
    """One workload's unfinished pods in one cluster."""

    requested: Amounts = field(default_factory=dict)
    """The sum over bound and nominated pods, with their number under `pods`."""
    nodes: Mapping[str, int] = field(default_factory=dict)
    """How many of those pods each node has."""
    replicas: int = 0
    """Pods that are not terminating, bound or not."""
    ready: int = 0
    """Of `replicas`, those that are Ready."""
    pending: int = 0
    """Of `replicas`, those in phase Pending."""
    unbound: int = 0
    """Of `replicas`, those with no node and no nomination."""
    finished: bool = False
    """It is a Job that has completed or failed."""
    pending_since: datetime | None = None
    """Kept by the store: since when every listing has had a pending pod."""
    claims: tuple[str, ...] = ()
    """The bound claims that its pods mount, in order of name. The store keeps those that outlast their pods."""

    @property
    def running(self) -> int:
        """Of `replicas`, those that have started."""
        return self.replicas - self.pending
