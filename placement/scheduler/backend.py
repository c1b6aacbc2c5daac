"""What the scheduling loop needs of the place where clusters and bindings are kept."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from typing import NamedTuple, Protocol

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.demand import Demand
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.model.work import Queued, Wake, Wakeups
from placement.planning.outlook import Outlook
from placement.planning.plans import Plan
from placement.planning.situation import Neighbours


class ClusterChanges(NamedTuple):
    """The clusters whose outline differs from when they were last followed. An added or deleted one is on one side."""

    old: Mapping[str, Cluster] = {}
    new: Mapping[str, Cluster] = {}
    actors: Mapping[str, str] = {}
    """Who last edited or deleted each."""

    @property
    def names(self) -> set[str]:
        return {*self.old, *self.new}


class Waiter(NamedTuple):
    """A binding that waits, with what it takes to tell whether a change could help it."""

    key: Key
    priority: int
    digest: str
    demand: Demand | None
    """None if it cannot be read."""
    wakeups: Wakeups
    preempts: bool
    in_a_group: bool


class Planned(NamedTuple):
    """A queued binding and its plan, which is booked in the fleet and not yet committed."""

    queued: Queued
    plan: Plan
    seconds: float
    """How long planning took."""
    deferred: bool = False
    """It has a move to make, and waits for its turn under the rate limit."""


class View(Neighbours, Protocol):
    """Everything as it was at one instant. The fleet, the bindings and their pods all agree with each other."""

    @property
    def fleet(self) -> Fleet:
        """Updated in place from one view to the next. It is a new object if the backend has lost track of changes."""

    @property
    def outlook(self) -> Outlook: ...

    def cluster_changes(self) -> ClusterChanges: ...

    def take_deleted(self) -> Collection[Key]:
        """The bindings that were deleted since this was last called."""

    def digests(self) -> Collection[str]:
        """The eligibility digests of the bindings that have been decided."""

    def examples(self, digests: Collection[str]) -> Mapping[str, Binding]:
        """One binding for each of these digests."""

    def waiters(self) -> Iterator[Waiter]: ...

    def is_a_timer_due(self) -> bool: ...

    def pending(self, limit: int) -> Iterator[tuple[Queued, BindingState]]:
        """The head of the queue: by priority, then new and edited work before retries, then age.

        States are loaded as they are asked for, so stopping early costs little.
        """


class Backend(Protocol):
    """Keeps the queue and the results. It decides nothing, and knows no rule about whom to wake."""

    def view(self) -> AbstractContextManager[View]:
        """Bring the fleet up to date, and look. Nothing is written until the view has ended."""

    def follow(self, changes: ClusterChanges, wakes: Sequence[Wake]) -> None:
        """Queue bindings and record that the last view's changes of clusters have been followed, both or neither."""

    def commit(self, batch: Sequence[Planned]) -> list[Planned]:
        """Store the plans that still stand, queue their victims, and return them. The others stay queued."""

    def give_up(self, queued: Queued, message: str, retry_at: datetime | None) -> None:
        """Take a binding that cannot be planned off the queue, as a SchedulerError. Its targets stay."""

    def working_on(self, queued: Queued | None) -> None:
        """A sign of life from the loop, with the binding that it is planning, if any."""
