"""Runs explanations one at a time, so that those that wait hold none of the threads that serve other requests."""

import asyncio
import time

from starlette.concurrency import run_in_threadpool

from placement.api.turns import Turns
from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.reports import Explanation
from placement.service.access import Caller
from placement.service.preview import Preview


class Previews:
    """A `Preview` for the event loop. Its first answer loads the whole fleet, which for a large one takes seconds."""

    def __init__(self, preview: Preview) -> None:
        self.preview = preview
        self.turns = Turns()

    async def decide(self, caller: Caller, binding: Binding) -> Explanation:
        """What would be decided if this binding were applied."""
        async with self.turns.take(caller):
            return await run_in_threadpool(self.preview.decide, binding)

    async def explain(self, caller: Caller, key: Key) -> Explanation:
        """What would be decided for a stored binding now."""
        async with self.turns.take(caller):
            return await run_in_threadpool(self.preview.explain, key)

    async def explain_within(self, caller: Caller, key: Key, seconds: float) -> Explanation | None:
        """As `explain`, or None if that takes longer. Work that has begun goes on, and so gets the fleet loaded."""
        too_late = time.monotonic() + seconds

        async def unless_too_late() -> Explanation | None:
            async with self.turns.take(caller):
                return await run_in_threadpool(self.preview.explain, key) if time.monotonic() < too_late else None

        try:
            return await asyncio.wait_for(asyncio.shield(unless_too_late()), seconds)
        except TimeoutError:
            return None
