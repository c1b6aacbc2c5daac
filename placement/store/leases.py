"""The scheduler's row of `leases`, and the table `blind_spells`: the times at which no scheduler was watching."""

from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from sqlalchemy import select

from placement.store.db.transaction import Transaction
from placement.store.tables import blind_spells, leases

_SCHEDULER = "scheduler"
_DAWN = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_SPELLS = 200


class LeaseRow(NamedTuple):
    holder: str
    renewed_at: datetime
    held_until: datetime

    def has_lapsed(self, now: datetime) -> bool:
        return self.held_until <= now

    def is_from_the_future(self, now: datetime) -> bool:
        """The clock has been set back since it was renewed."""
        return self.renewed_at > now


def get(tx: Transaction) -> LeaseRow | None:
    row = tx.execute(select(*leases.c[LeaseRow._fields]).where(leases.c.name == _SCHEDULER)).first()
    return LeaseRow(*row) if row else None


def hold(tx: Transaction, holder: str, seconds: float, *, take: bool = False, blind: bool = False) -> bool:
    """Renew the lease or, with `take`, take it over once it has run out. The write's lock makes this a fence.

    The time since it was last renewed becomes a blind spell if it ran out, or is said to be `blind`.
    """
    lease = get(tx)
    lapsed = lease is None or lease.has_lapsed(tx.now)
    is_ours = lease is not None and lease.holder == holder
    if not (is_ours or (take and lapsed)):
        return False
    if lapsed or blind:
        _add_spell(tx, lease.renewed_at if lease else _DAWN)
    _put(tx, LeaseRow(holder, tx.now, tx.now + timedelta(seconds=seconds)))
    return True


def bring_back_to_now(tx: Transaction) -> None:
    """After the clock was set back, let the lease run out one term from now, unless its holder lives to renew it."""
    lease = get(tx)
    if lease and lease.is_from_the_future(tx.now):
        term = lease.held_until - lease.renewed_at
        _put(tx, LeaseRow(lease.holder, tx.now, tx.now + term))


def spells(tx: Transaction) -> list[tuple[datetime, datetime]]:
    """In order, and with no overlap."""
    return [(began, ended) for began, ended in tx.execute(select(blind_spells).order_by(blind_spells.c.began))]


def _put(tx: Transaction, lease: LeaseRow) -> None:
    tx.upsert_many(leases, [{"name": _SCHEDULER, **lease._asdict()}])


def _add_spell(tx: Transaction, began: datetime) -> None:
    """Record a spell from then until now, joined with any that it touches."""
    began = min(began, tx.now)
    known = spells(tx)
    apart = [spell for spell in known if spell[1] < began]
    began = min([began, *(earlier_start for earlier_start, _ in known[len(apart) :])])
    tx.execute(blind_spells.delete().where(blind_spells.c.began > began))
    rows = [{"began": began, "ended": tx.now}]
    if len(apart) >= _MOST_SPELLS:  # Joining the oldest two only makes a very old toleration last longer.
        tx.execute(blind_spells.delete().where(blind_spells.c.began == apart[1][0]))
        rows.append({"began": apart[0][0], "ended": apart[1][1]})
    tx.upsert_many(blind_spells, rows)
