"""Label and node selectors, by the Kubernetes rules."""

import re
from collections.abc import Mapping
from typing import Literal, Self

from pydantic import Field, ValidationError, model_validator

from placement.caching import cached_property
from placement.model.base import LabelKey, Labels, Value, Word, check_label_value
from placement.model.errors import InputError

_INTEGER = re.compile(r"[+-]?[0-9]{1,19}").fullmatch


class Requirement(Value):
    """One test of one label."""

    key: LabelKey
    """The label's key."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
    """How it is tested."""
    values: tuple[Word, ...] = ()
    """What it is tested against. `Exists` and `DoesNotExist` take none."""

    @model_validator(mode="after")
    def _values_suit_operator(self) -> Self:
        if self.operator in ("In", "NotIn") and not self.values:
            raise ValueError(f"operator {self.operator} needs at least one entry in values")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise ValueError(f"operator {self.operator} takes no values")
        if self.operator in ("Gt", "Lt") and not (len(self.values) == 1 and _INTEGER(self.values[0])):
            raise ValueError(f"operator {self.operator} needs exactly one whole number in values")
        return self

    def __str__(self) -> str:
        return " ".join([self.key, self.operator, ",".join(self.values[:5])]).rstrip()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        if value is None:
            return self.operator in ("NotIn", "DoesNotExist")
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Gt":
                return bool(_INTEGER(value)) and int(value) > int(self.values[0])
            case "Lt":
                return bool(_INTEGER(value)) and int(value) < int(self.values[0])
        return self.operator == "Exists"


class LabelRequirement(Requirement):
    """One test of one label; a label selector cannot compare numbers."""

    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]


class LabelSelector(Value):
    """Matches what has all of the labels and meets all of the expressions. An empty one matches everything."""

    match_labels: Labels = Field(default_factory=dict)
    """Labels that must be there, with these values."""
    match_expressions: tuple[LabelRequirement, ...] = ()
    """Further tests."""

    @cached_property
    def requirements(self) -> tuple[LabelRequirement, ...]:
        equal = (LabelRequirement(key=key, operator="In", values=(value,)) for key, value in self.match_labels.items())
        return (*equal, *self.match_expressions)

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.requirements)


class TypedSelector(LabelSelector):
    """One that was typed on a command line or in a query, where numbers may be compared too."""

    match_expressions: tuple[Requirement, ...] = ()  # type: ignore[assignment]


class NodeSelectorTerm(Value):
    """Matches a node that meets all of its tests. An empty one matches no node."""

    match_expressions: tuple[Requirement, ...] = ()
    """Tests of the node's labels."""
    match_fields: tuple[Requirement, ...] = ()
    """Tests of its `metadata.name`."""

    def unmet(self, name: str, labels: Mapping[str, str]) -> list[Requirement]:
        """The tests that a node fails. The only field that can be tested is its name."""
        by_label = [test for test in self.match_expressions if not test.matches(labels)]
        return by_label + [test for test in self.match_fields if not test.matches({test.key: name})]


class NodeSelector(Value):
    """Matches a node that any of its terms matches."""

    node_selector_terms: tuple[NodeSelectorTerm, ...]
    """The alternatives."""


# One clause and its comma: `!key`, `key`, `key=value`, `key>1` or `key in (values)`. Nothing backtracks.
_CLAUSE = re.compile(
    r"\s*+(?:!\s*+(?P<absent>[^\s,=!()<>]++)|(?P<key>[^\s,=!()<>]++)"
    r"(?:\s*+(?P<sign>==|=|!=|<|>)\s*+(?P<value>[^\s,=!()]*+)|\s++(?P<word>in|notin)\s*+\((?P<values>[^()]*+)\))?)"
    r"\s*+(?:,(?!\s*$)|$)"
)


def parse_label_selector(text: str) -> LabelSelector:
    """Read kubectl's form, such as `env=prod,tier in (gold, silver),!legacy`."""
    tests, position = [], 0
    try:
        while text[position:].strip():
            clause = _CLAUSE.match(text, position)
            if not clause:
                raise ValueError(f"cannot read {text[position:][:40]!r}")
            tests.append(_requirement(clause))
            position = clause.end()
    except ValueError as error:
        cause = str(error)
        if isinstance(error, ValidationError):
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
        raise InputError(f"label selector: {cause}; write it like env=prod,tier in (gold,silver)") from None
    compares = any(test.operator in ("Gt", "Lt") for test in tests)
    return (TypedSelector if compares else LabelSelector).model_validate({"matchExpressions": tests})


def _requirement(clause: re.Match[str]) -> Requirement:
    if clause["sign"] in ("<", ">"):
        operator: Literal["Gt", "Lt"] = "Gt" if clause["sign"] == ">" else "Lt"
        return Requirement(key=clause["key"], operator=operator, values=(clause["value"],))
    if clause["absent"]:
        return LabelRequirement(key=clause["absent"], operator="DoesNotExist")
    if not (clause["sign"] or clause["word"]):
        return LabelRequirement(key=clause["key"], operator="Exists")
    values = clause["value" if clause["sign"] else "values"].split(",")
    is_negated = clause["sign"] == "!=" or clause["word"] == "notin"
    return LabelRequirement(
        key=clause["key"],
        operator="NotIn" if is_negated else "In",
        values=tuple(check_label_value(value.strip()) for value in values),
    )
