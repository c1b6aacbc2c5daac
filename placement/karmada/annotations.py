"""Our annotations in Karmada, which prunes every field that it does not know and keeps these."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeVar

from pydantic import RootModel, ValidationError

from placement.manifests.limits import MAX_ALIASED_VALUES_IN_BODY
from placement.manifests.parsing import parse_text
from placement.manifests.typed import read_as
from placement.model.base import Count, Model, Word
from placement.model.binding import Binding
from placement.model.binding_parts import GracefulEvictionTask
from placement.model.errors import InputError, Problem
from placement.model.moves import Move

M = TypeVar("M", bound=Model)

EXTENSIONS = "placement/extensions"
"""On a policy or a Cluster: what would be its `spec.extensions`, as YAML or JSON. Users write it."""

MOVE = "placement/move"
"""On a binding: a MoveNote."""

PINNED = "placement/pinned"
"""On a dependency: the clusters that each scheduler has added to its `spec.clusters`."""


class MoveNote(Model):
    """What `spec.clusters` does not say during a move. With it, a new database carries on where the lost one was."""

    written: dict[Word, Count]
    """The `spec.clusters` that it was written with."""
    decided: dict[Word, Count]
    tasks: tuple[GracefulEvictionTask, ...] = ()
    moving: Move | None = None
    arriving: tuple[Word, ...] = ()
    relaxed_spread: dict[Word, Count] | None = None

    @classmethod
    def of(cls, binding: Binding, written: Mapping[str, int]) -> "MoveNote | None":
        """None where there is nothing to say. What the move waits for changes too often to be worth a write."""
        noted, tasks = binding.status.extensions, binding.spec.graceful_eviction_tasks
        if not (noted.moving or tasks or noted.relaxed_spread):
            return None
        return cls(written=dict(written), decided=binding.spec.held).updated(
            tasks=tasks,
            moving=noted.moving.replace(waiting_for="") if noted.moving else None,
            arriving=noted.arriving,
            relaxed_spread=noted.relaxed_spread,
        )

    def still_describes(self, delivered: Mapping[str, int], evicting: Collection[str]) -> bool:
        """Karmada's controllers may have evicted a whole cluster since. Any other change is somebody's decision."""
        return delivered == {name: n for name, n in self.written.items() if name in delivered or name not in evicting}


class Pins(RootModel[dict[Word, list[Word]]]):
    """The value of PINNED."""


def read_move_note(annotations: Mapping[str, str]) -> MoveNote | None:
    """One that has been tampered with counts as none: every replica that is delivered is then simply a target."""
    try:
        return MoveNote.model_validate_json(annotations[MOVE]) if MOVE in annotations else None
    except ValidationError:
        return None


def read_pins(annotations: Mapping[str, str]) -> dict[str, list[str]]:
    try:
        return Pins.model_validate_json(annotations[PINNED]).root if PINNED in annotations else {}
    except ValidationError:
        return {}


def read_extensions(model: type[M], text: str, refused: Collection[str]) -> M:
    """Raises InputError, also if it gives any of the `refused` fields."""
    extensions = read_as(model, _parsed(text), is_yaml=True)
    given = [name for name in refused if name in extensions.document()]
    if given:
        raise InputError(Problem("cannot be set in Karmada; remove it", name) for name in given)
    return extensions


@lru_cache(maxsize=4096)  # One policy has many bindings.
def _parsed(text: str) -> Any:
    documents, problems = parse_text(text, "", MAX_ALIASED_VALUES_IN_BODY)
    if problems:
        raise InputError(replace(each, place=each.place.replace(":", "line ")) for each in problems)
    if len(documents) > 1:
        raise InputError(f"must hold one YAML or JSON document, not {len(documents)}")
    return documents[0].value if documents and documents[0].value is not None else {}
