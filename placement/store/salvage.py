"""Saves what is still valid of a document that does not decode as a whole."""

from typing import Any, TypeVar

import orjson
from pydantic import ValidationError

from placement.model.base import Model
from placement.model.objects import Path
from placement.store.documents import Stored

M = TypeVar("M", bound=Model)

_MOST_ROUNDS = 8
"""Dropping a required field makes its parent invalid, so a fault takes one round for each level that it spoils."""


def part_at(stored: Stored, *path: str) -> Any:
    """A new copy of one part of a stored document, or None if the JSON is damaged or has no such part."""
    try:
        part = orjson.loads(stored)
        for name in path:
            part = part[name]
    except (ValueError, LookupError, TypeError):
        return None
    return part


def valid_part(model: type[M], document: Any) -> M | None:
    """The model of a document less its invalid fields and items, or None if that leaves no valid one.

    The document is used up.
    """
    for _ in range(_MOST_ROUNDS):
        try:
            return model.model_validate(document)
        except ValidationError as error:
            faults = {_existing(document, each["loc"]) for each in error.errors(include_input=False)}
        except Exception:  # A value so odd that a validator failed on it.
            return None
        if () in faults:
            return None
        # From the back, so that dropping one part never moves or removes another that is still to go.
        for path in sorted(faults, reverse=True):
            _drop(document, path)
    return None


def _existing(document: Any, path: Path) -> Path:
    """As much of a fault's path as the document has. A missing field thus counts against its parent."""
    for depth, step in enumerate(path):
        is_field = isinstance(document, dict) and step in document
        is_item = isinstance(document, list) and isinstance(step, int) and step < len(document)
        if not (is_field or is_item):
            return path[:depth]
        document = document[step]
    return path


def _drop(document: Any, path: Path) -> None:
    *parents, last = path
    for step in parents:
        document = document[step]
    del document[last]
