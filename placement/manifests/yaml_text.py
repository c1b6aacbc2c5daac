"""Builds documents from a YAML parser's events, within the limits and without guessing what a scalar means.

A scalar becomes a number or a boolean only if writing that back gives the same text, so nothing typed is lost.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, NoReturn

import yaml

from placement.manifests.document import Document, Origin, Unquoted
from placement.manifests.limits import CHARACTERS_A_VALUE, MAX_DEPTH, TOO_DEEP
from placement.model.errors import InputError, Problem
from placement.model.objects import Path, format_path

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CONSTANTS = {"true": True, "false": False, "": None, "~": None, "null": None, "Null": None, "NULL": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}").fullmatch
_DECIMAL = re.compile(r"-?[0-9]{1,16}\.[0-9]{1,16}").fullmatch
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", *(_STANDARD + name for name in ("str", "binary", "timestamp"))}
_KNOWN_TAGS = {None, *_TEXT_TAGS, *(_STANDARD + name for name in ("int", "float", "bool", "null", "map", "seq"))}
_TEMPLATE = "looks like a template; render it first, as with `helm template`"
_SPECIAL_SPACE = "has a no-break or other special space where YAML needs a plain one"
_BROKEN_ENTRY = re.compile(r"(?:[\w./-]+:|-)[\xa0\u2000-\u200a\u202f\u3000]").match
_UNPRINTABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x84\x86-\x9f\ufffe\uffff]").search

_Lines = dict[int, dict[str | int, int]]
"""By the id of each mapping or list, the line of each of its entries."""


class _Node(NamedTuple):
    value: Any
    size: int = 1
    height: int = 0
    text: str | None = None
    """What a scalar says as a key."""


@dataclass(slots=True)
class _Open:
    """A mapping or list whose end has not come yet."""

    value: Any
    anchor: str | None
    line: int
    lines: dict[str | int, int] = field(default_factory=dict)
    size: int = 1
    height: int = 0
    key: str | None = None
    merging: bool = False
    merged: list[dict[str, Any]] = field(default_factory=list)


def parse_yaml(text: str, file: str, problems: list[Problem], max_aliased: int) -> Iterator[Document]:
    """Yield each document that is not empty. A fault that ends the reading raises InputError."""
    builder = _Builder(file, problems, max_aliased)
    try:
        for event in yaml.parse(text, _LOADER):
            if document := builder.take(event):
                yield document
    except yaml.YAMLError as error:
        raise InputError([_syntax_problem(error, text, file)]) from None


class _Builder:
    def __init__(self, file: str, problems: list[Problem], max_aliased: int) -> None:
        self._file, self._problems, self._max_aliased = file, problems, max_aliased
        self._aliased = 0
        self._open: list[_Open] = []
        self._anchors: dict[str, _Node] = {}
        self._lines: _Lines = {}

    def take(self, event: Any) -> Document | None:
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            self._check_tag(event.tag, line)
            if not event.style and _BROKEN_ENTRY(event.value) and not self._follows_key(line):
                self._refuse(_SPECIAL_SPACE, line)
            node = _Node(_scalar(event), 1 + len(event.value) // CHARACTERS_A_VALUE, 0, event.value)
            return self._add(node, event.anchor, line)
        if isinstance(event, yaml.CollectionStartEvent):
            self._check_tag(event.tag, line)
            if len(self._open) >= MAX_DEPTH:
                self._refuse(TOO_DEEP, line)
            self._open.append(_Open({} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor, line))
        elif isinstance(event, yaml.CollectionEndEvent):
            return self._close(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            return self._add(self._alias(str(event.anchor), line), None, line)
        elif isinstance(event, yaml.DocumentStartEvent):
            self._anchors, self._lines = {}, {}
        return None

    def _follows_key(self, line: int) -> bool:
        parent = self._open[-1] if self._open else None
        return parent is not None and parent.key is not None and parent.lines[parent.key] == line

    def _check_tag(self, tag: str | None, line: int) -> None:
        if tag not in _KNOWN_TAGS:
            self._report("YAML tags such as this are not supported; if it is text, put it in quotes", line)

    def _alias(self, anchor: str, line: int) -> _Node:
        if (node := self._anchors.get(anchor)) is None:
            self._refuse(
                "the alias has no finished anchor before it in this document; quote text that starts with *", line
            )
        self._aliased += node.size
        if self._aliased > self._max_aliased:
            self._refuse(f"aliases expand to more than {self._max_aliased:,} values", line)
        if len(self._open) + node.height > MAX_DEPTH:
            self._refuse(TOO_DEEP, line)
        return node

    def _close(self, done: _Open) -> Document | None:
        for source in done.merged:
            for key, value in source.items():
                if key not in done.value:
                    done.value[key], done.lines[key] = value, self._lines[id(source)][key]
        self._lines[id(done.value)] = done.lines
        return self._add(_Node(done.value, done.size, done.height + 1), done.anchor, done.line)

    def _add(self, node: _Node, anchor: str | None, line: int) -> Document | None:
        if anchor:
            self._anchors[anchor] = node
        if not self._open:
            origin = Origin(self._file, partial(_line_of, node.value, self._lines, line), is_yaml=True)
            return None if node.value is None else Document(node.value, origin)
        parent = self._open[-1]
        parent.size += node.size
        parent.height = max(parent.height, node.height)
        if isinstance(parent.value, list):
            parent.lines[len(parent.value)] = line
            parent.value.append(node.value)
        elif parent.key is None:
            self._start_entry(parent, node, line)
        else:
            if parent.merging:
                self._merge(parent, node.value, line)
            else:
                parent.value[parent.key] = node.value
            parent.key = None
        return None

    def _start_entry(self, parent: _Open, node: _Node, line: int) -> None:
        if node.text is None:
            self._refuse(_TEMPLATE if isinstance(node.value, dict) else "a key must be text", line)
        key = parent.key = node.text
        parent.merging = key == "<<" and isinstance(node.value, Unquoted)
        if key in parent.lines:
            way_out = "; is a --- line missing between two objects?" if key in ("apiVersion", "kind") else ""
            self._report(f"is given twice, first on line {parent.lines[key]}{way_out}", line)
        elif not key.isascii() and key[0].isspace():
            self._report(_SPECIAL_SPACE, line)
        parent.lines[key] = line

    def _merge(self, parent: _Open, value: Any, line: int) -> None:
        sources = value if isinstance(value, list) else [value]
        if all(isinstance(source, dict) for source in sources):
            parent.merged += sources
        else:
            self._report("must be a mapping or a list of mappings, such as *defaults", line)

    def _report(self, message: str, line: int) -> None:
        steps = (len(each.value) if isinstance(each.value, list) else each.key for each in self._open)
        path = format_path(tuple(step for step in steps if step is not None))
        self._problems.append(Problem(message, path, f"{self._file}:{line}"))

    def _refuse(self, message: str, line: int) -> NoReturn:
        raise InputError([Problem(message, place=f"{self._file}:{line}")])


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    if event.tag in _TEXT_TAGS or (event.style and event.tag is None):
        return text
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER(text):
        return int(text)
    return float(text) if _DECIMAL(text) and repr(float(text)) == text else Unquoted(text)


def _line_of(value: Any, lines: _Lines, line: int, path: Path) -> int:
    for step in path:
        if not isinstance(value, dict | list) or step not in lines[id(value)]:
            break
        line, value = lines[id(value)][step], value[step]  # type: ignore[index]
    return line


def _syntax_problem(error: yaml.YAMLError, text: str, file: str) -> Problem:
    """Never quotes the text, which may be a Secret."""
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        found = _UNPRINTABLE(text)
        line = text.count("\n", 0, found.start()) + 1 if found else 1
        return Problem("holds a control character; is it a text file?", place=f"{file}:{line}")
    line = error.problem_mark.line + 1
    previous, content = ["", *text.split("\n", line), ""][line - 1 : line + 1]
    message = f"not valid YAML: {error.problem}"
    if "nesting depth" in message:  # The parser looks ahead, and may reach a limit of its own first.
        message = TOO_DEEP
    elif "\t" in content[: len(content) - len(content.lstrip())]:
        message = "not valid YAML: the line is indented with a tab; use spaces"
    elif content.startswith("```"):
        message = "not valid YAML: remove the ``` lines of Markdown"
    elif "\xa0" in content + previous:
        message = _SPECIAL_SPACE
    elif "{{" in content:
        message = _TEMPLATE
    elif error.context_mark and error.context_mark.line + 1 != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    return Problem(message, place=f"{file}:{line}")
