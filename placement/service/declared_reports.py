"""What a declared cluster's new status does to the reservations on it."""

from datetime import datetime, timedelta

from placement.model.quantity import Amounts
from placement.model.targets import Target


def after_report(target: Target, request: Amounts, now: datetime, timeout_seconds: float) -> Target:
    """A declared cluster shows no pods, so its figures are taken to include whatever was promised long enough ago.

    It is the very same target where that ends no reservation.
    """
    old_enough = target.grown_at is None or target.grown_at <= now - timedelta(seconds=timeout_seconds)
    released = target.released(request)
    return released if old_enough and released.reserved != target.reserved else target
