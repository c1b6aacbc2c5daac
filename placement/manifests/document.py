"""A value read from a file, which can say on which line each of its fields is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from placement.manifests.repeats import Repeat
from placement.model.errors import Problem
from placement.model.objects import InvalidObjectError, Path, format_path


class Unquoted(str):
    """An unquoted YAML scalar, such as `no`, `010` or `1.10`, whose meaning depends on the type of its field."""

    __slots__ = ()


@dataclass(frozen=True, slots=True)
class Origin:
    """One YAML document or JSON value of a file."""

    file: str
    line_of: Callable[[Path], int]
    """The line of a field or, where it is missing, of the nearest one above it."""
    is_yaml: bool
    repeats: Sequence[Repeat] = ()


@dataclass(slots=True, eq=False)
class Document:
    """A whole YAML document or JSON value, or the item of a list at `path` inside one."""

    value: Any
    origin: Origin
    path: Path = ()

    def place(self, field: Path = ()) -> str:
        """As `shop.yaml:14`."""
        return f"{self.origin.file}:{self._line(field)}"

    def problem(self, message: str, field: Path = ()) -> Problem:
        return Problem(message, format_path(field), self.place(field))

    def problems(self, error: InvalidObjectError) -> list[Problem]:
        """The error's problems with their places, in the order of their lines."""
        faults = list(zip(error.paths, error.problems, strict=True))
        faults.sort(key=lambda fault: self._line(fault[0]))
        return [self.problem(problem.message, field) for field, problem in faults]

    def _line(self, field: Path) -> int:
        return self.origin.line_of((*self.path, *field))


class Parsed(NamedTuple):
    """The documents of a text that could be read, and what is wrong with the text."""

    documents: list[Document]
    problems: list[Problem]
