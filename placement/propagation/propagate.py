"""Gives each resource that a policy selects its binding."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from placement.model.binding import Binding
from placement.model.meta import Key
from placement.propagation import kubernetes as k8s
from placement.propagation.findings import Finding
from placement.propagation.kinds import group_kind
from placement.propagation.names import named_apart
from placement.propagation.policies import Matcher, Policy
from placement.propagation.rendering import Renderer
from placement.propagation.resources import Resource


@dataclass(slots=True)
class Propagation:
    """With any error, the bindings are not all there and must not be used."""

    bindings: dict[Resource, Binding] = field(default_factory=dict)
    unsized: set[Key] = field(default_factory=set)
    """The bindings of workloads that give no replica count."""
    errors: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)


def propagate(resources: Sequence[Resource], policies: Sequence[Policy]) -> Propagation:
    """Each resource must have its namespace, and neither a resource nor a policy may come twice."""
    independent, skipped = _without_parts_of_workloads(resources)
    result = Propagation(warnings=skipped)
    renderer, matcher = Renderer(independent), Matcher(policies)
    matched: set[Policy] = set()
    for resource in independent:
        candidates = matcher.policies_for(resource)
        matched.update(candidates)
        if candidates:
            rendered = renderer.render(resource, candidates[0])
            result.errors += rendered.errors
            result.warnings += rendered.warnings
            if rendered.binding is not None:
                result.bindings[resource] = rendered.binding
        elif not resource.describes_others:  # An autoscaler or the like has had its use.
            result.warnings.append(Finding(resource, f"no policy matches {resource}, so it has no binding"))

    result.bindings = named_apart(result.bindings)
    result.unsized = {binding.key for resource, binding in result.bindings.items() if renderer.is_unsized(resource)}

    idle = [policy for policy in policies if policy not in matched]
    result.warnings += [Finding(policy, f"{policy} matches nothing in these files") for policy in idle]
    has_nothing_to_place = all(resource.describes_others for resource in independent)
    if idle and not matched and has_nothing_to_place:
        message = (
            f"{idle[0]} comes with no workload. Policies are not stored, only the bindings made from them, "
            "so give the workloads' manifests in the same command"
        )
        result.errors.append(Finding(idle[0], message))
    return result


def _without_parts_of_workloads(resources: Sequence[Resource]) -> tuple[list[Resource], list[Finding]]:
    """Leaves out, each with a warning, what a workload among them makes, such as a Deployment's ReplicaSet."""
    workloads = {(each.namespace, each.group_kind, each.name) for each in resources if each.pods}
    independent, skipped = [], []
    for resource in resources:
        owner = _controlling_workload(resource, workloads)
        if owner is None:
            independent.append(resource)
        else:
            skipped.append(Finding(resource, f"{resource} skipped: it is part of {owner.kind} {owner.name}"))
    return independent, skipped


def _controlling_workload(resource: Resource, workloads: Collection[tuple[str, str, str]]) -> k8s.Owner | None:
    for owner in resource.metadata.owner_references:
        identity = (resource.namespace, group_kind(owner.api_version, owner.kind), owner.name)
        if owner.controller and identity in workloads:
            return owner
    return None
