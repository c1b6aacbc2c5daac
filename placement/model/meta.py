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
    """The owner's API version."""
    kind: Word
    """The owner's kind."""
    name: Word
    """The owner's name."""
    uid: Word
    """The owner's UID."""
    controller: Flag | None = None
    """Whether the owner manages this object."""
    block_owner_deletion: Flag | None = None
    """Kept and not used."""


class ObjectMeta(Model):
    """Standard Kubernetes metadata."""

    name: Name
    """Unique among the objects of its kind in its namespace."""
    generate_name: Word = ""
    """On creation with no name, the start of a random one."""
    namespace: Word = ""
    """Empty for a cluster-scoped object."""
    self_link: Text = ""
    """Kept and not used."""
    uid: Word = ""
    """Set on creation. It tells the object from an earlier one of its name."""
    resource_version: Word = ""
    """The revision of its last write. A write that gives another is refused."""
    generation: Int64 = 0
    """Rises with each edit of the spec."""
    creation_timestamp: Time | None = None
    """When it was created."""
    deletion_timestamp: Time | None = None
    """A cluster that has one takes no work. A deletion itself takes effect at once."""
    deletion_grace_period_seconds: Int64 | None = None
    """Kept and not used."""
    labels: Labels = Field(default_factory=dict)
    """Keys and values that selectors test."""
    annotations: dict[AnnotationKey, AnyText] = Field(default_factory=dict)
    """Further text, by key."""
    owner_references: tuple[OwnerReference, ...] = ()
    """Kept and not used: nothing is deleted with its owner."""
    finalizers: tuple[Word, ...] = ()
    """Kept, and not waited for."""
    managed_fields: tuple[FreeForm, ...] = ()
    """Who set which field with a server-side apply."""


class Condition(Model):
    """One aspect of an object's state."""

    type: RequiredWord
    """What it is about, such as `Ready` or `Scheduled`."""
    status: Literal["True", "False", "Unknown"]
    """Whether that holds."""
    observed_generation: Int64 = 0
    """The generation of the object that it was worked out for."""
    last_transition_time: Time | None = None
    """When the status last changed."""
    reason: Word = ""
    """The cause in one word, for programs."""
    message: Text = ""
    """The cause in words, for people."""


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
