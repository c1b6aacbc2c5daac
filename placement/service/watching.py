"""Selects objects for lists and watches, and reads the changes after a revision."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import orjson

from placement.model.errors import ExpiredError, InputError
from placement.model.meta import Key
from placement.model.selectors import LabelSelector
from placement.store import log, tokens
from placement.store.db.database import Store

BATCH = 200

_FIELD_TEST = re.compile(r"\s*metadata\.(name|namespace)\s*(==|=|!=)\s*([^\s=\x00]*)\s*").fullmatch


class FieldTest(NamedTuple):
    """Holds where this part of an object's key equals the value or, with `equal` false, where it does not."""

    part: str
    equal: bool
    value: str


def parse_field_selector(text: str) -> tuple[FieldTest, ...]:
    tests = []
    for clause in filter(str.strip, text.split(",")):
        found = _FIELD_TEST(clause)
        if not found:
            raise InputError(
                f"field selector: cannot use {clause[:80]!r}; test metadata.name or metadata.namespace with = or !="
            )
        tests.append(FieldTest(found[1], found[2] != "!=", found[3]))
    return tuple(tests)


@dataclass(frozen=True, slots=True)
class Selection:
    """The objects that a list or a watch is about."""

    kind: str
    fields: tuple[FieldTest, ...] = ()
    labels: LabelSelector | None = None

    def fixed(self, part: str) -> str | None:
        """The one value that `name` or `namespace` can have, if there is one."""
        return next((test.value for test in self.fields if test.part == part and test.equal), None)

    def admits(self, key: Key) -> bool:
        return all((getattr(key, test.part) == test.value) == test.equal for test in self.fields)


def labels_of(document: str) -> Mapping[str, str]:
    labels: Mapping[str, str] = orjson.loads(document)["metadata"].get("labels", {})
    return labels


class Change:
    """One entry of the log. Watchers share it, so its labels are parsed at most once."""

    def __init__(self, event: log.Event) -> None:
        self._event = event
        self.revision = event.revision
        self.document = event.document

    @cached_property
    def _labels(self) -> Mapping[str, str]:
        return labels_of(self.document)

    def type_for(self, selection: Selection) -> str | None:
        """What a watcher sees. To it, an object whose labels start or stop matching is added or deleted."""
        event = self._event
        if event.kind != selection.kind or not selection.admits(event.key):
            return None
        if selection.labels is None:
            return event.event
        matches = selection.labels.matches(self._labels)
        relabelled = event.event == "MODIFIED" and event.old_labels is not None
        if relabelled and selection.labels.matches(event.old_labels or {}) != matches:
            return "ADDED" if matches else "DELETED"
        return event.event if matches else None


@dataclass(frozen=True, slots=True)
class Batch:
    """All changes from some revision up to `through`, and the digests of the tokens that were valid after them."""

    changes: Sequence[Change]
    through: int
    valid_tokens: frozenset[str]


def changes(store: Store, after: int, selection: Selection | None = None) -> Batch:
    """The next changes, or at least those that may concern the selection. Raises ExpiredError where some are lost."""
    kind, namespace = (selection.kind, selection.fixed("namespace")) if selection else (None, None)
    with store.read() as tx:
        require_reached(after, tx.revision)
        events = log.since(tx, after, limit=BATCH, kind=kind, namespace=namespace)
        through = events[-1].revision if len(events) == BATCH else tx.revision
        return Batch([Change(event) for event in events], through, tokens.valid_digests(tx))


def wait_for_changes(store: Store, after: int, seconds: float) -> Batch:
    """As `changes`, but waits up to this long for there to be one."""
    store.wait(after, seconds)
    return changes(store, after)


def latest_revision(store: Store) -> int:
    with store.read() as tx:
        return tx.revision


def require_logged(store: Store, revision: int) -> None:
    """Raise ExpiredError unless the log holds every change after this revision."""
    with store.read() as tx:
        log.since(tx, revision, limit=1, documents=False)


def require_reached(revision: int, latest: int) -> None:
    """A client is ahead of the database after a restore from backup. Only a new list puts it right."""
    if revision > latest:
        raise ExpiredError(f"resourceVersion {revision} is ahead of the latest, {latest}; list again")
