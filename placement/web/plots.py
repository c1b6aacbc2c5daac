"""The geometry of the plot of capacity over time. Positions are percentages, so that it fits any width."""

import math
from collections.abc import Callable, Sequence
from datetime import datetime

from placement.api.wording import in_reading_unit
from placement.service.capacity_history import Sample

_GRID_LINES = 4


class CapacityPlot:
    """Used and reserved as stacked areas, under a line for what is allocatable. It needs at least one sample."""

    def __init__(self, samples: Sequence[Sample], resource: str) -> None:
        self._samples = samples
        highest = max(1, *(max(each.totals.allocatable, each.totals.used + each.totals.reserved) for each in samples))
        self._step = _round_step(highest, resource)
        self._top = self._step * math.ceil(highest / self._step)

    @property
    def used(self) -> str:
        return self._area(lambda sample: sample.totals.used)

    @property
    def taken(self) -> str:
        return self._area(lambda sample: sample.totals.used + sample.totals.reserved)

    @property
    def allocatable(self) -> str:
        return self._line(lambda sample: sample.totals.allocatable)

    @property
    def grid(self) -> list[tuple[float, int]]:
        """The height and the amount of each horizontal line."""
        steps = range(round(self._top / self._step) + 1)
        return [(self._y(self._step * index), round(self._step * index)) for index in steps]

    @property
    def times(self) -> list[datetime]:
        """At the left edge, in the middle and at the right edge."""
        first, last = self._samples[0].at, self._samples[-1].at
        return [first, first + (last - first) / 2, last]

    def _line(self, amount: Callable[[Sample], int]) -> str:
        first, last = self._samples[0], self._samples[-1]
        if first.at == last.at:
            return f"0,{self._y(amount(first))} 100,{self._y(amount(first))}"
        span = last.at - first.at
        return " ".join(f"{100 * ((each.at - first.at) / span):.2f},{self._y(amount(each))}" for each in self._samples)

    def _area(self, amount: Callable[[Sample], int]) -> str:
        return f"0,100 {self._line(amount)} 100,100"

    def _y(self, units: float) -> float:
        return round(100 - 100 * units / self._top, 2)


def _round_step(highest: int, resource: str) -> float:
    """The distance between grid lines, in integer units: 1, 2 or 5 times a power of ten in the unit that is shown."""
    shown, _ = in_reading_unit(resource, highest)
    rough = shown / _GRID_LINES
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= rough)
    return max(1, step * round(highest / shown))
