"""The rate limit on moves that no user asked for."""

from datetime import datetime, timedelta

from placement.model.meta import Key
from placement.model.work import Cause
from placement.planning.plans import Plan

_ASKED_FOR = (Cause.CLUSTER_EDITED, Cause.CLUSTER_DELETED, Cause.DRAINED, Cause.PREEMPTED)
_MINUTE = timedelta(minutes=1)
_ROUNDING = 1e-6
"""A binding that comes back exactly at its turn must find its token whole."""


def is_paced(plan: Plan) -> bool:
    return plan.takes_replicas_away and not plan.old.binding.edited and plan.cause not in _ASKED_FOR


class Pace:
    """A token bucket that holds one minute's moves, and the line of bindings that wait for a token.

    A binding keeps its place in the line however often it is planned again. Tokens go to the head of the line as they
    come, so none is left unused while anyone waits.
    """

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._tokens = float(per_minute)
        self._counted_at: datetime | None = None
        self._line: dict[Key, datetime] = {}
        """In order of arrival, each with the time at which its turn is expected."""
        self._granted: set[Key] = set()
        """Those that hold a token, until their plan is committed."""
        self._uncalled: set[Key] = set()
        """Those that got their token while in the line, and have yet to be queued."""

    def ask(self, key: Key, now: datetime) -> datetime | None:
        """None if the binding may move now. Otherwise it is in the line, and this is when its turn should come."""
        if key not in self._granted and key not in self._line:
            self._line[key] = now
        self._grant(now)
        if key in self._granted:
            self._uncalled.discard(key)
            return None
        if self._line[key] <= now:
            self._line[key] = now + (len(self._line) - self._tokens) * _MINUTE / self._per_minute
        return self._line[key]

    def to_call(self, now: datetime) -> set[Key]:
        """The bindings whose turn has come. Say `called` once they are queued."""
        self._grant(now)
        return set(self._uncalled)

    def called(self) -> None:
        self._uncalled.clear()

    def leave(self, key: Key, *, moved: bool) -> None:
        """A binding has moved, has no need to any more, or is gone. A token that it did not use goes to the next."""
        self._line.pop(key, None)
        if key in self._granted:
            self._granted.remove(key)
            self._uncalled.discard(key)
            if not moved:
                self._tokens += 1

    def _grant(self, now: datetime) -> None:
        elapsed = max(now - (self._counted_at or now), timedelta())  # The clock may have been set back.
        self._tokens = min(self._tokens + elapsed / _MINUTE * self._per_minute, self._per_minute)
        self._counted_at = now
        while self._line and self._tokens >= 1 - _ROUNDING:
            first = next(iter(self._line))
            del self._line[first]
            self._tokens -= 1
            self._granted.add(first)
            self._uncalled.add(first)
