"""The steps of a rebalance that is under way, and the room that is *earmarked* for those that have yet to start.

Say that the pending steps on one cluster, in order, take 4 CPUs away, bring 10 and take 8 away. At their peak they
need 6 more than is used now, so 6 are earmarked. Another binding may have only what is free beyond that. A step itself
heeds only the steps before it, so it may start early where that takes nothing from them.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from placement.engine.fleet.trials import Journal
from placement.model.meta import Key
from placement.model.rebalancing import RebalanceStep

_Floats = NDArray[np.float64]


class ClusterSteps:
    """The steps that touch one cluster, in order. Each array has a row for each, and a column for each resource."""

    def __init__(self, cluster: str, steps: Sequence[RebalanceStep]) -> None:
        self.numbers = np.array([step.number for step in steps])
        self.resources = sorted({resource for step in steps for resource in step.request})
        self.is_arrival = np.array([step.change_on(cluster) > 0 for step in steps])
        self.is_pending = np.array([step.state == "Pending" for step in steps])
        changes = [[step.change_on(cluster) * step.request.get(name, 0) for name in self.resources] for step in steps]
        self._changes = np.array(changes, np.float64)
        self._peaks: _Floats | None = None

    def mark(self, step: RebalanceStep) -> None:
        self.is_pending[self.numbers.searchsorted(step.number)] = step.state == "Pending"
        self._peaks = None

    def earmarked(self, before: int | None) -> dict[str, int]:
        """For the pending steps with lower numbers, or with None for all."""
        row = -1 if before is None else self.numbers.searchsorted(before)
        return {
            name: int(units) for name, units in zip(self.resources, self._peaks_before()[row], strict=True) if units
        }

    def lacking_room(self, free: Sequence[float]) -> list[int]:
        """The numbers of the pending steps that do not fit beside those before them, given what is free."""
        is_short = (self._changes > 0) & (self._changes + self._peaks_before()[:-1] > free)
        return list(self.numbers[self.is_pending & is_short.any(axis=1)].tolist())

    def _peaks_before(self) -> _Floats:
        """With one more row, for all the steps."""
        if self._peaks is None:
            nothing = np.zeros((1, len(self.resources)))
            pending = np.concatenate((nothing, self._changes * self.is_pending[:, None]))
            self._peaks = np.maximum.accumulate(pending.cumsum(axis=0))
        return self._peaks


class Earmarks:
    """It is part of the fleet, so a step's new state is taken back with a trial."""

    def __init__(self, journal: Journal, slots: Mapping[str, int]) -> None:
        self.steps: dict[int, RebalanceStep] = {}
        self.pending: set[int] = set()
        self.by_cluster: dict[str, ClusterSteps] = {}
        self._of_binding: dict[Key, list[int]] = {}
        self._heeded_before: int | None = None
        self._journal, self._slots = journal, slots

    def replace_all(self, steps: Sequence[RebalanceStep]) -> None:
        """Take the steps of a rebalance, in order. No trial takes this back."""
        self._offer(name for number in self.pending for name in self.steps[number].grows_on)
        self.steps = {step.number: step for step in steps}
        self.pending = {step.number for step in steps if step.state == "Pending"}
        self._of_binding = defaultdict(list)
        touching = defaultdict(list)
        for step in steps:
            self._of_binding[step.key].append(step.number)
            for name in (*step.grows_on, *step.shrinks_on):
                touching[name].append(step)
        self.by_cluster = {name: ClusterSteps(name, touching[name]) for name in sorted(touching)}

    def pending_of(self, key: Key) -> list[RebalanceStep]:
        """One binding's steps that have yet to start, in order."""
        return [self.steps[number] for number in self._of_binding.get(key, ()) if number in self.pending]

    def put(self, step: RebalanceStep) -> RebalanceStep:
        """Record that a step has started or was dropped."""
        self._journal.on_undo(self._set, self.steps[step.number])
        self._set(step)
        self._offer(step.grows_on)
        return step

    def drop(self, key: Key, why: str, now: datetime) -> tuple[RebalanceStep, ...]:
        """Drop the pending steps of one binding, and return them."""
        return tuple(self.put(step._replace(state="Dropped", since=now, why=why)) for step in self.pending_of(key))

    def earmarked(self, cluster: str) -> dict[str, int]:
        return self.by_cluster[cluster].earmarked(self._heeded_before)

    @contextmanager
    def heeding_only_steps_before(self, number: int) -> Iterator[None]:
        """Within the block, room is earmarked only for the steps with lower numbers. 0 sets them all aside."""
        outer, self._heeded_before = self._heeded_before, number
        try:
            yield
        finally:
            self._heeded_before = outer

    def _set(self, step: RebalanceStep) -> None:
        self.steps[step.number] = step
        if step.state == "Pending":
            self.pending.add(step.number)
        else:
            self.pending.discard(step.number)
        for name in (*step.grows_on, *step.shrinks_on):
            self.by_cluster[name].mark(step)

    def _offer(self, clusters: Iterable[str]) -> None:
        """Less may be earmarked on these now, which is more room for those that wait."""
        self._journal.openings.roomier.update(self._slots[name] for name in clusters if name in self._slots)
