"""Works out a count or an amount from a manifest's fields.

A formula is a number such as `2` or `384Mi`, a path, a list whose first member that has a value counts, or a mapping
with one operation. Where a field is missing a formula has no value, which is None here.
"""

import math
import re
from collections.abc import Callable, Iterator, Mapping
from fractions import Fraction
from typing import Any

from placement.model.quantity import CPU, MAX_AMOUNT, amount, quantity
from placement.propagation.templates import as_typed
from placement.propagation.workloads.paths import Condition, Found, Scope, check_path

_MEBIBYTE = 1024**2
_DECIMAL = re.compile(r"-?[0-9]{1,30}(?:\.[0-9]{1,30})?").fullmatch
_WHOLE_NUMBER = re.compile(r"(0|[1-9][0-9]{0,17})(?:\.0*)?").fullmatch
_JAVA_SIZE = re.compile(r"([0-9]{1,30}(?:\.[0-9]{1,30})?) *(?:([kmgtp])(?:i|b|ib)?|(b))?", re.IGNORECASE).fullmatch

_OF_MANY = ("sum", "product", "max", "min")
_OF_TWO = ("quotient", "round_down")
_JAVA_UNITS = {"java_bytes": 1, "java_mebibytes": _MEBIBYTE}
"""What a size with no suffix is in."""
_OPERATIONS = (*_OF_MANY, *_OF_TWO, *_JAVA_UNITS)

_FieldReader = Callable[[Found], Fraction]


def check_formula(formula: Any) -> Any:
    """Raises ValueError for what is not a formula."""
    if isinstance(formula, list | tuple) and formula:
        for alternative in formula:
            check_formula(alternative)
    elif isinstance(formula, dict):
        _check_operation(formula)
    elif isinstance(formula, bool) or not isinstance(formula, str | int | float):
        raise ValueError("must be a number, a path, a list of alternatives, or an operation such as {product: [a, b]}")
    elif _is_number(formula):
        _number(str(formula))
    else:
        check_path(str(formula))
    return formula


def check_condition(condition: Any) -> Condition:
    """The condition with each of its values as a list of texts. Raises ValueError."""
    if isinstance(condition, str):
        return check_path(condition)
    if not (isinstance(condition, dict) and condition):
        raise ValueError("a condition is a path, or paths with their values such as {spec.mode: [fast, safe]}")
    return {check_path(path): _texts(values) for path, values in condition.items()}


def count(formula: Any, scope: Scope) -> int | None:
    """Rounded up, and never below 0. Raises InvalidObjectError."""
    value = _value(formula, scope, _read_whole_number)
    return None if value is None else max(math.ceil(value), 0)


def resource_quantity(resource: str, formula: Any, scope: Scope) -> str | None:
    """Rounded up to the resource's unit, and never below 0. Raises InvalidObjectError."""
    value = _value(formula, scope, _read_quantity)
    if value is None:
        return None
    units = math.ceil(value * 1000 if resource == CPU else value)
    return quantity(resource, min(max(units, 0), MAX_AMOUNT))


def fields_of(formula: Any, scope: Scope) -> Iterator[Found]:
    """The fields that a formula may read, so that a fault can name one."""
    if isinstance(formula, list | tuple):
        for part in formula:
            yield from fields_of(part, scope)
    elif isinstance(formula, dict):
        yield from fields_of([part for name, part in formula.items() if name != "when"], scope)
    elif not _is_number(formula):
        yield scope.find(formula)


def _check_operation(operation: Mapping[str, Any]) -> None:
    if operation.keys() == {"when", "then"}:
        check_condition(operation["when"])
        check_formula(operation["then"])
        return
    if len(operation) != 1 or not operation.keys() <= set(_OPERATIONS):
        given = ", ".join(map(str, operation))[:80]
        raise ValueError(f"{given!r} is not an operation; use one of {', '.join(_OPERATIONS)}, or when with then")
    ((name, operands),) = operation.items()
    is_list = isinstance(operands, list | tuple)
    if name in _OF_MANY and not is_list:
        raise ValueError(f"{name} takes a list")
    if name in _OF_TWO and not (is_list and len(operands) == 2):
        raise ValueError(f"{name} takes a list of two")
    check_formula(operands)


def _texts(values: Any) -> list[str]:
    listed = values if isinstance(values, list | tuple) else [values]
    if any(isinstance(value, dict | list) for value in listed):
        raise ValueError("a condition compares a field with text, numbers, true or false")
    return [as_typed(value) for value in listed]


def _is_number(scalar: Any) -> bool:
    """Otherwise it is a path."""
    return str(scalar).removeprefix("-")[:1].isdecimal()


def _value(formula: Any, scope: Scope, read: _FieldReader) -> Fraction | None:
    if isinstance(formula, list | tuple):
        values = (_value(alternative, scope, read) for alternative in formula)
        return next((value for value in values if value is not None), None)
    if isinstance(formula, dict):
        return _result(formula, scope, read)
    if _is_number(formula):
        return _number(str(formula))
    found = scope.find(formula)
    return None if found.value is None else read(found)


def _result(operation: Mapping[str, Any], scope: Scope, read: _FieldReader) -> Fraction | None:
    """`max` and `min` pass over an operand that has no value. The others then have none themselves."""
    if "when" in operation:
        return _value(operation["then"], scope, read) if scope.holds(check_condition(operation["when"])) else None
    ((name, operands),) = operation.items()
    if name in _JAVA_UNITS:
        return _value(operands, scope, lambda found: _read_java_size(found, _JAVA_UNITS[name]))

    given = [_value(operand, scope, read) for operand in operands]
    values = [value for value in given if value is not None]
    if name == "max":
        return max(values, default=None)
    if name == "min":
        return min(values, default=None)
    if len(values) < len(given):
        return None
    if name == "sum":
        return Fraction(sum(values))
    if name == "product":
        return Fraction(math.prod(values))

    dividend, divisor = values
    if divisor == 0:
        blamed = next(fields_of(operands[1], scope), Found((), None))
        raise blamed.fault("must not be 0, because something is divided by it")
    return dividend / divisor if name == "quotient" else dividend // divisor * divisor


def _number(text: str) -> Fraction:
    """Raises ValueError unless it is a decimal number or a Kubernetes quantity."""
    if _DECIMAL(text):
        return Fraction(text)
    thousandths = amount(CPU, text)
    return Fraction(thousandths, 1000) if thousandths < MAX_AMOUNT else Fraction(amount("storage", text))


def _read_whole_number(found: Found) -> Fraction:
    """It may be in quotes, as every value of Spark's configuration is."""
    whole = _WHOLE_NUMBER(as_typed(found.value))
    if not whole:
        raise found.fault("must be a whole number, 0 or more")
    return Fraction(whole[1])


def _read_quantity(found: Found) -> Fraction:
    text = as_typed(found.value).strip()
    try:
        amount(CPU, text)  # Unlike a formula's own numbers, a field may not be negative.
    except ValueError as error:
        raise found.fault(str(error)) from None
    return _number(text)


def _read_java_size(found: Found, plain_unit: int) -> Fraction:
    """To Java, `512m` is 512 mebibytes. To Kubernetes it would be half a byte."""
    size = _JAVA_SIZE(as_typed(found.value).strip())
    if not size:
        raise found.fault("must be a size such as 512m, 2g or 2Gi")
    number, prefix, in_bytes = size.groups()
    if prefix:
        return Fraction(number) * int(1024 ** ("kmgtp".index(prefix.lower()) + 1))
    return Fraction(number) * (1 if in_bytes else plain_unit)
