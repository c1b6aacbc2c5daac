"""Lays rows out in aligned columns, as kubectl does."""

import shutil
import sys
import textwrap
from collections.abc import Iterable, Sequence

from placement.cli.output.streams import is_terminal, show
from placement.logs import printable

_EMPTY_CELL = "-"
"""It keeps a row's columns in place for tools that split on spaces."""
_GAP = 3
_WIDEST_PADDING = 60
"""A longer cell pushes its own row out of line, not the whole column."""
_NARROWEST_WRAP = 30
_INDENT_UNDER_ROW = "    "


def show_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a table with nothing cut. In a pipe each row is one line; on a terminal the last column wraps."""
    head, *body = _cells(header, rows)
    widths = _column_widths([head, *body])
    screen_width = shutil.get_terminal_size().columns if is_terminal(sys.stdout) else None

    lines = [_padded(head[:-1], widths) + head[-1]]
    for *leading, last in body:
        start = _padded(leading, widths)
        if screen_width:
            lines += _wrapped(start, last, screen_width)
        else:
            lines.append(start + last)
    show(*(line.rstrip() for line in lines))


def _cells(header: Sequence[str], rows: Iterable[Sequence[object]]) -> list[list[str]]:
    """The header and the rows as text. The last column holds remarks, and is left out where there are none."""
    body = [[_cell(value) for value in row] for row in rows]
    for row in body:
        if row[-1] == _EMPTY_CELL:
            row[-1] = ""
    table = [list(header), *body]
    if any(row[-1] for row in body):
        return table
    return [row[:-1] for row in table]


def _cell(value: object) -> str:
    if value is None:
        return _EMPTY_CELL
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(str(value)).strip() or _EMPTY_CELL


def _column_widths(table: list[list[str]]) -> list[int]:
    """The width of each column but the last, which needs no padding. It includes the gap to the next."""
    *padded_columns, _last = zip(*table, strict=True)
    widths = []
    for column in padded_columns:
        widest = max(width for width in map(_width, column) if width <= _WIDEST_PADDING)
        widths.append(widest + _GAP)
    return widths


def _padded(cells: Sequence[str], widths: Sequence[int]) -> str:
    return "".join(cell + " " * max(width - _width(cell), _GAP) for cell, width in zip(cells, widths, strict=True))


def _wrapped(start: str, last: str, screen_width: int) -> list[str]:
    """The lines of one row. Its last cell wraps in its column or, where that is narrow, goes under the row."""
    space_left = screen_width - _width(start)
    if len(last) <= max(space_left, _NARROWEST_WRAP):
        return [start + last]
    if space_left >= _NARROWEST_WRAP:
        return _wrap(last, screen_width, first_indent=start, indent=" " * _width(start))
    return [start, *_wrap(last, screen_width, first_indent=_INDENT_UNDER_ROW, indent=_INDENT_UNDER_ROW)]


def _wrap(text: str, width: int, *, first_indent: str, indent: str) -> list[str]:
    # Names stay whole, so that they can be copied.
    return textwrap.wrap(
        text,
        width,
        initial_indent=first_indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )


def _width(text: str) -> int:
    """How many of a terminal's columns the text takes. Some characters take two, and some none."""
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)
