"""A local copy of one kind of object on one member, and every change to it."""

import secrets
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

from tests.support.kube import Document, Member, collection, location
from tests.support.programs import eventually
from tests.support.running.background import Repeating


class Change(NamedTuple):
    """All members share one etcd, so `revision` orders changes across the fleet exactly as they happened."""

    revision: int
    before: Any  # None for a new object.
    after: Any  # None for a deleted one.


class Mirror:
    """Lists and then watches the kind of `marker`, an object that exists only so that `catch_up` can write to it.

    `read` turns each document into the value that is kept.
    """

    def __init__(self, member: Member, marker: Document, read: Callable[[Document], Any]) -> None:
        self._member, self._marker, self._read = member, marker, read
        self._path = collection(marker | {"metadata": {}})
        self._lock = threading.Lock()
        self._by_uid: dict[str, Any] = {}
        self._changes: list[Change] = []
        self._revision = 0
        self.thread = Repeating(self._follow, every=0.1)

    def current(self) -> list[Any]:
        with self._lock:
            return list(self._by_uid.values())

    def snapshot(self) -> tuple[list[Any], int]:
        """The current values, and the position from which `changes` continues them."""
        with self._lock:
            return list(self._by_uid.values()), len(self._changes)

    def changes(self, position: int) -> list[Change]:
        with self._lock:
            return self._changes[position:]

    def catch_up(self) -> None:
        """Wait until every earlier write has arrived: a watch keeps order, so one more write shows that."""
        note = {"metadata": {"annotations": {"written": secrets.token_hex(4)}}}
        written = _revision(self._member.request("PATCH", location(self._marker), note))
        eventually(lambda: self._revision >= written, every=0.01)

    def _follow(self) -> None:
        if not self._revision:
            self._list()
        for event in self._member.watch(self._path, str(self._revision)):
            if event["type"] == "ERROR":  # The server has restarted, and no longer has our revision.
                self._list()
                return
            document = event["object"]
            value = None if event["type"] == "DELETED" else self._read(document)
            self._store({document["metadata"]["uid"]: value}, _revision(document))

    def _list(self) -> None:
        listed = self._member.request("GET", self._path)
        found = {document["metadata"]["uid"]: self._read(document) for document in listed["items"]}
        self._store(dict.fromkeys(self._by_uid) | found, _revision(listed))

    def _store(self, values: dict[str, Any], revision: int) -> None:
        with self._lock:
            for uid, after in values.items():
                before = self._by_uid.pop(uid, None)
                if after is not None:
                    self._by_uid[uid] = after
                if after != before:
                    self._changes.append(Change(revision, before, after))
            self._revision = revision


def _revision(document: Document) -> int:
    return int(document["metadata"]["resourceVersion"])
