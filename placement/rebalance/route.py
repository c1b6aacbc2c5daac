"""Where every item is, and the steps that led there. Each step had room while the replicas that it ends still ran."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from placement.engine.arrays import UNLIMITED, Ints, where, zeros
from placement.model.work import Group
from placement.rebalance.problem import Item, Problem

_ROUNDING = 1e-9


class Step(NamedTuple):
    index: int  # type: ignore[assignment]
    before: Ints
    after: Ints


class Score(NamedTuple):
    """Lower is better, by each part in turn."""

    unplaced: tuple[int, ...]
    """By priority, highest first."""
    misplaced: int
    cost: float
    moved: int

    def is_better_than(self, other: "Score", least_saving: float = _ROUNDING) -> bool:
        """In more than moves. A cost counts as lower only by more than this share."""
        if self[:2] != other[:2]:
            return self[:2] < other[:2]
        return self.cost < other.cost * (1 - least_saving)


@dataclass
class Attempt:
    """Steps that are taken back at the end of a block, unless `is_kept` is set."""

    is_kept: bool = False


class Verifier(Protocol):
    """Knows more of the clusters than their totals."""

    def most(self, item: Item) -> Ints:
        """The replicas that the item could have on each of its clusters now."""

    def take(self, item: Item, placement: Ints) -> bool:
        """Make the step, unless something speaks against it."""

    def within(self, attempt: Attempt) -> AbstractContextManager[None]: ...


class Route:
    """It starts where the items are now. With no verifier it goes by the clusters' totals alone."""

    def __init__(self, problem: Problem, verifier: Verifier | None = None) -> None:
        self.problem, self.verifier = problem, verifier
        self.items = list(problem.items)
        self.placements = [zeros(len(item.slots)) for item in self.items]
        self.steps: list[Step] = []
        self.residents: defaultdict[int, set[int]] = defaultdict(set)
        """By slot, the items that have replicas there."""
        self.free = problem.room.copy()
        self.changed: set[int] = set()
        self._budgets = problem.budgets.copy()
        self._kept_apart: Counter[tuple[Group, int]] = Counter()
        for index, item in enumerate(self.items):
            self._put(index, item.held)

    def is_unplaced(self, index: int) -> bool:
        return self.items[index].is_waiting and index not in self.changed

    def may_change(self, index: int) -> bool:
        item = self.items[index]
        return index in self.changed or bool((item.spends <= self._budgets[item.budgets] + _ROUNDING).all())

    def most_by_totals(self, index: int) -> Ints:
        """The replicas that an item could have on each of its clusters now."""
        item, placement = self.items[index], self.placements[index]
        fitting = (self.free[item.pools[:, None], item.slots] / item.size[:, None]).min(axis=0)
        more = (fitting + _ROUNDING).clip(0, UNLIMITED).astype(np.int64)
        if item.apart:
            more[[self._kept_apart[item.apart, slot] > 0 for slot in item.slots.tolist()] & (placement == 0)] = 0
        return np.asarray(np.minimum(placement + more, item.cap))

    def most(self, index: int) -> Ints:
        by_totals = self.most_by_totals(index)
        return np.minimum(by_totals, self.verifier.most(self.items[index])) if self.verifier else by_totals

    def fits(self, index: int, placement: Ints) -> bool:
        """By the totals."""
        return self.may_change(index) and bool((placement <= self.most_by_totals(index)).all())

    def move(self, index: int, placement: Ints) -> bool:
        """Make a step that fits by the totals. False if the verifier refuses it."""
        if self.verifier and not self.verifier.take(self.items[index], placement):
            return False
        self.steps.append(Step(index, self.placements[index], placement))
        self._put(index, placement)
        return True

    @contextmanager
    def attempt(self) -> Iterator[Attempt]:
        attempt, first = Attempt(), len(self.steps)
        with self.verifier.within(attempt) if self.verifier else nullcontext():
            yield attempt
        while not attempt.is_kept and len(self.steps) > first:
            index, before, _ = self.steps.pop()
            self._put(index, before)

    def score(self) -> Score:
        unplaced = Counter(item.priority for index, item in enumerate(self.items) if self.is_unplaced(index))
        changed = [(self.items[index], self.placements[index]) for index in sorted(self.changed)]
        staying = [item for index, item in enumerate(self.items) if index not in self.changed and not item.is_waiting]
        return Score(
            tuple(unplaced[priority] for priority in self.problem.priorities),
            sum(item.misplaced_now for item in staying) + sum(item.misplaced(placement) for item, placement in changed),
            sum(float(item.cost @ placement) for item, placement in self._pairs()),
            # Replicas that it gains in all are new, and have not moved.
            sum(item.moved(placement) - max(0, int(placement.sum() - item.held.sum())) for item, placement in changed),
        )

    def settled(self) -> Problem:
        """What is left to choose if the same items are placed, and none misplaces more replicas than here."""
        return self.problem.with_items([item.settled_at(placement) for item, placement in self._pairs()])

    def _pairs(self) -> Iterator[tuple[Item, Ints]]:
        return zip(self.items, self.placements, strict=True)

    def jump_to(self, placements: Sequence[Ints]) -> None:
        """Put the items where a solver has them, with no steps that lead there."""
        for index, placement in enumerate(placements):
            self._put(index, placement)

    def _put(self, index: int, placement: Ints) -> None:
        item, before = self.items[index], self.placements[index]
        differing = where(placement != before)
        self.free[item.pools[:, None], item.slots[differing]] -= np.outer(item.size, (placement - before)[differing])
        for position in differing.tolist():
            slot, is_there = item.slots.item(position), placement.item(position) > 0
            (self.residents[slot].add if is_there else self.residents[slot].discard)(index)
            if item.apart:
                self._kept_apart[item.apart, slot] += is_there - (before.item(position) > 0)
        self.placements[index] = placement

        is_changed = not np.array_equal(placement, item.held)
        if is_changed != (index in self.changed):
            self.changed ^= {index}
            self._budgets[item.budgets] -= item.spends if is_changed else -item.spends
