"""What an apply keeps of the stored dependencies, because its files may hold only a part of an application.

Rendering sees only the files. Taken at its word, it would end the following of a Service whose file was left out, and
strip a ConfigMap of the placement that other files gave it. Either would remove a running copy.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from placement.caching import cached_property
from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, declares
from placement.model.inventory import Workload
from placement.model.targets import BindingState

_AUTOSCALER = "HorizontalPodAutoscaler"
_COMPANION_KINDS = ("Service", "Ingress", _AUTOSCALER, "PodDisruptionBudget")
_TEMPLATE_KINDS = ("Deployment", "ReplicaSet", "PodTemplate")
"""Those whose pod another workload can run."""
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
        if old.spec.extensions.dependencies and new.spec.propagate_deps and policy_of(new):
            kept = needs_of_an_unseen_pod(old, new) | self._unseen_companions(old, new)
            if any(each.kind == _AUTOSCALER and each not in self._resources for each in kept):
                new = _still_autoscaled(old, new)
            return Completed(_still_declaring(kept, old, new))
        return Completed(new)

    def _holds_policy_of(self, old: Binding) -> bool:
        """If so, that policy has been changed to select the resource no longer."""
        return policy_of(old) in self._policies

    def _unseen_companions(self, old: Binding, new: Binding) -> set[Workload]:
        """The stored companions that the files cannot show to be the workload's, each with what it needs itself."""
        dropped = {each for each in declared_resources(old) - declared_resources(new) if each.kind in _COMPANION_KINDS}
        if not dropped:
            return set()
        stored = [state.binding for state in self._dependencies_of(old) if state.binding.workload in dropped]
        companions = [each for each in stored if declares(old, each) and policy_of(each)]
        kept = [each for each in companions if each.workload not in self._resources]

        # One that is in the files is tied to the workload by its pod's labels or, for an Ingress, by a Service.
        in_files = [self._resources[each.workload] for each in companions if each.workload in self._resources]
        under_its_policy = [each for each in in_files if policy_of(each) == policy_of(new)]
        if _has_an_unseen_pod(new):
            kept += under_its_policy
        elif any(each.workload.kind == "Service" for each in kept):
            kept += [each for each in under_its_policy if each.workload.kind == "Ingress"]
        return {resource for each in kept for resource in (each.workload, *declared_resources(each))}

    @cached_property
    def _resources(self) -> dict[Workload, Binding]:
        return {binding.workload: binding for binding in self._given}

    @cached_property
    def _policies(self) -> set[tuple[str, ...]]:
        return set(filter(None, map(policy_of, self._given)))


def needs_of_an_unseen_pod(old: Binding, new: Binding) -> set[Workload]:
    """What a Rollout's pod needed when it was last seen, if the Deployment that has that pod is not in the files."""
    if not _has_an_unseen_pod(new):
        return set()
    return {resource for resource in declared_resources(old) if resource.kind not in _COMPANION_KINDS + _TEMPLATE_KINDS}


def _has_an_unseen_pod(new: Binding) -> bool:
    spec = new.spec
    is_only_a_count = spec.is_workload and spec.replica_requirements is None and not spec.components
    return is_only_a_count and any(resource.kind in _TEMPLATE_KINDS for resource in declared_resources(new))


def _still_autoscaled(old: Binding, new: Binding) -> Binding:
    """Consumers would otherwise be given the manifest's count, and would scale the workload down to it."""
    if not old.spec.extensions.autoscaled or new.spec.extensions.autoscaled or new.spec.replicas is None:
        return new
    extensions = new.spec.extensions.replace(autoscaled=True)
    return new.replace(spec=new.spec.replace(replicas=old.spec.replica_count, extensions=extensions))


def _still_declaring(kept: set[Workload], old: Binding, new: Binding) -> Binding:
    """The stored order stays, so that the binding is unchanged if nothing else is."""
    if not kept:
        return new
    kept_names = {(resource.kind, resource.name) for resource in kept}
    before, wanted = old.spec.extensions.dependencies or (), new.spec.extensions.dependencies or ()
    merged = [each for each in before if each in wanted or (each.kind, each.name) in kept_names]
    merged += [each for each in wanted if each not in merged]
    return new.replace(spec=new.spec.replace(extensions=new.spec.extensions.replace(dependencies=tuple(merged))))


def policy_of(binding: Binding) -> tuple[str, ...]:
    """Tells the policy that it was rendered from. It is empty for a binding that was written by hand."""
    names = tuple(binding.metadata.annotations.get(key, "") for key in _POLICY_ANNOTATIONS)
    return names if any(names) else ()
