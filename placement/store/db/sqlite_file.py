"""The file of a SQLite database: opening it, copying it, and noticing when it is no longer the one that was opened.

A deleted file stays writable for whoever has it open, and SQLite says nothing. Every such write would be acknowledged
and then lost with the process.
"""

import os
import sqlite3
import threading
import time
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

from placement.model.errors import PlacementError
from placement.store.db.dialects import LOCK_WAIT_SECONDS, ROOM_BYTES
from placement.store.db.faults import StorageError, StorageFault

# FULL syncs the log at each commit. WAL's usual NORMAL can lose acknowledged writes in a power cut.
_SETTINGS = """
    PRAGMA synchronous = FULL;
    PRAGMA foreign_keys = ON;
    PRAGMA cache_size = -32768;
    PRAGMA wal_autocheckpoint = 10000;
    PRAGMA journal_size_limit = 67108864;
"""


class _Identity(NamedTuple):
    """What tells a file from another that has taken its name."""

    device: int
    inode: int


class DatabaseFile:
    """The first connection may create the file. All later ones are to that same file, or they fail."""

    def __init__(self, path: Path) -> None:
        self.place = str(path)
        self._path = path
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError as error:
            raise PlacementError(f"database {self.place}: cannot make its folder: {error.strerror}") from None
        self._opening = threading.Lock()
        self._identity: _Identity | None = None
        self._log_identities: dict[str, _Identity | None] = {}
        # While it is open SQLite keeps the same log files, and the system cannot give their inodes to others.
        self._anchor: sqlite3.Connection | None = None

    def connect(self) -> sqlite3.Connection:
        with self._opening:
            if self._identity is None:
                self._open_first()
        self.check_in_place(with_log=True)
        return self._connect(create=False)

    def close(self) -> None:
        with self._opening:
            self._log_identities = {}  # SQLite deletes the log with the last connection.
            if self._anchor:
                self._anchor.close()
                self._anchor = None

    def check_in_place(self, *, with_log: bool) -> None:
        """Raise StorageError unless the path still leads to the file that was opened.

        A write also needs the log's files, because a commit is only there until the next checkpoint.
        """
        found = _identify(self.place)
        if found is None:
            raise StorageError(self.place, StorageFault.DELETED)
        if found != self._identity:
            raise StorageError(self.place, StorageFault.REPLACED)
        if with_log and any(_identify(path) != identity for path, identity in self._log_identities.items()):
            raise StorageError(self.place, StorageFault.LOG_LOST)

    def check_disk(self) -> None:
        """Raise StorageError if the disk is read-only or has next to no room, whether or not a write has failed yet."""
        try:
            disk = os.statvfs(self.place)
        except OSError as error:
            raise StorageError(self.place, StorageFault.FAILING, str(error.strerror)) from None
        if disk.f_flag & os.ST_RDONLY:
            raise StorageError(self.place, StorageFault.READ_ONLY)
        reports_its_size = disk.f_blocks > 0
        if reports_its_size and disk.f_bavail * disk.f_frsize < ROOM_BYTES:
            raise StorageError(self.place, StorageFault.FULL)

    def back_up(self, version: str) -> Path:
        """A copy beside the file, with the same permissions. It gets its name only once it is whole."""
        backup = self._path.with_name(f"{self._path.name}.{version}.bak")
        partial = backup.with_suffix(".partial")
        try:
            partial.unlink(missing_ok=True)
            partial.touch(mode=self._path.stat().st_mode & 0o777, exist_ok=False)
            with closing(self.connect()) as source, closing(sqlite3.connect(partial)) as copy:
                source.backup(copy)
            return partial.replace(backup)
        except (OSError, sqlite3.Error) as error:
            if partial.is_file():
                partial.unlink()  # The cause may be a full disk, which this would keep full.
            raise PlacementError(f"database {self.place}: cannot back it up before the upgrade: {error}") from None

    def _open_first(self) -> None:
        target = self._path.resolve()  # SQLite keeps the log beside the file that a link leads to.
        # The log's files outlive the database only if that went while in use. A new database would wipe the log.
        if _identify(f"{target}-wal") and not _identify(self.place):
            raise PlacementError(
                f"database {self.place}: the file was deleted or moved while it was in use; restore it, "
                f"or delete {target.name}-wal and {target.name}-shm too in order to start an empty one"
            )
        anchor = self._connect(create=True)
        try:
            anchor.execute("PRAGMA schema_version").close()  # The first read makes the log's files.
        except BaseException:
            anchor.close()
            raise
        self._anchor = anchor
        self._log_identities = {path: _identify(path) for path in (f"{target}-wal", f"{target}-shm")}
        self._identity = _identify(self.place)

    def _connect(self, *, create: bool) -> sqlite3.Connection:
        uri = f"{self._path.as_uri()}?mode={'rwc' if create else 'rw'}"
        connection = sqlite3.connect(
            uri, uri=True, timeout=LOCK_WAIT_SECONDS, isolation_level=None, check_same_thread=False
        )
        try:
            _use_wal(connection)
            connection.executescript(_SETTINGS)
        except BaseException:
            connection.close()
            raise
        return connection


def result_code(error: BaseException) -> int:
    """SQLite's primary result code, or 0 for an error that has none."""
    return int(getattr(error, "sqlite_errorcode", 0)) & 0xFF


def _identify(path: str) -> _Identity | None:
    """None if the path leads nowhere."""
    try:
        status = os.stat(path)  # noqa: PTH116  Every transaction comes here, and a Path costs more than the call.
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StorageError(path, StorageFault.FAILING, str(error.strerror)) from None
    return _Identity(status.st_dev, status.st_ino)


def _use_wal(connection: sqlite3.Connection) -> None:
    """When two processes switch a new file at once, SQLite fails one of them without waiting out the busy timeout."""
    deadline = time.monotonic() + LOCK_WAIT_SECONDS
    while True:
        try:
            connection.execute("PRAGMA journal_mode = WAL").close()
            return
        except sqlite3.OperationalError as error:
            if result_code(error) != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
