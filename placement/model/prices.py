"""What replicas cost, by a cluster's `spec.extensions.prices`."""

from collections.abc import Mapping

from placement.model.quantity import CPU, as_number

_UNITS_PRICED_TOGETHER = {CPU: 1000, "memory": 2**30}
"""A price is that of a core, a GiB of memory, or one unit of anything else."""


def unit_prices(prices: Mapping[str, str]) -> dict[str, float]:
    """The hourly price of one integer unit of each resource, such as a thousandth of a core."""
    return {resource: as_number(text) / _UNITS_PRICED_TOGETHER.get(resource, 1) for resource, text in prices.items()}
