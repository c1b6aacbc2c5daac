"""A binding's rules, as its page puts them."""

from collections.abc import Iterator

import yaml

from placement.engine.fleet.criteria import criteria
from placement.model.binding import Binding, BindingSpec
from placement.model.binding_parts import NodeClaim
from placement.model.placement import ClusterAffinity, Placement, Strategy
from placement.model.taints import Toleration

_NOT_RULES = ("resource", "clusters", "gracefulEvictionTasks", "requiredBy")
"""The fields of the spec that the page shows in other places."""
_DIVISIONS = {
    Strategy.DUPLICATED: "Each cluster runs all the replicas",
    Strategy.STATIC: "Divided equally",
    Strategy.DYNAMIC: "Divided by each cluster's room",
    Strategy.AGGREGATED: "Packed onto as few clusters as possible",
}


def rules_in_words(binding: Binding) -> dict[str, list[str]]:
    """By heading, those that it has."""
    spec = binding.spec
    if binding.unreadable:
        return {}
    if spec.only_follows:
        return {"Clusters": ["Wherever what needs it is"]}
    rules, claim = spec.rules, spec.requirements.node_claim
    found = {
        "Clusters": list(_selection(rules)),
        "Replicas": list(_division(spec)),
        "Spread": [_spread(each.domain, each.min_groups, each.max_groups) for each in rules.spread_constraints],
        "Tolerates": [_toleration(each) for each in rules.cluster_tolerations],
        "Nodes": list(_nodes(claim)),
        "Volumes": [f"{each.name}: {each.size or 'an existing claim'}" for each in spec.extensions.volume_claims],
        "Moves": list(_moves(spec)),
    }
    return {heading: lines for heading, lines in found.items() if lines}


def rules_as_written(binding: Binding) -> str:
    written = {field: value for field, value in binding.spec.document().items() if field not in _NOT_RULES}
    return yaml.safe_dump(written, sort_keys=False, allow_unicode=True)


def _clusters(affinity: ClusterAffinity | None) -> str:
    tests = criteria(affinity) if affinity else []
    return f"those with {' and '.join(map(str, tests))}" if tests else "any"


def _selection(rules: Placement) -> Iterator[str]:
    if not rules.cluster_affinities:
        yield _clusters(rules.cluster_affinity)
    for number, group in enumerate(rules.cluster_affinities, 1):
        overflow = "".join(f", overflowing to {_clusters(each)}" for each in group.overflow_affinities)
        yield f"{number}. {group.affinity_name}: {_clusters(group)}{overflow}"


def _division(spec: BindingSpec) -> Iterator[str]:
    if not spec.is_workload:
        return
    scheduling, strategy = spec.rules.replica_scheduling, spec.rules.strategy
    weights = scheduling.weight_preference.static_weight_list if scheduling and strategy is Strategy.STATIC else ()
    yield "Divided by weight" if weights else _DIVISIONS[strategy]
    yield from (f"Weight {each.weight} for {_clusters(each.target_cluster)}" for each in weights)
    for limit in spec.extensions.replica_limits:
        bounds = _range(limit.min_replicas, limit.max_replicas).capitalize()
        yield f"{bounds} on each cluster: {_clusters(limit.target_cluster)}"


def _range(least: int, most: int | None) -> str:
    if most is None:
        return f"at least {least}"
    return f"exactly {most}" if least == most else f"{least} to {most}"


def _spread(domain: str, least: int, most: int) -> str:
    return f"By {domain}: {_range(least, most or None)}"


def _toleration(toleration: Toleration) -> str:
    key = toleration.key or "any taint"
    taint = f"{key}={toleration.value}" if toleration.value else key
    effect = f":{toleration.effect}" if toleration.effect else ""
    return taint + effect + ("" if toleration.toleration_seconds is None else f" for {toleration.toleration_seconds}s")


def _nodes(claim: NodeClaim) -> Iterator[str]:
    yield from (f"{key}={value}" for key, value in claim.node_selector.items())
    for term in claim.hard_node_affinity.node_selector_terms if claim.hard_node_affinity else ():
        yield " and ".join(map(str, (*term.match_expressions, *term.match_fields)))
    yield from (f"tolerating {_toleration(each)}" for each in claim.tolerations)


def _moves(spec: BindingSpec) -> Iterator[str]:
    failover, extensions, groups = spec.failover, spec.extensions, spec.workload_affinity_groups
    sentences = (
        (failover and failover.cluster, "Leaves a cluster that fails"),
        (failover and failover.application, "Leaves a cluster where its pods fail"),
        (extensions.fail_back, "Returns when it can"),
        (extensions.move == "Never", "Never moves voluntarily"),
        (extensions.holds_data and not extensions.may_leave_data, "Stays with its data"),
        (extensions.preemption_policy != "Never", "May preempt lower priorities"),
        (groups and groups.affinity_group, f"Stays with the group {groups and groups.affinity_group}"),
        (groups and groups.anti_affinity_group, f"Keeps apart from the group {groups and groups.anti_affinity_group}"),
    )
    yield from (sentence for holds, sentence in sentences if holds)
