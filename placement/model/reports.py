"""What `explain`, `simulate` and `adopt` answer."""

from typing import Literal

from pydantic import SerializeAsAny

from placement.model.base import Model
from placement.model.binding import Binding

Verdict = Literal["Success", "Unschedulable", "UnschedulableAndUnresolvable", "Error"]

PRUNED = "Pruned"
"""The reason of a change that deletes the binding."""


class Finding(Model):
    """What one plugin holds against a cluster."""

    plugin: str
    reason: str


class ClusterExplanation(Model):
    """One cluster's part in a decision. A sticky cluster has findings, and passed only because it is a target."""

    name: str
    chosen: bool
    replicas: int
    held: int
    verdict: Verdict
    sticky: bool
    findings: tuple[Finding, ...]
    score: int | None = None
    room: int | None = None
    note: str = ""


class Explanation(Model):
    """What would be decided now, cluster by cluster, chosen ones first. `binding` carries the result."""

    binding: SerializeAsAny[Binding]
    profile: str
    reason: str
    message: str
    affinity_name: str
    clusters: tuple[ClusterExplanation, ...]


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
