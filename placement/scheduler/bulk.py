"""Places a long line of plainly new bindings on two cores: one batch is stored while the next is decided.

Those bindings take nothing from any other, so a batch can be decided before the one ahead of it is stored. If any is
not stored after all, the whole run is taken back from the fleet, and the next view brings back what was stored.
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
from placement.scheduler.batches import Planners

_RUN_SECONDS = 5.0
"""The fleet is not brought up to date during a run, so a run ends after this long."""


class SecondWriter(Protocol):
    """Stores one batch at a time, while its caller goes on."""

    @property
    def is_usable(self) -> bool: ...

    def run(self) -> AbstractContextManager[None]:
        """Around all the calls below. At its end, nothing is being stored any more."""

    def look_further(self) -> AbstractContextManager[View]:
        """The queue as it is now, less the batch that is being stored. The fleet stays as it is."""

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
            batch = _decided(situation, planners, _next_in_line(planners, writer, limit))
            planners.working_on(None)
            if not writer.wait():
                return False
            writer.hand_over(batch, situation.now)
            goes_on = len(batch) == limit
        if not writer.wait():
            return False
        writer.confirm()
        trial.keep()
    return goes_on


def _next_in_line(planners: Planners, writer: SecondWriter, limit: int) -> list[tuple[Queued, BindingState]]:
    """The head of the queue, up to the first binding that has to go the long way."""
    with writer.look_further() as view:
        situation = planners.situation(view, view)
        return list(takewhile(lambda entry: planners.allow_the_short_way(situation, entry[1]), view.pending(limit)))


def _decided(
    situation: Situation, planners: Planners, line: Sequence[tuple[Queued, BindingState]]
) -> list[FirstPlacement]:
    """Up to the first whose decision is no plain success."""
    batch = []
    for queued, state in line:
        planners.working_on(queued)
        try:
            decision = first_decision(situation, queued, state)
            if not is_plain_success(situation, state, decision):
                break
            batch.append(booked(situation, queued, state, decision))
        except Exception:  # The loop meets it too, and reports it for that binding.
            break
    return batch
