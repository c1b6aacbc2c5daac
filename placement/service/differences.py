"""What a simulation reports: how each binding, and the fleet's capacity, differ from before."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import FINISHED, OVERCOMMITTED, SCHEDULED, Binding
from placement.model.meta import UNREADABLE
from placement.model.reports import PRUNED, BindingChange, CapacityChange
from placement.model.states import EVICTION_BLOCKED, SHORTFALL
from placement.service.offline import is_placed


class _Standing(NamedTuple):
    """Whether a binding has all that it asks for, and if not, why."""

    placed: bool
    reason: str
    message: str


class ResourceTotal(NamedTuple):
    allocatable: int = 0
    free: int = 0


def binding_change(old: Binding | None, new: Binding, fleet: Fleet) -> BindingChange | None:
    """None where a user would not care. `old` is None for a binding that the scenario adds."""
    before, after = old.spec.held if old else {}, new.spec.held
    standing = _standing(new)
    stranded = sorted(after.keys() - fleet.slots.keys())
    if stranded and standing.placed and not new.condition(FINISHED):
        standing = _Standing(
            False, UNREADABLE if new.unreadable else "Suspended", f"It stays on {', '.join(stranded)}."
        )

    if old and before == after:
        was = _standing(old)
        still_placed = standing.placed and was.placed
        same_outcome = (was.placed, was.reason) == (standing.placed, standing.reason)
        if still_placed or (same_outcome and not stranded and old.spec == new.spec):
            return None
    return BindingChange(
        namespace=new.key.namespace,
        name=new.key.name,
        before=before,
        after=after,
        placed=standing.placed,
        reason=standing.reason,
        message=standing.message,
    )


def removal(old: Binding) -> BindingChange:
    """A pruned binding asks for nothing more, so it does not count as unplaced."""
    namespace, name = old.key
    message = "The files no longer give it."
    return BindingChange(
        namespace=namespace, name=name, before=old.spec.held, after={}, placed=True, reason=PRUNED, message=message
    )


def capacity_totals(fleet: Fleet) -> dict[str, ResourceTotal]:
    """For each resource, over the clusters that are not being drained."""
    draining = fleet.values("maintenance").get("Draining", set())
    offers = [(slot, fleet.capacity.allocatable(slot)) for slot in fleet.clusters.keys() - draining]
    totals = {}
    for resource in {resource for _, allocatable in offers for resource in allocatable}:
        free = fleet.capacity.total.column(resource).clip(min=0).tolist()
        amounts = [(allocatable.get(resource, 0), free[slot]) for slot, allocatable in offers]
        totals[resource] = ResourceTotal(sum(allocatable for allocatable, _ in amounts), sum(map(min, amounts)))
    return totals


def capacity_changes(
    before: Mapping[str, ResourceTotal], after: Mapping[str, ResourceTotal]
) -> tuple[CapacityChange, ...]:
    changes = []
    for resource in sorted({*before, *after}):
        old, new = before.get(resource, ResourceTotal()), after.get(resource, ResourceTotal())
        changes.append(
            CapacityChange(
                resource=resource,
                allocatable_before=old.allocatable,
                allocatable_after=new.allocatable,
                free_before=old.free,
                free_after=new.free,
            )
        )
    return tuple(changes)


def _standing(binding: Binding) -> _Standing:
    """A binding that is scheduled still counts as unplaced while one of its side conditions says that it is short."""
    if is_placed(binding):
        for kind in (EVICTION_BLOCKED, SHORTFALL, OVERCOMMITTED):
            condition = binding.condition(kind)
            if condition:
                return _Standing(False, kind, condition.message)
    scheduled = binding.condition(SCHEDULED)
    if scheduled is None:
        return _Standing(True, "Suspended", "")
    return _Standing(is_placed(binding), scheduled.reason, scheduled.message)
