"""Selects objects for lists and watches, and reads the changes after a revision."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import orjson

from placement.caching import cached_property
from placement.model.errors import ExpiredError, InputError
from placement.model.meta import Key
from placement.model.selectors import LabelSelector
from placement.store import log, tokens
from placement.store.db.database import Store

BATCH = 200
"""The most changes that are read at once."""

_FIELD_TEST = re.compile(r"\s*metadata\.(name|namespace)\s*(==|=|!=)\s*([^\s=\x00]*)\s*").fullmatch


class FieldTest(NamedTuple):
    """Holds where this part of an object's key equals the value or, with `equal` false, where it does not."""

    part: str
    equal: bool
    value: str


def parse_field_selector(text: str) -> tuple[FieldTest, ...]:
    """Read a `fieldSelector`, such as `metadata.name=web,metadata.namespace!=test`."""
    tests = []
    for clause in filter(str.strip, text.split(",")):
        found = _FIELD_TEST(clause)
        if not found:
            raise InputError(
                f"field selector: cannot use {clause[:80]!r}; test metadata.name or metadata.namespace with = or !="
            )
        part, operator, value = found.groups()
        tests.append(FieldTest(part, equal=operator != "!=", value=value))
    return tuple(tests)


@dataclass(frozen=True, slots=True)
class ObjectFilter:
    """The objects that a list or a watch is about."""

    kind: str
    fields: tuple[FieldTest, ...] = ()
    labels: LabelSelector | None = None

    def fixed(self, part: str) -> str | None:
        """The one value that `name` or `namespace` can have, if there is one."""
        return next((test.value for test in self.fields if test.part == part and test.equal), None)

    def admits(self, key: Key) -> bool:
        """Whether the key passes every field test."""
        return all((getattr(key, test.part) == test.value) == test.equal for test in self.fields)


def labels_of(document: str) -> Mapping[str, str]:
    labels: Mapping[str, str] = orjson.loads(document)["metadata"].get("labels", {})
    return labels


class LoggedChange:
    """One entry of the log. Watchers share it, so its labels are parsed at most once."""

    def __init__(self, event: log.Event) -> None:
        self._event = event
        self.revision = event.revision
        self.document = event.document

    @cached_property
    def _labels(self) -> Mapping[str, str]:
        return labels_of(self.document)

    def type_for(self, wanted: ObjectFilter) -> str | None:
        """What a watcher sees. To it, an object whose labels start or stop matching is added or deleted."""
        event = self._event
        if event.kind != wanted.kind or not wanted.admits(event.key):
            return None
        if wanted.labels is None:
            return event.event
        matches = wanted.labels.matches(self._labels)
        relabelled = event.event == "MODIFIED" and event.old_labels is not None
        matched_before = wanted.labels.matches(event.old_labels or {}) if relabelled else matches
        if matched_before != matches:
            return "ADDED" if matches else "DELETED"
        return event.event if matches else None


@dataclass(frozen=True, slots=True)
class LogBatch:
    """All changes from some revision up to `through`, and the digests of the tokens that were valid after them."""

    changes: Sequence[LoggedChange]
    through: int
    valid_tokens: frozenset[str]


def changes(store: Store, after: int, wanted: ObjectFilter | None = None) -> LogBatch:
    """The next changes, or at least those that may pass the filter. Raises ExpiredError where some are lost."""
    kind, namespace = (wanted.kind, wanted.fixed("namespace")) if wanted else (None, None)
    with store.read() as tx:
        require_reached(after, tx.revision)
        events = log.since(tx, after, limit=BATCH, kind=kind, namespace=namespace)
        more_may_follow = len(events) == BATCH
        through = events[-1].revision if more_may_follow else tx.revision
        return LogBatch([LoggedChange(event) for event in events], through, tokens.valid_digests(tx))


def wait_for_changes(store: Store, after: int, seconds: float) -> LogBatch:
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
