"""The collectors' leases. Each has one row of `leases`, which covers every member that names it as its holder.

Renewing is therefore one small write however many members it holds, and the rows tell how many share the fleet.
"""

from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select

from placement.store.db.transaction import Transaction
from placement.store.tables import leases, members

_DAEMON, _SINGLE_PASS = "collector ", "collector-once "


class CollectorRow(NamedTuple):
    name: str
    holder: str
    renewed_at: datetime
    held_until: datetime

    @property
    def takes_a_share(self) -> bool:
        """A daemon does. A `sync` holds members only while it reads them."""
        return self.name.startswith(_DAEMON)


_ALL = select(*leases.c[CollectorRow._fields]).where(leases.c.name.startswith("collector"))


def load(tx: Transaction) -> list[CollectorRow]:
    return [CollectorRow(*row) for row in tx.execute(_ALL).all()]


def renew(tx: Transaction, holder: str, seconds: float, *, takes_a_share: bool) -> None:
    name = (_DAEMON if takes_a_share else _SINGLE_PASS) + holder
    tx.upsert_many(leases, [CollectorRow(name, holder, tx.now, tx.now + timedelta(seconds=seconds))._asdict()])


def tidy(tx: Transaction) -> None:
    """Drop the leases that have run out, and bring back those that lie ahead because the clock was set back.

    Such a lease starts anew from now. A holder that lives renews it in time, and a dead one loses it after one lease.
    """
    known = load(tx)
    tx.delete_many(leases, [(lease.name,) for lease in known if lease.held_until <= tx.now])
    restarted = [
        lease._replace(renewed_at=tx.now, held_until=tx.now + (lease.held_until - lease.renewed_at))
        for lease in known
        if lease.renewed_at > tx.now
    ]
    tx.upsert_many(leases, [lease._asdict() for lease in restarted])


def give_up(tx: Transaction, holder: str) -> None:
    tx.execute(members.update().where(members.c.holder == holder).values(holder=None))
    tx.delete_many(leases, [(_DAEMON + holder,), (_SINGLE_PASS + holder,)])
