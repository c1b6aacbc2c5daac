"""Figures beside their targets, as a table or as JSON, with the hardware."""

import os
import platform
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from benchmarks.harness import Harness
from benchmarks.workload import FEWEST_CLUSTERS


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str = ""
    at_least: float | None = None
    at_most: float | None = None

    @property
    def met(self) -> bool | None:
        """None if it has no target."""
        if self.at_least is not None:
            return self.value >= self.at_least
        return None if self.at_most is None else self.value <= self.at_most


@dataclass(frozen=True)
class Outcome:
    """`skipped` or `failed` says why the measure has no figures."""

    measure: str
    figures: Sequence[Figure] = ()
    skipped: str = ""
    failed: str = ""


def document(harness: Harness, outcomes: Sequence[Outcome]) -> dict[str, Any]:
    measures = [
        asdict(outcome) | {"figures": [asdict(each) | {"met": _judged(harness, each)} for each in outcome.figures]}
        for outcome in outcomes
    ]
    options = {"scale": harness.scale, "seed": harness.seed, "mix": harness.mix._asdict()}
    return {"hardware": _hardware(), **options, "measures": measures}


def table(harness: Harness, outcomes: Sequence[Outcome]) -> str:
    rows = [("MEASURE", "WHAT", "FIGURE", "TARGET", "RESULT")]
    notes = []
    for outcome in outcomes:
        for figure in outcome.figures:
            result = {True: "met", False: "MISSED", None: ""}[_judged(harness, figure)]
            rows.append((outcome.measure, figure.what, _amount(figure.value, figure.unit), _target(figure), result))
        if cause := outcome.failed or outcome.skipped:
            result = "FAILED" if outcome.failed else "skipped"
            rows.append((outcome.measure, "", "", "", result))
            notes.append(f"{outcome.measure} {result}: {cause}")
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if harness.scale != 1:
        notes.append(f"Sizes were multiplied by {harness.scale:g}, but no fleet has under {FEWEST_CLUSTERS} clusters.")
        notes.append("The targets are for full size, so none is judged.")
    mix = ", ".join(f"{share} {strategy}" for strategy, share in harness.mix._asdict().items())
    return "\n".join([*lines, "", *notes, f"Seed {harness.seed}; mix {mix}.", f"Hardware: {_hardware()}."])


def _judged(harness: Harness, figure: Figure) -> bool | None:
    return figure.met if harness.scale == 1 else None


def _target(figure: Figure) -> str:
    if figure.at_least is not None:
        return f"at least {_amount(figure.at_least, figure.unit)}"
    return "" if figure.at_most is None else f"at most {_amount(figure.at_most, figure.unit)}"


def _amount(value: float, unit: str) -> str:
    return f"{value:{',.0f' if value >= 100 else '.3g'}} {unit}".rstrip()


def _hardware() -> str:
    processor = platform.machine()
    with suppress(OSError, StopIteration):
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return f"{cores} cores of {processor}, {gigabytes:.0f} GB, {platform.system()}, Python {platform.python_version()}"
