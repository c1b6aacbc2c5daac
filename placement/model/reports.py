"""What `explain`, `simulate` and `adopt` answer."""

from typing import Any, Literal

from pydantic import SerializeAsAny

from placement.model.base import Model
from placement.model.binding import Binding
from placement.model.meta import Key

Verdict = Literal["Success", "Unschedulable", "UnschedulableAndUnresolvable", "Error"]

PRUNED = "Pruned"
"""The reason of a change that deletes the binding."""


class Finding(Model):
    """What one plugin holds against a cluster."""

    plugin: str
    """The rule that objects, or `Fleet` for one that holds in every profile."""
    reason: str
    """Why, worded to follow a count of clusters. A lack of room ends with its figures."""
    detail: str = ""
    """For a filter: what the binding asks for, and what the cluster has instead."""


class ClusterExplanation(Model):
    """One cluster's part in a decision. A sticky cluster has findings, and passed only because it is a target."""

    name: str
    """The cluster's name."""
    chosen: bool
    """Whether it is a target after this decision."""
    replicas: int
    """Its share after this decision."""
    held: int
    """Its share now."""
    verdict: Verdict
    """`Success` if it could take a share, and `Unschedulable` if only room is lacking."""
    sticky: bool
    """A filter refuses it, and lets it pass because it is a target."""
    findings: tuple[Finding, ...]
    """All that speaks against it. For an unplaced binding that includes the whole gap in its room."""
    score: int | None = None
    """The sum of the scorers' points, if it passed the filters."""
    room: int | None = None
    """The replicas that it could hold, where there is a limit."""
    note: str = ""
    """What is special about its being chosen, or why it was not."""
    selected: bool = True
    """Whether the binding's affinity, or one of its fallback groups, matches it."""
    group: str = ""
    """The fallback group that this row is about."""
    draining: int | None = None
    """The replicas that run there only until their replacements are ready, if any must."""


class GroupExplanation(Model):
    """What one fallback group could do for the binding."""

    name: str
    """Its `affinityName`."""
    chosen: bool
    """Whether it is the group in use."""
    reason: str
    """What would be decided if the binding had no other group."""
    message: str
    """Why it fails, or why it is not used."""


class Victim(Model):
    """A binding that would give up replicas to this one."""

    namespace: str
    """Empty for a ClusterResourceBinding, and where the caller may not see it."""
    name: str
    """Empty where the caller may not see it."""
    priority: int
    """Its priority, which is lower than the preemptor's."""
    replicas: dict[str, int]
    """What it would lose, by cluster."""

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.name)


Action = Literal[
    "EditBinding", "Uncordon", "MakeReady", "InstallAPI", "AddCapacity", "AddNodes", "RaiseClusterQuota", "RaiseQuota"
]


class SuggestedChange(Model):
    """One thing to change. What an `EditBinding` does is in its suggestion's `patch`."""

    action: Action
    """What kind of change it is. `RaiseQuota` is about a FederatedResourceQuota."""
    description: str
    """The change in words."""
    cluster: str = ""
    """The cluster that it is about, if any."""
    subject: str = ""
    """The API to install, as `apps/v1 Deployment`, or the node whose like is to be added."""
    amounts: dict[str, str] = {}
    """By resource: what to add to the cluster or to the quota, or what each new node must offer."""
    count: int = 0
    """How many nodes to add."""
    labels: dict[str, str] = {}
    """Those that each new node needs, where it is like none that exists."""


class Suggestion(Model):
    """Changes that together would place the binding. It was decided again with them, and placed."""

    description: str
    """All the changes in one sentence."""
    changes: tuple[SuggestedChange, ...]
    """Each of them is needed."""
    patch: dict[str, Any]
    """The edits of the binding itself, as a JSON merge patch. It is empty if there are none."""
    targets: dict[str, int]
    """Where the binding would then be."""


class Explanation(Model):
    """What would be decided now, cluster by cluster. Chosen ones come first, and then those that come nearest."""

    binding: SerializeAsAny[Binding]
    """The binding with the result."""
    profile: str
    """The profile that decides it."""
    reason: str
    """That of its `Scheduled` condition after this decision."""
    message: str
    """The result in words."""
    affinity_name: str
    """The fallback group in use."""
    clusters: tuple[ClusterExplanation, ...]
    """Every cluster of the fleet, and every target."""
    groups: tuple[GroupExplanation, ...] = ()
    """Each of its fallback groups, in order."""
    victims: tuple[Victim, ...] = ()
    """Whom it would preempt."""
    suggestions: tuple[Suggestion, ...] = ()
    """For a binding that lacks something: a few ways to place it, the least drastic first."""


class BindingChange(Model):
    """A binding whose targets or reason would change."""

    namespace: str
    name: str
    before: dict[str, int]
    after: dict[str, int]
    placed: bool
    reason: str
    message: str


class CapacityChange(Model):
    """One resource over the fleet, in integer units. Free is less reservations."""

    resource: str
    allocatable_before: int
    allocatable_after: int
    free_before: int
    free_after: int


class Simulation(Model):
    """The outcome of one scenario. A change that is not `placed` is a binding that it would leave unplaced."""

    scenario: str
    changes: tuple[BindingChange, ...]
    capacity: tuple[CapacityChange, ...]

    @property
    def unplaced(self) -> tuple[BindingChange, ...]:
        return tuple(change for change in self.changes if not change.placed)


class Adoption(Model):
    """Where a workload was found running, and each way in which that breaks its policy."""

    binding: SerializeAsAny[Binding]
    adopted: bool
    warnings: tuple[str, ...]


class Overwrite(Adoption):
    """What `adopt --overwrite` made of one binding. `before` is what had to run by its old record."""

    result: Literal["adopted", "unchanged", "skipped"]
    before: dict[str, int]
