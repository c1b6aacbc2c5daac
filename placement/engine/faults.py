"""Reports the exceptions that plugins and the engine raise: briefly to the binding, and in full to the log."""

import logging
import traceback
from collections.abc import Hashable

from placement.engine.framework.interfaces import PluginError, summary
from placement.model.meta import Key

log = logging.getLogger(__name__)

_MOST_REMEMBERED = 1000


class Faults:
    """Logs each fault once. A broken plugin fails every binding in the same way, and one traceback says it all."""

    def __init__(self) -> None:
        self._logged: set[Hashable] = set()

    def report(self, binding: Key, error: Exception) -> str:
        """Log the traceback unless this fault is known, and give the words for the binding's condition."""
        if isinstance(error, PluginError):
            self._log_once("a plugin failed", error.cause, {"plugin": error.plugin}, binding)
            return str(error)
        self._log_once("the engine failed", error, {}, binding)
        return f"internal error: {summary(error)}"

    def _log_once(self, message: str, error: BaseException, fields: dict[str, str], binding: Key) -> None:
        # The exception's text often names the binding, so a fault is told by its type and by where it was raised.
        lines = tuple((frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__))
        fault = (*fields.values(), type(error), lines)
        if fault in self._logged:
            return
        if len(self._logged) >= _MOST_REMEMBERED:
            self._logged.clear()
        self._logged.add(fault)
        log.error(message, exc_info=error, extra={**fields, "binding": binding})
