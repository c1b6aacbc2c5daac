"""What a valid placement is, written apart from the engine."""


def groups_of(cluster, constraint):
    if constraint.spread_by_label:
        return {cluster.metadata.labels.get(constraint.spread_by_label)} - {None}
    fields = {"region": [cluster.spec.region], "provider": [cluster.spec.provider], "zone": cluster.spec.zones}
    return set(fields.get(constraint.spread_by_field, [cluster.name])) - {""}


def spread_holds(spec, holders):
    for constraint in spec.rules.spread_constraints:
        count = len(set().union(*(groups_of(cluster, constraint) for cluster in holders)))
        least = min(constraint.min_groups, spec.replicas) if spec.divided else constraint.min_groups
        if not least <= count <= (constraint.max_groups or count):
            return False
    return True
