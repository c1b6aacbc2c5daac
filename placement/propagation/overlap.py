"""What two policies' rules say, whatever the fleet is, about where their resources end up."""

from placement.model.placement import AffinityTerm, ClusterAffinity, Placement
from placement.model.selectors import LabelRequirement
from placement.model.taints import Toleration

_ANYWHERE = ClusterAffinity()


def covers(plain: Placement, workload: Placement) -> bool:
    """Whether a plain resource under the first rules is sure to be on every cluster of a workload under the second."""
    if share_one_cluster(plain, workload):
        return True
    picks_among_its_clusters = plain.workload_affinity or any(each.max_groups for each in plain.spread_constraints)
    if picks_among_its_clusters:
        return False
    # A cluster that lacks what a resource is spread by is refused.
    if not _domains(plain) - {"cluster"} <= _domains(workload):
        return False
    if not all(_is_tolerated(each, plain) for each in workload.cluster_tolerations):
        return False
    # It needs no room, so it never falls back or overflows along with the workload.
    return all(_includes(_affinities(plain)[0], each) for each in _affinities(workload))


def share_one_cluster(one: Placement, other: Placement) -> bool:
    """Whether both name the same single cluster."""
    names = _named_clusters(one)
    return names is not None and len(names) == 1 and names == _named_clusters(other)


def is_in_one_cluster(placement: Placement) -> bool:
    """Whether the rules never give more than one target."""
    if any(each.domain == "cluster" and each.max_groups == 1 for each in placement.spread_constraints):
        return True
    overflows = any(term.overflow_affinities for term in placement.cluster_affinities)
    return not overflows and all(len(each.cluster_names) == 1 for each in _affinities(placement))


def _affinities(placement: Placement) -> list[ClusterAffinity]:
    """Every group of clusters that it may use, the first choice first."""
    terms: tuple[AffinityTerm, ...] = placement.cluster_affinities
    groups = [each for term in terms for each in (term, *term.overflow_affinities)]
    return groups or [placement.cluster_affinity or _ANYWHERE]


def _named_clusters(placement: Placement) -> set[str] | None:
    """None unless every group lists its clusters."""
    groups = _affinities(placement)
    if not all(each.cluster_names for each in groups):
        return None
    return {name for each in groups for name in each.cluster_names}


def _domains(placement: Placement) -> set[str]:
    return {constraint.domain for constraint in placement.spread_constraints}


def _is_tolerated(toleration: Toleration, placement: Placement) -> bool:
    """Whether the placement accepts every taint that this toleration does."""
    for own in placement.cluster_tolerations:
        has_its_value = own.operator == "Exists" or (toleration.operator != "Exists" and own.value == toleration.value)
        lasts_as_long = own.toleration_seconds in (None, toleration.toleration_seconds)
        if (
            own.key in ("", toleration.key)
            and own.effect in ("", toleration.effect)
            and has_its_value
            and lasts_as_long
        ):
            return True
    return False


def _includes(wide: ClusterAffinity, narrow: ClusterAffinity) -> bool:
    """Whether each cluster that `narrow` matches is sure to match `wide`."""
    named = set(narrow.cluster_names) - set(narrow.exclude)
    if wide.cluster_names and not (narrow.cluster_names and named <= set(wide.cluster_names)):
        return False
    excluded = set(wide.exclude) - set(narrow.exclude)
    if excluded and not (narrow.cluster_names and named.isdisjoint(excluded)):
        return False
    narrow_tests = _tests(narrow)
    return all(any(_implies(known, test) for known in narrow_tests) for test in _tests(wide))


def _tests(affinity: ClusterAffinity) -> list[LabelRequirement]:
    """Its tests of labels and of fields. A field's key gets a prefix, so that it is not taken for a label's."""
    tests = list(affinity.label_selector.requirements) if affinity.label_selector else []
    for test in affinity.field_selector.match_expressions if affinity.field_selector else ():
        tests.append(LabelRequirement(key=f"field.invalid/{test.key}", operator=test.operator, values=test.values))
    return tests


def _implies(known: LabelRequirement, test: LabelRequirement) -> bool:
    if known.key != test.key:
        return False
    if known.operator == "In" and test.operator in ("In", "Exists"):
        return all(test.matches({known.key: value}) for value in known.values)
    return known.operator == test.operator and set(test.values) <= set(known.values)
