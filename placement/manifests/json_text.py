"""Reads JSON text into documents.

orjson builds each value, and refuses what JSON does not allow: NaN, 1e999 and half of a surrogate pair. It cannot say
where a value ends or which keys repeat, so where either matters the standard library's parser goes over the text too.
"""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import orjson

from placement.manifests.document import Document, Origin, Parsed
from placement.manifests.json_lines import JsonLines, skip_space
from placement.manifests.limits import MAX_DEPTH, TOO_DEEP
from placement.manifests.repeats import Contested, Repeat, repeat_at
from placement.model.errors import InputError, Problem
from placement.model.objects import Path
from placement.syntax_hints import json_mistake

_CONTAINERS = frozenset({dict, list})
_LEVELS_THAT_ORJSON_WRITES = 255


class JsonSyntaxError(InputError):
    """The text is not JSON, though it may be YAML."""


class _Found(NamedTuple):
    """One of the values of a text."""

    value: Any
    start: int
    has_repeated_key: bool = False


def parse_json(text: str, file: str) -> Parsed:
    """One value, or several in a row as `jq` prints them. A fault that ends the reading raises InputError."""
    lines = JsonLines(text)
    documents = []
    for value, start, has_repeated_key in _as_one_plain_value(text) or _scanned_values(text, file, lines):
        marked, repeats = value, []
        for path, first_line, line in lines.repeated_keys(start) if has_repeated_key else ():
            repeats.append(repeat_at(path, file, first_line, line))
            marked = _with_repeat(marked, path, repeats[-1])
        documents.append(Document(marked, Origin(file, partial(lines.line_of, start), is_yaml=False, repeats=repeats)))
    return Parsed(documents, [])


def _as_one_plain_value(text: str) -> list[_Found]:
    """Empty unless the text is one valid value, not too deep and with no repeated key. Most need no second parser."""
    try:
        value = orjson.loads(text)
        written_back = orjson.dumps(_buried(value))
    except (orjson.JSONDecodeError, orjson.JSONEncodeError):
        return []
    # A repeated key is dropped with its colon. Only a colon that was written as an escape could make up for that.
    has_escaped_colon = "\\" in text and ("\\u003a" in text or "\\u003A" in text)
    if has_escaped_colon or written_back.count(b":") != text.count(":"):
        return []
    return [_Found(value, skip_space(text, 0))]


def _buried(value: Any) -> Any:
    """The value inside so many lists that orjson refuses to write it if it comes near our own limit on nesting."""
    for _ in range(_LEVELS_THAT_ORJSON_WRITES - MAX_DEPTH + 1):
        value = [value]
    return value


def _scanned_values(text: str, file: str, lines: JsonLines) -> Iterator[_Found]:
    scanner = _Scanner()
    start = skip_space(text, 0)
    while start < len(text):
        try:
            end, has_repeated_key = scanner.scan(text, start)
            value = orjson.loads(text[start:end])
        except (ValueError, RecursionError) as error:
            raise _refusal(error, file, lines.line_at(start)) from None
        if type(value) in _CONTAINERS and _is_deeper_than(value, MAX_DEPTH):
            raise InputError([Problem(TOO_DEEP, place=f"{file}:{lines.line_at(start)}")])
        yield _Found(value, start, has_repeated_key)
        start = skip_space(text, end)


def _with_repeat(value: Any, path: Path, repeat: Repeat) -> Any:
    """The value, in which the object that has the key at this path knows that it was repeated."""
    step, rest = path[0], path[1:]
    if rest:
        value[step] = _with_repeat(value[step], rest, repeat)
        return value
    contested = value if isinstance(value, Contested) else Contested(value, {})
    contested.repeats[str(step)] = repeat
    return contested


class _Scanner:
    """Passes over a value without keeping any of it."""

    def __init__(self) -> None:
        self._decoder = json.JSONDecoder(object_pairs_hook=self._look_at_object)
        self._has_repeated_key = False

    def scan(self, text: str, start: int) -> tuple[int, bool]:
        """Where the value that starts here ends, and whether any object in it has a key twice."""
        self._has_repeated_key = False
        _, end = self._decoder.raw_decode(text, start)
        return end, self._has_repeated_key

    def _look_at_object(self, pairs: list[tuple[str, Any]]) -> None:
        if len(pairs) > 1 and len(dict(pairs)) < len(pairs):
            self._has_repeated_key = True


def _is_deeper_than(container: Any, levels: int) -> bool:
    """Whether a mapping or a list has more than this many levels of them, itself included."""
    if levels == 0:
        return True
    for child in container.values() if type(container) is dict else container:
        # This visits every value of a file. With `any` and `isinstance` it takes three times as long.
        if type(child) in _CONTAINERS and _is_deeper_than(child, levels - 1):
            return True
    return False


def _refusal(error: Exception, file: str, first_line: int) -> InputError:
    """What to say of a parser's error in the value that starts on `first_line`. It never quotes the text."""
    if isinstance(error, RecursionError):
        return InputError([Problem(TOO_DEEP, place=f"{file}:{first_line}")])
    if not isinstance(error, json.JSONDecodeError):
        return InputError([Problem("holds a number with too many digits", place=f"{file}:{first_line}")])
    line = error.lineno
    if isinstance(error, orjson.JSONDecodeError):  # It was shown only this value, and counts from there.
        line += first_line - 1
    cause = error.msg.removesuffix(" at").removesuffix(" starting")
    message = f"not valid JSON: {cause[0].lower()}{cause[1:]} at column {error.colno}"
    mistake = json_mistake(error.doc, error.pos)
    if mistake:
        message = f"not valid JSON: {mistake}"
    return JsonSyntaxError([Problem(message, place=f"{file}:{line}")])
