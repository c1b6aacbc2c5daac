"""Where a command's objects are: in a database that it opens itself, or behind a server."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeVar

import typer

if TYPE_CHECKING:
    from placement.cli.output.progress import Progress
    from placement.model.kinds import StoredKind
    from placement.model.meta import Key
    from placement.model.objects import Object
    from placement.operations.base import Operation
    from placement.settings import Settings
    from placement.store.db.database import Store

Result = TypeVar("Result")

POLL_SECONDS = 0.5


class Hub(ABC):
    """Nothing is opened or contacted until it is needed."""

    @property
    @abstractmethod
    def namespaces(self) -> tuple[str, ...]:
        """Those that the user's token is limited to. It is empty when there is no limit."""

    @abstractmethod
    def shared_settings(self, *, needed: bool = True) -> "Settings":
        """The command's settings, with those of its server that say how to read files and how long a move waits.

        Unless they are `needed`, a server that cannot be reached is an error only when it is asked for something else.
        """

    @abstractmethod
    def ask(self, operation: "Operation[Result]", progress: "Progress | None" = None) -> Result: ...

    @abstractmethod
    def get(self, kind: "StoredKind", key: "Key") -> "Object":
        """Raises NotFoundError."""

    @abstractmethod
    def matching(self, kind: "StoredKind", namespace: str | None, selector: str | None) -> list["Object"]:
        """In order of key. No namespace means all of them."""

    @abstractmethod
    def keys(self, kind: "StoredKind", namespace: str | None, name: str | None, limit: int) -> list["Key"]:
        """The first keys in this namespace and with this name, where those are given."""

    @abstractmethod
    def scheduling(self) -> AbstractContextManager[Callable[[], None]]:
        """For a command that waits for the scheduler. It gives a function to call between two looks."""

    def reaches(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces


def connect(context: typer.Context, settings: "Settings", *, dry_run: bool = False) -> Hub:
    """It is closed when the command ends. `dry_run` is as for `open_store`."""
    if settings.server:
        from placement.cli.remote_hub import RemoteHub

        return context.with_resource(RemoteHub(settings))

    from placement.cli.direct_hub import DirectHub
    from placement.cli.session import open_store

    return DirectHub(lambda: context.with_resource(open_store(settings, dry_run=dry_run)), settings)


def on_store(store: "Store", settings: "Settings") -> Hub:
    """For a command that needs the database itself, and has opened it."""
    from placement.cli.direct_hub import DirectHub

    return DirectHub(lambda: store, settings)
