"""One page of a long table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Generic, TypeVar

from fastapi import Query

PAGE = 50
"""How many rows a page of a table has."""

Offset = Annotated[int, Query(ge=0, le=10**9)]
Row = TypeVar("Row")


@dataclass(frozen=True, slots=True)
class Listing(Generic[Row]):
    rows: Sequence[Row]
    total: int
    offset: int
    parameter: str = "offset"
    """The query parameter that holds the offset. Each table of a page has its own."""

    @classmethod
    def of(cls, everything: Sequence[Row], offset: int, parameter: str = "offset") -> "Listing[Row]":
        """An offset past the end gives the last page, as when a table that refreshes itself has shrunk."""
        offset = min(offset, max(0, len(everything) - 1) // PAGE * PAGE)
        return cls(everything[offset : offset + PAGE], len(everything), offset, parameter)

    @property
    def previous(self) -> int | None:
        return max(0, min(self.offset, self.total) - PAGE) if self.offset else None

    @property
    def next(self) -> int | None:
        return self.offset + PAGE if self.offset + PAGE < self.total else None
