"""The scheduler's lease, and the times at which no scheduler was watching."""

from datetime import UTC, datetime, timedelta

from sqlalchemy import select

from placement.store.db.transaction import Transaction
from placement.store.tables import blind_spells, leases

_SCHEDULER = "scheduler"
_DAWN = datetime(1970, 1, 1, tzinfo=UTC)
_MOST_SPELLS = 200


def is_open_to(tx: Transaction, holder: str) -> bool:
    lease = tx.execute(select(leases).where(leases.c.name == _SCHEDULER)).first()
    return lease is None or lease.holder == holder or lease.held_until <= tx.now


def hold(tx: Transaction, holder: str, seconds: float, *, take: bool = False, blind: bool = False) -> bool:
    """Renew the lease or, with `take`, take it over once it has run out. The write's lock makes this a fence.

    The time since it was last renewed becomes a blind spell if it ran out, changed hands, or is said to be `blind`.
    """
    lease = tx.execute(select(leases).where(leases.c.name == _SCHEDULER)).first()
    lapsed = lease is None or lease.held_until <= tx.now
    if not ((lease is not None and lease.holder == holder) or (take and lapsed)):
        return False
    if lapsed or blind:
        _add_spell(tx, lease.renewed_at if lease else _DAWN)
    until = tx.now + timedelta(seconds=seconds)
    tx.upsert_many(leases, [{"name": _SCHEDULER, "holder": holder, "renewed_at": tx.now, "held_until": until}])
    return True


def spells(tx: Transaction) -> list[tuple[datetime, datetime]]:
    """In order, and with no overlap."""
    return [(began, ended) for began, ended in tx.execute(select(blind_spells).order_by(blind_spells.c.began))]


def _add_spell(tx: Transaction, began: datetime) -> None:
    known = spells(tx)
    if known and known[-1][1] >= began:
        began = known.pop()[0]
    rows = [{"began": began, "ended": max(began, tx.now)}]
    if len(known) >= _MOST_SPELLS:  # Joining the oldest two only makes a very old toleration last longer.
        tx.execute(blind_spells.delete().where(blind_spells.c.began == known[1][0]))
        rows.append({"began": known[0][0], "ended": known[1][1]})
    tx.upsert_many(blind_spells, rows)
