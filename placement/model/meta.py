"""What all objects have in common: metadata, conditions and a key."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from placement.model.base import (
    MAX_TEXT,
    MAX_WORD,
    AnyText,
    Flag,
    FreeForm,
    Int64,
    Labels,
    Model,
    Name,
    RequiredWord,
    Text,
    Time,
    Word,
    check_label_key,
    storable,
)

UNREADABLE = "Unreadable"
"""The condition of an object that stands in for a stored row which cannot be decoded."""


def _check_annotation_key(key: str) -> str:
    """Unlike a label's key, it may have capitals in its prefix."""
    check_label_key(key.lower())
    return key


AnnotationKey = Annotated[str, AfterValidator(_check_annotation_key)]


class Key(NamedTuple):
    """Names an object of one kind. The namespace is empty for a cluster-scoped one."""

    namespace: str
    name: str

    def __str__(self) -> str:
        return f"{self.namespace}/{self.name}" if self.namespace else self.name


class OwnerReference(Model):
    """The object that this one belongs to."""

    api_version: Word
    kind: Word
    name: Word
    uid: Word
    controller: Flag | None = None
    block_owner_deletion: Flag | None = None


class ObjectMeta(Model):
    """Standard Kubernetes metadata."""

    name: Name
    generate_name: Word = ""
    namespace: Word = ""
    self_link: Text = ""
    uid: Word = ""
    resource_version: Word = ""
    generation: Int64 = 0
    creation_timestamp: Time | None = None
    deletion_timestamp: Time | None = None
    deletion_grace_period_seconds: Int64 | None = None
    labels: Labels = Field(default_factory=dict)
    annotations: dict[AnnotationKey, AnyText] = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[Word, ...] = ()
    managed_fields: tuple[FreeForm, ...] = ()


class Condition(Model):
    """One aspect of an object's state."""

    type: RequiredWord
    status: Literal["True", "False", "Unknown"]
    observed_generation: Int64 = 0
    last_transition_time: Time | None = None
    reason: Word = ""
    message: Text = ""


def find_condition(conditions: Iterable[Condition], kind: str) -> Condition | None:
    for condition in conditions:
        if condition.type == kind:
            return condition
    return None


def with_condition(
    conditions: tuple[Condition, ...],
    kind: str,
    holds: bool,
    reason: str,
    message: str,
    now: datetime,
    generation: int = 0,
) -> tuple[Condition, ...]:
    """Set one condition. Its transition time moves only when its status does."""
    old, status = find_condition(conditions, kind), str(holds)
    since = now.replace(microsecond=0)
    if old and old.status == status and old.last_transition_time:
        since = old.last_transition_time
    new = _condition(kind, status, since, reason, message, generation)
    if old is None:
        return (*conditions, new)
    return tuple(new if each is old else each for each in conditions)


@lru_cache(maxsize=256)  # The bindings of one batch mostly get the same condition.
def _condition(kind: str, status: str, since: datetime, reason: str, message: str, generation: int) -> Condition:
    fields: dict[str, object] = {
        "type": kind,
        "status": status,
        "lastTransitionTime": since,
        "reason": storable(reason)[:MAX_WORD],
        "message": storable(message)[:MAX_TEXT],
    }
    if generation:
        fields["observedGeneration"] = generation
    return Condition.model_validate(fields)


def without_condition(conditions: tuple[Condition, ...], kind: str) -> tuple[Condition, ...]:
    return tuple(condition for condition in conditions if condition.type != kind)


def require_unique(names: Iterable[str], what: str) -> None:
    """For validators: raise ValueError at the first name that repeats."""
    seen = set()
    for name in names:
        if name in seen:
            raise ValueError(f"{what} {name!r} is listed twice")
        seen.add(name)
