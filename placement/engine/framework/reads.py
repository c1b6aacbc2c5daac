"""How a plugin says what it reads. The scheduler works out from that which changes concern which bindings."""

from dataclasses import dataclass
from enum import Flag, auto


class OfBinding(Flag):
    """The parts of a binding. Combine them with `|`."""

    NOTHING = 0
    RULES = auto()
    """Its placement and replica limits, the apiVersion and kind of its resource, and whether it has any replicas."""
    DEMAND = auto()
    """What one replica asks for: its namespace, requirements, pod and volume claims."""
    TARGETS = auto()
    """Its present targets, and those that it is leaving."""
    GROUPS = auto()
    """Its affinity and anti-affinity groups, and where their other members are."""
    DEPENDENCIES = auto()
    """The kinds of the bindings that it needs."""
    LABELS = auto()
    """Its labels. An edit of those alone then has the binding decided again."""
    OTHER = auto()
    """Anything else, such as its name, its priority or its number of replicas."""


class OfCluster(Flag):
    """The parts of a cluster. Combine them with `|`."""

    NOTHING = 0
    LABELS = auto()
    LOCATION = auto()
    """Its provider, region and zones."""
    TAINTS = auto()
    """Its taints, its readiness, and whether it is cordoned."""
    APIS = auto()
    ROOM = auto()
    """Its capacity, nodes, quotas and storage, and the reservations on them."""
    OTHER = auto()
    """Anything else, such as its annotations, its version or its conditions."""


@dataclass(frozen=True, slots=True)
class Reads:
    """Everything that a plugin's answers depend on. Declaring too much costs time; too little, a missed change."""

    binding: OfBinding
    cluster: OfCluster

    def __post_init__(self) -> None:
        if not (isinstance(self.binding, OfBinding) and isinstance(self.cluster, OfCluster)):
            raise TypeError("Reads takes an OfBinding and then an OfCluster")


UNDECLARED = Reads(~OfBinding.LABELS, ~OfCluster.NOTHING)
"""For a plugin that says nothing: any change to a cluster, and any edit of a binding's spec, may alter its answers."""
