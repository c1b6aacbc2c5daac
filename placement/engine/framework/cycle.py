"""What one decision is asked, what it carries from stage to stage, and what it answers."""

import copy
import dataclasses
from collections.abc import Mapping
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, Literal, Self

from placement.engine.fleet.snapshot import Fleet
from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.placement import AffinityTerm, ClusterAffinity, Strategy
from placement.model.targets import BindingState
from placement.model.work import WaitsFor

Reason = Literal["Success", "NoClusterFit", "Unschedulable", "QuotaExceeded", "SchedulerError"]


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
    dependency_kinds: frozenset[tuple[str, str]] = frozenset()
    """The apiVersion and kind of each binding that has to go wherever this one does."""
    stay: Mapping[str, str] = field(default_factory=dict)
    """Targets that must not lose replicas to a move, each with the reason as a sentence."""
    redivide: bool = False
    """Go on from an edit or a reschedule that could not be followed in full."""
    fewest_groups: Mapping[str, int] = field(default_factory=dict)
    """By domain, such as `region`, a number that counts in place of a higher `minGroups`."""
    pods_a_replica: Fraction | None = None
    """For an autoscaled workload: each further replica needs room for this many, beside all its pods that run."""
    ignores_room: bool = False
    """Say where it would go if every cluster had room."""
    most_copies: int | None = None
    """For a Duplicated binding at its quota: a maxGroups of clusters, to which each minGroups gives way."""
    ignores_assignments: bool = False
    """The `staticAssignments` of its namespace's quotas do not bind it."""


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
    """It would take a further cluster if one qualified: it is Duplicated, or it has `minReplicas`."""
    below_minimum: tuple[str, ...] = ()
    """Clusters that a success leaves under their `minReplicas`, because they cannot grow. Its message names them."""
    blocked: Mapping[str, str] = field(default_factory=dict)
    """Targets that it was asked to leave and could not, with the reason."""
    victims: Mapping[Key, Mapping[str, int]] = field(default_factory=dict)
    """The replicas that other bindings must give up, by cluster."""

    @property
    def placed(self) -> bool:
        return self.reason == "Success"


@dataclass(slots=True)
class Effort:
    """The costly work that one decision has done so far, over all its fallback groups and evictions."""

    search_nodes: int = 0


class Cycle:
    """One binding against one fallback group. Plugins may pass values to later stages in `state`."""

    def __init__(self, fleet: Fleet, request: Request) -> None:
        self.fleet = fleet
        self.request = request
        self.binding = binding = request.state.binding
        self.key = request.state.key
        self.spec = spec = binding.spec
        self.placement = spec.rules
        self.replicas = spec.replica_count
        self.divided = spec.divided
        """It has replicas that are shared out. Otherwise it is Duplicated, scaled to 0, or a plain resource."""
        self.votes_by_room = self.divided and self.placement.strategy is not Strategy.STATIC
        """It is divided by dynamic weight or Aggregated."""
        self.held = spec.held
        """The replicas of each present target, by cluster name."""
        self.demand = Demand.of(binding)
        self.affinity: ClusterAffinity | None = self.placement.cluster_affinity
        """The fallback group being tried, or the binding's one affinity."""
        self.state: dict[str, Any] = {}
        self.effort = Effort()
        """Shared with its clones."""
        self.fresh = request.fresh or binding.fresh
        last_decided = binding.status.extensions.scheduled_placement
        placement_edited = last_decided != "" and last_decided != spec.placement_digest
        self.steady = not (self.fresh or request.fail_back or request.redivide or placement_edited)
        """Nobody asked for a new placement, so what is held should stay."""

    @property
    def least_useful(self) -> int:
        """The fewest replicas that a cluster must be able to hold to be of any use."""
        return 1 if self.divided else max(1, self.replicas)

    @property
    def overflow(self) -> tuple[ClusterAffinity, ...]:
        """Where replicas may go when the group has no room."""
        if self.placement.cluster_affinities and self.replicas and isinstance(self.affinity, AffinityTerm):
            return self.affinity.overflow_affinities
        return ()

    def clone(self) -> Self:
        """A copy whose `state` can change on its own."""
        twin = copy.copy(self)
        twin.state = {name: copy.copy(value) for name, value in self.state.items()}
        return twin

    def in_group(self, group: AffinityTerm) -> Self:
        """A clone that tries this fallback group."""
        twin = self.clone()
        twin.affinity = group
        return twin

    def leaving(self, targets: Mapping[str, int]) -> Self:
        """A clone that is asked to leave only these targets."""
        twin = self.clone()
        twin.request = dataclasses.replace(self.request, leave=targets)
        return twin
