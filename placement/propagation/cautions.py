"""Warnings for what a binding leaves uncounted, and for what its policy cannot divide."""

from collections.abc import Iterator, Mapping
from typing import Any

from placement.model.objects import Path, format_path
from placement.model.placement import Placement, Strategy
from placement.propagation import kubernetes as k8s
from placement.propagation.findings import Finding
from placement.propagation.policies import Policy
from placement.propagation.resources import Resource
from placement.propagation.templates import fields_in

_ONE_CLUSTER = "keep it in one cluster with a spread constraint of maxGroups: 1"


def cautions(resource: Resource, policy: Policy) -> list[Finding]:
    """What the user should know about the binding of this resource under this policy."""
    if resource.is_workload:
        return [*_left_out_of_workload(resource), *_not_divided(resource, policy)]
    if resource.description is not None and resource.description.components == ():
        return []  # The settings say that it is meant to be a plain resource.
    finding = _uncounted(resource, policy.spec.placement)
    return [finding] if finding else []


def _uncounted(resource: Resource, placement: Placement) -> Finding | None:
    """For a plain resource that looks as if it should not be one."""
    kind = resource.group_kind
    if isinstance(resource.excerpt, k8s.Definition):
        return None  # Its schema names fields such as `replicas` and `image`, and it runs nothing.
    if resource.description is not None:
        message = f"{resource} has none of the components that workload_kinds gives a {kind}, so no pods are counted"
        return Finding(resource, message)

    to_accept = f"to accept that, set workload_kinds to {{{kind}: {{components: []}}}}"
    if resource.kind == "DaemonSet":
        message = f"{resource} runs a pod on every node, and no room is checked or reserved for those; {to_accept}"
        return Finding(resource, message)

    way_out = f"describe {kind} in the setting workload_kinds"
    unchecked = "so it is placed whole, with no check for room"
    if resource.pod_templates:
        message = f"{resource} holds a pod template that is not counted, {unchecked}; {way_out}"
        return Finding(resource, message, resource.pod_templates[0].path)
    count = _first_field_named("replicas", resource.document) if placement.strategy is not Strategy.DUPLICATED else None
    if count:
        message = f"the replicas of {resource} are not divided, so each chosen cluster runs them all; {way_out}"
        return Finding(resource, message, count)
    sign = None if _is_kubernetes_own(resource) else _first_sign_of_pods(resource.document)
    if sign:
        return Finding(resource, f"{resource} seems to run pods that are not counted, {unchecked}; {way_out}", sign)
    return None


def _is_kubernetes_own(resource: Resource) -> bool:
    """Those of its kinds that have pods also have a template. A ConfigMap with the key `image` has neither."""
    return "." not in resource.api_version.rpartition("/")[0]


def _first_field_named(name: str, manifest: Mapping[str, Any]) -> Path | None:
    in_spec = (path for path, _ in fields_in(manifest) if path[0] == "spec")
    return next((path for path in in_spec if path[-1] == name), None)


def _first_sign_of_pods(manifest: Mapping[str, Any]) -> Path | None:
    """What a Workflow's step, a database operator's kind or a job for a Flink session has without any template."""
    for path, value in fields_in(manifest):
        is_telling = path[-1] in ("image", "parallelism") and bool(value)
        is_request = path[-2:] in (("resources", "requests"), ("resources", "limits"))
        if is_telling or is_request:
            return path
    return None


def _left_out_of_workload(resource: Resource) -> Iterator[Finding]:
    pods = resource.pods
    if pods and pods.source and pods.template is None:
        source = f"{pods.source.kind} {pods.source.name}"
        message = f"{resource} runs the pod of {source}, which is not among the files, so its requests are not counted"
        yield Finding(resource, f"{message}; add it with -f")
    for path in resource.unread_templates:
        message = f"{resource} holds a pod template that is not counted, because workload_kinds does not describe it"
        yield Finding(resource, message, path)
    for sought, likely in resource.missed_counts:
        message = (
            f"is not counted: workload_kinds looks for the count at {format_path(sought)}, which {resource} does not "
            "have; correct that path, or set that field"
        )
        yield Finding(resource, message, likely)


def _not_divided(resource: Resource, policy: Policy) -> Iterator[Finding]:
    placement = policy.spec.placement
    if resource.component_set and policy.spec.extensions.replica_limits:
        yield Finding(resource, f"the replicaLimits of {policy} do not apply to {resource}, which is never divided")
    pods = resource.pods
    has_completions_to_divide = pods and pods.job and pods.job.completions and (pods.replicas or 0) > 1
    if has_completions_to_divide and not resource.divisible_completions and _may_split(placement):
        reason = "an Indexed Job counts from 0 in every cluster"
        if resource.kind == "CronJob":
            reason = "those of the Jobs that a CronJob makes are not divided"
        message = f"each cluster that gets a share of {resource} runs all its completions, because {reason}"
        yield Finding(resource, f"{message}; {_ONE_CLUSTER}")


def _may_split(placement: Placement) -> bool:
    is_in_one_cluster = any(each.domain == "cluster" and each.max_groups == 1 for each in placement.spread_constraints)
    return placement.strategy is not Strategy.DUPLICATED and not is_in_one_cluster
