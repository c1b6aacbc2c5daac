"""What one decision is asked, what it carries from stage to stage, and what it answers."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from placement.engine.fleet.snapshot import Fleet
from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.placement import AffinityTerm, ClusterAffinity, Strategy
from placement.model.targets import BindingState

Reason = Literal["Success", "NoClusterFit", "Unschedulable", "SchedulerError"]
WaitsFor = Literal["capacity", "eligibility"]


@dataclass(slots=True)
class Request:
    """A binding to decide. Whatever depends on the time has been worked out by the caller."""

    state: BindingState
    fresh: bool = False
    """Divide anew, as after `reschedule`."""
    leave: Mapping[str, int] = field(default_factory=dict)
    """Targets to evict from, with the replicas that each may keep."""
    avoid: frozenset[str] = frozenset()
    """Clusters that take nothing new."""
    fail_back: bool = False
    """Start from the first fallback group."""


@dataclass(slots=True)
class Decision:
    """After a failure, `targets` are the ones that the binding had, unless the profile clears them."""

    reason: Reason
    message: str
    targets: dict[str, int]
    affinity_name: str = ""
    shortfall: tuple[str, ...] = ()
    """Duplicated targets that could not grow."""
    waits_for: WaitsFor | None = None
    """The kind of change that could give a better result."""
    extends: bool = False
    """It would take a further cluster if one qualified."""
    blocked: Mapping[str, str] = field(default_factory=dict)
    """Targets that it was asked to leave and could not, with the reason."""
    victims: Mapping[Key, Mapping[str, int]] = field(default_factory=dict)
    """The replicas that other bindings must give up, by cluster."""

    @property
    def placed(self) -> bool:
        return self.reason == "Success"


class Cycle:
    """One binding against one fallback group. Plugins may pass values to later stages in `state`."""

    def __init__(self, fleet: Fleet, request: Request) -> None:
        self.fleet = fleet
        self.request = request
        self.binding = binding = request.state.binding
        self.key = binding.key
        self.spec = spec = binding.spec
        self.placement = spec.rules
        self.replicas = spec.replica_count
        self.divided = spec.divided
        self.votes_by_room = self.divided and self.placement.strategy is not Strategy.STATIC
        self.held = spec.held
        """The replicas of each present target, by cluster name."""
        self.demand = Demand.of(binding)
        self.affinity: ClusterAffinity | None = self.placement.cluster_affinity
        """The fallback group being tried, or the binding's one affinity."""
        self.state: dict[str, Any] = {}
        self.fresh = request.fresh or binding.fresh
        decided = binding.status.extensions.scheduled_placement
        self.steady = not (self.fresh or request.fail_back or (decided and decided != spec.placement_digest))
        """Nobody asked for a new placement, so what is held should stay."""

    @property
    def least_useful(self) -> int:
        """The fewest replicas that a cluster must be able to hold to be of any use."""
        return 1 if self.divided else max(1, self.replicas)

    @property
    def overflow(self) -> tuple[ClusterAffinity, ...]:
        """Where replicas may go when the group has no room."""
        return self.affinity.overflow_affinities if isinstance(self.affinity, AffinityTerm) and self.replicas else ()

    def clone(self) -> Self:
        """A copy whose `state` can change on its own, for another group or a preemption trial."""
        twin = copy.copy(self)
        twin.state = {name: copy.copy(value) for name, value in self.state.items()}
        return twin
