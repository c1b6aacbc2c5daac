"""Remedies that loosen a binding's other rules. None lets it leave its data, or onto a cluster that is down."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from placement.engine.plugins.api_enablement import versions_of
from placement.model.base import Document
from placement.model.placement import Strategy
from placement.model.reports import SuggestedChange
from placement.model.taints import NOT_READY, UNREACHABLE, Taint, repels
from placement.planning.suggestions.remedies import MOST_OF_A_KIND, Case, Remedy, Severity, edited
from placement.planning.suggestions.selection import spelt_like


def remedies(case: Case) -> Iterator[Remedy]:
    corrections = (_of_profile, _of_api_version)
    for propose in (*corrections, _of_taints, _of_spread, _of_limits, _of_weights, _of_groups, _of_history):
        yield from propose(case)


def toleration_of(taint: Taint) -> Document:
    """It tolerates this taint and no other."""
    return {"key": taint.key, "operator": "Equal", "effect": taint.effect} | (
        {"value": taint.value} if taint.value else {}
    )


def _of_profile(case: Case) -> Iterator[Remedy]:
    engine, wrong = case.situation.engine, case.spec.profile_name

    def rename(right: str, spec: Document, _size: int) -> SuggestedChange:
        spec["schedulerName"] = right
        return edited(f"set its schedulerName to {right} instead of {wrong}")

    if engine.profile(wrong) is None:
        for name in spelt_like(wrong, engine.profiles) or [engine.default]:
            yield Remedy(Severity.CORRECTION, f"profile {name}", partial(rename, name))


def _of_api_version(case: Case) -> Iterator[Remedy]:
    resource = case.spec.resource
    group = resource.api_version.rpartition("/")[0]

    def convert(version: str, spec: Document, _size: int) -> SuggestedChange:
        spec["resource"]["apiVersion"] = version
        return edited(f"write the {resource.kind} as {version} instead of {resource.api_version}")

    for version, serving in versions_of(case.fleet, resource.kind).items():
        is_another_version = version != resource.api_version and version.rpartition("/")[0] == group
        if is_another_version and (serving & case.selected).any():
            yield Remedy(Severity.CORRECTION, f"version {version}", partial(convert, version))


def _of_taints(case: Case) -> Iterator[Remedy]:
    def tolerate(taint: Taint, spec: Document, _size: int) -> SuggestedChange:
        spec.setdefault("placement", {}).setdefault("clusterTolerations", []).append(toleration_of(taint))
        return edited(f"add a toleration of {taint} to its clusterTolerations")

    tolerations = case.spec.rules.cluster_tolerations
    taints = (taint for slot in case.roomiest(case.selected) for taint in case.fleet.clusters[slot].spec.taints)
    repelling = {
        str(taint): taint
        for taint in taints
        if repels(taint, tolerations) and taint.key not in (NOT_READY, UNREACHABLE)
    }
    for taint in list(repelling.values())[:MOST_OF_A_KIND]:
        yield Remedy(Severity.WIDER_CHOICE, f"tolerate {taint}", partial(tolerate, taint))


def _of_spread(case: Case) -> Iterator[Remedy]:
    def change(index: int, domain: str, field: str, sign: int, spec: Document, size: int) -> SuggestedChange:
        constraint = spec["placement"]["spreadConstraints"][index]
        constraint[field] += sign * size
        return edited(f"{'raise' if sign > 0 else 'lower'} {field} of its spread by {domain} to {constraint[field]}")

    def unspread(index: int, domain: str, spec: Document, _size: int) -> SuggestedChange:
        del spec["placement"]["spreadConstraints"][index]
        return edited(f"remove its spread by {domain}")

    for index, each in enumerate(case.spec.rules.spread_constraints):
        name = each.domain
        groups = len(case.fleet.slots if name == "cluster" else case.fleet.values(name))
        if not groups:
            yield Remedy(Severity.LOOSER_RULE, f"unspread {name}", partial(unspread, index, name))
            return  # The indexes of the others would no longer hold.
        if each.min_groups > 1:
            lower = partial(change, index, name, "minGroups", -1)
            yield Remedy(Severity.LOOSER_RULE, f"minGroups {name}", lower, each.min_groups - 1)
        if 0 < each.max_groups < groups:
            allow_more = partial(change, index, name, "maxGroups", 1)
            yield Remedy(Severity.WIDER_CHOICE, f"maxGroups {name}", allow_more, groups - each.max_groups)


def _of_limits(case: Case) -> Iterator[Remedy]:
    def change(index: int, field: str, sign: int, spec: Document, size: int) -> SuggestedChange:
        limit = spec["extensions"]["replicaLimits"][index]
        limit[field] += sign * size
        return edited(f"{'raise' if sign > 0 else 'lower'} {field} of its replicaLimits[{index}] to {limit[field]}")

    replicas = case.spec.replica_count
    for index, limit in enumerate(case.spec.extensions.replica_limits):
        if limit.max_replicas is not None and limit.max_replicas < replicas:
            allow_more = partial(change, index, "maxReplicas", 1)
            yield Remedy(Severity.LOOSER_RULE, f"maxReplicas {index}", allow_more, replicas - limit.max_replicas)
        if limit.min_replicas:
            lower = partial(change, index, "minReplicas", -1)
            yield Remedy(Severity.LOOSER_RULE, f"minReplicas {index}", lower, limit.min_replicas)


def _of_weights(case: Case) -> Iterator[Remedy]:
    def by_room(spec: Document, _size: int) -> SuggestedChange:
        spec["placement"]["replicaScheduling"]["weightPreference"] = {"dynamicWeight": "AvailableReplicas"}
        return edited("divide it by dynamicWeight instead of its staticWeightList")

    rules = case.spec.rules
    weights = rules.replica_scheduling and rules.replica_scheduling.weight_preference.static_weight_list
    if weights and rules.strategy is Strategy.STATIC:
        yield Remedy(Severity.LOOSER_RULE, "weights", by_room)


def _of_groups(case: Case) -> Iterator[Remedy]:
    def ungroup(field: str, spec: Document, _size: int) -> SuggestedChange:
        return edited(f"take it out of its {field} {spec['workloadAffinityGroups'].pop(field)}")

    groups = case.spec.workload_affinity_groups
    for field, name in groups.document().items() if groups else ():
        if name:
            yield Remedy(Severity.LOOSER_RULE, f"ungroup {field}", partial(ungroup, field))


def _of_history(case: Case) -> Iterator[Remedy]:
    """A sticky target, a backoff or its present fallback group may be all that holds it."""
    last = case.binding.status.last_scheduled_time

    def reschedule(spec: Document, _size: int) -> SuggestedChange:
        assert last is not None
        moment = max(case.situation.now.replace(microsecond=0), last + timedelta(seconds=1))
        spec["rescheduleTriggeredAt"] = moment.strftime("%Y-%m-%dT%H:%M:%SZ")
        return edited("reschedule it, which may move the replicas that it has")

    if last is not None and case.spec.clusters and not case.binding.fresh:
        yield Remedy(Severity.LOOSER_RULE, "reschedule", reschedule)
