"""Counts and times as every command prints them."""

from datetime import UTC, datetime


def counted(count: int, noun: str) -> str:
    """As `1 binding` or `1,200 bindings`."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def timestamp(moment: datetime | None) -> str | None:
    """In UTC and to the second, as Kubernetes writes times."""
    if moment is None:
        return None
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
