"""Kubernetes quantities in exact integers: CPU in thousandths, all else in whole units, rounded up."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Annotated, Any

from pydantic import BeforeValidator, GetPydanticSchema, PlainSerializer, PlainValidator, WithJsonSchema
from pydantic_core import core_schema

from placement.model.base import LabelKey

MAX_AMOUNT = 2**60
"""Larger amounts count as this, so that sums of a few stay inside 64 bits."""

CPU, PODS = "cpu", "pods"

Amounts = Mapping[str, int]
"""Resource name to its amount in integer units."""

_IN_THOUSANDTHS = (CPU, f"requests.{CPU}", f"limits.{CPU}")
_BINARY = {suffix: 1024**power for power, suffix in enumerate(("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"), 1)}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_QUANTITY = re.compile(
    r"([+-]?(?:[0-9]{1,30}(?:\.[0-9]{0,30})?|\.[0-9]{1,30}))(?:[eE]([+-]?[0-9]{1,2})|([KMGTPE]i|[numkMGTPE]?))"
)
_MOST_DIGITS = 30
_SUFFIX_LETTERS = "numkMGTPEKi"
_RATIO_OF_SUFFIX = {suffix: (10 ** max(power, 0), 10 ** max(-power, 0)) for suffix, power in _DECIMAL.items()}
_RATIO_OF_SUFFIX |= {suffix: (size, 1) for suffix, size in _BINARY.items()}


def _parse(text: str) -> tuple[int, int]:
    """The exact value as a ratio. Raises ValueError for a negative one, or for what an API server would refuse."""
    digits = text.rstrip(_SUFFIX_LETTERS)
    ratio = _RATIO_OF_SUFFIX.get(text[len(digits) :])
    if ratio and digits.isascii() and digits.isdigit() and len(digits) <= _MOST_DIGITS:  # As nearly all are.
        return int(digits) * ratio[0], ratio[1]
    return _parse_any(text)


def _parse_any(text: str) -> tuple[int, int]:
    found = _QUANTITY.fullmatch(text)
    if not found:
        raise ValueError(f"{text[:40]!r} is not a quantity; write it like 2, 500m, 1.5Gi or 4G")
    number, exponent, suffix = found.groups()
    whole, _, decimals = number.partition(".")
    digits = int(whole + decimals) * _BINARY.get(suffix, 1)
    if digits < 0:
        raise ValueError(f"{text!r} is negative")
    power = (int(exponent) if exponent else _DECIMAL.get(suffix, 0)) - len(decimals)
    return digits * 10 ** max(power, 0), 10 ** max(-power, 0)


@lru_cache(maxsize=16384)
def amount(resource: str, text: str) -> int:
    """A quantity of a resource in its integer units. Raises ValueError."""
    return _in_units(resource, *_parse(text))


def _in_units(resource: str, numerator: int, denominator: int) -> int:
    if resource in _IN_THOUSANDTHS:
        numerator *= 1000
    return min(divided_up(numerator, denominator), MAX_AMOUNT)


def as_number(text: str) -> float:
    """A quantity that is no amount of a resource, such as a price."""
    numerator, denominator = _parse(text)
    return numerator / denominator


def divided_up(numerator: int, denominator: int) -> int:
    """The quotient rounded up, exactly: a float cannot hold amounts of this size."""
    return -(-numerator // denominator)


def amounts(quantities: Mapping[str, str]) -> dict[str, int]:
    return {resource: amount(resource, text) for resource, text in quantities.items()}


def quantity(resource: str, units: int) -> str:
    """An amount as the shortest exact quantity."""
    if resource in _IN_THOUSANDTHS:
        return f"{units}m" if units % 1000 else str(units // 1000)
    if units and ("memory" in resource or "storage" in resource or resource.startswith("hugepages-")):
        for suffix, size in reversed(_BINARY.items()):
            if units % size == 0:
                return f"{units // size}{suffix}"
    return str(units)


def quantities(units: Amounts) -> dict[str, str]:
    return {resource: quantity(resource, value) for resource, value in sorted(units.items())}


def times(units: Amounts, count: int) -> dict[str, int]:
    """What `count` pods of this size ask for."""
    if not count:
        return {}
    return {resource: min(value * count, MAX_AMOUNT) for resource, value in units.items()}


def total(parts: Iterable[Amounts]) -> dict[str, int]:
    """The sum for each resource."""
    sums: dict[str, int] = {}
    for part in parts:
        for resource, units in part.items():
            sums[resource] = sums.get(resource, 0) + units
    return sums


def excess(units: Amounts, over: Amounts) -> dict[str, int]:
    """By how much `units` exceeds `over`, for the resources where it does."""
    beyond = {}
    for resource, value in units.items():
        rest = value - over.get(resource, 0)
        if rest > 0:
            beyond[resource] = rest
    return beyond


def is_extended(resource: str) -> bool:
    """Whether it is a device or the like, such as `nvidia.com/gpu`, and not one of Kubernetes' own resources."""
    return "/" in resource and "kubernetes.io/" not in resource


def _amounts_of(given: Mapping[str, tuple[int, int]]) -> dict[str, int]:
    return {resource: _in_units(resource, *ratio) for resource, ratio in given.items()}


def _thousandths_of(given: Mapping[str, tuple[int, int]]) -> dict[str, int]:
    return {resource: _in_units(CPU, *ratio) for resource, ratio in given.items()}  # Only CPU is read in thousandths.


def _ratio_quantities(thousandths: Amounts) -> dict[str, str]:
    return {resource: quantity(CPU, value) for resource, value in sorted(thousandths.items())}


def _written(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise ValueError("must be a quantity such as 2, 500m or 1.5Gi")
    return repr(value)


def _as_text(value: Any) -> str:
    text = _written(value)
    _parse(text)
    return text


def _as_ratio(value: Any) -> tuple[int, int]:
    return _parse(_written(value))


Quantity = Annotated[str, BeforeValidator(_as_text)]
ResourceList = dict[LabelKey, Quantity]
"""Quantities, kept as they were typed."""

_Parsed = dict[LabelKey, Annotated[tuple[int, int], PlainValidator(_as_ratio)]]

ParsedResources = Annotated[
    Amounts,
    GetPydanticSchema(lambda _, build: core_schema.no_info_after_validator_function(_amounts_of, build(_Parsed))),
    PlainSerializer(quantities),
    WithJsonSchema({"type": "object", "additionalProperties": {"type": "string"}}),
]
"""Quantities in a document, amounts in code."""

ParsedRatios = Annotated[
    Amounts,
    GetPydanticSchema(lambda _, build: core_schema.no_info_after_validator_function(_thousandths_of, build(_Parsed))),
    PlainSerializer(_ratio_quantities),
    WithJsonSchema({"type": "object", "additionalProperties": {"type": "string"}}),
]
"""A ratio for each resource: a quantity such as 1.5 in a document, thousandths in code."""

ParsedBytes = Annotated[
    int,
    BeforeValidator(lambda value: amount("storage", _as_text(value))),
    PlainSerializer(lambda units: quantity("storage", units)),
    WithJsonSchema({"type": "string"}),
]
