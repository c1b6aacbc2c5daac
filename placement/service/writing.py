"""What every kind's writer has in common. A user's object reaches the store only through one of them."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal

from placement.model.errors import Problem
from placement.model.kinds import label
from placement.model.meta import Key
from placement.model.objects import AnObject, Object
from placement.settings import Settings
from placement.store.db.database import Transaction


@dataclass(frozen=True, slots=True)
class Written:
    """The object as it is now stored."""

    object: Object
    outcome: Literal["created", "configured", "unchanged"]
    warnings: tuple[str, ...] = ()
    version_before: str = field(default="", compare=False)
    """The resourceVersion that it had, or nothing if it was created."""
    before: Object | None = field(default=None, compare=False)
    """The object that it would replace. Only the dry run of an apply gives it, and only where something changes."""

    @property
    def problems(self) -> list[Problem]:
        """The warnings, each with the name of the object."""
        return [Problem(warning, place=label(self.object)) for warning in self.warnings]


class Writer(ABC, Generic[AnObject]):
    """Writes the objects of one table, inside the caller's transaction: admit, store what changed, queue the work."""

    @abstractmethod
    def apply(
        self, tx: Transaction, settings: Settings, given: Sequence[AnObject], actor: str, unsized: Collection[Key]
    ) -> list[Written]:
        """Create or replace each. `unsized` names the workloads whose manifests gave no replica count."""

    @abstractmethod
    def update(
        self, tx: Transaction, settings: Settings, old: AnObject, new: AnObject, actor: str, *, status: bool
    ) -> Written:
        """Replace `old`, which is what is stored. `status` says that the user wrote to the status alone."""

    @abstractmethod
    def delete(self, tx: Transaction, stored: Sequence[AnObject], actor: str, *, force: bool) -> None:
        """`force` deletes even what is still in use."""


def reads_the_same(old: Object, new: Object) -> bool:
    """Whether writing `new` would change nothing.

    A default that is spelled out counts as a change and is stored as typed, or `kubectl diff` would show it for ever.
    """
    blank: dict[str, object] = {"spec": {}, "status": {}}
    return blank | old.document() == blank | new.document()
