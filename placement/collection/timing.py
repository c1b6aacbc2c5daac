"""Tells whether something is due, by the database's clock."""

from datetime import datetime


def has_passed(seconds: float, since: datetime | None, now: datetime) -> bool:
    """Also when the clock has been set back, which must not stop collection until it has caught up."""
    return since is None or not 0 <= (now - since).total_seconds() < seconds
