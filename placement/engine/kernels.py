"""Plain loops that Numba compiles, once they have run for long enough to be worth that.

Loading Numba takes about half a second and 100 MB, and the first time on a machine some seconds more. So a kernel
begins as the Python function that it is, and a small fleet never pays. Both forms give the same answers.
"""

import time
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, ClassVar, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Kernel(Generic[P, R]):
    """A loop over numbers and NumPy arrays. `helpers` are the functions that it calls, all of the same file."""

    interpreted_seconds_left: ClassVar[float] = 0.3
    """Shared by all kernels. When it is used up, each is compiled at its next call."""

    def __init__(self, loop: Callable[P, R], helpers: Sequence[Callable[..., Any]] = ()) -> None:
        self._loop, self._helpers = loop, helpers

    def __call__(self, *arguments: P.args, **named: P.kwargs) -> R:
        if Kernel.interpreted_seconds_left <= 0:
            compiled: Callable[P, R] = _compiled(self)
            return compiled(*arguments, **named)
        began = time.thread_time()
        result = self._loop(*arguments, **named)
        Kernel.interpreted_seconds_left -= time.thread_time() - began
        return result

    def compile(self) -> Any:
        import numba

        for helper in self._helpers:
            _make_callable_from_kernels(helper)
        try:
            return numba.njit(self._loop, cache=True, error_model="numpy")
        except RuntimeError:  # No folder can be written, so each process compiles for itself.
            return numba.njit(self._loop, error_model="numpy")


_compiled = cache(Kernel.compile)


@cache
def _make_callable_from_kernels(helper: Callable[..., Any]) -> None:
    from numba.extending import register_jitable

    register_jitable(error_model="numpy")(helper)
