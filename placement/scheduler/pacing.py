"""The rate limits on moves that no user asked for."""

from collections import OrderedDict
from datetime import datetime, timedelta

from placement.engine.fleet.snapshot import Fleet
from placement.model.meta import Key
from placement.model.work import Cause
from placement.planning.plans import Plan

_ASKED_FOR = (
    Cause.CLUSTER_EDITED,
    Cause.CLUSTER_DELETED,
    Cause.DRAINED,
    Cause.DRAIN_ABORTED,
    Cause.PREEMPTED,
    Cause.REBALANCED,
)
_MINUTE = timedelta(minutes=1)
_ROUNDING = 1e-6
"""A binding that comes back exactly at its turn must find its token whole."""


def is_paced(plan: Plan) -> bool:
    return plan.takes_replicas_away and not plan.old.binding.edited and plan.cause not in _ASKED_FOR


def is_a_failover(plan: Plan, fleet: Fleet) -> bool:
    """Whether it takes replicas only off clusters that are down. That costs no capacity, so it need not be slow."""
    before, after = plan.old.binding.spec.held, plan.new.binding.spec.held
    losing = [fleet.get(name) for name, count in before.items() if name not in after or after[name] < count]
    return all(cluster is None or not cluster.ready for cluster in losing)


class Paces:
    """The two limits, each with a line of its own: one for failovers, and one for all other moves."""

    def __init__(self, moves_per_minute: int, failovers_per_minute: int) -> None:
        self._moves, self._failovers = Pace(moves_per_minute), Pace(failovers_per_minute)

    def later_turn(self, plan: Plan, fleet: Fleet, now: datetime) -> datetime | None:
        """When the plan's move may be made, if its limit does not allow it now."""
        if not is_paced(plan):
            return None
        key = plan.new.key
        if is_a_failover(plan, fleet):
            self._moves.leave(key, moved=False)
            return self._failovers.ask(key, now, plan.new.binding.spec.priority)
        self._failovers.leave(key, moved=False)
        return self._moves.ask(key, now)

    def to_call(self, now: datetime) -> set[Key]:
        return self._moves.to_call(now) | self._failovers.to_call(now)

    def called(self) -> None:
        self._moves.called()
        self._failovers.called()

    def leave(self, key: Key, *, moved: bool) -> None:
        self._moves.leave(key, moved=moved)
        self._failovers.leave(key, moved=moved)


class Pace:
    """A token bucket that holds one minute's moves, and the line of bindings that wait for a token.

    The line is in order of priority, and then of arrival. A binding keeps its place however often it is planned again.
    Tokens go to the head of the line as they come, so none is left unused while anyone waits.
    """

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._tokens = float(per_minute)
        self._counted_at: datetime | None = None
        self._line: dict[int, OrderedDict[Key, datetime]] = {}
        """By priority and in order of arrival, each with the time at which its turn is expected."""
        self._priorities: dict[Key, int] = {}
        """Of those in the line."""
        self._granted: set[Key] = set()
        """Those that hold a token, until their plan is committed."""
        self._uncalled: set[Key] = set()
        """Those that got their token while in the line, and have yet to be queued."""

    def ask(self, key: Key, now: datetime, priority: int = 0) -> datetime | None:
        """None if the binding may move now. Otherwise it is in the line, and this is when its turn should come."""
        if key not in self._granted and self._priorities.get(key) != priority:
            self._step_out(key)
            self._priorities[key] = priority
            self._line.setdefault(priority, OrderedDict())[key] = now
        self._grant(now)
        if key in self._granted:
            self._uncalled.discard(key)
            return None
        equals = self._line[priority]
        if equals[key] <= now:
            ahead = sum(len(keys) for their_priority, keys in self._line.items() if their_priority >= priority)
            equals[key] = now + (ahead - self._tokens) * _MINUTE / self._per_minute
        return equals[key]

    def to_call(self, now: datetime) -> set[Key]:
        """The bindings whose turn has come. Say `called` once they are queued."""
        self._grant(now)
        return set(self._uncalled)

    def called(self) -> None:
        self._uncalled.clear()

    def leave(self, key: Key, *, moved: bool) -> None:
        """A binding has moved, has no need to any more, or is gone. A token that it did not use goes to the next."""
        self._step_out(key)
        if key in self._granted:
            self._granted.remove(key)
            self._uncalled.discard(key)
            if not moved:
                self._tokens += 1

    def _step_out(self, key: Key) -> None:
        priority = self._priorities.pop(key, None)
        if priority is not None:
            del self._line[priority][key]
            if not self._line[priority]:
                del self._line[priority]

    def _grant(self, now: datetime) -> None:
        elapsed = max(now - (self._counted_at or now), timedelta())  # The clock may have been set back.
        self._tokens = min(self._tokens + elapsed / _MINUTE * self._per_minute, self._per_minute)
        self._counted_at = now
        while self._line and self._tokens >= 1 - _ROUNDING:
            first = next(iter(self._line[max(self._line)]))
            self._step_out(first)
            self._tokens -= 1
            self._granted.add(first)
            self._uncalled.add(first)
