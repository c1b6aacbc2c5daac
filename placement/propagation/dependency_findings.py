"""What the user should know about dependencies: where they may be missing, and what happens to data."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from placement.model.dependencies import some_of
from placement.model.placement import Strategy
from placement.propagation.dependencies import Need, Needs
from placement.propagation.findings import Finding
from placement.propagation.overlap import covers, is_in_one_cluster, share_one_cluster
from placement.propagation.policies import Policy
from placement.propagation.references import CLAIM
from placement.propagation.resources import Resource
from placement.propagation.storage_requests import holds_data


def dependency_warnings(
    needs: Needs, policy_of: Mapping[Resource, Policy], attached: Collection[Resource]
) -> Iterator[Finding]:
    """`attached` are the resources that have no policy and follow some parent."""
    for parent, its_needs in needs.items():
        policy = policy_of[parent]
        apart = [need for need in its_needs if _could_be_apart(need, policy, policy_of, attached)]
        if apart:
            named = some_of(need.reference for need in apart)
            yield Finding(parent, f"{parent} could end up on a cluster without {named}; {_way_out(apart, policy)}")
        claims = _following_claims(its_needs)
        if claims:
            yield from _risks_to_data(parent, policy, claims)


def dependency_notes(needs: Needs, policy_of: Mapping[Resource, Policy], unbound: Collection[Resource]) -> list[str]:
    """One line for each thing that may well be meant. `unbound` are the resources that get no binding."""
    all_needs = [(parent, need) for parent, its_needs in needs.items() for need in its_needs]
    unselected = [str(need.resource) for _, need in all_needs if need.resource in unbound]
    absent = [_in_full(parent, need) for parent, need in all_needs if need.follows and need.resource is None]
    claims = [(policy_of[parent], parent, need) for parent, its in needs.items() for need in _following_claims(its)]
    copied = [_in_full(parent, need) for policy, parent, need in claims if _is_duplicated(policy)]
    left = [_in_full(parent, need) for policy, parent, need in claims if policy.spec.extensions.may_leave_data]
    lines = {
        "no policy selects these dependencies, so they have no binding and must ship with their workloads": unselected,
        "these dependencies are not in the files, and follow their workloads only if they have a binding": absent,
        "these claims are made anew in each of their workloads' clusters, and no data is copied": copied,
        "under allowLeavingData these claims leave with their workloads, and pruning one deletes its data": left,
    }
    return [f"{text}: {some_of(subjects)}" for text, subjects in lines.items() if subjects]


def _could_be_apart(
    need: Need, policy: Policy, policy_of: Mapping[Resource, Policy], attached: Collection[Resource]
) -> bool:
    """Only for a dependency that gets a binding. Nothing is known of where the others are."""
    if need.resource is None:
        return False
    if need.resource not in policy_of:
        return need.resource in attached and not need.follows
    own, parents = policy_of[need.resource].spec.placement, policy.spec.placement
    if need.resource.is_workload:  # It is placed by its own rules, even if it is declared.
        return not share_one_cluster(own, parents)
    return not (need.follows or covers(own, parents))


def _way_out(apart: Sequence[Need], policy: Policy) -> str:
    if not policy.spec.propagate_deps:
        return f"set propagateDeps: true in {policy}"
    if any(need.resource and need.resource.is_workload for need in apart):
        return "a workload follows another only if no policy selects it"
    return f"to follow it, they must be placed by {policy} too"


def _following_claims(needs: Sequence[Need]) -> list[Need]:
    return [need for need in needs if need.follows and need.resource and need.reference.kind == CLAIM]


def _is_duplicated(policy: Policy) -> bool:
    placement = policy.spec.placement
    return placement.strategy is Strategy.DUPLICATED and not is_in_one_cluster(placement)


def _risks_to_data(parent: Resource, policy: Policy, claims: Sequence[Need]) -> Iterator[Finding]:
    """A claim follows its parent as an empty one, and is pruned behind it. A counted workload stays with its data."""
    named, placement = some_of(need.reference for need in claims), policy.spec.placement
    if not parent.is_workload:
        if not (policy.spec.extensions.may_leave_data or holds_data(parent, policy)):
            message = (
                f"the pods of {parent} are not counted, so until they are seen in a joined cluster nothing keeps it "
                f"with the data in {named}, which is pruned from a cluster that it leaves; "
                "set extensions.holdsData to keep it there, or extensions.allowLeavingData to accept that"
            )
            yield Finding(parent, message)
        return
    may_be_split = placement.strategy is not Strategy.DUPLICATED and not is_in_one_cluster(placement)
    if may_be_split and parent.pods and parent.pods.replicas != 1:
        message = (
            f"the replicas of {parent} may be divided among clusters, each with its own empty copy of {named}; "
            "keep it in one cluster with a spread constraint of maxGroups: 1"
        )
        yield Finding(parent, message)


def _in_full(parent: Resource, need: Need) -> str:
    return f"{need.reference.kind} {parent.namespace}/{need.reference.name}"
