"""Every operation that a server answers, by its name in the path."""

from typing import Any

from placement.operations import explaining, maintenance, reading, rebalancing, simulating, writing
from placement.operations.base import Operation

OPERATIONS: dict[str, type[Operation[Any]]] = {
    found.wire_name(): found
    for module in (reading, writing, explaining, maintenance, simulating, rebalancing)
    for found in vars(module).values()
    if isinstance(found, type) and issubclass(found, Operation) and found is not Operation
}
