"""The outages in which the database's server or file is there, and still cannot keep a write."""

from enum import StrEnum

from placement.model.errors import UnavailableError


class StorageFault(StrEnum):
    """Each value is fit to show to anyone, as `/readyz` does: it names no path, host or user."""

    FULL = "the database's disk is full"
    FAILING = "the database's disk refuses writes; it may be failing, or over a quota or a limit on file size"
    READ_ONLY = "the database is read-only"
    DELETED = "the database's file was deleted while in use; restore it, and then restart this process"
    REPLACED = "the database's file was replaced while in use; check that it is the right one, and restart this process"
    LOG_LOST = "the database's -wal or -shm file was deleted or replaced while in use; restart this process"


class StorageError(UnavailableError):
    """`detail` is what the driver said, if anything."""

    def __init__(self, place: str, fault: StorageFault, detail: str = "") -> None:
        message = f"database {place} is unavailable: {fault}"
        super().__init__(f"{message} ({detail})" if detail else message)
        self.fault = fault
