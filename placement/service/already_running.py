"""Keeps what already runs in several clusters safe when its binding first says how to count or divide it.

That happens with no change to the user's files: when a kind comes to be described, by a newer version or by the
setting `workload_kinds`.
"""

from typing import NamedTuple

from placement.model.binding import BindingSpec
from placement.model.extensions import BindingExtensions

_ABOUT_PODS = ("pods", "volumeClaims", "indivisible")


class Kept(NamedTuple):
    """The spec to store, and what the user should know about it."""

    spec: BindingSpec
    warnings: tuple[str, ...] = ()


def as_it_runs(old: BindingSpec, new: BindingSpec) -> Kept:
    """The new spec, less whatever would delete a whole copy of the workload or change a field that cannot change."""
    if len(old.clusters) < 2:
        return Kept(new)
    where = ", ".join(old.held)

    if new.extensions.completions is not None and old.extensions.completions is None:
        warning = (
            f"its completions are not divided, because it already runs on {where} and Kubernetes lets no Job's "
            "completions change; to run it anew, delete the binding and apply again"
        )
        return Kept(new.replace(extensions=new.extensions.replace(completions=None)), (warning,))

    is_divided_for_the_first_time = new.divided and not old.is_workload
    if not is_divided_for_the_first_time or new.placement != old.placement:
        return Kept(new)
    if new.is_indivisible:
        warning = (
            f"its pods are not counted yet: it runs whole on {where}, and Divided would keep only one copy; "
            "change its placement, to Duplicated to keep them all, or to name the cluster that is to stay"
        )
        return Kept(_as_plain_resource(new), (warning,))
    return Kept(new, (f"it has run whole on each of {where}, and its {new.replica_count} replicas are now divided",))


def _as_plain_resource(spec: BindingSpec) -> BindingSpec:
    kept = {name: value for name, value in spec.extensions.document().items() if name not in _ABOUT_PODS}
    extensions = BindingExtensions.model_validate(kept)
    return spec.replace(replicas=None, replica_requirements=None, components=(), extensions=extensions)
