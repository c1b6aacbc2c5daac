"""Keeps Python's garbage collector out of work that it would only slow down, and lets go of what is done with."""

import gc
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")

# Without it, one thread could find the collector off, another turn it on, and the first turn it off for good.
_switching = threading.RLock()

_MORE_THAN_A_BATCH = 500_000


@contextmanager
def collection_paused(*, freeze: bool = False) -> Iterator[None]:
    """With `freeze`, later collections leave out what was made meanwhile. That suits a command's input.

    Where pauses overlap, the first to begin ends them all, so that busy threads cannot keep the collector off.
    """
    with _switching:
        was_enabled = gc.isenabled()
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            if freeze:
                gc.freeze()
            with _switching:
                gc.enable()


@contextmanager
def collection_rare() -> Iterator[None]:
    """For work in batches, where no request waits: a batch's objects are then freed before a collection scans them."""
    usual = gc.get_threshold()
    gc.set_threshold(_MORE_THAN_A_BATCH)
    try:
        yield
    finally:
        gc.set_threshold(*usual)


def handed_over(items: list[T]) -> Iterator[T]:
    """Empties the list as it goes, so that each item is freed once its taker is done with it."""
    items.reverse()
    while items:
        yield items.pop()
