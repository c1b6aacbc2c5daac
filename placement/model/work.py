"""Why a binding is decided, and the record that a change leaves."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from placement.model.meta import Key


class Cause(StrEnum):
    """The `cause` of a history row."""

    CREATED = "Created"
    EDITED = "Edited"
    RESCHEDULED = "Rescheduled"
    ADOPTED = "Adopted"
    DELETED = "Deleted"
    CLUSTER_EDITED = "ClusterEdited"
    CLUSTER_DELETED = "ClusterDeleted"
    CLUSTER_STATUS = "ClusterStatusChanged"
    DRAINED = "ClusterDrained"
    TAINTED = "TaintUntolerated"
    CLUSTER_FAILURE = "ClusterFailure"
    APPLICATION_FAILURE = "ApplicationFailure"
    FAIL_BACK = "FailBack"
    PREEMPTED = "Preempted"
    RETRIED = "Retried"
    OBSERVED = "PodsObserved"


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
