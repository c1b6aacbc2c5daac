"""Notices that a stored workload is about to become a plain resource.

That happens with no change to the user's manifests when the setting `workload_kinds` stops describing its kind, most
often because `--config` was forgotten.
"""

from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, some_of
from placement.model.inventory import Workload
from placement.propagation.kinds import group_kind
from placement.service.partial_files import policy_of


def stops_being_counted(old: Binding, new: Binding) -> bool:
    """A binding that was written by hand does not count, since no setting has a part in it."""
    is_now_plain = old.spec.is_workload and not new.spec.is_workload
    return is_now_plain and old.workload == new.workload and bool(policy_of(new))


def dropped_needs(old: Binding, new: Binding) -> set[Workload]:
    return declared_resources(old) - declared_resources(new)


def way_to_count(binding: Binding) -> str:
    resource = binding.spec.resource
    return f"give the --config whose workload_kinds describes {group_kind(resource.api_version, resource.kind)}"


def uncounting_warnings(old: Binding, new: Binding) -> tuple[str, ...]:
    if not stops_being_counted(old, new):
        return ()
    effect = "no room is reserved for it, and each cluster that its policy allows may run all of it"
    dropped = sorted(f"{each.kind} {each.name}" for each in dropped_needs(old, new))
    if dropped:
        effect += f", without {some_of(dropped)}"
    way_out = f"to keep it counted, {way_to_count(new)}"
    return (f"it was a counted workload and becomes a plain resource: {effect}; {way_out}",)
