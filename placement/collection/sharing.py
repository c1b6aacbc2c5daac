"""How collectors share the fleet. Each daemon keeps an equal part of the members under its lease.

A member stays with its holder, because starting to watch it costs a full listing. Members move only when a daemon
comes or goes. Every write about a member first checks that it is still ours, so a lost lease does no harm.
"""

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from placement.collection.timing import has_passed
from placement.store import collectors, members
from placement.store.db.database import Store, Transaction
from placement.store.members import Member


@dataclass(frozen=True, slots=True)
class Roster:
    """The members, and the collectors whose leases last, at one moment."""

    now: datetime
    members: dict[str, Member]
    holders: frozenset[str]
    daemons: frozenset[str]

    @classmethod
    def read(cls, tx: Transaction, clusters: Collection[str] | None = None) -> "Roster":
        lasting = [lease for lease in collectors.load(tx) if lease.held_until > tx.now]
        return cls(
            tx.now,
            {member.cluster: member for member in members.load(tx, clusters)},
            holders=frozenset(lease.holder for lease in lasting),
            daemons=frozenset(lease.holder for lease in lasting if lease.takes_a_share),
        )

    def is_open_to(self, holder: str, cluster: str) -> bool:
        present = self.members[cluster].holder
        return present == holder or present not in self.holders

    def share_of(self, holder: str) -> int:
        return math.ceil(len(self.members) / len(self.daemons | {holder}))


class CollectorLease:
    """One collector's lease. `holder` must differ between processes."""

    def __init__(self, store: Store, holder: str, seconds: float) -> None:
        self.holder = holder
        self.takes_a_share = False
        self._store = store
        self._seconds = seconds
        self._renewed_at: datetime | None = None
        self._was_taken = False

    def is_due(self, now: datetime) -> bool:
        return has_passed(self._seconds / 3, self._renewed_at, now)

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        """A transaction that also renews the lease when that is due, so that a long run of them does not lose it."""
        with self._store.write() as tx:
            renews = self.is_due(tx.now)
            if renews:
                self._was_taken = True
                collectors.renew(tx, self.holder, self._seconds, takes_a_share=self.takes_a_share)
                collectors.tidy(tx)
            yield tx
        if renews:
            self._renewed_at = tx.now

    def claim(self, clusters: Collection[str]) -> list[Member]:
        """Take those of the members that no other collector has taken meanwhile."""
        if not clusters:
            return []
        with self.write() as tx:
            roster = Roster.read(tx, clusters)
            claimed = [name for name in roster.members if roster.is_open_to(self.holder, name)]
            members.set_holder(tx, claimed, self.holder)
        return [roster.members[name]._replace(holder=self.holder) for name in claimed]

    def release(self, clusters: Collection[str]) -> None:
        if clusters:
            with self.write() as tx:
                members.set_holder(tx, self.ours(tx, clusters), None)

    def ours(self, tx: Transaction, clusters: Collection[str]) -> dict[str, Member]:
        """Those that have not been deleted, joined again or taken over."""
        return {member.cluster: member for member in members.load(tx, clusters) if member.holder == self.holder}

    def give_up(self) -> None:
        if self._was_taken:
            with self._store.write() as tx:
                collectors.give_up(tx, self.holder)
            self._renewed_at = None
