"""How long a server that sheds load wants to be left alone."""

from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

UNSTATED_SECONDS = 1.0
"""The pause after a 429 that names none."""

_SHORTEST_SECONDS = 0.1  # `Retry-After: 0`, or a date that has passed, must not make a busy loop.
_LONGEST_SECONDS = 3600.0


def retry_after(headers: Mapping[str, str]) -> float | None:
    """The seconds that Retry-After asks for, as a number or as a date. None if it is absent or unreadable."""
    text = headers.get("Retry-After", "").strip()
    if not text:
        return None
    try:
        if text.isdigit():
            seconds = float(text)
        else:
            seconds = (_date(text) - _server_time(headers)).total_seconds()
    except (OverflowError, ValueError):
        return None
    return bounded_pause(seconds)


def bounded_pause(seconds: float) -> float:
    return min(max(seconds, _SHORTEST_SECONDS), _LONGEST_SECONDS)


def _server_time(headers: Mapping[str, str]) -> datetime:
    """A date is by the server's clock, which may be far from ours."""
    if "Date" in headers:
        return _date(headers["Date"])
    return datetime.now(UTC)


def _date(text: str) -> datetime:
    moment = parsedate_to_datetime(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC)
