"""Structured logs on standard error: a fixed message, and the fields that were passed as `extra`."""

import json
import logging
import re
import sys
from datetime import UTC, datetime
from typing import Any

_STANDARD_FIELDS = {*vars(logging.makeLogRecord({})), "message", "asctime", "color_message"}
_PASSWORD_IN_URL = r"(?P<login>://[^\s/:]{0,256}:)\S{0,256}(?=@)"
_PASSWORD_OPTION = r"(?P<option>\b(?:ssl)?password=)[^\s&\"'\\]+"
_PASSWORD = re.compile(f"{_PASSWORD_IN_URL}|{_PASSWORD_OPTION}", re.IGNORECASE)
# Printable ASCII with no space, quote or "=", which can stand after `name=` as it is.
_BARE_WORD = re.compile(r"[!#-<>-~]+").fullmatch


def without_passwords(text: str) -> str:
    """The text with `***` for the password of any database URL. A last defence, for text that a library wrote."""
    return _PASSWORD.sub(lambda found: f"{found['login'] or found['option']}***", text)


def printable(text: str) -> str:
    """With every character that a terminal would act on, a line break too, written as an escape."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    """What the caller passed as `extra`."""
    return {name: _plain(value) for name, value in vars(record).items() if name not in _STANDARD_FIELDS}


def _plain(value: Any) -> Any:
    """The value in types that JSON has, with no password in any text."""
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
            is_bare_word = isinstance(value, str) and _BARE_WORD(value)
            written = value if is_bare_word else json.dumps(value, ensure_ascii=False)
            parts.append(f"{name}={written}")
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
    foreign_handlers = [other for other in root.handlers if not isinstance(other, _StandardError)]
    root.handlers = [*foreign_handlers, handler]
    own.setLevel(level.upper())
    root.setLevel(max(own.level, logging.WARNING))
