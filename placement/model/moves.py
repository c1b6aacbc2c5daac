"""What a binding says about being moved, and the record of a move that is under way.

`spec.clusters` is the decision. While a move lasts, what must run is more than that: a dropped target is in
`spec.gracefulEvictionTasks`, and any other whose count differs from the decision is in this record.
"""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from placement.model.base import MAX_INT32, Count, Model, Text, Time, Value, Word

MOVE_STALLED = "MoveStalled"
GRACE_PERIOD = "the grace period to pass"
"""As `waitingFor` says it."""

_PERCENTAGE = re.compile(r"(100|[1-9]?[0-9])%").fullmatch


def _count_or_percentage(value: Any) -> Any:
    is_count = type(value) is int and 0 <= value <= MAX_INT32
    if is_count or (isinstance(value, str) and _PERCENTAGE(value)):
        return value
    if isinstance(value, str) and value.isascii() and value.isdigit() and len(value) < 10:
        return int(value)
    raise ValueError("must be a count such as 2, or a whole percentage from 0% to 100%")


class Disruption(Value):
    """How many replicas a move may give up before their replacements are Ready."""

    max_unavailable: Annotated[int | str, BeforeValidator(_count_or_percentage)] = 0
    """A count, or a percentage such as `25%`, which is rounded down."""

    def allowance(self, replicas: int) -> int:
        """In replicas, for a workload of this size. A percentage is rounded down, as a Deployment's is."""
        if isinstance(self.max_unavailable, str):
            return replicas * int(self.max_unavailable.removesuffix("%")) // 100
        return min(self.max_unavailable, replicas)


class MovingTarget(Model):
    """A cluster that gains or loses replicas in a move."""

    cluster: Word
    """The cluster."""
    before: Count = 0
    """Its share before it began to gain, or to lose."""
    established: Count = 0
    """The replicas that it has been running all through the move."""
    replicas: Count | None = None
    """What must run there now, for a cluster in `spec.clusters` where that is not its share."""
    since: Time | None = None
    """When its share last changed, or it was last given more to run."""


class Partner(Model):
    """Another binding, with which this one exchanges room."""

    namespace: Word = ""
    """The binding's namespace."""
    name: Word
    """The binding's name."""


class Move(Model):
    """A move that has been decided, and whose old replicas have not all gone yet."""

    cause: Word = ""
    """What began it, as in history."""
    since: Time
    """When it began."""
    progressed_at: Time
    """When the replicas that must run last changed."""
    waiting_for: Text = ""
    """What its next step needs, in words."""
    targets: tuple[MovingTarget, ...] = ()
    """The clusters that gain or lose replicas."""
    from_group: Word = ""
    """The fallback group that it began in."""
    live_replicas: Count | None = None
    """For an autoscaled workload, the pods that ran when it began."""
    taken_over: Count | None = None
    """How many of its pods on dropped targets the raised minimums stand in for."""
    partners: tuple[Partner, ...] = ()
    """The bindings with which it exchanges room."""
    take_back_to: tuple[Word, ...] = ()
    """The clusters whose drain was aborted, until the scheduler has acted on that."""

    @property
    def by_cluster(self) -> dict[str, MovingTarget]:
        return {target.cluster: target for target in self.targets}


class GroupObstacle(Model):
    """Why an affinity group cannot leave some clusters. One member records it, and spares the others the search."""

    clusters: tuple[Word, ...]
    """Those that cannot be left."""
    reason: Text
    """Why, in words."""


class GivenUp(Model):
    """A target was lowered to these replicas. Pods beyond them may be about to end, however Ready they look."""

    cluster: Word
    """The target's cluster."""
    replicas: Count
    """What it was lowered to."""
    at: Time
    """When."""
