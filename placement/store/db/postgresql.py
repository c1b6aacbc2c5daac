"""PostgreSQL: the revision lock is a row lock, times come from the server, and commits are announced by NOTIFY."""

import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC
from threading import Event
from typing import Any

import orjson
import psycopg
from sqlalchemy import URL, ColumnElement, Connection, Table, any_, create_engine, func, literal, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY, Insert, insert
from sqlalchemy.exc import DBAPIError

from placement.model.errors import InputError, UnavailableError
from placement.store.db.dialects import LOCK_WAIT_SECONDS, Begun, Row

logger = logging.getLogger(__name__)

STALL_SECONDS = 5.0
"""A holder of the revision lock that has sent nothing for this long is cut off by a writer that waits for it."""

_CHANNEL = "placement_revisions"
_MIGRATION_LOCK = int.from_bytes(b"placemnt")

# The URL's own options win. These bound every wait for a server that has vanished.
_DEFAULTS = {
    "application_name": "placement",
    "client_encoding": "utf8",
    "connect_timeout": "5",
    "keepalives_idle": "5",
    "keepalives_interval": "2",
    "keepalives_count": "3",
    "tcp_user_timeout": "15000",
}

# Settings are local to the transaction, so that they also hold behind a pooler.
_SETTINGS = "; ".join(
    f"SET LOCAL {setting}" for setting in ("jit = off", "random_page_cost = 1.1", "timezone = 'UTC'", "datestyle = ISO")
)
_READ = "SELECT latest, clock_timestamp(), version_num FROM revisions, alembic_version"
_LOCK = """
    WITH locked AS MATERIALIZED (SELECT latest FROM revisions FOR UPDATE)
    SELECT latest, clock_timestamp(), version_num FROM locked, alembic_version
"""

# The idle timeout alone is not enough: it does not run while the server waits for a frozen client in the middle of a
# statement. It is the backstop for a holder with another role, whose session this one may neither see nor end.
_CUT_OFF_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL
      AND application_name = current_setting('application_name')
      AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => %s)
      AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'revisions'::regclass AND mode = 'RowShareLock')
"""


class PostgreSQL:
    upgrades_itself = False

    def __init__(self, url: URL) -> None:
        if "@" in f"{url.host}{url.database}":
            raise InputError("database URL: write an '@' in the password as %40")
        self._secrets = [str(each) for each in (url.password, *url.normalized_query.get("password", ())) if each]
        self.place = URL.create("postgresql", host=url.host, port=url.port, database=url.database).render_as_string()
        self.engine = create_engine(
            url.set(drivername="postgresql+psycopg", query=_DEFAULTS | dict(url.query)),
            # A plan prepared while a table was small would go on scanning it once it is large.
            connect_args={"prepare_threshold": None},
            isolation_level="AUTOCOMMIT",
            pool_size=8,
            max_overflow=12,
            pool_pre_ping=True,
            pool_use_lifo=True,
            hide_parameters=True,
            use_native_hstore=False,
        )

    def begin_read(self, connection: Connection) -> Begun:
        connection.exec_driver_sql(f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {_SETTINGS}")
        return _begun(connection, _READ)

    def begin_write(self, connection: Connection) -> Begun:
        begin = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL lock_timeout = {STALL_SECONDS * 200:.0f};"
            f"SET LOCAL idle_in_transaction_session_timeout = {STALL_SECONDS * 2000:.0f}"
        )
        deadline = time.monotonic() + LOCK_WAIT_SECONDS
        while time.monotonic() < deadline:
            connection.exec_driver_sql(begin)
            try:
                return _begun(connection, _LOCK)
            except DBAPIError as error:
                if not isinstance(error.orig, psycopg.errors.LockNotAvailable):
                    raise
            connection.rollback()
            if any(connection.exec_driver_sql(_CUT_OFF_STALLED, (STALL_SECONDS,)).scalars().all()):
                logger.warning("Cut off a stalled holder of the revision lock")
        raise UnavailableError(f"database {self.place} is unavailable: another writer still holds the revision lock")

    def set_revision(self, connection: Connection, revision: int) -> None:
        connection.exec_driver_sql(f"UPDATE revisions SET latest = {revision:d}; NOTIFY {_CHANNEL}")

    def follow(self, stop: Event) -> Iterator[None]:
        arguments, options = self.engine.dialect.create_connect_args(self.engine.url)
        while not stop.is_set():
            try:
                with psycopg.connect(*arguments, **options, autocommit=True) as listener:
                    listener.execute(f"LISTEN {_CHANNEL}")
                    while not stop.is_set():
                        yield
                        list(listener.notifies(timeout=0.5, stop_after=1))
            except psycopg.Error:
                # A standby or a pooler may refuse to listen, and polling then has to do.
                if not stop.wait(0.5):
                    yield

    @contextmanager
    def migrating(self, connection: Connection) -> Iterator[None]:
        connection.exec_driver_sql(
            f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock({_MIGRATION_LOCK})"
        )
        if connection.exec_driver_sql("SELECT to_regclass('revisions')").scalar():
            connection.exec_driver_sql("LOCK TABLE revisions")  # Every transaction reads it first.
        yield
        connection.commit()

    def back_up(self, version: str) -> None:
        """Backups of a server are its admin's."""

    def outage(self, error: BaseException) -> str | None:
        faults = (
            psycopg.OperationalError,
            psycopg.InterfaceError,
            psycopg.errors.IdleInTransactionSessionTimeout,
            psycopg.errors.InsufficientPrivilege,
            psycopg.errors.ReadOnlySqlTransaction,
        )
        if isinstance(error, psycopg.errors.ProgramLimitExceeded):
            return None  # The statement is at fault, and waiting would not help.
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            self.engine.dispose()  # The primary has moved, and new connections may find it.
        return self.describe(error) if isinstance(error, faults) else None

    def describe(self, error: BaseException) -> str:
        text = str(error).strip().partition("\n")[0]
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def insert(self, table: Table) -> Insert:
        return insert(table)

    def among(self, columns: Sequence[ColumnElement[Any]], rows: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
        arrays = [literal([row[at] for row in rows], ARRAY(column.type)) for at, column in enumerate(columns)]
        if len(columns) == 1:
            return columns[0] == any_(arrays[0])
        return tuple_(*columns).in_(select(*map(func.unnest, arrays)))

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Row], conflict: str) -> None:
        columns = _listed(rows[0])
        statement = f"INSERT INTO {table.name} ({columns}) SELECT {columns} FROM {_given(table)} {conflict}"
        connection.exec_driver_sql(statement, (orjson.dumps(rows).decode(),))

    def update_many(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        keys = table.primary_key.columns.keys()
        changes = ", ".join(f'"{name}" = given."{name}"' for name in rows[0] if name not in keys)
        match = " AND ".join(f'{table.name}."{name}" = given."{name}"' for name in keys)
        statement = f"UPDATE {table.name} SET {changes} FROM {_given(table)} WHERE {match}"
        connection.exec_driver_sql(statement, (orjson.dumps(rows).decode(),))


def _begun(connection: Connection, query: str) -> Begun:
    latest, now, schema = connection.exec_driver_sql(query).one()
    return Begun(latest, now.astimezone(UTC), schema)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _given(table: Table) -> str:
    """Rows as one JSON parameter: a single round trip, and next to no work in Python for each value."""
    return f"json_populate_recordset(NULL::{table.name}, %s::json) AS given"
