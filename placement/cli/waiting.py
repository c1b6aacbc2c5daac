"""Lets a command wait for the scheduler, and be the scheduler where no daemon runs."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from typing import TYPE_CHECKING

from placement.cli.output import note

if TYPE_CHECKING:
    from placement.settings import Settings
    from placement.store.db.database import Store

_POLL_SECONDS = 0.5


@contextmanager
def scheduling(store: "Store", settings: "Settings") -> Iterator[Callable[[], None]]:
    """Settle what is pending. It gives a function that does the next round of work, or pauses if there is none.

    It never collects, since the kubeconfigs may be on another machine.
    """
    from placement.service.bridging import is_bridged
    from placement.service.scheduling import StoredScheduler
    from placement.service.sync import holder_name

    needs_the_daemon = is_bridged(store)  # Only that writes to Karmada, so the lease must be free for it.
    with closing(StoredScheduler(store, settings, holder_name())) as scheduler:
        scheduler.settle(None)
        if needs_the_daemon:
            if scheduler.is_leading:
                note("No daemon is running. Nothing moves in Karmada until `placement serve` does.")
            scheduler.close()

        def go_on() -> None:
            if needs_the_daemon or not scheduler.step():
                time.sleep(_POLL_SECONDS)

        yield go_on


class Remarks:
    """Tells whoever waits about each subject once."""

    def __init__(self) -> None:
        self._said: set[str] = set()

    def say(self, by_subject: Mapping[str, str]) -> None:
        note(*(remark for subject, remark in by_subject.items() if subject not in self._said))
        self._said.update(by_subject)
