"""Which clusters' pods can be seen just now."""

from collections.abc import Iterable
from datetime import timedelta
from typing import NamedTuple

from placement.model.errors import ConflictError
from placement.settings import Settings
from placement.store import clusters, members
from placement.store.db.database import Transaction

_WAY_OUT = "run `placement sync --collect-only`, or see `placement get clusters` for the cause"


class Sight(NamedTuple):
    """The names of all registered clusters, by what is known of their pods."""

    current: frozenset[str]
    stale: frozenset[str]
    """Joined, but not ready, not read at the last attempt, or read too long ago."""
    declared: frozenset[str]

    @classmethod
    def read(cls, tx: Transaction, settings: Settings) -> "Sight":
        oldest = tx.now - timedelta(seconds=settings.capacity_max_age_seconds)
        recent = {each.cluster for each in members.load(tx) if each.measured_at and each.measured_at >= oldest}
        stored = clusters.load(tx)
        joined = frozenset(each.name for each in stored if each.joined)
        current = joined & recent & {each.name for each in stored if each.figures_current and not each.unreadable}
        return cls(current, joined - current, frozenset(each.name for each in stored) - joined)

    def is_registered(self, name: str) -> bool:
        return name in self.current or name in self.stale or name in self.declared

    def require_every_listing(self) -> None:
        """A workload may run in a cluster whose pods are not known, and a binding that left it out would remove it."""
        if self.stale:
            raise ConflictError(cannot_tell(self.stale))


def cannot_tell(stale: Iterable[str]) -> str:
    """What the user is told of stale clusters."""
    return f"cannot tell what runs on {', '.join(sorted(stale))}: there is no current listing of pods; {_WAY_OUT}"
