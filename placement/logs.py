"""Structured logs on standard error: a fixed message, and the fields that were passed as `extra`."""

import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import Any

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_PASSWORD = re.compile(r"(://[^\s/:@]{0,256}:)\S{0,256}(?=@)|(\bpassword=)[^\s&\"'\\]+", re.IGNORECASE)
_BARE_WORD = re.compile(r"[!#-<>-~]+").fullmatch


def without_passwords(text: str) -> str:
    """A last defence, for text that a library wrote."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", text)


def printable(text: str) -> str:
    """With every character that a terminal would act on, a line break too, written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    return {name: _plain(value) for name, value in vars(record).items() if name not in _STANDARD_FIELDS}


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int | float):
        return value
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    # A named tuple, such as a Key, has a text form of its own.
    if type(value) in (list, tuple, set, frozenset):
        return [_plain(item) for item in value]
    return without_passwords(value.isoformat() if isinstance(value, datetime) else str(value))


def _time(record: logging.LogRecord) -> str:
    return datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


class JsonFormatter(logging.Formatter):
    """One JSON object a line."""

    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": _time(record),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": without_passwords(record.getMessage()),
        }
        if record.exc_info:
            entry["exception"] = without_passwords(self.formatException(record.exc_info))
        return json.dumps(entry | {name: value for name, value in _fields(record).items() if name not in entry})


class TextFormatter(logging.Formatter):
    """The time, the level, the message, and `name=value` for each field."""

    def format(self, record: logging.LogRecord) -> str:
        parts = [_time(record), record.levelname.lower(), without_passwords(record.getMessage())]
        for name, value in _fields(record).items():
            bare = isinstance(value, str) and _BARE_WORD(value)
            parts.append(f"{name}={value if bare else json.dumps(value, ensure_ascii=False)}")
        lines = [" ".join(parts)]
        if record.exc_info:
            lines += (f"  {line}" for line in without_passwords(self.formatException(record.exc_info)).split("\n"))
        return "\n".join(map(printable, lines))


class _StandardError(logging.Handler):
    """Looks the stream up for each record, so that logs appear above a progress bar that has taken it over."""

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write(self.format(record) + "\n")
            sys.stderr.flush()
        except Exception:
            self.handleError(record)


def configure_logging(level: str, log_format: str) -> None:
    """Libraries log only warnings and errors at any level, because their debug output can hold credentials."""
    handler = _StandardError()
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    root, own = logging.getLogger(), logging.getLogger("placement")
    root.handlers = [*(other for other in root.handlers if not isinstance(other, _StandardError)), handler]
    own.setLevel(level.upper())
    root.setLevel(max(own.level, logging.WARNING))
