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
from sqlalchemy import ColumnElement, Connection, Table, any_, create_engine, func, literal, select, tuple_
from sqlalchemy.dialects.postgresql import ARRAY, Insert, insert
from sqlalchemy.exc import DBAPIError

from placement.model.errors import UnavailableError
from placement.store.db.dialects import LOCK_WAIT_SECONDS, ROOM_BYTES, Begun, Row
from placement.store.db.faults import StorageError, StorageFault
from placement.store.db.postgresql_url import connection_options, describe_place

logger = logging.getLogger(__name__)

STALL_SECONDS = 5.0
"""A holder of the revision lock that has sent nothing for this long is cut off by a writer that waits for it."""

_CHANNEL = "placement_revisions"
_MIGRATION_LOCK = int.from_bytes(b"placemnt")  # An advisory lock is named by any 64-bit number.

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
# The time is read outside the subquery, so that it is the time at which the lock was got.
_LOCK = """
    WITH locked AS MATERIALIZED (SELECT latest FROM revisions FOR UPDATE)
    SELECT latest, clock_timestamp(), version_num FROM locked, alembic_version
"""

# Ends any session of ours that holds the revision lock while the server has long been waiting for its client.
# The idle timeout alone is not enough: it does not run while the server waits for a frozen client in the middle of a
# statement. It is the backstop for a holder with another role, whose session this one may neither see nor end.
_CUT_OFF_STALLED = """
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE datname = current_database() AND usename = current_user AND backend_xid IS NOT NULL
      AND application_name = current_setting('application_name')
      AND wait_event_type = 'Client' AND state_change < clock_timestamp() - make_interval(secs => %s)
      AND pid IN (SELECT pid FROM pg_locks WHERE relation = 'revisions'::regclass AND mode = 'RowShareLock')
"""

# A temporary table is on the database's own disk, and stays out of the write-ahead log and so off the replicas.
_TRIAL_WRITE = f"""
    BEGIN;
    CREATE TEMPORARY TABLE placement_trial_write AS
    SELECT repeat('x', 1024) AS padding FROM generate_series(1, {ROOM_BYTES // 1024})
"""

_STORAGE_FAULTS = {
    psycopg.errors.DiskFull: StorageFault.FULL,
    psycopg.errors.IoError: StorageFault.FAILING,
    psycopg.errors.ReadOnlySqlTransaction: StorageFault.READ_ONLY,
}
_OTHER_OUTAGES = (
    psycopg.OperationalError,
    psycopg.InterfaceError,
    psycopg.errors.IdleInTransactionSessionTimeout,
    psycopg.errors.InsufficientPrivilege,
)


class PostgreSQL:
    """The Dialect of a PostgreSQL database. `dialects.py` says what each method is for."""

    upgrades_itself = False

    def __init__(self, url: str) -> None:
        self._options: dict[str, Any] = _DEFAULTS | connection_options(url)
        self._secrets = [self._options[name] for name in ("password", "sslpassword") if name in self._options]
        self.place = describe_place(self._options)
        # A plan prepared while a table was small would go on scanning it once it is large.
        self._options["prepare_threshold"] = None
        self.engine = create_engine(
            "postgresql+psycopg://",
            connect_args=self._options,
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
        """Waits for the lock a little at a time, and between two tries cuts off a holder that has stalled."""
        one_try_ms = STALL_SECONDS / 5 * 1000
        own_idle_limit_ms = STALL_SECONDS * 2 * 1000
        begin = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED; {_SETTINGS}; SET LOCAL lock_timeout = {one_try_ms:.0f};"
            f"SET LOCAL idle_in_transaction_session_timeout = {own_idle_limit_ms:.0f}"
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

    def commit(self, connection: Connection) -> None:
        connection.commit()

    def check_writable(self, connection: Connection) -> None:
        """A server does not say how much room it has, so a full disk shows only when a write fails."""
        if not _is_read_only(connection):
            return
        connection.detach()
        self._look_for_the_primary()
        with self.engine.connect() as fresh:
            if _is_read_only(fresh):
                raise StorageError(self.place, StorageFault.READ_ONLY)

    def trial_write(self, connection: Connection, wait_seconds: float) -> None:
        """It takes no lock that another session could hold, so it never waits."""
        try:
            connection.exec_driver_sql(_TRIAL_WRITE)
        except DBAPIError as error:
            # A role that may not make temporary tables cannot tell, and must not stay unready for ever.
            if not isinstance(error.orig, psycopg.errors.InsufficientPrivilege):
                raise
        connection.rollback()

    def close(self) -> None:
        self.engine.pool.dispose()

    def follow(self, stop: Event) -> Iterator[None]:
        options: dict[str, Any] = {**self._options, "autocommit": True}
        while not stop.is_set():
            try:
                with psycopg.connect(**options) as listener:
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

    def outage(self, error: BaseException) -> UnavailableError | None:
        if isinstance(error, psycopg.errors.ProgramLimitExceeded):
            return None  # The statement is at fault, and waiting would not help.
        if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
            self._look_for_the_primary()
        for kind, fault in _STORAGE_FAULTS.items():
            if isinstance(error, kind):
                return StorageError(self.place, fault, self.describe(error))
        if isinstance(error, _OTHER_OUTAGES):
            return UnavailableError(f"database {self.place} is unavailable: {self.describe(error)}")
        return None

    def describe(self, error: BaseException) -> str:
        first, *others = str(error).strip().split("\n")
        # After trying several hosts the driver lists why each one failed. Other lines may quote a row.
        attempts = [line.removeprefix("- ") for line in others if line.startswith("- host")]
        text = "; ".join(attempts) or first
        for secret in self._secrets:
            text = text.replace(secret, "***")
        return " ".join(text.split())

    def _look_for_the_primary(self) -> None:
        """The primary may have moved, and only new connections try the URL's other hosts or resolve its name again."""
        self.engine.dispose()

    def insert(self, table: Table) -> Insert:
        return insert(table)

    def among(self, columns: Sequence[ColumnElement[Any]], rows: Sequence[Sequence[Any]]) -> ColumnElement[bool]:
        # One array for each column. Side by side in a select list, the unnests pair them up into rows again.
        arrays = [literal([row[at] for row in rows], ARRAY(column.type)) for at, column in enumerate(columns)]
        if len(columns) == 1:
            return columns[0] == any_(arrays[0])
        return tuple_(*columns).in_(select(*map(func.unnest, arrays)))

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Row], conflict: str) -> None:
        columns = _listed(rows[0])
        statement = f"INSERT INTO {table.name} ({columns}) SELECT {columns} FROM {_given(table)} {conflict}"
        connection.exec_driver_sql(statement, (orjson.dumps(rows).decode(),))

    def insert_for_each(self, connection: Connection, table: Table, listing: str, rows: Sequence[Row]) -> None:
        # The column is of text, so its list arrives there as JSON.
        selected = ", ".join("listed.value" if name == listing else f'given."{name}"' for name in rows[0])
        source = f'{_given(table)}, json_array_elements_text(given."{listing}"::json) AS listed'
        statement = f"INSERT INTO {table.name} ({_listed(rows[0])}) SELECT {selected} FROM {source}"
        connection.exec_driver_sql(statement, (orjson.dumps(rows).decode(),))

    def update_many(self, connection: Connection, table: Table, rows: Sequence[Row]) -> None:
        keys = table.primary_key.columns.keys()
        changes = ", ".join(f'"{name}" = given."{name}"' for name in rows[0] if name not in keys)
        match = " AND ".join(f'{table.name}."{name}" = given."{name}"' for name in keys)
        statement = f"UPDATE {table.name} SET {changes} FROM {_given(table)} WHERE {match}"
        connection.exec_driver_sql(statement, (orjson.dumps(rows).decode(),))


def _is_read_only(connection: Connection) -> bool:
    """True on a standby, and where `default_transaction_read_only` is set, as hosted servers do when nearly full."""
    return bool(connection.exec_driver_sql("SHOW transaction_read_only").scalar() == "on")


def _begun(connection: Connection, query: str) -> Begun:
    latest, now, schema = connection.exec_driver_sql(query).one()
    return Begun(latest, now.astimezone(UTC), schema)


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f'"{name}"' for name in names)


def _given(table: Table) -> str:
    """Rows as one JSON parameter: a single round trip, and next to no work in Python for each value."""
    return f"json_populate_recordset(NULL::{table.name}, %s::json) AS given"
