"""Looks things up in a manifest by the dotted paths of a kind's description."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from placement.model.objects import InvalidObjectError, Path
from placement.propagation.templates import as_typed

ITEM, KEY, EVERY = "item", "key", "*"
PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
_STEP = re.compile(r"[\w-]+(?:/[\w-]+)?").fullmatch  # A label's key may have a slash.
_FALSE = ("", "false", "no", "n", "off")

Condition = str | Mapping[str, Sequence[str]]
"""A path whose field is set and not false, or paths that each have one of the listed values."""


class Found(NamedTuple):
    """A place in a manifest, and what is there or None."""

    path: Path
    value: Any

    def fault(self, message: str) -> InvalidObjectError:
        return InvalidObjectError([(self.path, message)])


def check_path(text: str) -> str:
    steps = text.removeprefix(".").split(".")
    if not all(_STEP(step) for step in steps):
        raise ValueError(f"{text[:80]!r} is not a path; write it like spec.template or spec.groups.0.replicas")
    return text


@dataclass(frozen=True, slots=True)
class Scope:
    """A manifest, and the part of it that a path beginning with `item` starts from."""

    manifest: Mapping[str, Any]
    item: Found | None = None

    def find(self, path: str) -> Found:
        steps = path.removeprefix(".").split(".")
        if self.item is not None and steps[0] == ITEM:
            return _follow(self.item, steps[1:])
        if self.item is not None and steps == [KEY]:
            return Found(self.item.path, self.item.path[-1])
        return _follow(Found((), self.manifest), steps)

    def first(self, paths: Sequence[str]) -> Found:
        """The first of the fields that is there. If none is, the place of the first."""
        candidates = [self.find(path) for path in paths]
        return next((found for found in candidates if found.value is not None), candidates[0])

    def at(self, path: str) -> list["Scope"]:
        """The scope of the mapping at the path, if there is one."""
        found = self.find(path)
        return [] if found.value is None else [self._inside(found)]

    def each(self, path: str) -> list["Scope"]:
        """A scope for each entry of the list or mapping at the path. A `*` in the path stands for every entry there."""
        outer, has_more, inner = path.partition(f".{EVERY}.")
        scopes = [self._inside(entry) for entry in _entries(self.find(outer))]
        if not has_more:
            return scopes
        return [nested for scope in scopes for nested in scope.each(f"{ITEM}.{inner}")]

    def holds(self, condition: Condition) -> bool:
        if isinstance(condition, str):
            value = self.find(condition).value
            return bool(value) and not (isinstance(value, str) and value.lower() in _FALSE)
        return all(as_typed(self.find(path).value) in allowed for path, allowed in condition.items())

    def text(self, pattern: str) -> str | None:
        """The pattern with each `{path}` filled in, or None if one of those fields is missing."""
        fields = {path: self.find(path) for path in PLACEHOLDER.findall(pattern)}
        for found in fields.values():
            if isinstance(found.value, dict | list):
                raise found.fault("must be text")
        if any(found.value is None for found in fields.values()):
            return None
        return PLACEHOLDER.sub(lambda placeholder: as_typed(fields[placeholder[1]].value), pattern)

    def _inside(self, found: Found) -> "Scope":
        if not isinstance(found.value, dict):
            raise found.fault("must be a mapping")
        return replace(self, item=found)


def _follow(start: Found, steps: Sequence[str]) -> Found:
    """A key may itself hold dots, as those of Spark's and Flink's configuration do."""
    if not steps:
        return start
    path, value = start
    if isinstance(value, list) and steps[0].isdecimal():
        index = int(steps[0])
        return _follow(Found((*path, index), value[index] if index < len(value) else None), steps[1:])
    if isinstance(value, dict):
        for length in range(len(steps), 0, -1):
            key = ".".join(steps[:length])
            if key in value:
                return _follow(Found((*path, key), value[key]), steps[length:])
    return Found((*path, *steps), None)


def _entries(found: Found) -> Iterator[Found]:
    path, value = found
    if isinstance(value, list):
        yield from (Found((*path, index), item) for index, item in enumerate(value))
    elif isinstance(value, dict):
        # In order of key, so that a tool which sorts a manifest's keys does not change its binding.
        yield from (Found((*path, key), value[key]) for key in sorted(value) if value[key] is not None)
    elif value is not None:
        raise found.fault("must be a list or a mapping")
