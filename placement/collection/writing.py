"""Writes about one member, each fenced by the check that this collector still holds it."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from placement.collection.sharing import CollectorLease
from placement.store import members
from placement.store.db.database import Transaction
from placement.store.members import Member


class LostError(Exception):
    """The cluster was deleted, joined again or taken over while it was being read."""


class MemberWriter:
    """`row` is the member as last read. Within `write` it is current, and whatever it then is gets stored."""

    def __init__(self, row: Member, lease: CollectorLease) -> None:
        self.row = row
        self._lease = lease

    @contextmanager
    def write(self) -> Iterator[Transaction]:
        before = self.row
        try:
            with self._lease.write() as tx:
                stored = self._lease.ours(tx, [before.cluster]).get(before.cluster)
                if stored is None:
                    raise LostError
                self.row = stored
                yield tx
                if self.row != stored:
                    members.put(tx, self.row)
        except BaseException:
            self.row = before
            raise

    def update(self, **times: datetime) -> None:
        self.row = self.row._replace(**times)  # type: ignore[arg-type]
