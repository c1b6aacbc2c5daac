"""Reads the events of a watch, and keeps what they changed until someone takes it."""

import threading
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, TypeVar

import msgspec

from placement.kube.faults import ReadError, expecting, status_fault
from placement.kube.lists import Kind, key_of
from placement.kube.throttling import bounded_pause

T = TypeVar("T")


class Event(NamedTuple, Generic[T]):
    """One step in the history of a kind. A bookmark has only a version, and an empty key."""

    version: str
    key: str = ""
    kept: T | None = None
    deleted: bool = False


@dataclass(slots=True)
class Changes(Generic[T]):
    """What happened to the objects of one kind. Each object comes once, however often it changed."""

    items: dict[str, T | None] = field(default_factory=dict)
    """None stands for one that is gone."""
    whole: bool = False
    """They come from a list, so whatever is not among them is gone too."""
    departed: dict[str, T] = field(default_factory=dict)
    """The last state of those that were seen to be deleted."""


class Mailbox(Generic[T]):
    """Hands changes from the loop's thread to their reader's."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._changes: Changes[T] | None = None

    def replace(self, items: dict[str, T]) -> None:
        with self._lock:
            departed = self._changes.departed if self._changes else {}
            self._changes = Changes(dict(items), whole=True, departed=departed)

    def add(self, event: Event[T]) -> None:
        with self._lock:
            changes = self._changes = self._changes or Changes()
            if not event.deleted:
                changes.items[event.key] = event.kept
                return
            changes.items[event.key] = None
            if event.kept is not None:
                changes.departed[event.key] = event.kept

    @property
    def has_changes(self) -> bool:
        return self._changes is not None

    def take(self) -> Changes[T] | None:
        if self._changes is None:  # Most are empty, and thousands are looked at every second.
            return None
        with self._lock:
            changes, self._changes = self._changes, None
        return changes


class _Line(msgspec.Struct):
    type: str
    object: msgspec.Raw


_LINE = msgspec.json.Decoder(_Line)


def read_event(kind: Kind[T], text: bytes) -> Event[T]:
    """Raises ReadError for an ERROR event, which is how a server refuses a watch that it has answered with 200."""
    with expecting("an event"):
        line = _LINE.decode(text)
        if line.type == "ERROR":
            raise _error(line.object)
        document = kind.shape.decode(line.object)
        version = str(document["metadata"]["resourceVersion"])
        if line.type == "BOOKMARK":
            return Event(version)
        return Event(version, key_of(document), kind.keep(document), deleted=line.type == "DELETED")


def _error(text: msgspec.Raw) -> ReadError:
    status = msgspec.json.decode(text)
    pause = (status.get("details") or {}).get("retryAfterSeconds") or 0
    return status_fault(int(status["code"]), bounded_pause(pause))
