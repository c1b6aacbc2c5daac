"""What a binding that was exported from a Karmada control plane means, beyond what its fields say."""

from placement.model.binding import Binding

APPLIED_PLACEMENT = "policy.karmada.io/applied-placement"
"""The annotation in which Karmada's scheduler records, as JSON, the placement by which it last decided."""

_POLICY_LABELS = ("propagationpolicy.karmada.io/", "clusterpropagationpolicy.karmada.io/")
_ALWAYS_COUNTED = (("apps", "Deployment"), ("batch", "Job"))
# Karmada has counted a StatefulSet's replicas for as long as its bindings have had a placement. It counts those of a
# ReplicaSet only since 1.16, and nothing in an export says which version wrote it.
_COUNTED_SINCE_PLACEMENTS = ("apps", "StatefulSet")


def is_exported(binding: Binding) -> bool:
    """Whether Karmada made it. The `uid` and `resourceVersion` in its metadata do not say so: ours have them too."""
    resource, metadata = binding.spec.resource, binding.metadata
    if "extensions" in binding.status.model_fields_set:
        return False
    if resource.uid or resource.resource_version or APPLIED_PLACEMENT in metadata.annotations:
        return True
    return any(label.startswith(_POLICY_LABELS) for label in metadata.labels)


def has_counted_kind(binding: Binding) -> bool:
    """Whether Karmada would have given it the replicas of its resource."""
    spec = binding.spec
    kind = (spec.resource.api_version.rpartition("/")[0], spec.resource.kind)
    if spec.placement is not None:
        return kind in _ALWAYS_COUNTED or kind == _COUNTED_SINCE_PLACEMENTS
    # One that was never scheduled may be another's dependency, which is given no replicas whatever its kind.
    was_scheduled = bool(spec.clusters) or APPLIED_PLACEMENT in binding.metadata.annotations
    return was_scheduled and not spec.required_by and kind in _ALWAYS_COUNTED


def with_omitted_zeros(binding: Binding) -> Binding:
    """With each `replicas` of 0 that Go leaves out: a workload's own, and those of its targets."""
    if _was_scaled_to_zero(binding):
        binding = binding.replace(spec=binding.spec.replace(replicas=0))
    spec = binding.spec
    if all(target.replicas for target in spec.clusters) or not spec.is_workload:
        return binding
    targets = tuple(target.replace(replicas=target.replicas) for target in spec.clusters)
    return binding.replace(spec=spec.replace(clusters=targets))


def _was_scaled_to_zero(binding: Binding) -> bool:
    """Whether it only looks like a plain resource, as a workload with no requests and no replicas does.

    One that was written by hand never counts. Taking its missing count for 0 would stop what it runs.
    """
    spec = binding.spec
    if spec.is_workload or spec.extensions.attached or not is_exported(binding):
        return False
    had_replicas = any(target.replicas for target in spec.clusters)
    return had_replicas or has_counted_kind(binding)
