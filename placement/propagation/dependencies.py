"""What each placed resource needs beside it, and which of those things go where it goes."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from placement.propagation.companions import Companions
from placement.propagation.policies import Policy
from placement.propagation.references import Reference, references
from placement.propagation.resources import Resource


class Need(NamedTuple):
    """One thing that a parent needs."""

    reference: Reference
    resource: Resource | None
    """None if it is not among the resources."""
    follows: bool
    """Whether the parent's binding declares it, so that it is kept wherever the parent is."""


Needs = Mapping[Resource, Sequence[Need]]
"""By parent. A resource that needs nothing is left out."""


def find_needs(resources: Sequence[Resource], policy_of: Mapping[Resource, Policy]) -> Needs:
    """`policy_of` has the policy that applies to each resource that has one. Only those can be parents."""
    finder = _Finder(resources, policy_of)
    found = {parent: finder.needs_of(parent) for parent in policy_of if parent.namespace}
    return {parent: needs for parent, needs in found.items() if needs}


def declaration(needs: Sequence[Need]) -> dict[str, Any]:
    """What a parent's binding gets in `spec.extensions`."""
    followed = [need.reference for need in needs if need.follows]
    listed = [{"apiVersion": each.api_version, "kind": each.kind, "name": each.name} for each in followed]
    return {"dependencies": listed} if listed else {}


def needed_resources(needs: Needs) -> set[Resource]:
    return {need.resource for its_needs in needs.values() for need in its_needs if need.resource}


def parents_of(needs: Needs) -> dict[Resource, list[Resource]]:
    """For each resource that can be attached to others, those others."""
    parents: dict[Resource, list[Resource]] = {}
    for parent, its_needs in needs.items():
        for need in its_needs:
            # Another workload's pods would go uncounted. One that only lends its template runs none.
            lends_its_template = parent.template_source == tuple(need.reference)
            if need.follows and need.resource and (lends_its_template or not need.resource.is_workload):
                parents.setdefault(need.resource, []).append(parent)
    return parents


def delivery_fields(policies: Sequence[Policy]) -> dict[str, Any]:
    """What a dependency with no policy takes from those of its parents. As in Karmada, one that asks is enough."""
    fields: dict[str, Any] = {}
    if any(policy.spec.conflict_resolution == "Overwrite" for policy in policies):
        fields["conflictResolution"] = "Overwrite"
    if any(policy.spec.preserve_resources_on_deletion for policy in policies):
        fields["preserveResourcesOnDeletion"] = True
    return fields


class _Finder:
    def __init__(self, resources: Sequence[Resource], policy_of: Mapping[Resource, Policy]) -> None:
        self._policy_of = policy_of
        self._companions = Companions(resources)
        self._resources = {(each.namespace, each.group_kind, each.name): each for each in resources}

    def needs_of(self, parent: Resource) -> list[Need]:
        """Each once, in order of kind and name, so that the order of the files changes no binding."""
        needs: dict[tuple[str, str], Need] = {}
        for reference, can_follow in self._wanted_by(parent):
            identity = (reference.group_kind, reference.name)
            resource = self._resources.get((parent.namespace, *identity))
            follows = can_follow and bool(self._policy_of[parent].spec.propagate_deps)
            if resource is not parent and (follows or identity not in needs):
                needs[identity] = Need(reference, resource, follows)
        return [needs[identity] for identity in sorted(needs)]

    def _wanted_by(self, parent: Resource) -> Iterator[tuple[Reference, bool]]:
        """Each thing, and whether `propagateDeps` would make it follow. A companion must share the parent's policy."""
        policy = self._policy_of[parent]
        for reference in references(parent):
            yield reference, True
        for listed in policy.spec.extensions.dependencies or ():
            yield Reference(listed.api_version, listed.kind, listed.name), True
        if not (parent.pod_templates or parent.is_workload):
            return
        for companion in self._companions.of(parent):
            shares_the_policy = self._policy_of.get(companion) is policy
            yield Reference.to(companion), shares_the_policy
            for ingress in self._companions.ingresses_for(companion):
                can_follow = shares_the_policy and self._policy_of.get(ingress) is policy
                yield Reference.to(ingress), can_follow
                # Nothing follows a dependency, so the workload has to declare the Ingress's Secrets itself.
                if can_follow or ingress not in self._policy_of:
                    yield from ((secret, can_follow) for secret in references(ingress))
