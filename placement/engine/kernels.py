"""Plain loops that Numba compiles, once they have run for long enough to be worth that.

Loading Numba takes about half a second and 100 MB, and the first time on a machine some seconds more. So a kernel
begins as the Python function that it is, and a small fleet never pays. Both forms give the same answers.
"""

import logging
import time
import traceback
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

logger = logging.getLogger(__name__)

P = ParamSpec("P")
R = TypeVar("R")


class Kernel(Generic[P, R]):
    """A loop over numbers and NumPy arrays. `helpers` are the functions that it calls, all of the same file."""

    interpreted_seconds_left: ClassVar[float] = 0.3
    """Shared by all kernels. When it is used up, each is compiled at its next call."""

    def __init__(self, loop: Callable[P, R], helpers: Sequence[Callable[..., Any]] = ()) -> None:
        self._loop, self._helpers = loop, helpers
        self._compiled: Any = None

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> R:
        if Kernel.interpreted_seconds_left <= 0:
            return self._run_compiled(*arguments, **named)
        began = time.thread_time()
        result = self._loop(*arguments, **named)
        Kernel.interpreted_seconds_left -= time.thread_time() - began
        return result

    def _run_compiled(self, *arguments: P.args, **named: P.kwargs) -> R:
        """Numba reads and writes its cache within a call, before the loop begins. A damaged file can raise anything."""
        # Another thread may replace `_compiled` meanwhile.
        compiled = self._compiled = self._compiled or self._compile(cached=True)
        try:
            result: R = compiled(*arguments, **named)
        except Exception as error:
            folder = compiled.stats.cache_path
            if folder is None or _came_from_the_loop(error):
                raise
            _warn_of_cache(folder, type(error).__name__)
            compiled = self._compiled = self._compile(cached=False)
            result = compiled(*arguments, **named)
        return result

    def _compile(self, *, cached: bool) -> Any:
        import numba

        for helper in self._helpers:
            _make_callable_from_kernels(helper)
        try:
            return numba.njit(self._loop, cache=cached, error_model="numpy")
        except RuntimeError:  # No folder can be written, so each process compiles for itself.
            return numba.njit(self._loop, error_model="numpy")


def _came_from_the_loop(error: Exception) -> bool:
    """And not from Numba's own code. A loop that has begun must not run again."""
    modules = [frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__)]
    return not any(name.startswith("numba.") for name in modules)


@cache
def _warn_of_cache(folder: str, cause: str) -> None:
    """Once, and not for each kernel."""
    message = "Compiling anew, since Numba cannot use its cache; delete the .nbi and .nbc files there"
    logger.warning(message, extra={"folder": folder, "cause": cause})


@cache
def _make_callable_from_kernels(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(error_model="numpy")(helper)
