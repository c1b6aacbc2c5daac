"""Selectors and cluster affinities as masks over the fleet. The masks are cached, so callers must not change them."""

from collections.abc import Iterable

from placement.engine.arrays import Mask
from placement.engine.fleet.snapshot import Fleet
from placement.model.placement import ClusterAffinity
from placement.model.selectors import LabelSelector


def selected(fleet: Fleet, selector: LabelSelector) -> Mask:
    def compute() -> Mask:
        return _meeting(fleet, ((f"label {test.key}", test.operator, test.values) for test in selector.requirements))

    return fleet.remember(selector, compute)


def matched(fleet: Fleet, affinity: ClusterAffinity) -> Mask:
    def compute() -> Mask:
        fields = affinity.field_selector.match_expressions if affinity.field_selector else ()
        mask = _meeting(fleet, ((test.key, test.operator, test.values) for test in fields))
        if affinity.label_selector:
            mask &= selected(fleet, affinity.label_selector)
        if affinity.cluster_names:
            mask &= fleet.named(affinity.cluster_names)
        if affinity.exclude:
            mask &= ~fleet.named(affinity.exclude)
        return mask

    return fleet.remember(affinity, compute)


def _meeting(fleet: Fleet, tests: Iterable[tuple[str, str, tuple[str, ...]]]) -> Mask:
    mask = fleet.everybody()
    for topic, operator, values in tests:
        having = fleet.having(topic, values or None)
        mask &= having if operator in ("In", "Exists") else ~having
    return mask
