"""Opens a database and hands out transactions."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Self

from sqlalchemy import Connection, exc, make_url

from placement.garbage import collection_paused
from placement.model.errors import InputError, PlacementError, UnavailableError
from placement.store.db import schema
from placement.store.db.announcements import News
from placement.store.db.dialects import LOCK_WAIT_SECONDS, Begun, Dialect
from placement.store.db.transaction import Transaction

__all__ = ["Store", "Transaction", "upgrade"]

Clock = Callable[[], datetime]

_URL_FORMS = "write sqlite:////path/to/file.db or postgresql://user:password@host:5432/name"


class Store:
    """Safe to share between threads. A database that cannot be used just now raises UnavailableError."""

    def __init__(self, dialect: Dialect, version: str, clock: Clock | None) -> None:
        self._dialect = dialect
        self._version = version
        self._clock = clock
        self._news = News(dialect, self._latest)
        # Threads queue here and not in the database. SQLite would make them poll, and on PostgreSQL each waiter of a
        # frozen process would get the lock in turn and have to be cut off.
        self._turn = threading.Lock()
        self._writer: int | None = None
        self._closed = False

    @classmethod
    def open(cls, url: str, *, clock: Clock | None = None) -> Self:
        """An empty database gets its schema. `clock` stands in for the database's own."""
        dialect = _dialect(url)
        try:
            return cls(dialect, _prepare(dialect, asked=False).after, clock)
        except BaseException:
            dialect.engine.dispose()
            raise

    @property
    def place(self) -> str:
        """Names the database, with no credential."""
        return self._dialect.place

    def close(self) -> None:
        self._closed = True
        self._news.close()
        self._dialect.engine.pool.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def read(self) -> Iterator[Transaction]:
        """One consistent snapshot. It blocks no writer."""
        with self._connection() as connection:
            yield self._transaction(connection, self._dialect.begin_read(connection), writes=False)

    @contextmanager
    def write(self, *, dry_run: bool = False) -> Iterator[Transaction]:
        """Holds the revision lock until it commits, so it sees every earlier write and no other runs beside it.

        An exception, or `dry_run`, rolls it back.
        """
        # On a large heap a garbage collection stops every thread for seconds, and the lock's holder would look frozen.
        with self._my_turn(), collection_paused(), self._connection() as connection:
            begun = self._dialect.begin_write(connection)
            tx = self._transaction(connection, begun, writes=True)
            yield tx
            if dry_run:
                return
            if tx.revision != begun.revision:
                self._dialect.set_revision(connection, tx.revision)
            connection.commit()
        self._news.announce(tx.revision)

    def wait(self, after: int, timeout: float) -> int:
        """The latest known revision, as soon as it exceeds `after` or the time is up. An outage only makes it wait."""
        return self._news.wait(after, timeout)

    def _transaction(self, connection: Connection, begun: Begun, *, writes: bool) -> Transaction:
        if begun.schema != self._version:
            raise UnavailableError(
                f"database {self.place} now has schema {begun.schema}, not {self._version};"
                " restart this process with the release that upgraded it"
            )
        now = self._clock() if self._clock else begun.now
        return Transaction(self._dialect, connection, begun.revision, now, writes=writes)

    def _latest(self) -> int:
        with self._connection() as connection:
            return int(connection.exec_driver_sql("SELECT latest FROM revisions").scalar_one())

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with _connected(self._dialect) as connection:
                yield connection
        finally:
            if self._closed:  # By another thread, while this one had the connection out.
                self._dialect.engine.pool.dispose()

    @contextmanager
    def _my_turn(self) -> Iterator[None]:
        if self._writer == threading.get_ident():
            raise RuntimeError("Store.write cannot be nested; pass the transaction on")
        if not self._turn.acquire(timeout=LOCK_WAIT_SECONDS):
            raise UnavailableError(f"database {self.place} is unavailable: another write is taking too long")
        try:
            self._writer = threading.get_ident()
            yield
        finally:
            self._writer = None
            self._turn.release()


def upgrade(url: str) -> schema.Upgrade:
    """Bring the schema up to date, as `placement db upgrade` does."""
    dialect = _dialect(url)
    try:
        return _prepare(dialect, asked=True)
    finally:
        dialect.engine.dispose()


def _dialect(text: str) -> Dialect:
    # No message repeats the URL or the parser's own error: either may hold the password.
    try:
        url = make_url(text.strip())
        if url.drivername in ("sqlite", "sqlite+pysqlite"):
            from placement.store.db.sqlite import SQLite

            return SQLite(url)
        if url.get_backend_name() in ("postgresql", "postgres"):
            from placement.store.db.postgresql import PostgreSQL  # Only its users pay for importing the driver.

            return PostgreSQL(url)
    except (exc.ArgumentError, ValueError):
        raise InputError(f"database URL: cannot read it; {_URL_FORMS}") from None
    raise InputError(f"database URL: only SQLite and PostgreSQL are supported; {_URL_FORMS}")


def _prepare(dialect: Dialect, *, asked: bool) -> schema.Upgrade:
    try:
        with _connected(dialect) as connection:
            return schema.prepare(dialect, connection, asked=asked)
    except exc.DBAPIError as error:
        raise PlacementError(f"database {dialect.place}: {dialect.describe(error.orig or error)}") from None


@contextmanager
def _connected(dialect: Dialect) -> Iterator[Connection]:
    """Whatever was not committed is rolled back at the end."""
    try:
        with dialect.engine.connect() as connection:
            yield connection
    except exc.TimeoutError:
        raise UnavailableError(f"database {dialect.place} is unavailable: every connection is busy") from None
    except exc.DBAPIError as error:
        if (cause := dialect.outage(error.orig or error)) is None:
            raise
        raise UnavailableError(f"database {dialect.place} is unavailable: {cause}") from None
