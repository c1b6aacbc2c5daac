"""What an apply keeps of the stored dependencies, because its files may hold only a part of an application.

Rendering sees only the files. Taken at its word, it would end the following of a Service whose file was left out, and
strip a ConfigMap of the placement that other files gave it. Either would remove a running copy.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, declares
from placement.model.inventory import Workload
from placement.model.targets import BindingState

_COMPANION_KINDS = ("Service", "Ingress", "HorizontalPodAutoscaler", "PodDisruptionBudget")
_POLICY_ANNOTATIONS = (
    "propagationpolicy.karmada.io/namespace",
    "propagationpolicy.karmada.io/name",
    "clusterpropagationpolicy.karmada.io/name",
)


class Completed(NamedTuple):
    """The binding to admit in place of the given one."""

    binding: Binding
    warnings: tuple[str, ...] = ()


class PartialFiles:
    """The bindings of one apply. `dependencies_of` gives the stored dependencies of a stored binding."""

    def __init__(self, given: Sequence[Binding], dependencies_of: Callable[[Binding], Sequence[BindingState]]) -> None:
        self._given, self._dependencies_of = given, dependencies_of

    def completed(self, stored: BindingState | None, new: Binding) -> Completed:
        if stored is None or stored.binding.unreadable or stored.binding.workload != new.workload:
            return Completed(new)
        old = stored.binding
        if new.spec.extensions.attached and not old.spec.only_follows and not self._holds_policy_of(old):
            warning = (
                "it keeps the placement that other files gave it, and follows its workloads as well; "
                "to have it only follow them, delete the binding and apply again"
            )
            return Completed(old, (warning,))
        if old.spec.extensions.dependencies and new.spec.propagate_deps and _policy_of(new):
            return Completed(self._with_absent_companions(old, new))
        return Completed(new)

    def _holds_policy_of(self, old: Binding) -> bool:
        """If so, that policy has been changed to select the resource no longer."""
        return _policy_of(old) in self._policies

    def _with_absent_companions(self, old: Binding, new: Binding) -> Binding:
        dropped = declared_resources(old) - declared_resources(new) - self._resources
        absent = {resource for resource in dropped if resource.kind in _COMPANION_KINDS}
        if not absent:
            return new
        kept = set()
        for companion in (state.binding for state in self._dependencies_of(old)):
            if companion.workload in absent and declares(old, companion) and _policy_of(companion) == _policy_of(new):
                kept |= {companion.workload, *declared_resources(companion)}  # An Ingress brings its Secrets.
        if not kept:
            return new

        # The stored order stays, so that the binding is unchanged if nothing else is.
        kept_names = {(resource.kind, resource.name) for resource in kept}
        before, wanted = old.spec.extensions.dependencies or (), new.spec.extensions.dependencies or ()
        merged = [each for each in before if each in wanted or (each.kind, each.name) in kept_names]
        merged += [each for each in wanted if each not in merged]
        return new.replace(spec=new.spec.replace(extensions=new.spec.extensions.replace(dependencies=tuple(merged))))

    @cached_property
    def _resources(self) -> set[Workload]:
        return {binding.workload for binding in self._given}

    @cached_property
    def _policies(self) -> set[tuple[str, ...]]:
        return set(filter(None, map(_policy_of, self._given)))


def _policy_of(binding: Binding) -> tuple[str, ...]:
    """Tells the policy that it was rendered from. It is empty for a binding that was written by hand."""
    names = tuple(binding.metadata.annotations.get(key, "") for key in _POLICY_ANNOTATIONS)
    return names if any(names) else ()
