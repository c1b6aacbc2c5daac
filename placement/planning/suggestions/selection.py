"""Remedies that change which clusters a binding selects."""

import difflib
from collections.abc import Iterable, Iterator
from functools import partial

import numpy as np

from placement.engine.arrays import Mask
from placement.engine.fleet.criteria import Criterion, criteria
from placement.model.base import Document
from placement.model.placement import ClusterAffinity
from placement.model.reports import SuggestedChange
from placement.planning.suggestions.remedies import MOST_OF_A_KIND, Case, Remedy, Severity, edited

_ALIKE = 0.6
"""How alike two words must be, from 0 to 1, for one to be taken for a misspelling of the other."""
_OF_A_GROUP = frozenset({"affinityName", "overflowAffinities"})
_SELECTORS = {"label": "labelSelector", "field": "fieldSelector"}


def remedies(case: Case) -> Iterator[Remedy]:
    for group, affinity in case.affinities():
        met = {criterion: criterion.met(case.fleet) & case.existing for criterion in criteria(affinity)}
        failed_tests = np.sum([~each for each in met.values()], axis=0)
        for criterion, meeting in met.items():
            failing = case.existing & ~meeting
            if failing.any():
                nearest = failing & (failed_tests == failed_tests[failing].min())
                for severity, kind, new in _in_place_of(case, criterion, nearest):
                    make = partial(_replace, group, criterion, new)
                    yield Remedy(severity, f"{kind} {group} {criterion} by {new}", make)


def _in_place_of(case: Case, old: Criterion, nearest: Mask) -> Iterator[tuple[Severity, str, Criterion | None]]:
    """Other tests, or None for no test. `nearest` are the clusters that fail this one and fewest others."""
    corrections = list(_corrections(case, old))
    yield from ((Severity.CORRECTION, "correct", corrected) for corrected in corrections)
    found = (value for slot in case.roomiest(nearest) for value in old.values_of(case.fleet.clusters[slot]))
    for value in list(dict.fromkeys(found))[:MOST_OF_A_KIND]:
        if old.operator == "In" and not any(value in each.values for each in corrections):
            yield Severity.WIDER_CHOICE, "widen", old._replace(values=(*old.values, value))
        elif old.operator == "NotIn" and value in old.values:
            rest = tuple(each for each in old.values if each != value)
            yield Severity.WIDER_CHOICE, "widen", old._replace(values=rest) if rest else None
    yield Severity.LOOSER_RULE, "unselect", None


def _corrections(case: Case, old: Criterion) -> Iterator[Criterion]:
    """For a key or a value that no cluster has: the same test with one that is spelt much like it."""
    if old.operator not in ("In", "Exists"):
        return
    clusters = case.fleet.clusters.values()
    known = {value for cluster in clusters for value in old.values_of(cluster)}
    if old.source == "label" and not known:
        keys = {key for cluster in clusters for key in cluster.metadata.labels}
        yield from (old._replace(key=key) for key in spelt_like(old.key, keys))
    for wrong in [value for value in old.values if value not in known][:MOST_OF_A_KIND]:
        for right in spelt_like(wrong, known.difference(old.values)):
            yield old._replace(values=tuple(right if value == wrong else value for value in old.values))


def spelt_like(word: str, known: Iterable[str]) -> list[str]:
    """The likeliest first. A short form counts too, as `prod` does for `production`."""
    words = sorted(known)
    short_forms = [each for each in words if each and (word.startswith(each) or each.startswith(word))]
    misspellings = difflib.get_close_matches(word, words, MOST_OF_A_KIND, _ALIKE)
    return list(dict.fromkeys(misspellings + short_forms))[:MOST_OF_A_KIND]


def _replace(group: int | None, old: Criterion, new: Criterion | None, spec: Document, _size: int) -> SuggestedChange:
    placement = spec["placement"]
    affinity = placement["clusterAffinity"] if group is None else placement["clusterAffinities"][group]
    tests = ClusterAffinity.model_validate({key: affinity[key] for key in affinity.keys() - _OF_A_GROUP})
    if old not in criteria(tests):
        raise LookupError(old)  # The remedy that it builds on has been left out.
    if old.source == "name":
        _replace_names(affinity, old, new)
    else:
        _replace_test(affinity[_SELECTORS[old.source]], old, new)
    place = "its clusterAffinity" if group is None else f"its fallback group {affinity['affinityName']}"
    return edited(f"in {place}, {_in_words(old, new)}")


def _in_words(old: Criterion, new: Criterion | None) -> str:
    if new is None and old.source == "name":
        return f"remove {'clusterNames' if old.operator == 'In' else 'exclude'}"
    if new is None:
        return f"stop asking for {old}"
    added, removed = set(new.values) - set(old.values), set(old.values) - set(new.values)
    if old.key == new.key and bool(added) != bool(removed):
        [value] = added or removed
        return f"also allow {'the cluster ' if old.source == 'name' else old.key + '='}{value}"
    if old.source == "name":
        return f"name the cluster {added.pop()} instead of {removed.pop()}"
    return f"ask for {new} instead of {old}"


def _replace_names(affinity: Document, old: Criterion, new: Criterion | None) -> None:
    field = "clusterNames" if old.operator == "In" else "exclude"
    del affinity[field]
    if new:
        affinity[field] = list(new.values)


def _replace_test(selector: Document, old: Criterion, new: Criterion | None) -> None:
    """A test of `matchLabels` stays one if it can."""
    labels = selector.get("matchLabels", {})
    was_a_label = old.operator == "In" and (labels.get(old.key),) == old.values
    if was_a_label:
        del labels[old.key]
    else:
        selector["matchExpressions"] = [each for each in selector["matchExpressions"] if not _is_test(each, old)]
    if new and was_a_label and len(new.values) == 1 and new.key not in labels:
        labels[new.key] = new.values[0]
    elif new:
        values = {"values": list(new.values)} if new.values else {}
        selector.setdefault("matchExpressions", []).append({"key": new.key, "operator": new.operator, **values})


def _is_test(expression: Document, criterion: Criterion) -> bool:
    written = expression["key"], expression["operator"], tuple(expression.get("values", ()))
    return written == (criterion.key, criterion.operator, criterion.values)
