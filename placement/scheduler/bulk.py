"""Places a long line of plainly new bindings on two cores: one batch is stored while the next is decided.

Those bindings take nothing from any other, so a batch can be decided before the one ahead of it is stored. The fleet
is not brought up to date during such a run, which therefore ends as soon as anyone else has written. If a batch is not
stored after all, the whole run is taken back from the fleet, and the next view brings back what was stored.
"""

import time
from collections.abc import Sequence
from contextlib import AbstractContextManager
from datetime import datetime
from itertools import takewhile
from typing import Protocol

from placement.model.targets import BindingState
from placement.model.work import Queued
from placement.planning.first_placements import FirstPlacement, booked, first_decision, is_plain_success
from placement.planning.situation import Situation
from placement.scheduler.backend import View
from placement.scheduler.batches import BATCH_SECONDS, Planners

_RUN_SECONDS = 5.0
"""No timer is looked at during a run, so no further batch is begun after this long."""


class SecondWriter(Protocol):
    """Stores one batch at a time, while its caller goes on."""

    @property
    def is_usable(self) -> bool: ...

    def run(self) -> AbstractContextManager[None]:
        """Around all the calls below. At its end, nothing is being stored any more."""

    def look_further(self) -> AbstractContextManager[View | None]:
        """The queue as it is now, less the batch that is being stored. None if the fleet may be out of date."""

    def hand_over(self, batch: Sequence[FirstPlacement], now: datetime) -> None:
        """Begin to store a batch. The one before must have been waited for."""

    def wait(self) -> bool:
        """Says whether all that was handed over in this run has been stored."""

    def confirm(self) -> None:
        """All that was stored in this run stays booked in the fleet."""


def place_in_bulk(view: View, planners: Planners, writer: SecondWriter, limit: int) -> bool:
    """For a view that has ended. Says whether it stopped only because its time was up."""
    situation = planners.situation(view, view)
    deadline = time.perf_counter() + _RUN_SECONDS
    goes_on = True
    with view.fleet.trial() as trial, writer.run():
        while goes_on and time.perf_counter() < deadline:
            line = _next_in_line(planners, writer, limit)
            batch, all_were_plain = _decided(situation, planners, line)
            planners.working_on(None)
            if not writer.wait():
                return False
            writer.hand_over(batch, situation.now)
            goes_on = all_were_plain and len(line) == limit
        if not writer.wait():
            return False
        writer.confirm()
        trial.keep()
    return goes_on


def _next_in_line(planners: Planners, writer: SecondWriter, limit: int) -> list[tuple[Queued, BindingState]]:
    """The head of the queue, up to the first binding that has to go the long way."""
    with writer.look_further() as view:
        if view is None:
            return []
        situation = planners.situation(view, view)
        return list(takewhile(lambda entry: planners.allow_the_short_way(situation, entry[1]), view.pending(limit)))


def _decided(
    situation: Situation, planners: Planners, line: Sequence[tuple[Queued, BindingState]]
) -> tuple[list[FirstPlacement], bool]:
    """As many as there is time for in one batch. With False, it ended at one that has to go the long way."""
    batch: list[FirstPlacement] = []
    deadline = time.perf_counter() + BATCH_SECONDS
    for queued, state in line:
        planners.working_on(queued)
        try:
            decision = first_decision(situation, queued, state)
            if not is_plain_success(situation, state, decision):
                return batch, False
            batch.append(booked(situation, queued, state, decision))
        except Exception:  # The loop meets it too, and reports it for that binding.
            return batch, False
        if time.perf_counter() > deadline:
            break
    return batch, True
