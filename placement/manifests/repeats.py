"""Keys that a mapping gives twice, with different values. As in kubectl the last counts, but only if nothing reads it.

Which fields are read depends on the kind, the settings and the policies. So there is no list of them: a mapping with
such a key notes whether anything looks that key up.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from placement.model.errors import Problem
from placement.model.objects import Path, format_path


@dataclass(slots=True)
class Repeat:
    """One such key, and what to report if it is read."""

    problem: Problem
    is_read: bool = False


def repeat_at(path: Path, file: str, first_line: int, line: int) -> Repeat:
    return Repeat(Problem(f"is given twice, first on line {first_line}", format_path(path), f"{file}:{line}"))


def problems_of_read(repeats: Iterable[Repeat]) -> list[Problem]:
    return [repeat.problem for repeat in repeats if repeat.is_read]


class Contested(dict[str, Any]):
    """A mapping with such keys. Looking one up reads it, as does copying the mapping. Searching `items` does not."""

    def __init__(self, entries: Mapping[str, Any], repeats: dict[str, Repeat]) -> None:
        super().__init__(entries)
        self.repeats = repeats

    def note_read(self, key: str) -> None:
        if key in self.repeats:
            self.repeats[key].is_read = True

    def __getitem__(self, key: str) -> Any:
        self.note_read(key)
        return super().__getitem__(key)

    def get(self, key: str, default: Any = None) -> Any:
        self.note_read(key)
        return super().get(key, default)

    def __iter__(self) -> Iterator[str]:
        """With this defined, `|`, `**` and `dict` copy through `__getitem__`. A copy could not tell what is read."""
        return super().__iter__()
