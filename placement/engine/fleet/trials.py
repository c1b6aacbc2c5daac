"""How the fleet takes changes back, and how it notes those that may help a waiting binding."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

from placement.model.work import Group

_UndoStep = tuple[Callable[..., object], tuple[Any, ...]]


@dataclass(slots=True)
class Openings:
    """Changes to the fleet after which a waiting binding might be placed."""

    roomier: set[int] = field(default_factory=set)
    """The slots of the clusters that may have more room."""
    groups: set[Group] = field(default_factory=set)
    """The affinity and anti-affinity groups whose members have moved."""
    namespaces: set[str] = field(default_factory=set)
    """Those that may have more left of their federated quota."""

    def __bool__(self) -> bool:
        return bool(self.roomier or self.groups or self.namespaces)

    def include(self, other: "Openings") -> None:
        self.roomier |= other.roomier
        self.groups |= other.groups
        self.namespaces |= other.namespaces


class Journal:
    """What has happened to one fleet: its openings and, while a trial is on, how to undo each change."""

    def __init__(self) -> None:
        self.openings = Openings()
        self.undo_steps: list[_UndoStep] | None = None
        self.is_damaged = False
        """A change could not be undone."""

    def on_undo(self, function: Callable[..., object], *arguments: Any) -> None:
        if self.undo_steps is not None:
            self.undo_steps.append((function, arguments))

    def take_openings(self) -> Openings:
        taken, self.openings = self.openings, Openings()
        return taken


class Trial:
    """A `with` block whose changes to the fleet are undone at its end, latest first, unless `keep` was called.

    Trials nest: what an inner one keeps is still undone if the outer one is not kept.
    """

    __slots__ = ("_journal", "_kept", "_outer_openings", "_outer_steps")

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._kept = False

    def keep(self) -> None:
        self._kept = True

    def __enter__(self) -> Self:
        journal = self._journal
        self._outer_steps, journal.undo_steps = journal.undo_steps, []
        self._outer_openings = journal.take_openings()
        return self

    def __exit__(self, *_: object) -> None:
        journal = self._journal
        steps, openings = journal.undo_steps or [], journal.openings
        journal.undo_steps, journal.openings = self._outer_steps, self._outer_openings
        if not self._kept:
            _undo(journal, steps)
            return
        journal.openings.include(openings)
        if journal.undo_steps is not None:
            journal.undo_steps += steps


def _undo(journal: Journal, steps: list[_UndoStep]) -> None:
    try:
        for function, arguments in reversed(steps):
            function(*arguments)
    except Exception:
        journal.is_damaged = True
        raise
