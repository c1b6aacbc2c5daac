"""The bridge's own rows, which take no revision: its state, what Karmada has of each binding, and a comparison."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, cast

from sqlalchemy import ColumnElement, and_, func, select

from placement.model.comparisons import Difference, DifferenceKind
from placement.model.meta import Key
from placement.model.mirroring import Role
from placement.store.db.transaction import Transaction
from placement.store.tables import bindings, bridges, clusters, differences, mirrors
from placement.store.targets import binding_ids
from placement.store.workloads import amounts_from, to_json

_KEY = bindings.c["namespace", "name"]
_CURRENT_FOR = timedelta(seconds=30)
"""A bridge that runs says so every 5 seconds."""


class BridgeRow(NamedTuple):
    shadow: bool
    current_at: datetime | None
    fault: str

    def doubt(self, now: datetime) -> str:
        """Why the mirror may not be what Karmada has, or nothing."""
        if self.fault:
            return f"Karmada cannot be followed: {self.fault}"
        if self.current_at is None:
            return "Karmada has not been mirrored whole yet"
        if now - self.current_at > _CURRENT_FOR:
            return f"no daemon has followed Karmada since {self.current_at:%Y-%m-%d %H:%M:%S} UTC"
        return ""


class Mirror(NamedTuple):
    """A row of `mirrors`."""

    role: Role
    scheduler_name: str
    delivered: Mapping[str, int]
    evicting: Mapping[str, int]
    written_revision: int | None = None


def bridge(tx: Transaction) -> BridgeRow | None:
    """None unless a bridge has run on this database."""
    row = tx.execute(select(*bridges.c[BridgeRow._fields])).first()
    return BridgeRow(*row) if row else None


def put_bridge(tx: Transaction, row: BridgeRow) -> None:
    tx.upsert_many(bridges, [{"id": 1, **row._asdict()}])


def delete_bridge(tx: Transaction) -> None:
    tx.execute(bridges.delete())


def mirrored_clusters(tx: Transaction) -> list[str]:
    return list(tx.execute(select(clusters.c.name).where(clusters.c.mirrored)).scalars())


def mirrored_keys(tx: Transaction) -> list[Key]:
    """Oldest first."""
    return [Key(*row) for row in tx.execute(select(*_KEY).join_from(mirrors, bindings).order_by(bindings.c.id))]


def count_own_bindings(tx: Transaction) -> int:
    """Those that are not mirrored."""
    query = select(func.count()).select_from(bindings).where(bindings.c.id.not_in(select(mirrors.c.binding_id)))
    return int(tx.execute(query).scalar_one())


def count_pending(tx: Transaction) -> int:
    """The bindings of ours of which Karmada does not have the latest result."""
    is_pending = and_(mirrors.c.role == "Decided", func.coalesce(mirrors.c.written_revision, 0) != bindings.c.revision)
    return int(tx.execute(select(func.count()).select_from(mirrors.join(bindings)).where(is_pending)).scalar_one())


def load(tx: Transaction, keys: Collection[Key]) -> dict[Key, Mirror]:
    return _mirrors(tx, tx.among_keys(bindings, keys)) if keys else {}


def on_cluster(tx: Transaction, cluster: str) -> dict[Key, Mirror]:
    """Those that Karmada delivers there, or still evicts from there."""
    entry = f'"{cluster}":'
    return _mirrors(tx, mirrors.c.delivered.contains(entry) | mirrors.c.evicting.contains(entry))


def put(tx: Transaction, rows: Mapping[Key, Mirror]) -> None:
    ids = binding_ids(tx, rows)
    encoded = [
        row._asdict() | {"binding_id": ids[key], "delivered": to_json(row.delivered), "evicting": to_json(row.evicting)}
        for key, row in rows.items()
        if key in ids
    ]
    tx.upsert_many(mirrors, encoded)


def load_differences(tx: Transaction) -> list[Difference]:
    columns = differences.c["difference", "karmada_targets", "our_targets", "why", "found_at"]
    found = []
    for namespace, name, kind, theirs, ours, why, at in tx.execute(select(*_KEY, *columns).join(differences)):
        our_targets = None if ours is None else _counts(ours)
        found.append(
            Difference(Key(namespace, name), cast(DifferenceKind, kind), _counts(theirs), our_targets, why, at)
        )
    return found


def count_differences(tx: Transaction) -> dict[str, int]:
    query = select(differences.c.difference, func.count()).group_by(differences.c.difference)
    return {kind: count for kind, count in tx.execute(query)}  # noqa: C416  A row is no pair to the type checker.


def put_differences(tx: Transaction, found: Sequence[Difference], ended: Collection[Key]) -> None:
    """A binding that has been deleted meanwhile is passed over."""
    ids = binding_ids(tx, [*ended, *(each.key for each in found)])
    tx.delete_many(differences, [(ids[key],) for key in ended if key in ids])
    rows = [
        {
            "binding_id": ids[each.key],
            "difference": each.kind,
            "karmada_targets": to_json(each.karmada_targets),
            "our_targets": None if each.our_targets is None else to_json(each.our_targets),
            "why": each.why,
            "found_at": each.found_at,
        }
        for each in found
        if each.key in ids
    ]
    tx.upsert_many(differences, rows)


def _mirrors(tx: Transaction, test: ColumnElement[bool]) -> dict[Key, Mirror]:
    query = select(*_KEY, *mirrors.c[Mirror._fields]).join_from(mirrors, bindings).where(test)
    return {
        Key(namespace, name): Mirror(role, scheduler_name, _counts(delivered), _counts(evicting), revision)
        for namespace, name, role, scheduler_name, delivered, evicting, revision in tx.execute(query).all()
    }


def _counts(stored: str) -> dict[str, int]:
    """A damaged value reads as no targets. It then differs from Karmada's, and is written again."""
    try:
        return amounts_from(stored)
    except ValueError:
        return {}
