"""The type of the columns that hold a time."""

from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import DateTime, Dialect, TypeDecorator

_LONG_AGO = datetime(1970, 1, 1, tzinfo=UTC)


@lru_cache(maxsize=4096)  # The rows of one transaction share a time, and then share one object.
def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class UtcTime(TypeDecorator[datetime]):
    """An aware time on both databases."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and _in_utc(value)

    def result_processor(self, dialect: Dialect, coltype: Any) -> Callable[[Any], datetime | None]:
        """SQLite lets a column hold anything. What is no time reads as long ago, so one such row stops nothing."""
        decode = super().result_processor(dialect, coltype)
        assert decode is not None

        def decode_or_long_ago(value: Any) -> datetime | None:
            try:
                return decode(value)
            except (ValueError, TypeError, OverflowError):
                return _LONG_AGO

        return decode_or_long_ago
