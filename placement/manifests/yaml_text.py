"""Builds documents from a YAML parser's events, within the limits and without guessing what a scalar means.

A scalar becomes a number or a boolean only if writing that back gives the same text, so nothing typed is lost.
"""

import re
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, NoReturn

import yaml

from placement.manifests.document import Document, Origin, Parsed, Unquoted
from placement.manifests.limits import CHARACTERS_A_VALUE, MAX_DEPTH, TOO_DEEP
from placement.manifests.repeats import Contested, Repeat, repeat_at
from placement.manifests.yaml_errors import syntax_problem
from placement.model.errors import InputError, Problem
from placement.model.objects import Path, format_path
from placement.syntax_hints import SPECIAL_SPACE, TEMPLATE

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_CONSTANTS = {"true": True, "false": False, "": None, "~": None, "null": None, "Null": None, "NULL": None}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}").fullmatch
_DECIMAL = re.compile(r"-?[0-9]{1,16}\.[0-9]{1,16}").fullmatch
_STANDARD = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", *(_STANDARD + name for name in ("str", "binary", "timestamp"))}
_KNOWN_TAGS = {None, *_TEXT_TAGS, *(_STANDARD + name for name in ("int", "float", "bool", "null", "map", "seq"))}
# What should be `key: value` or `- item`, and is one scalar because its space is not a plain one.
_BROKEN_ENTRY = re.compile(r"(?:[\w./-]+:|-)[\xa0\u2000-\u200a\u202f\u3000]").match
_START_OF_AN_OBJECT = {"apiVersion", "kind", "metadata"}

_Lines = dict[int, dict[str | int, int]]
"""By the id of each mapping or list, the line of each of its entries."""


class _Node(NamedTuple):
    """A finished value, with what an alias to it would add to the document."""

    value: Any
    size: int
    """How many values it counts as."""
    height: int = 0
    """How many levels of mappings and lists it has."""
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
    """The key whose value comes next. It is None where a key comes next."""
    key_is_merge: bool = False
    merged: list[dict[str, Any]] = field(default_factory=list)
    """The mappings that `<<` names. They fill in what is still missing at the end."""
    repeated: dict[str, tuple[int, int]] | None = None
    """Each key that came again, with the lines of its last two uses."""
    repeats: dict[str, Repeat] | None = None
    """Those that came with another value."""


def parse_yaml(text: str, file: str, max_aliased: int) -> Parsed:
    """Each document that is not empty. After a fault that ends the reading, those before it."""
    builder = _Builder(file, max_aliased)
    try:
        for event in yaml.parse(text, _LOADER):
            builder.take(event)
    except yaml.YAMLError as error:
        return Parsed(builder.documents, [*builder.problems, syntax_problem(error, text, file)])
    except InputError as error:
        return Parsed(builder.documents, [*builder.problems, *error.problems])
    return Parsed(builder.documents, builder.problems)


class _Builder:
    """Keeps a stack of the open mappings and lists, and adds each finished value to the innermost."""

    def __init__(self, file: str, max_aliased: int) -> None:
        self.documents: list[Document] = []
        self.problems: list[Problem] = []
        self._file = file
        self._max_aliased = max_aliased
        self._aliased = 0
        self._open: list[_Open] = []
        self._anchors: dict[str, _Node] = {}
        self._lines: _Lines = {}
        self._repeats: list[Repeat] = []

    def take(self, event: Any) -> None:
        """Raises InputError where reading on would be unsafe or make no sense."""
        line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent):
            self._take_scalar(event, line)
        elif isinstance(event, yaml.CollectionStartEvent):
            self._start_collection(event, line)
        elif isinstance(event, yaml.CollectionEndEvent):
            self._end_collection(self._open.pop())
        elif isinstance(event, yaml.AliasEvent):
            self._add(self._alias(str(event.anchor), line), None, line)
        elif isinstance(event, yaml.DocumentStartEvent):
            self._anchors, self._lines, self._repeats = {}, {}, []

    def _take_scalar(self, event: yaml.ScalarEvent, line: int) -> None:
        self._check_tag(event.tag, line)
        is_unquoted = not event.style
        if is_unquoted and _BROKEN_ENTRY(event.value) and not self._follows_key(line):
            self._refuse(SPECIAL_SPACE, line)
        size = 1 + len(event.value) // CHARACTERS_A_VALUE
        self._add(_Node(_scalar(event), size, 0, event.value), event.anchor, line)

    def _start_collection(self, event: yaml.CollectionStartEvent, line: int) -> None:
        self._check_tag(event.tag, line)
        if len(self._open) >= MAX_DEPTH:
            self._refuse(TOO_DEEP, line)
        empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
        self._open.append(_Open(empty, event.anchor, line))

    def _follows_key(self, line: int) -> bool:
        """Whether the next value is on the line of its key, where it is text whatever it looks like."""
        if not self._open:
            return False
        parent = self._open[-1]
        return parent.key is not None and parent.lines[parent.key] == line

    def _check_tag(self, tag: str | None, line: int) -> None:
        if tag not in _KNOWN_TAGS:
            self._report("YAML tags such as this are not supported; if it is text, put it in quotes", line)

    def _alias(self, anchor: str, line: int) -> _Node:
        """The anchor's value is shared and not copied, but counts as if it were: later walks visit each use."""
        node = self._anchors.get(anchor)
        if node is None:
            self._refuse(
                "the alias has no finished anchor before it in this document; quote text that starts with *", line
            )
        self._aliased += node.size
        if self._aliased > self._max_aliased:
            self._refuse(f"aliases expand to more than {self._max_aliased:,} values", line)
        if len(self._open) + node.height > MAX_DEPTH:
            self._refuse(TOO_DEEP, line)
        return node

    def _end_collection(self, done: _Open) -> None:
        for source in done.merged:
            self._fill_in(done, source)
        if done.repeated and done.repeated.keys() >= _START_OF_AN_OBJECT:
            self._report_second_object(done, *done.repeated["apiVersion"])
        value = Contested(done.value, done.repeats) if done.repeats else done.value
        self._lines[id(value)] = done.lines
        self._add(_Node(value, done.size, done.height + 1), done.anchor, done.line)

    def _fill_in(self, done: _Open, source: dict[str, Any]) -> None:
        for key, value in source.items():
            if key not in done.value:
                done.value[key] = value
                done.lines[key] = self._lines[id(source)][key]
                if isinstance(source, Contested) and key in source.repeats:
                    _note_repeat(done, key, source.repeats[key])

    def _report_second_object(self, done: _Open, first_line: int, line: int) -> None:
        """kubectl would drop the first object without a word. This one problem stands for all its repeated keys."""
        message = f"is given twice, first on line {first_line}; is a --- line missing between two objects?"
        self.problems.append(Problem(message, format_path((*self._path(), "apiVersion")), f"{self._file}:{line}"))
        done.repeats = None

    def _add(self, node: _Node, anchor: str | None, line: int) -> None:
        """Put a finished value where it belongs: it is a document, an item, a key, or the value of the last key."""
        if anchor:
            self._anchors[anchor] = node
        if not self._open:
            self._end_document(node.value, line)
            return
        parent = self._open[-1]
        parent.size += node.size
        parent.height = max(parent.height, node.height)
        if isinstance(parent.value, list):
            parent.lines[len(parent.value)] = line
            parent.value.append(node.value)
        elif parent.key is None:
            self._start_entry(parent, node, line)
        elif parent.key_is_merge:
            self._merge(parent, node.value, line)
            parent.key = None
        else:
            if parent.repeated and parent.value.get(parent.key, node.value) != node.value:
                repeat = repeat_at(self._path(), self._file, *parent.repeated[parent.key])
                self._repeats.append(repeat)
                _note_repeat(parent, parent.key, repeat)
            parent.value[parent.key] = node.value
            parent.key = None

    def _end_document(self, value: Any, line: int) -> None:
        if value is not None:
            origin = Origin(
                self._file, partial(_line_of, value, self._lines, line), is_yaml=True, repeats=self._repeats
            )
            self.documents.append(Document(value, origin))

    def _start_entry(self, parent: _Open, node: _Node, line: int) -> None:
        key = node.text
        if key is None:  # To YAML, {{ name }} is a mapping whose key is a mapping.
            self._refuse(TEMPLATE if isinstance(node.value, dict) else "a key must be text", line)
        parent.key = key
        parent.key_is_merge = key == "<<" and isinstance(node.value, Unquoted)
        if key in parent.lines:
            parent.repeated = parent.repeated or {}
            parent.repeated[key] = (parent.lines[key], line)
        elif not key.isascii() and key[0].isspace():
            self._report(SPECIAL_SPACE, line)
        parent.lines[key] = line

    def _merge(self, parent: _Open, value: Any, line: int) -> None:
        sources = value if isinstance(value, list) else [value]
        if all(isinstance(source, dict) for source in sources):
            parent.merged[:0] = sources  # Of two `<<` keys, the later one wins.
        else:
            self._report("must be a mapping or a list of mappings, such as *defaults", line)

    def _report(self, message: str, line: int) -> None:
        """Note a problem at the field that is being read, and carry on."""
        self.problems.append(Problem(message, format_path(self._path()), f"{self._file}:{line}"))

    def _path(self) -> Path:
        steps: list[str | int] = []
        for each in self._open:
            if isinstance(each.value, list):
                steps.append(len(each.value))
            elif each.key is not None:
                steps.append(each.key)
        return tuple(steps)

    def _refuse(self, message: str, line: int) -> NoReturn:
        raise InputError([Problem(message, place=f"{self._file}:{line}")])


def _note_repeat(mapping: _Open, key: str, repeat: Repeat) -> None:
    mapping.repeats = mapping.repeats or {}
    mapping.repeats[key] = repeat


def _scalar(event: yaml.ScalarEvent) -> Any:
    text = event.value
    is_quoted = bool(event.style) and event.tag is None
    if is_quoted or event.tag in _TEXT_TAGS:
        return text
    if text in _CONSTANTS:
        return _CONSTANTS[text]
    if _INTEGER(text):
        return int(text)
    if _DECIMAL(text) and repr(float(text)) == text:
        return float(text)
    return Unquoted(text)


def _line_of(value: Any, lines: _Lines, line: int, path: Path) -> int:
    """The line of a field of the value that starts on `line` or, where it is missing, of the nearest one above it."""
    for step in path:
        if not isinstance(value, dict | list) or step not in lines[id(value)]:
            break
        line, value = lines[id(value)][step], value[step]  # type: ignore[index]
    return line
