"""Finds the line of a field in JSON text. No parser keeps positions, so this is done only when a problem needs one."""

import json
import re
from bisect import bisect
from collections.abc import Iterator
from typing import NamedTuple

from placement.caching import cached_property
from placement.model.objects import Path

_SPACE = re.compile(r"[ \t\r\n]*")
_SPACE_AND_PUNCTUATION = re.compile(r"[ \t\r\n,:]*")
_DECODER = json.JSONDecoder()


class RepeatedKey(NamedTuple):
    path: Path
    first_line: int
    line: int


class _Entry(NamedTuple):
    """A member of an object or an item of an array, with its offsets in the text."""

    key: str | int
    start: int
    value_start: int


def skip_space(text: str, offset: int) -> int:
    """The first offset from this one that is not white space."""
    return _skip(_SPACE, text, offset)


class JsonLines:
    """A value is named by the offset at which it starts, and must be valid JSON."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._entries_by_key: dict[int, dict[str | int, _Entry]] = {}

    def line_at(self, offset: int) -> int:
        return bisect(self._line_starts, offset) + 1

    def line_of(self, start: int, path: Path) -> int:
        """The line of a field of the value or, where it is missing, of the nearest one above it."""
        found = _Entry("", start, start)
        for step in path:
            entries = self._indexed(found.value_start)
            if step not in entries:
                break
            found = entries[step]
        return self.line_at(found.start)

    def repeated_keys(self, start: int, path: Path = ()) -> Iterator[RepeatedKey]:
        """Every key in the value that its object has had before with another value. Inner objects come first."""
        last_uses: dict[str | int, _Entry] = {}
        own = []
        for entry in self._entries(start):
            before = last_uses.get(entry.key)
            if before is not None and self._value_of(before) != self._value_of(entry):
                own.append(RepeatedKey((*path, entry.key), self.line_at(before.start), self.line_at(entry.start)))
            last_uses[entry.key] = entry
        for entry in last_uses.values():
            yield from self.repeated_keys(entry.value_start, (*path, entry.key))
        yield from own

    def _value_of(self, entry: _Entry) -> object:
        return _DECODER.raw_decode(self._text, entry.value_start)[0]

    def _indexed(self, start: int) -> dict[str | int, _Entry]:
        """Kept, so that a thousand problems in one list cost one pass over it."""
        if start not in self._entries_by_key:
            self._entries_by_key[start] = {entry.key: entry for entry in self._entries(start)}
        return self._entries_by_key[start]

    def _entries(self, start: int) -> list[_Entry]:
        """The entries directly inside a value. A scalar has none."""
        text = self._text
        if text[start] not in "{[":
            return []
        entries: list[_Entry] = []
        offset = skip_space(text, start + 1)
        while text[offset] not in "}]":
            if text[start] == "{":
                key, key_end = _DECODER.raw_decode(text, offset)
                entry = _Entry(key, offset, _skip(_SPACE_AND_PUNCTUATION, text, key_end))
            else:
                entry = _Entry(len(entries), offset, offset)
            entries.append(entry)
            _, value_end = _DECODER.raw_decode(text, entry.value_start)
            offset = _skip(_SPACE_AND_PUNCTUATION, text, value_end)
        return entries

    @cached_property
    def _line_starts(self) -> list[int]:
        """The offset of every line but the first."""
        return [newline.end() for newline in re.finditer("\n", self._text)]


def _skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    skipped = pattern.match(text, offset)
    return skipped.end() if skipped else offset
