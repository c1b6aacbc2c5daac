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
    allocatable: Annotated[ParsedResources, shared()]
    requested: ParsedResources = field(default_factory=dict)
    labels: Annotated[Labels, shared()] = field(default_factory=dict)
    taints: tuple[Taint, ...] = ()
    ready: Flag = True
    cordoned: Flag = False
    host_ports: tuple[HostPort, ...] = ()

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
    name: RequiredWord
    hard: ParsedResources
    used: ParsedResources = field(default_factory=dict)
    scopes: tuple[Requirement, ...] = ()


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class LimitRangeItem:
    """Bounds on each container, pod or claim. The defaults are a container's: `default` is that of its limits."""

    type: Literal["Container", "Pod", "PersistentVolumeClaim"]
    min: ParsedResources = field(default_factory=dict)
    max: ParsedResources = field(default_factory=dict)
    default: ParsedResources = field(default_factory=dict)
    default_request: ParsedResources = field(default_factory=dict)
    max_limit_request_ratio: ParsedRatios = field(default_factory=dict)


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class LimitRange:
    """The defaults that a namespace gives to containers, and the sizes that it admits."""

    namespace: RequiredWord
    name: RequiredWord
    limits: tuple[LimitRangeItem, ...] = ()


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class RuntimeClass:
    """What is added to each pod that names the class: `overhead.podFixed`, and the two fields of `scheduling`."""

    name: RequiredWord
    overhead: ParsedResources = field(default_factory=dict)
    node_selector: Labels = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class StorageCapacity:
    """A CSIStorageCapacity: what a class can still provision for the nodes of one topology segment."""

    capacity: ParsedBytes
    maximum_volume_size: ParsedBytes | None = None
    node_topology: LabelSelector | None = None


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class StorageClass:
    """`capacities` is None where the driver publishes none, which sets no limit."""

    name: RequiredWord
    default: Flag = False
    provisions: Flag = True
    allowed_topologies: NodeSelector | None = None
    capacities: tuple[StorageCapacity, ...] | None = None


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Volume:
    """A PersistentVolume that is still available. `reserved_for` is the `namespace/name` of a claim it is kept for."""

    name: RequiredWord
    size: ParsedBytes
    storage_class_name: Word = ""
    access_modes: tuple[AccessMode, ...] = ("ReadWriteOnce",)
    volume_mode: VolumeMode = "Filesystem"
    node_affinity: NodeSelector | None = None
    reserved_for: Word = ""


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class BoundClaim:
    """A PersistentVolumeClaim that has its volume, with that volume's node affinity."""

    namespace: RequiredWord
    name: RequiredWord
    node_affinity: NodeSelector | None = None


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class UnboundClaim:
    """A PersistentVolumeClaim that has no volume yet. Quotas count it already."""

    namespace: RequiredWord
    name: RequiredWord


@with_config(CONFIG)
@dataclass(frozen=True, slots=True)
class Storage:
    """A cluster's classes, available volumes and claims."""

    classes: tuple[StorageClass, ...] = ()
    volumes: tuple[Volume, ...] = ()
    bound_claims: tuple[BoundClaim, ...] = ()
    unbound_claims: tuple[UnboundClaim, ...] = ()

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
    quotas: tuple[Quota, ...] = ()
    storage: Storage | None = None
    limit_ranges: tuple[LimitRange, ...] | None = None
    runtime_classes: tuple[RuntimeClass, ...] | None = None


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
