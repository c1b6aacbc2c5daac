"""Writes results to standard output, and notes and progress to standard error. No text is read as markup."""

import logging
import os
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Any, TextIO

from placement.cli.options import Format
from placement.logs import printable

if TYPE_CHECKING:
    from placement.model.base import Model

logger = logging.getLogger(__name__)

Progress = Callable[[int, int], None]

_logging_warnings = ContextVar("logging_warnings", default=False)
_GAP = 3
_WIDEST_PADDING = 60
"""A longer cell pushes its own row out of line, not the whole column."""
_NARROWEST_WRAP = 30
_UNESCAPED_CONTROLS = re.compile("[\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Text to YAML 1.1, but a boolean or a number to kubectl.
_NOT_TEXT_IN_GO = re.compile(r"(?:[yYnN]|[-+]?0[oOxXbB][0-9a-fA-F_]+|[-+]?[0-9_.]+(?:[eE][-+]?[0-9]+)?)$")


def _write(stream: TextIO | None, data: str | bytes) -> None:
    if stream is None:
        return
    try:
        if isinstance(data, str):
            stream.write(data.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8"))
        else:
            stream.buffer.write(data)
        stream.flush()
    except BrokenPipeError:
        # The reader has all it wants. The command still ends its work and gives its own exit status.
        with open(os.devnull, "wb") as nowhere:  # noqa: PTH123
            os.dup2(nowhere.fileno(), stream.fileno())


def show(*lines: str) -> None:
    _write(sys.stdout, "".join(f"{printable(line)}\n" for line in lines))


def note(*lines: str) -> None:
    _write(sys.stderr, "".join(f"{printable(line)}\n" for line in lines))


def warn(warnings: Iterable[object]) -> None:
    if not _logging_warnings.get():
        note(*(f"warning: {warning}" for warning in warnings))
        return
    for warning in warnings:
        logger.warning("Start-up warning", extra={"detail": str(warning)})


@contextmanager
def warnings_as_logs() -> Iterator[None]:
    """For the daemon, whose standard error is read by a log parser."""
    token = _logging_warnings.set(True)
    try:
        yield
    finally:
        _logging_warnings.reset(token)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Aligned columns, one line a row, nothing cut. On a terminal the last column wraps."""
    table = [list(header), *([_cell(value) for value in row] for row in rows)]
    for row in table:
        row[-1] = "" if row[-1] == "-" else row[-1]
    if not any(row[-1] for row in table[1:]):
        table = [row[:-1] for row in table]
    widths = [
        max(width for cell in column if (width := _width(cell)) <= _WIDEST_PADDING) + _GAP
        for column in list(zip(*table, strict=True))[:-1]
    ]
    screen = shutil.get_terminal_size().columns if sys.stdout and sys.stdout.isatty() else None
    lines: list[str] = []
    for *cells, last in table:
        start = "".join(cell + " " * max(width - _width(cell), _GAP) for cell, width in zip(cells, widths, strict=True))
        lines += _wrapped(start, last, screen) if screen and lines else [start + last]
    show(*(line.rstrip() for line in lines))


def _wrapped(start: str, last: str, screen: int) -> list[str]:
    """A row's last cell wraps in its column or, where that is narrow, goes under the row."""
    room = screen - _width(start)
    if len(last) <= max(room, _NARROWEST_WRAP):
        return [start + last]
    wrap = partial(textwrap.wrap, last, screen, break_long_words=False, break_on_hyphens=False)
    if room >= _NARROWEST_WRAP:
        return wrap(initial_indent=start, subsequent_indent=" " * _width(start))
    return [start, *wrap(initial_indent="    ", subsequent_indent="    ")]


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "-" if value is None else printable(str(value)).strip() or "-"


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def show_data(data: Any, output: Format) -> None:
    """Plain data as JSON or YAML, in UTF-8."""
    if output is Format.YAML:
        _write(sys.stdout, to_yaml([data]).encode())
        return
    import orjson

    text = orjson.dumps(data, option=orjson.OPT_INDENT_2 | orjson.OPT_APPEND_NEWLINE).decode()
    _write(sys.stdout, _UNESCAPED_CONTROLS.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def show_list(items: Iterable[Any], output: Format) -> None:
    show_data({"apiVersion": "v1", "kind": "List", "items": list(items)}, output)


def show_objects(objects: Iterable["Model"], output: Format) -> None:
    """A `kind: List`. Piped JSON has one object a line, which is several times faster to write and to read."""
    if output is Format.JSON and sys.stdout and not sys.stdout.isatty():
        lines, separator = (each.encode() for each in objects), b""
        _write(sys.stdout, b'{"apiVersion":"v1","kind":"List","items":[\n')
        while piece := b",\n".join(islice(lines, 100)):
            _write(sys.stdout, separator + piece)
            separator = b",\n"
        _write(sys.stdout, b"\n]}\n")
    else:
        show_list((each.document() for each in objects), output)


def show_outcomes(outcomes: Iterable[tuple["Model", str]], output: Format) -> None:
    """What a command did: the line that goes with each object or, as JSON or YAML, the objects."""
    if output is Format.TABLE:
        show(*(line for _, line in outcomes))
    else:
        show_objects((each for each, _ in outcomes), output)


def show_documents(objects: Iterable["Model"]) -> None:
    """One YAML document an object."""
    _write(sys.stdout, to_yaml([each.document() for each in objects]).encode())


def to_yaml(documents: Sequence[Any]) -> str:
    import yaml

    return str(yaml.dump_all(documents, Dumper=_dumper(), sort_keys=False, width=120))


@cache
def _dumper() -> Any:
    import yaml

    base = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    dumper: Any = type("Dumper", (base,), {"ignore_aliases": lambda self, data: True})
    dumper.add_implicit_resolver("!ambiguous", _NOT_TEXT_IN_GO, list("yYnN-+.0123456789"))
    return dumper


@contextmanager
def progress_bar(description: str) -> Iterator[Progress | None]:
    """Yields a function of (done, total), or None where standard error is not a terminal."""
    with staged_progress({"": description}) as progress:
        yield partial(progress, "") if progress else None


@contextmanager
def staged_progress(stages: Mapping[str, str]) -> Iterator[Callable[[str, int, int], None] | None]:
    """One bar for work in several stages. `stages` has each one's description, and the function takes its key."""
    if not (sys.stderr and sys.stderr.isatty()):
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn("{task.completed:,}/{task.total:,}", markup=False),
        progress.TimeElapsedColumn(),
    )
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with progress.Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(next(iter(stages.values())), total=None)
        yield lambda stage, done, total: bar.update(task, description=stages[stage], completed=done, total=total)
