"""Warnings about valid policies and bindings that will not do here what their writer is likely to expect."""

from collections.abc import Iterator
from functools import lru_cache

from placement.model.binding import Binding
from placement.model.exports import APPLIED_PLACEMENT, has_counted_kind, is_exported
from placement.model.objects import Object, Path
from placement.model.placement import Failover, Placement, Strategy
from placement.model.taints import NOT_READY, UNREACHABLE, Taint

Caution = tuple[Path, str]
"""A field, and what to know about it."""

_TOLERATIONS = ("spec", "placement", "clusterTolerations")
_OUTAGES = (Taint(key=NOT_READY, effect="NoExecute"), Taint(key=UNREACHABLE, effect="NoExecute"))

_NO_FAILOVER = (
    "it will not fail over: the time limit on a not-ready or unreachable cluster counts only with failover.cluster. "
    "Add `failover: {cluster: {}}` to spec, or remove these tolerations to stay put; "
    "Karmada's webhook added them to every policy through 1.14"
)
_UNUSED_VALUE = "has no effect: operator Exists tolerates every value; use Equal to tolerate only this one"
_NO_PLACEMENT = "is missing, so the whole resource goes on every cluster, where Karmada would not; give a placement"
_NO_REPLICAS = "is missing, so there is nothing to divide and each cluster gets the whole resource; give it, even if 0"


def object_cautions(given: Object) -> Iterator[Caution]:
    if not isinstance(given, Binding):
        return
    spec = given.spec
    if spec.has_several_components and (spec.replicas or 0) > 1:
        yield ("spec", "replicas"), "has no effect: several components are placed as one set; give each its replicas"
    if spec.placement is not None:
        yield from rule_cautions(spec.placement, spec.failover)
        if not spec.is_workload and spec.placement.strategy is not Strategy.DUPLICATED and has_counted_kind(given):
            yield ("spec", "replicas"), _NO_REPLICAS
    elif is_exported(given) and not (spec.required_by or spec.extensions.attached):
        source = f", such as that in the annotation {APPLIED_PLACEMENT}"
        yield ("spec", "placement"), _NO_PLACEMENT + (source if APPLIED_PLACEMENT in given.metadata.annotations else "")


def rule_cautions(placement: Placement, failover: Failover | None) -> tuple[Caution, ...]:
    """For the spec of a policy or of a binding, which have these two at the same paths."""
    if not placement.cluster_tolerations:
        return ()
    return _toleration_cautions(placement, fails_over=failover is not None and failover.cluster is not None)


@lru_cache(maxsize=1024)  # Fleets repeat a few placements many thousand times.
def _toleration_cautions(placement: Placement, *, fails_over: bool) -> tuple[Caution, ...]:
    tolerations = placement.cluster_tolerations
    cautions: list[Caution] = [
        ((*_TOLERATIONS, index, "value"), _UNUSED_VALUE)
        for index, toleration in enumerate(tolerations)
        if toleration.operator == "Exists" and toleration.value
    ]
    timed = [toleration for toleration in tolerations if toleration.toleration_seconds is not None]
    limits_an_outage = any(toleration.tolerates(outage) for toleration in timed for outage in _OUTAGES)
    if limits_an_outage and not fails_over:
        cautions.append((_TOLERATIONS, _NO_FAILOVER))
    return tuple(cautions)
