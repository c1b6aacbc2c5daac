"""Where a kind keeps its count, for a tool that sets the count with a JSON patch."""

from collections.abc import Mapping

from placement.propagation.kinds import WorkloadKind, description_of, group_kind

_OF_KUBERNETES = {
    "Deployment.apps": "/spec/replicas",
    "StatefulSet.apps": "/spec/replicas",
    "ReplicaSet.apps": "/spec/replicas",
    "Job.batch": "/spec/parallelism",
    "CronJob.batch": "/spec/jobTemplate/spec/parallelism",
}


def replicas_pointer(api_version: str, kind: str, workload_kinds: Mapping[str, WorkloadKind]) -> str | None:
    """A JSON pointer to the count. None if the kind has no single count, or nothing says where that is."""
    name = group_kind(api_version, kind)
    description = description_of(name, workload_kinds)
    if description is None:
        return _OF_KUBERNETES.get(name)
    if description.components is not None:
        return None
    return _as_pointer(description.replicas_path)


def _as_pointer(dotted_path: str) -> str | None:
    """None where adding a number at the pointer would not set the count."""
    steps = dotted_path.removeprefix(".").split(".")
    # A label or an annotation holds text. In a key like example.com/size, only the manifest tells a dot from a step.
    is_label_like = steps[0] == "metadata" or "/" in dotted_path
    is_list_item = steps[-1].isdecimal()  # A patch would insert an item before it.
    if is_label_like or is_list_item:
        return None
    return "/" + "/".join(steps)
