"""What a plugin in another package may import. These names stay compatible; docs/plugins.md shows their use."""

from placement.engine.arrays import UNLIMITED, Ints, Mask
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import (
    Arguments,
    Filter,
    Limit,
    Limiter,
    Pinner,
    Plugin,
    Refusal,
    Scorer,
    Shortage,
)
from placement.engine.framework.predicate import Objection, Predicate
from placement.engine.framework.reads import UNDECLARED, OfBinding, OfCluster, Reads
from placement.model.binding import Binding
from placement.model.cluster import Cluster

__all__ = [
    "UNDECLARED",
    "UNLIMITED",
    "Arguments",
    "Binding",
    "Cluster",
    "Cycle",
    "Filter",
    "Fleet",
    "Ints",
    "Limit",
    "Limiter",
    "Mask",
    "Objection",
    "OfBinding",
    "OfCluster",
    "Pinner",
    "Plugin",
    "Predicate",
    "Reads",
    "Refusal",
    "Scorer",
    "Shortage",
]
