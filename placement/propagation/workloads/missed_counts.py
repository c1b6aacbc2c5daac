"""Finds the count that a mistyped path in a description has most likely missed.

A path that leads nowhere is usually a count that the manifest leaves to its default. So only a number that looks like
the one that was meant is reported.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, NamedTuple

from placement.model.objects import Path
from placement.propagation.templates import fields_in
from placement.propagation.workloads import formulas
from placement.propagation.workloads.description import WorkloadKind
from placement.propagation.workloads.paths import Found, Scope

_NAMES_OF_COUNTS = ("replicas", "replicaCount", "size", "count", "instances")
_LEAST_LIKENESS = 0.75  # One wrong letter in four.
_MOST_LETTERS_GAINED = 2  # `minReplicas` is no misspelling of `replicas`.


class MissedCount(NamedTuple):
    sought: Path
    """Where the description looks, and finds nothing."""
    likely: Path
    """Where the manifest has a number that no count reads."""


def missed_counts(description: WorkloadKind, manifest: Mapping[str, Any]) -> Iterator[MissedCount]:
    """The manifest must have been read by this description with no fault."""
    scope = Scope(manifest)
    counts = _fields_of_each_count(description, scope)
    missing = [field.path for fields in counts if all(each.value is None for each in fields) for field in fields]
    if not missing:
        return
    read = {field.path for fields in counts for field in fields}
    unread = [path for path, value in fields_in(manifest) if type(value) is int and path not in read]

    # The one count of a kind may well be in `spec` or beside its pod. There, a component's could be another's.
    has_one_count = description.components is None
    usual_places = [("spec",), scope.find(description.pod_template_path).path[:-1]] if has_one_count else []
    for sought in missing:
        likely = _likely_meant(sought, unread, usual_places)
        if likely:
            yield MissedCount(sought, likely)


def _fields_of_each_count(description: WorkloadKind, scope: Scope) -> list[list[Found]]:
    if description.components is None:
        return [[scope.find(description.replicas_path)]]
    present = [(rule, inner) for rule in description.components for inner in rule.scopes(scope)]
    return [list(formulas.fields_of(rule.replicas, inner)) for rule, inner in present]


def _likely_meant(sought: Path, numbers: Sequence[Path], usual_places: Collection[Path]) -> Path | None:
    misspelt = [path for path in numbers if _differs_by_a_slip(sought, path)]
    places, names = {sought[:-1], *usual_places}, {sought[-1], *_NAMES_OF_COUNTS}
    named_as_a_count = [path for path in numbers if path[:-1] in places and path[-1] in names]
    return next(iter(misspelt + named_as_a_count), None)


def _differs_by_a_slip(one: Path, other: Path) -> bool:
    """Whether they differ in one step only, and that is spelled nearly the same."""
    if len(one) != len(other):
        return False
    differing = [
        (str(left).lower(), str(right).lower()) for left, right in zip(one, other, strict=True) if left != right
    ]
    if len(differing) != 1:
        return False
    left, right = differing[0]
    is_as_long = abs(len(left) - len(right)) <= _MOST_LETTERS_GAINED
    return is_as_long and SequenceMatcher(None, left, right).ratio() >= _LEAST_LIKENESS
