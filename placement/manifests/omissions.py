"""What some files leave without a binding. Pruning must not take any of it for something that was removed.

`render` prints bindings and no manifests. So that its output still tells of what was left out, it ends with comments,
which other tools ignore and which are read back here. They repeat its warnings too, because a pipe passes on neither
those nor an exit status.
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from placement.manifests.document import Document
from placement.manifests.sources import STANDARD_INPUT, display_name
from placement.model.errors import Problem

COMMENTS_FIELD = "comments"
"""The field of a List that holds them in JSON, which has no comments."""

_MARK = "# placement: "
_NO_BINDING = f"{_MARK}no binding for "
_WARNING = f"{_MARK}warning: "
_INCOMPLETE = f"{_MARK}some of the input was empty or skipped"
_JSON_TEXT = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'
_NO_BINDING_LINE = re.compile(rf"{_NO_BINDING}(\[{_JSON_TEXT}(?:, {_JSON_TEXT}){{3}}\])")
_WARNING_LINE = re.compile(rf"{_WARNING}({_JSON_TEXT})")


class Unbound(NamedTuple):
    """A resource that is in the files and has no binding. `place` is where it was read."""

    api_version: str
    kind: str
    namespace: str
    name: str
    place: str


class Omissions(NamedTuple):
    unbound: list[Unbound]
    gaps: list[Problem]
    render_warnings: list[Problem]


def comments_on(unbound: Sequence[Unbound], gaps: Sequence[Problem], warnings: Sequence[Problem]) -> list[str]:
    """The lines with which rendered output ends."""
    lines = [_NO_BINDING + json.dumps([each.api_version, each.kind, each.namespace, each.name]) for each in unbound]
    # Without its place, so that the output stays the same when a manifest only moves.
    lines += [_WARNING + json.dumps(str(replace(each, place=""))) for each in warnings]
    return [*lines, _INCOMPLETE] if gaps else lines


def read_omissions(file: str, text: str, documents: Sequence[Document], *, has_objects: bool) -> Omissions:
    """What one file says was left out of it, and whether it is empty itself."""
    place, comments = display_name(file), _comments(text, documents)
    about_resources = filter(None, map(_NO_BINDING_LINE.fullmatch, comments))
    unbound = [Unbound._make([*json.loads(match[1]), place]) for match in about_resources]
    repeated = filter(None, map(_WARNING_LINE.fullmatch, comments))
    warnings = [Problem(f"when it was rendered: {json.loads(match[1])}", place=place) for match in repeated]

    # A command that fails leaves its pipe or its file empty. A file that is all comments was written that way.
    is_commented_out = file != STANDARD_INPUT and text.lstrip("-\n\t ").startswith("#")
    gaps = []
    if not (has_objects or is_commented_out):
        gaps.append(Problem("holds no object, as when the command that writes it has failed", place=place))
    if _INCOMPLETE in comments:
        gaps.append(Problem("was rendered from files of which one was empty or skipped", place=place))
    return Omissions(unbound, gaps, warnings)


def _comments(text: str, documents: Sequence[Document]) -> list[str]:
    has_any = _MARK in text  # Spares a large file the rest.
    if not has_any:
        return []
    lines = [line.rstrip() for line in text.splitlines() if line.startswith(_MARK)]
    for document in documents:
        if isinstance(document.value, dict) and document.value.get("kind") == "List":
            listed = document.value.get(COMMENTS_FIELD)
            lines += map(str, listed) if isinstance(listed, list) else ()
    return lines
