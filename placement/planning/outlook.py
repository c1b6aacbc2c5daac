"""The time at which a binding is planned, and how far the scheduler can trust what it has seen until then."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

_LONGEST_WAIT_SECONDS = 10**9
_SMALLEST_FLEET_TO_PAUSE = 3


@dataclass(frozen=True, slots=True)
class Outlook:
    """Planning reads no clock. All that it knows of time is here."""

    now: datetime
    blind_spells: Sequence[tuple[datetime, datetime]] = ()
    """Times that count towards no toleration, because no scheduler ran or evictions were paused."""
    paused: bool = False
    """Most of the fleet is unready, so the fault is probably ours and only a drain evicts."""
    recovering: frozenset[str] = frozenset()
    """Unready clusters whose last probe went well."""

    def due(self, since: datetime | None, seconds: float) -> datetime:
        """When that many watched seconds will have passed, if no further blind spell comes. Never before now."""
        wait = timedelta(seconds=min(max(seconds, 0), _LONGEST_WAIT_SECONDS))
        left = wait - self._watched_since(since or self.now)
        return self.now + max(left, timedelta())

    def _watched_since(self, since: datetime) -> timedelta:
        since = min(since, self.now)
        watched = self.now - since
        for began, ended in self.blind_spells:
            overlap = min(ended, self.now) - max(began, since)
            watched -= max(overlap, timedelta())
        return watched


def is_mostly_unready(unready: int, clusters: int) -> bool:
    """Whether evictions pause. A fleet of one or two is too small to tell its faults from ours."""
    return clusters >= _SMALLEST_FLEET_TO_PAUSE and 2 * unready > clusters
