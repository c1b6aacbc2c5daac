"""Answers that take a Python call for each cluster, kept as columns and asked again only where a cluster changed."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

import numpy as np

from placement.engine.arrays import Ints, Mask, where, zeros


class Answers:
    """For each slot, some reasons and a number."""

    def __init__(self, size: int) -> None:
        self.reasons: dict[Any, Mask] = {}
        """Each reason, with the slots that it was given for."""
        self.numbers = zeros(size)
        self._versions = zeros(size)

    def refresh(self, versions: Ints, ask: Callable[[int], tuple[Iterable[Hashable], int]]) -> None:
        """Ask again about each slot whose version is not the one that it was last asked at."""
        for slot in where(versions != self._versions).tolist():
            self.put(slot, *ask(slot))
            self._versions[slot] = versions[slot]

    def put(self, slot: int, reasons: Iterable[Hashable], number: int) -> None:
        """Replace one slot's answer."""
        for reason, mask in list(self.reasons.items()):
            if mask[slot]:
                mask[slot] = False
                if not mask.any():
                    del self.reasons[reason]
        for reason in reasons:
            self.reasons.setdefault(reason, np.zeros(len(self.numbers), np.bool_))[slot] = True
        self.numbers[slot] = number

    def copy(self) -> "Answers":
        """A copy to `put` other answers into. It is not for refreshing."""
        twin = Answers(0)
        twin.reasons = {reason: mask.copy() for reason, mask in self.reasons.items()}
        twin.numbers = self.numbers.copy()
        return twin
