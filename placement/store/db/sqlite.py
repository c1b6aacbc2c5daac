"""SQLite: one file in WAL mode, whose write lock is the revision lock."""

import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from threading import Event
from typing import Any

import orjson
from sqlalchemy import URL, Boolean, ColumnElement, Connection, Table, cast, create_engine, func, select, tuple_
from sqlalchemy.dialects.sqlite import Insert, insert

from placement.model.errors import InputError, PlacementError
from placement.store.db.dialects import LOCK_WAIT_SECONDS, Begun, Row
from placement.store.db.transaction import chunks
from placement.store.tables import UtcTime

_POLL_SECONDS = 0.1
_MAX_PARAMETERS = 999  # What every build of SQLite allows.
_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class SQLite:
    upgrades_itself = True

    def __init__(self, url: URL) -> None:
        if url.database in (None, "", ":memory:") or url.host or url.query:
            raise InputError("database URL: SQLite needs a file and takes no options; write sqlite:////path/to/file.db")
        self._path = Path(str(url.database)).expanduser().absolute()
        self.place = str(self._path)
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise PlacementError(f"database {self.place}: cannot make its folder: {error.strerror}") from None
        self.engine = create_engine(
            URL.create("sqlite", database=self.place),
            creator=self._connect,
            isolation_level="AUTOCOMMIT",
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(self._path, LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False)
        try:
            _use_wal(connection)
            # FULL syncs the log at each commit. WAL's usual NORMAL can lose acknowledged writes in a power cut.
            connection.executescript(
                "PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA cache_size = -32768;"
                "PRAGMA wal_autocheckpoint = 10000; PRAGMA journal_size_limit = 67108864"
            )
        except BaseException:
            connection.close()
            raise
        return connection

    def begin_read(self, connection: Connection) -> Begun:
        return _begin(connection, "BEGIN")

    def begin_write(self, connection: Connection) -> Begun:
        return _begin(connection, "BEGIN IMMEDIATE")

    def set_revision(self, connection: Connection, revision: int) -> None:
        connection.exec_driver_sql("UPDATE revisions SET latest = ?", (revision,))

    def follow(self, stop: Event) -> Iterator[None]:
        while not stop.wait(_POLL_SECONDS):
            yield

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        # SQLite alters a table by copying and dropping it, and the drop must not cascade.
        connection.exec_driver_sql("PRAGMA foreign_keys = OFF")
        try:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield
            connection.commit()
        finally:
            connection.rollback()
            connection.exec_driver_sql("PRAGMA foreign_keys = ON")

    def back_up(self, version: str) -> Path:
        backup = self._path.with_name(f"{self._path.name}.{version}.bak")
        partial = backup.with_suffix(".partial")
        try:
            partial.unlink(missing_ok=True)
            os.close(os.open(partial, os.O_CREAT | os.O_EXCL, self._path.stat().st_mode & 0o777))
            with closing(sqlite3.connect(self._path)) as source, closing(sqlite3.connect(partial)) as copy:
                source.backup(copy)
            return partial.replace(backup)
        except (OSError, sqlite3.Error) as error:
            raise PlacementError(f"database {self.place}: cannot back it up before the upgrade: {error}") from None

    def outage(self, error: BaseException) -> str | None:
        return self.describe(error) if _code(error) in _OUTAGES else None

    def describe(self, error: BaseException) -> str:
        return str(error)

    def insert(self, table: Table) -> Insert:
        return insert(table)

    def among(self, columns: Sequence[ColumnElement[Any]], rows: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
        each = func.json_each(orjson.dumps(rows, default=tuple).decode()).table_valued("value")
        # Without the casts SQLite uses only the first column of an index.
        parts = (cast(func.json_extract(each.c.value, f"$[{at}]"), column.type) for at, column in enumerate(columns))
        return tuple_(*columns).in_(select(*parts))

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Row], conflict: str) -> None:
        names = list(rows[0])
        columns = ", ".join(f'"{name}"' for name in names)
        one_row = f"({','.join('?' * len(names))})"
        # Faster than executemany, which also lets go of the interpreter at every row and has to win it back.
        for chunk in chunks(_parameters(table, names, rows), _MAX_PARAMETERS // len(names)):
            statement = f"INSERT INTO {table.name} ({columns}) VALUES {','.join([one_row] * len(chunk))} {conflict}"
            connection.exec_driver_sql(statement, tuple(chain.from_iterable(chunk)))

    def update_many(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        keys = table.primary_key.columns.keys()
        names = [name for name in rows[0] if name not in keys]
        changes = ", ".join(f'"{name}" = ?' for name in names)
        match = " AND ".join(f'"{name}" = ?' for name in keys)
        statement = f"UPDATE {table.name} SET {changes} WHERE {match}"
        connection.exec_driver_sql(statement, _parameters(table, names + keys, rows))


def _code(error: BaseException) -> int:
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _use_wal(connection: sqlite3.Connection) -> None:
    # When two processes switch a new file at once, SQLite fails one of them without waiting out the busy timeout.
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").close()
            return
        except sqlite3.OperationalError as error:
            if _code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)


def _begin(connection: Connection, statement: str) -> Begun:
    connection.exec_driver_sql(statement)
    latest, schema = connection.exec_driver_sql("SELECT latest, version_num FROM revisions, alembic_version").one()
    return Begun(latest, datetime.now(UTC), schema)


def _parameters(table: Table, names: list[str], rows: Sequence[Row]) -> list[tuple[Any, ...]]:
    def values(name: str) -> Iterator[Any]:
        given, kind = map(itemgetter(name), rows), table.c[name].type
        if isinstance(kind, Boolean) and not table.c[name].nullable:
            return map(int, given)  # The driver would search for an adapter for each.
        return map(_as_text, given) if isinstance(kind, UtcTime) else given

    return list(zip(*map(values, names), strict=True))


@lru_cache(maxsize=1024)
def _as_text(moment: datetime | None) -> str | None:
    """As SQLAlchemy writes a time, so that the two compare."""
    return None if moment is None else moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")
