"""The rate limit on moves that no user asked for."""

from datetime import datetime, timedelta

from placement.model.work import Cause
from placement.planning.plans import Plan

_ASKED_FOR = (Cause.CLUSTER_EDITED, Cause.CLUSTER_DELETED, Cause.DRAINED, Cause.PREEMPTED)


def is_paced(plan: Plan) -> bool:
    return not plan.old.binding.edited and plan.cause not in _ASKED_FOR and plan.moves


class Pace:
    """A token bucket that holds one minute's moves."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute, self._interval = per_minute, timedelta(minutes=1) / per_minute
        self._tokens = float(per_minute)
        self._counted: datetime | None = None
        self._last_turn: datetime | None = None

    def take(self, now: datetime) -> datetime | None:
        """None if a move may go ahead, otherwise when to ask again. Those that wait get turns one after another."""
        refill = max(0.0, (now - (self._counted or now)) / timedelta(minutes=1)) * self._per_minute
        self._tokens, self._counted = min(self._tokens + refill, self._per_minute), now
        if self._tokens >= 1:
            self._tokens -= 1
            return None
        self._last_turn = max(self._last_turn or now, now) + self._interval
        return self._last_turn
