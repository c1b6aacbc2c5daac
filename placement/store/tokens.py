"""API tokens. Only the digest of a secret is stored."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import orjson
from sqlalchemy import Row, select

from placement.store.db.database import Transaction
from placement.store.tables import tokens

Role = Literal["reader", "writer", "admin"]

_NO_NAMESPACE = ("(unreadable)",)


@dataclass(frozen=True, slots=True)
class Token:
    """What the bearer of one secret may do. No `namespaces` means all of them, and the cluster-scoped kinds."""

    name: str
    role: Role
    namespaces: tuple[str, ...]
    created_at: datetime
    digest: str = field(repr=False)
    revoked_at: datetime | None = None
    max_priority: int | None = None
    """The highest priority that it may give a binding. None sets no limit."""


def get(tx: Transaction, name: str) -> Token | None:
    row = tx.execute(select(tokens).where(tokens.c.name == name)).first()
    return _token(row) if row else None


def with_digest(tx: Transaction, digest: str) -> Token | None:
    row = tx.execute(select(tokens).where(tokens.c.digest == digest)).first()
    return _token(row) if row else None


def load(tx: Transaction) -> list[Token]:
    return [_token(row) for row in tx.execute(select(tokens).order_by(tokens.c.name))]


def valid_digests(tx: Transaction) -> frozenset[str]:
    return frozenset(tx.execute(select(tokens.c.digest).where(tokens.c.revoked_at.is_(None))).scalars())


def put(tx: Transaction, token: Token) -> None:
    tx.execute(tokens.delete().where(tokens.c.name == token.name))
    tx.execute(
        tokens.insert().values(
            name=token.name,
            digest=token.digest,
            role=token.role,
            namespaces=orjson.dumps(token.namespaces).decode() if token.namespaces else None,
            created_at=token.created_at,
            revoked_at=token.revoked_at,
            max_priority=token.max_priority,
        )
    )


def _token(row: Row[Any]) -> Token:
    namespaces = _namespaces(row.namespaces)
    return Token(row.name, row.role, namespaces, row.created_at, row.digest, row.revoked_at, row.max_priority)


def _namespaces(stored: str | None) -> tuple[str, ...]:
    """A token whose list is damaged reaches no namespace. It can still be listed and revoked."""
    if stored is None:
        return ()
    try:
        listed = orjson.loads(stored)
    except ValueError:
        return _NO_NAMESPACE
    return tuple(map(str, listed)) if listed and isinstance(listed, list) else _NO_NAMESPACE
