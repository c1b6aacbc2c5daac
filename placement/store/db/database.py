"""Opens a database and hands out transactions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Self

from sqlalchemy import Connection, exc, make_url

from placement.garbage import collection_paused
from placement.model.errors import InputError, PlacementError, UnavailableError
from placement.store.db import schema
from placement.store.db.dialects import LOCK_WAIT_SECONDS, Begun, Dialect
from placement.store.db.faults import StorageError, StorageFault
from placement.store.db.revisions import LatestRevision
from placement.store.db.transaction import Transaction
from placement.store.db.writers import WriterQueue

__all__ = ["Store", "Transaction", "upgrade"]

Clock = Callable[[], datetime]

_URL_FORMS = "write sqlite:////path/to/file.db or postgresql://user:password@host:5432/name"
_TRIAL_WAIT_SECONDS = 2.0  # A readiness probe waits for the answer, so it must not queue for long.


class Store:
    """Safe to share between threads. A database that cannot be used just now raises UnavailableError."""

    def __init__(self, url: str, dialect: Dialect, version: str, clock: Clock | None) -> None:
        self.url = url
        """For another process to open it with. It may hold a password; show `place` instead."""
        self._dialect = dialect
        self._version = version
        self._clock = clock
        self._latest_revision = LatestRevision(dialect, self._read_latest_revision)
        self._writers = WriterQueue()
        # Why the disk refused a write. A later commit does not clear it: a lease can be renewed in place on a disk
        # that has no room for anything new. Only a trial write does.
        self._refusal: StorageFault | None = None
        self._closed = False

    @classmethod
    def open(cls, url: str, *, clock: Clock | None = None) -> Self:
        """An empty database gets its schema. `clock` stands in for the database's own."""
        dialect = _dialect(url)
        try:
            return cls(url, dialect, _prepare(dialect, asked=False).after, clock)
        except BaseException:
            dialect.close()
            raise

    @property
    def place(self) -> str:
        """Names the database, with no credential."""
        return self._dialect.place

    def close(self) -> None:
        self._closed = True
        self._latest_revision.close()
        self._dialect.close()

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

        An exception, or `dry_run`, rolls it back. The threads of this process write in the order in which they asked.
        """
        # On a large heap a garbage collection stops every thread for seconds, and the lock's holder would look frozen.
        with self._turn_to_write(), collection_paused(), self._connection() as connection:
            begun = self._dialect.begin_write(connection)
            tx = self._transaction(connection, begun, writes=True)
            yield tx
            if dry_run:
                return
            if tx.revision != begun.revision:
                self._dialect.set_revision(connection, tx.revision)
            self._dialect.commit(connection)
        self._latest_revision.announce(tx.revision)

    def wait(self, after: int, timeout: float) -> int:
        """The latest known revision, as soon as it exceeds `after` or the time is up. An outage only makes it wait."""
        return self._latest_revision.wait(after, timeout)

    def check_ready(self) -> None:
        """Raise UnavailableError unless the database can be read and would keep a write. It changes nothing.

        After the disk has refused a write this tries one of its own, so that it recovers even if no client writes.
        """
        with self._connection() as connection:
            self._dialect.check_writable(connection)
            self._check_schema(self._dialect.begin_read(connection))
        refusal = self._refusal
        if refusal is not None:
            self._try_writing(refusal)

    def _try_writing(self, refusal: StorageFault) -> None:
        if not self._writers.enter(_TRIAL_WAIT_SECONDS):
            raise StorageError(self.place, refusal)
        try:
            with self._connection() as connection:
                self._dialect.trial_write(connection, _TRIAL_WAIT_SECONDS)
            self._refusal = None
        finally:
            self._writers.leave()

    def _transaction(self, connection: Connection, begun: Begun, *, writes: bool) -> Transaction:
        self._check_schema(begun)
        now = self._clock() if self._clock else begun.now
        return Transaction(self._dialect, connection, begun.revision, now, writes=writes)

    def _check_schema(self, begun: Begun) -> None:
        if begun.schema != self._version:
            raise UnavailableError(
                f"database {self.place} now has schema {begun.schema}, not {self._version};"
                " restart this process with the release that upgraded it"
            )

    def _read_latest_revision(self) -> int:
        with self._connection() as connection:
            return int(connection.exec_driver_sql("SELECT latest FROM revisions").scalar_one())

    @contextmanager
    def _connection(self) -> Iterator[Connection]:
        try:
            with _connected(self._dialect) as connection:
                yield connection
        finally:
            if self._closed:  # By another thread, while this one had the connection out.
                self._dialect.close()

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        if not self._writers.enter(LOCK_WAIT_SECONDS):
            raise UnavailableError(f"database {self.place} is unavailable: another write is taking too long")
        try:
            yield
        except StorageError as error:
            self._refusal = error.fault
            raise
        finally:
            self._writers.leave()


def upgrade(url: str) -> schema.Upgrade:
    """Bring the schema up to date, as `placement db upgrade` does."""
    dialect = _dialect(url)
    try:
        return _prepare(dialect, asked=True)
    finally:
        dialect.close()


def _dialect(text: str) -> Dialect:
    """No message repeats the URL or a parser's own error: either may hold the password."""
    url = text.strip()
    scheme, separator, _ = url.partition("://")
    try:
        if not separator:
            raise ValueError("it has no scheme")
        if scheme in ("sqlite", "sqlite+pysqlite"):
            from placement.store.db.sqlite import SQLite

            return SQLite(make_url(url))
        if scheme.partition("+")[0] in ("postgresql", "postgres"):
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
    """Turns the driver's errors that mean an outage into ours. Whatever was not committed is rolled back at the end."""
    try:
        with dialect.engine.connect() as connection:
            yield connection
    except exc.TimeoutError:
        raise UnavailableError(f"database {dialect.place} is unavailable: every connection is busy") from None
    except exc.DBAPIError as error:
        outage = dialect.outage(error.orig or error)
        if outage is None:
            raise
        raise outage from None
