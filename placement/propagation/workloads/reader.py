"""Validates the parts of one manifest, and gathers their faults so that all are reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from placement.model.base import Model
from placement.model.objects import InvalidObjectError, Path
from placement.propagation.workloads.paths import Found

E = TypeVar("E", bound=Model)


class Validator(Protocol):
    """Makes a model of a value, or raises InvalidObjectError. The caller knows how its format spells scalars."""

    def __call__(self, model: type[E], value: Any, /) -> E: ...


class Reader:
    """A part that is not valid is None, and its faults are kept."""

    def __init__(self, validate: Validator) -> None:
        self._validate = validate
        self.faults: list[tuple[Path, str]] = []

    def part(self, model: type[E], value: Any, path: Path = ()) -> E | None:
        """`path` is where the value is in the manifest."""
        with self.keeping_faults(path):
            return self._validate(model, value)
        return None

    def field(self, model: type[E], name: str, found: Found, **others: Any) -> E | None:
        """Validate a value as the field `name` of a model. That name is no part of the path of a fault."""
        with self.keeping_faults(found.path, wrappers=1):
            return self._validate(model, {**others, name: found.value})
        return None

    @contextmanager
    def keeping_faults(self, path: Path = (), wrappers: int = 0) -> Iterator[None]:
        """Ends the block at an InvalidObjectError, and keeps its faults as those of the part at `path`."""
        try:
            yield
        except InvalidObjectError as error:
            for inner, problem in zip(error.paths, error.problems, strict=True):
                self.faults.append(((*path, *inner[wrappers:]), problem.message))
