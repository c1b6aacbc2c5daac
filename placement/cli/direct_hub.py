"""The hub of a command that has the database itself, and with it every right."""

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from placement.caching import cached_property
from placement.cli.hub import POLL_SECONDS, Hub, Result
from placement.cli.output import note
from placement.cli.output.progress import Progress
from placement.cli.session import actor
from placement.model.kinds import StoredKind
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.selectors import parse_label_selector
from placement.operations.base import Operation, Workplace
from placement.service import objects
from placement.service.access import Caller
from placement.settings import Settings
from placement.store.db.database import Store

if TYPE_CHECKING:
    from placement.service.preview import Preview


class DirectHub(Hub):
    def __init__(self, open_store: Callable[[], Store], settings: Settings) -> None:
        self._open_store, self._settings = open_store, settings

    @cached_property
    def _store(self) -> Store:
        return self._open_store()

    @cached_property
    def _preview(self) -> "Preview":
        from placement.service.preview import Preview  # It needs the engine, which `get` and `apply` never load.

        return Preview(self._store, self._settings)

    @property
    def namespaces(self) -> tuple[str, ...]:
        return ()

    def shared_settings(self, *, needed: bool = True) -> Settings:
        return self._settings

    def ask(self, operation: Operation[Result], progress: Progress | None = None) -> Result:
        caller = Caller(without_token=actor())
        at = Workplace(self._store, self._settings, caller, lambda: self._preview, progress, may_fork=True)
        return operation.run(at)

    def get(self, kind: StoredKind, key: Key) -> Object:
        return objects.get(self._store, kind.name, key)

    def matching(self, kind: StoredKind, namespace: str | None, selector: str | None) -> list[Object]:
        labels = parse_label_selector(selector) if selector else None
        return objects.page(self._store, kind.name, namespace=namespace, selector=labels).objects()

    def keys(self, kind: StoredKind, namespace: str | None, name: str | None, limit: int) -> list[Key]:
        return [
            key for key, _ in objects.page(self._store, kind.name, namespace=namespace, name=name, limit=limit).items
        ]

    @contextmanager
    def scheduling(self) -> Iterator[Callable[[], None]]:
        """It settles what is pending, and is the scheduler where no daemon runs.

        It never collects, since the kubeconfigs may be on another machine.
        """
        from placement.service.bridging import is_bridged
        from placement.service.scheduling import StoredScheduler
        from placement.service.sync import holder_name

        needs_the_daemon = is_bridged(self._store)  # Only that writes to Karmada, so the lease must be free for it.
        with closing(StoredScheduler(self._store, self._settings, holder_name())) as scheduler:
            scheduler.settle(None)
            if needs_the_daemon:
                if scheduler.is_leading:
                    note("No daemon is running. Nothing moves in Karmada until `placement serve` does.")
                scheduler.close()

            def go_on() -> None:
                if needs_the_daemon or not scheduler.step():
                    time.sleep(POLL_SECONDS)

            yield go_on
