"""What the store needs of a database. `sqlite.py` and `postgresql.py` hold all that differs between the two."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, Protocol

from sqlalchemy import ColumnElement, Connection, Engine, Table
from sqlalchemy.dialects import postgresql, sqlite

from placement.model.errors import UnavailableError

Row = Mapping[str, Any]

LOCK_WAIT_SECONDS = 60.0
"""How long a writer waits for the one before it, which may be a large apply."""

ROOM_BYTES = 2**20
"""A database that cannot take a write of this size counts as full."""


class Begun(NamedTuple):
    """What a transaction finds at its start: the latest revision, the time, and the schema's version."""

    revision: int
    now: datetime
    schema: str


class Dialect(Protocol):
    """The driver runs in autocommit mode, and the `begin_` methods open each transaction themselves."""

    engine: Engine
    place: str
    """Names the database in a message. It holds no credential."""
    upgrades_itself: bool
    """Whether an older schema is upgraded on first use, without `db upgrade`."""

    def begin_read(self, connection: Connection) -> Begun:
        """Open a snapshot."""

    def begin_write(self, connection: Connection) -> Begun:
        """Take the revision lock. The time is that at which it was got."""

    def set_revision(self, connection: Connection, revision: int) -> None:
        """Record the latest revision, and tell other processes of it at commit."""

    def commit(self, connection: Connection) -> None:
        """Commit a write. Once this has returned, the write may be acknowledged."""

    def check_writable(self, connection: Connection) -> None:
        """Raise StorageError if it can be seen, cheaply and without writing, that a write would not be kept."""

    def trial_write(self, connection: Connection, wait_seconds: float) -> None:
        """Put ROOM_BYTES on the database's disk, and take them back. It fails as a real write would."""

    def close(self) -> None:
        """Close the connections that are not in use. It may be called again."""

    def follow(self, stop: Event) -> Iterator[None]:
        """Yield whenever another process may have committed, and at least once a second, until `stop` is set."""

    def migrating(self, connection: Connection) -> AbstractContextManager[None]:
        """A transaction that excludes every other migration and writer."""

    def back_up(self, version: str) -> Path | None:
        """Copy the database before its schema leaves this version, where that is ours to do."""

    def outage(self, error: BaseException) -> UnavailableError | None:
        """What to raise for a driver's error that means the database cannot be used. None for any other."""

    def describe(self, error: BaseException) -> str:
        """A driver's error in one line, with no credential."""

    def insert(self, table: Table) -> postgresql.Insert | sqlite.Insert:
        """An INSERT that has `on_conflict_do_update`."""

    def among(self, columns: Sequence[ColumnElement[Any]], rows: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
        """Whether the columns equal one of the rows. Any number of rows make the same few parameters."""

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Row], conflict: str) -> None:
        """Insert rows that all have the same keys. `conflict` is an ON CONFLICT clause, or empty."""

    def insert_for_each(self, connection: Connection, table: Table, listing: str, rows: Sequence[Row]) -> None:
        """As `insert_many`, where each row holds a list of texts for the column `listing`, and is inserted for each."""

    def update_many(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        """Set the given columns of the rows that have these primary keys."""
