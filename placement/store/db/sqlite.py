"""SQLite: one file in WAL mode, whose write lock is the revision lock."""

import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import lru_cache
from itertools import chain
from operator import itemgetter
from pathlib import Path
from threading import Event
from typing import Any

import orjson
from sqlalchemy import URL, Boolean, Column, ColumnElement, Connection, Table, cast, create_engine, func, select, tuple_
from sqlalchemy.dialects.sqlite import Insert, insert

from placement.model.errors import InputError, UnavailableError
from placement.store.db.dialects import ROOM_BYTES, Begun, Row
from placement.store.db.faults import StorageError, StorageFault
from placement.store.db.sqlite_file import DatabaseFile, result_code
from placement.store.db.transaction import chunks
from placement.store.times import UtcTime

_POLL_SECONDS = 0.1
_MAX_PARAMETERS = 999  # What every build of SQLite allows.
_STORAGE_FAULTS = {
    sqlite3.SQLITE_FULL: StorageFault.FULL,
    sqlite3.SQLITE_IOERR: StorageFault.FAILING,
    sqlite3.SQLITE_READONLY: StorageFault.READ_ONLY,
}
_OTHER_OUTAGES = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_CORRUPT,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_PROTOCOL,
}


class SQLite:
    """The Dialect of a SQLite file. `dialects.py` says what each method is for."""

    upgrades_itself = True

    def __init__(self, url: URL) -> None:
        if url.database in (None, "", ":memory:") or url.host or url.query:
            raise InputError("database URL: SQLite needs a file and takes no options; write sqlite:////path/to/file.db")
        self._file = DatabaseFile(Path(str(url.database)).expanduser().absolute())
        self.place = self._file.place
        self.engine = create_engine(
            URL.create("sqlite", database=self.place),
            creator=self._file.connect,
            isolation_level="AUTOCOMMIT",
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            hide_parameters=True,
        )

    def begin_read(self, connection: Connection) -> Begun:
        self._file.check_in_place(with_log=False)
        return _begin(connection, "BEGIN")

    def begin_write(self, connection: Connection) -> Begun:
        self._file.check_in_place(with_log=True)
        return _begin(connection, "BEGIN IMMEDIATE")

    def set_revision(self, connection: Connection, revision: int) -> None:
        connection.exec_driver_sql("UPDATE revisions SET latest = ?", (revision,))

    def commit(self, connection: Connection) -> None:
        connection.commit()
        self._file.check_in_place(with_log=True)  # It may have gone while the transaction ran.

    def check_writable(self, connection: Connection) -> None:
        self._file.check_in_place(with_log=True)
        self._file.check_disk()

    def trial_write(self, connection: Connection, wait_seconds: float) -> None:
        connection.detach()  # It is closed after this, so that no other transaction gets its settings.
        connection.exec_driver_sql(f"PRAGMA busy_timeout = {wait_seconds * 1000:.0f}")
        # With so small a cache the pages go to the log as they are made, and nothing has to be committed.
        connection.exec_driver_sql("PRAGMA cache_size = 10")
        self.begin_write(connection)
        connection.exec_driver_sql(f"CREATE TABLE placement_trial_write AS SELECT zeroblob({ROOM_BYTES}) AS padding")
        connection.rollback()

    def close(self) -> None:
        self.engine.pool.dispose()
        self._file.close()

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
        return self._file.back_up(version)

    def outage(self, error: BaseException) -> UnavailableError | None:
        code = result_code(error)
        if code in _STORAGE_FAULTS:
            return StorageError(self.place, _STORAGE_FAULTS[code], self.describe(error))
        if code in _OTHER_OUTAGES:
            return UnavailableError(f"database {self.place} is unavailable: {self.describe(error)}")
        return None

    def describe(self, error: BaseException) -> str:
        return str(error)

    def insert(self, table: Table) -> Insert:
        return insert(table)

    def among(self, columns: Sequence[ColumnElement[Any]], rows: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
        # The rows travel as one JSON array of arrays, which json_each turns back into a table.
        each = func.json_each(orjson.dumps(rows, default=tuple).decode()).table_valued("value")
        # Without the casts SQLite uses only the first column of an index.
        parts = (cast(func.json_extract(each.c.value, f"$[{at}]"), column.type) for at, column in enumerate(columns))
        return tuple_(*columns).in_(select(*parts))

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Row], conflict: str) -> None:
        names = list(rows[0])
        for values, parameters in _values_lists(table, names, rows):
            connection.exec_driver_sql(f"{_insert_into(table, names)} {values} {conflict}", parameters)

    def insert_for_each(self, connection: Connection, table: Table, listing: str, rows: Sequence[Row]) -> None:
        names = list(rows[0])
        given = {name: f"given.column{number}" for number, name in enumerate(names, 1)}
        selected = ", ".join({**given, listing: "listed.value"}.values())
        with_json = [{**row, listing: orjson.dumps(row[listing]).decode()} for row in rows]
        for values, parameters in _values_lists(table, names, with_json):
            query = f"SELECT {selected} FROM ({values}) AS given, json_each({given[listing]}) AS listed"
            connection.exec_driver_sql(f"{_insert_into(table, names)} {query}", parameters)

    def update_many(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        keys = table.primary_key.columns.keys()
        names = [name for name in rows[0] if name not in keys]
        changes = ", ".join(f'"{name}" = ?' for name in names)
        match = " AND ".join(f'"{name}" = ?' for name in keys)
        statement = f"UPDATE {table.name} SET {changes} WHERE {match}"
        connection.exec_driver_sql(statement, _parameters(table, names + keys, rows))


def _begin(connection: Connection, statement: str) -> Begun:
    connection.exec_driver_sql(statement)
    latest, schema = connection.exec_driver_sql("SELECT latest, version_num FROM revisions, alembic_version").one()
    return Begun(latest, datetime.now(UTC), schema)


def _insert_into(table: Table, names: list[str]) -> str:
    columns = ", ".join(f'"{name}"' for name in names)
    return f"INSERT INTO {table.name} ({columns})"


def _values_lists(table: Table, names: list[str], rows: Sequence[Row]) -> Iterator[tuple[str, tuple[Any, ...]]]:
    """The rows as VALUES clauses, each with its parameters.

    That is faster than executemany, which also lets go of the interpreter at every row and has to win it back.
    """
    one_row = f"({','.join('?' * len(names))})"
    for chunk in chunks(_parameters(table, names, rows), _MAX_PARAMETERS // len(names)):
        yield f"VALUES {','.join([one_row] * len(chunk))}", tuple(chain.from_iterable(chunk))


def _parameters(table: Table, names: list[str], rows: Sequence[Row]) -> list[tuple[Any, ...]]:
    """Each row as the driver takes it. Values are converted a column at a time, so a type is looked at only once."""
    columns = [_column_values(table.c[name], map(itemgetter(name), rows)) for name in names]
    return list(zip(*columns, strict=True))


def _column_values(column: Column[Any], given: Iterator[Any]) -> Iterator[Any]:
    if isinstance(column.type, Boolean) and not column.nullable:
        return map(int, given)  # The driver would search for an adapter for each.
    if isinstance(column.type, UtcTime):
        return map(_as_text, given)
    return given


@lru_cache(maxsize=1024)
def _as_text(moment: datetime | None) -> str | None:
    """As SQLAlchemy writes a time, so that the two compare."""
    if moment is None:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(" ", "microseconds")
