"""Takes the objects of an export back into memory as the store had them. `exporting.py` writes them."""

from collections.abc import Iterable

from placement.backends.memory.backend import MemoryBackend
from placement.model.binding import Binding
from placement.model.cluster import Cluster
from placement.model.export_marks import PODS_FIELDS, TARGET_FIELDS
from placement.model.inventory import Usage
from placement.model.objects import Object
from placement.model.quantity import amounts
from placement.model.targets import BindingState, Target


def has_export_mark(given: Object) -> bool:
    return isinstance(given, Cluster | Binding) and given.status.extensions.exported is not None


def restore_health(backend: MemoryBackend, fleet: Iterable[Cluster]) -> None:
    """For clusters that are in the backend already."""
    marks = {each.name: each.status.extensions.exported for each in fleet if each.status.extensions.exported}
    backend.fleet.set_outdated(name for name, mark in marks.items() if mark.outdated)
    backend.failing = {name for name, mark in marks.items() if mark.failing}


def restored_state(binding: Binding) -> BindingState:
    """As the store had it. With no mark, or where its targets have been edited since, those count as running."""
    mark = binding.status.extensions.exported
    if mark is None:
        return BindingState.as_given(binding)
    binding = binding.replace(
        status=binding.status.replace(extensions=binding.status.extensions.replace(exported=None))
    )
    rows = dict(BindingState.as_given(binding).targets)
    for each in mark.targets:
        row = rows.get(each.cluster, Target(0, "Nominated") if each.nominated else None)
        if row and row.replicas == each.replicas:
            kept = {name: getattr(each, name) for name in TARGET_FIELDS}
            rows[each.cluster] = row._replace(reserved=amounts(each.reserved), assumed=amounts(each.assumed), **kept)
    usage = {
        each.cluster: Usage(amounts(each.requested), each.nodes, **{name: getattr(each, name) for name in PODS_FIELDS})
        for each in mark.pods
    }
    return BindingState(binding, rows, usage)
