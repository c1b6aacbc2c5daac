"""The columns that hold JSON: reading them whatever is in them, and telling cheaply that one is as it was written.

Lists and watches hand documents on without decoding them, which is several times faster. A checksum beside each
document shows that to be safe. A row whose checksum is missing or wrong is not at fault for that: it is only decoded.
"""

from functools import lru_cache
from typing import Any
from zlib import crc32

import orjson
from pydantic import ValidationError
from sqlalchemy import ColumnElement, LargeBinary, Text, cast

from placement.model.demand import Demand, decode_demand
from placement.model.kinds import StoredKind
from placement.model.meta import Key
from placement.model.objects import Object, format_path
from placement.model.quantity import MAX_AMOUNT, Amounts
from placement.model.targets import NOTHING

Stored = str | bytes
"""JSON as `raw` selects it."""

_LONGEST_CAUSE = 300


class UndecodableError(ValueError):
    """A stored document does not hold the object of its row. The text says why, in one line."""

    def __init__(self, cause: str) -> None:
        super().__init__("".join(filter(str.isprintable, cause[:_LONGEST_CAUSE])))


def raw(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """Selects a column of JSON. SQLite gives bytes: one text that is not UTF-8 would fail the whole query."""
    return cast(column, Text().with_variant(LargeBinary(), "sqlite"))


def as_text(stored: Stored) -> str:
    return stored if isinstance(stored, str) else stored.decode()


def checksum(*columns: Stored) -> int:
    total = 0
    for stored in columns:
        total = crc32(stored.encode() if isinstance(stored, str) else stored, total)
    return total


def decode(kind: StoredKind, key: Key, stored: Stored) -> Object:
    """The object in the row that has this key. Raises UndecodableError, and nothing else."""
    try:
        found = kind.decode(stored)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = format_path(first["loc"]) or "the document"
        raise UndecodableError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None
    except Exception as error:  # Bad JSON, or a value so odd that a validator failed on it.
        raise UndecodableError(f"its document is damaged: {error}") from None
    if (found.metadata.namespace, found.metadata.name) != key:
        raise UndecodableError(f"its document is that of {found.key}")
    return found


@lru_cache(maxsize=16384)
def demand_in(footprint: Stored) -> Demand | None:
    """What a binding's column `footprint` holds, or None if that cannot be decoded."""
    try:
        demand = decode_demand(as_text(footprint))
        hash(demand)  # It will key caches.
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    return demand


@lru_cache(maxsize=65536)
def amounts_in(stored: Stored | None) -> Amounts | None:
    """What a target's column `reserved` or `assumed` holds, or None if that cannot be decoded."""
    if stored is None:
        return NOTHING
    try:
        found = orjson.loads(stored)
    except ValueError:
        return None
    if isinstance(found, dict) and all(isinstance(units, int) and 0 <= units <= MAX_AMOUNT for units in found.values()):
        return found
    return None
