"""Gives each resource that a policy selects its binding, and each dependency that is to follow one."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from placement.model.binding import Binding
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.propagation import kubernetes as k8s
from placement.propagation.dependencies import declaration, delivery_fields, find_needs, needed_resources, parents_of
from placement.propagation.dependency_findings import dependency_notes, dependency_warnings
from placement.propagation.findings import Finding
from placement.propagation.kinds import group_kind
from placement.propagation.names import named_apart
from placement.propagation.policies import Matcher, Policy
from placement.propagation.rendering import Rendered, Renderer
from placement.propagation.resources import Resource


@dataclass(slots=True)
class Propagation:
    """With any error, the bindings are not all there and must not be used."""

    bindings: dict[Resource, Binding] = field(default_factory=dict)
    unsized: set[Key] = field(default_factory=set)
    """The bindings of workloads that give no replica count."""
    errors: list[Finding] = field(default_factory=list)
    warnings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """Summaries of what may well be meant. Unlike warnings, they call for no change."""
    unbound: list[Resource] = field(default_factory=list)
    """The resources that get no binding, because no policy selects them and they follow nothing."""

    def add(self, resource: Resource, rendered: Rendered) -> None:
        self.errors += rendered.errors
        self.warnings += rendered.warnings
        if rendered.binding is not None:
            self.bindings[resource] = rendered.binding


def propagate(
    resources: Sequence[Resource], policies: Sequence[Policy], given_bindings: Sequence[Binding] = ()
) -> Propagation:
    """Each resource must have its namespace, and neither a resource nor a policy may come twice.

    A dependency that one of `given_bindings` is for is not attached: that binding follows its parents already.
    """
    independent, skipped = _without_parts_of_workloads(resources)
    result = Propagation(warnings=skipped)
    renderer, matcher = Renderer(independent), Matcher(policies)
    candidates = {resource: matcher.policies_for(resource) for resource in independent}
    policy_of = {resource: matching[0] for resource, matching in candidates.items() if matching}
    needs = find_needs(independent, policy_of)
    needed, parents = needed_resources(needs), parents_of(needs)
    bound_already = {binding.workload for binding in given_bindings} if needed else set()

    attached = set()
    for resource in independent:
        if resource in policy_of:
            result.add(resource, renderer.render(resource, policy_of[resource], declaration(needs.get(resource, ()))))
        elif resource in needed and _identity(resource) in bound_already:
            continue
        elif resource in parents:
            attached.add(resource)
            fields = delivery_fields([policy_of[parent] for parent in parents[resource]])
            result.add(resource, renderer.render_attached(resource, fields))
        else:
            result.unbound.append(resource)
            # A dependency is named in a note, and an autoscaler or the like has had its use.
            if not (resource in needed or resource.describes_others):
                result.warnings.append(Finding(resource, f"no policy matches {resource}, so it has no binding"))

    result.bindings = named_apart(result.bindings)
    result.unsized = {binding.key for resource, binding in result.bindings.items() if renderer.is_unsized(resource)}
    result.warnings += dependency_warnings(needs, policy_of, attached)
    result.notes += dependency_notes(needs, policy_of, set(result.unbound))

    matched = {policy for matching in candidates.values() for policy in matching}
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


def _identity(resource: Resource) -> Workload:
    return Workload(resource.namespace, resource.name, resource.api_version.rpartition("/")[0], resource.kind)


def _without_parts_of_workloads(resources: Sequence[Resource]) -> tuple[list[Resource], list[Finding]]:
    """Leaves out, each with a warning, what a workload among them makes, such as a Deployment's ReplicaSet."""
    workloads = {(each.namespace, each.group_kind, each.name) for each in resources if each.is_workload}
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
