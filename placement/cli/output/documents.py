"""Results as JSON or YAML, always in UTF-8."""

import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import islice
from typing import TYPE_CHECKING, Any

import orjson

from placement.cli.options import Format
from placement.cli.output.streams import is_terminal, show, show_bytes

if TYPE_CHECKING:
    from placement.model.base import Model

_OBJECTS_A_WRITE = 100
_TERMINAL_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""The characters that JSON need not escape, but that a terminal would obey."""
_NOT_TEXT_TO_KUBECTL = re.compile(r"(?:[yYnN]|[-+]?0[oOxXbB][0-9a-fA-F_]+|[-+]?[0-9_.]+(?:[eE][-+]?[0-9]+)?)$")
"""What PyYAML would write without quotes, and kubectl then read as a boolean or a number."""


def show_data(data: Any, output: Format) -> None:
    """Print plain data as one document."""
    show_bytes(_as_yaml([data]) if output is Format.YAML else _as_indented_json(data))


def show_list(items: Iterable[Any], output: Format, more_fields: Mapping[str, Any] | None = None) -> None:
    """Print plain data as the items of a `kind: List`."""
    show_data({"apiVersion": "v1", "kind": "List", "items": list(items), **(more_fields or {})}, output)


def show_objects(objects: Iterable["Model"], output: Format) -> None:
    """Print models as the items of a `kind: List`."""
    if output is Format.JSON and not is_terminal(sys.stdout):
        _show_one_object_a_line(objects)
    else:
        show_list((each.document() for each in objects), output)


def show_outcomes(outcomes: Iterable[tuple["Model", str]], output: Format) -> None:
    """Print what a command did: the line that goes with each object or, as JSON or YAML, the objects."""
    if output is Format.TABLE:
        show(*(line for _, line in outcomes))
    else:
        show_objects((each for each, _ in outcomes), output)


def show_yaml_documents(objects: Iterable["Model"]) -> None:
    """Print one YAML document for each object, with no list around them."""
    show_bytes(_as_yaml([each.document() for each in objects]))


def _show_one_object_a_line(objects: Iterable["Model"]) -> None:
    """A list for a pipe, which is several times faster to write and to read than indented JSON."""
    lines = (each.encode() for each in objects)
    show_bytes(b'{"apiVersion":"v1","kind":"List","items":[\n')
    separator = b""
    while True:
        some_lines = list(islice(lines, _OBJECTS_A_WRITE))
        if not some_lines:
            break
        show_bytes(separator + b",\n".join(some_lines))
        separator = b",\n"
    show_bytes(b"\n]}\n")


def _as_indented_json(data: Any) -> bytes:
    text = orjson.dumps(data, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()
    return _TERMINAL_CONTROLS.sub(lambda control: f"\\u{ord(control[0]):04x}", text).encode()


def _as_yaml(documents: Sequence[Any]) -> bytes:
    import yaml

    return str(yaml.dump_all(documents, Dumper=_yaml_dumper(), sort_keys=False, width=120)).encode()


@cache
def _yaml_dumper() -> Any:
    import yaml

    fastest: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)  # PyYAML can be built without its C library.

    class Dumper(fastest):  # type: ignore[misc]
        def ignore_aliases(self, data: Any) -> bool:
            """Write a repeated value out each time, with no anchor."""
            return True

    # PyYAML quotes any text that would be read back as another type, so it is told of one more type.
    Dumper.add_implicit_resolver("!ambiguous", _NOT_TEXT_TO_KUBECTL, list("yYnN-+.0123456789"))
    return Dumper
