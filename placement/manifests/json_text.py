"""Reads JSON quickly. Lines are worked out only when a problem needs one."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import orjson

from placement.manifests.document import Document, Origin
from placement.manifests.limits import MAX_DEPTH, TOO_DEEP
from placement.model.errors import InputError, Problem
from placement.model.objects import Path, format_path

_ORJSON_DEPTH = 254
_SPACE = re.compile(r"[ \t\n]*")
_SEPARATOR = re.compile(r"[ \t\n,:]*")
_ESCAPED_COLON = re.compile(r"\\u003[aA]").search
_decode_at = json.JSONDecoder().raw_decode


class JsonSyntaxError(InputError):
    """The text is not JSON, though it may be YAML."""


def parse_json(text: str, file: str, problems: list[Problem]) -> list[Document]:
    """One value, or several in a row as `jq` prints them."""
    outline = _Outline(text)
    documents = []
    for start, part, value in _values(text, file):
        origin = Origin(file, partial(outline.line_of, start), is_yaml=False)
        document = Document(value, origin)
        if (rewritten := _rewritten(value)) is None:
            raise InputError([document.problem(TOO_DEEP)])
        # A repeated key is dropped with its colon, so equal counts rule one out without a walk.
        if rewritten.count(b":") != part.count(":") or _ESCAPED_COLON(part):
            for path, first, again in outline.repeated_keys(start):
                problems.append(Problem(f"is given twice, first on line {first}", format_path(path), f"{file}:{again}"))
        documents.append(document)
    return documents


def _values(text: str, file: str) -> list[tuple[int, str, Any]]:
    """Each value with its offset and its text."""
    start = _skip(_SPACE, text, 0)
    try:
        return [(start, text, orjson.loads(text))]
    except orjson.JSONDecodeError:
        found = []
    try:
        while start < len(text):
            end = _decode_at(text, start)[1]
            found.append((start, text[start:end], orjson.loads(text[start:end])))
            start = _skip(_SPACE, text, end)
    except RecursionError:
        raise InputError([Problem(TOO_DEEP, place=file)]) from None
    except json.JSONDecodeError as error:
        line = error.lineno + (text.count("\n", 0, start) if isinstance(error, orjson.JSONDecodeError) else 0)
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        message = f"not valid JSON: {cause[0].lower()}{cause[1:]} at column {error.colno}"
        raise JsonSyntaxError([Problem(message, place=f"{file}:{line}")]) from None
    except ValueError:
        raise InputError([Problem("holds a number with too many digits", place=file)]) from None
    return found


def _rewritten(value: Any) -> bytes | None:
    """The value as JSON again, or None if it is too deep. orjson has a limit of its own, which padding lowers."""
    for _ in range(_ORJSON_DEPTH - MAX_DEPTH):
        value = [value]
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        return None


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    found = pattern.match(text, offset)
    return found.end() if found else offset


class _Outline:
    """Finds fields in valid JSON text."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._indexed: dict[int, dict[str | int, tuple[int, int]]] = {}

    def line_of(self, offset: int, path: Path) -> int:
        named_at = offset
        for step in path:
            if offset not in self._indexed:
                self._indexed[offset] = {key: (at, value_at) for key, at, value_at in self._entries(offset)}
            if step not in self._indexed[offset]:
                break
            named_at, offset = self._indexed[offset][step]
        return self._line(named_at)

    def repeated_keys(self, offset: int, path: Path = ()) -> Iterator[tuple[Path, int, int]]:
        """Each key that repeats, with the lines of its first use and of this one."""
        first: dict[str | int, int] = {}
        for key, at, value_at in self._entries(offset):
            if first.setdefault(key, at) != at:
                yield (*path, key), self._line(first[key]), self._line(at)
            yield from self.repeated_keys(value_at, (*path, key))

    def _entries(self, offset: int) -> Iterator[tuple[str | int, int, int]]:
        """The key or index of each entry, where the entry starts, and where its value does."""
        text = self._text
        if text[offset] not in "{[":
            return
        at, index = _skip(_SEPARATOR, text, offset + 1), 0
        while text[at] not in "}]":
            key, key_end = _decode_at(text, at) if text[offset] == "{" else (index, at)
            value_at = _skip(_SEPARATOR, text, key_end)
            yield key, at, value_at
            at, index = _skip(_SEPARATOR, text, _decode_at(text, value_at)[1]), index + 1

    @cached_property
    def _line_starts(self) -> list[int]:
        return [found.end() for found in re.finditer("\n", self._text)]

    def _line(self, offset: int) -> int:
        return bisect(self._line_starts, offset) + 1
