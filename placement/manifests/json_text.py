"""Reads JSON text into documents.

Two parsers each do what the other cannot. The standard library's finds where a value ends, and shows the keys that
repeat. orjson builds the value, and refuses what the other lets through: NaN, 1e999 and half of a surrogate pair.
"""

import json
from functools import partial
from typing import Any

import orjson

from placement.manifests.document import Document, Origin, Parsed
from placement.manifests.json_lines import JsonLines, skip_space
from placement.manifests.limits import MAX_DEPTH, TOO_DEEP
from placement.manifests.repeats import Contested, Repeat, repeat_at
from placement.model.errors import InputError, Problem
from placement.model.objects import Path
from placement.syntax_hints import json_mistake

_CONTAINERS = frozenset({dict, list})


class JsonSyntaxError(InputError):
    """The text is not JSON, though it may be YAML."""


def parse_json(text: str, file: str) -> Parsed:
    """One value, or several in a row as `jq` prints them. A fault that ends the reading raises InputError."""
    lines = JsonLines(text)
    scanner = _Scanner()
    documents = []
    start = skip_space(text, 0)
    while start < len(text):
        try:
            end, has_repeated_key = scanner.scan(text, start)
            value = orjson.loads(text[start:end])
        except (ValueError, RecursionError) as error:
            raise _refusal(error, file, lines.line_at(start)) from None
        if type(value) in _CONTAINERS and _is_deeper_than(value, MAX_DEPTH):
            raise InputError([Problem(TOO_DEEP, place=f"{file}:{lines.line_at(start)}")])
        repeats = []
        for path, first_line, line in lines.repeated_keys(start) if has_repeated_key else ():
            repeats.append(repeat_at(path, file, first_line, line))
            value = _with_repeat(value, path, repeats[-1])
        documents.append(Document(value, Origin(file, partial(lines.line_of, start), is_yaml=False, repeats=repeats)))
        start = skip_space(text, end)
    return Parsed(documents, [])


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
