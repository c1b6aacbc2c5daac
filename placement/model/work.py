"""Why a binding is decided, what brings it back into the queue, and the record that a change leaves."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Literal, NamedTuple

from placement.model.lacks import Lack
from placement.model.meta import Key

SCHEDULER = "scheduler"
"""The actor of what no user asked for."""

WaitsFor = Literal["capacity", "eligibility"]
"""What a binding waits for: more room, or a cluster that qualifies."""


class Cause(StrEnum):
    """The `cause` of a history row."""

    CREATED = "Created"
    EDITED = "Edited"
    RESCHEDULED = "Rescheduled"
    ADOPTED = "Adopted"
    DELETED = "Deleted"
    PARENT_DELETED = "ParentDeleted"
    CLUSTER_EDITED = "ClusterEdited"
    CLUSTER_DELETED = "ClusterDeleted"
    CLUSTER_STATUS = "ClusterStatusChanged"
    DRAINED = "ClusterDrained"
    DRAIN_ABORTED = "DrainAborted"
    WITH_GROUP = "MovedWithGroup"
    EXCHANGED = "ExchangedRoom"
    TAINTED = "TaintUntolerated"
    CLUSTER_FAILURE = "ClusterFailure"
    APPLICATION_FAILURE = "ApplicationFailure"
    FAIL_BACK = "FailBack"
    PREEMPTED = "Preempted"
    RETRIED = "Retried"
    OBSERVED = "PodsObserved"
    MIRRORED = "Mirrored"
    REBALANCED = "Rebalanced"


BY_A_USER = (Cause.CREATED, Cause.EDITED, Cause.RESCHEDULED)
INCIDENTAL = (Cause.RETRIED, Cause.OBSERVED)


def replaces_cause(new: Cause, queued: Cause) -> bool:
    """For a binding that is queued again. History has room for one cause, so the one that says most is kept."""
    if new in INCIDENTAL:
        return False
    return new in BY_A_USER or queued not in BY_A_USER


class Queued(NamedTuple):
    """One binding in the queue."""

    key: Key
    cause: Cause
    actor: str
    queued_at: datetime
    requests: int = 1
    """How often it has been queued since it was last planned. A plan made before the last request is stale."""
    fresh: bool = False
    """It is to be divided anew, as `schedule --fresh` asks."""


class Wakeups(NamedTuple):
    """What should bring a binding back into the queue. It is kept beside the binding."""

    waits_for: WaitsFor | None = None
    extends: bool = False
    """It would take a further cluster if one qualified."""
    review_at: datetime | None = None
    """When its next timer is due."""
    lack: Lack | None = None
    """How much room it waits for. None where any more room is worth a retry."""


class Group(NamedTuple):
    """The bindings of one namespace that run together, or apart."""

    relation: Literal["affinity", "anti-affinity"]
    namespace: str
    name: str


class Wake(NamedTuple):
    """An order to queue the bindings that meet every test given here."""

    cause: Cause
    actor: str
    retry: bool = False
    """They only try again for something better, so they go after new and edited work."""
    keys: Collection[Key] | None = None
    on_clusters: Collection[str] | None = None
    """They have a target on one of these."""
    digests: Collection[str] | None = None
    """They have one of these eligibility digests."""
    groups: Collection[Group] | None = None
    unsatisfied: bool = False
    """They wait, or they extend to every cluster that qualifies."""
    has_dependencies: bool = False
    has_a_timer: bool = False
    timer_due: bool = False
    """Their `review_at` has come. Waking them clears it."""


@dataclass(frozen=True, slots=True)
class HistoryEntry:
    """One change of a binding's targets or reason."""

    key: Key
    decided_at: datetime
    cause: str
    actor: str
    reason: str
    message: str
    before: Mapping[str, int]
    after: Mapping[str, int]
