"""How the command line, kubectl's tables and the web pages all put things to a reader. It imports no web framework."""

from collections.abc import Mapping

from placement.model.binding import OVERCOMMITTED, Binding
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.meta import Condition
from placement.model.mirroring import WRITE_REFUSED
from placement.model.moves import MOVE_STALLED
from placement.model.quantity import CPU

_NOTABLE_CONDITIONS = (
    "Shortfall",
    "NotObserved",
    "EvictionBlocked",
    "Finished",
    OVERCOMMITTED,
    MOVE_STALLED,
    "SpreadRelaxed",
    WRITE_REFUSED,
)
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_BYTE_UNITS = ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def notable_conditions(binding: Binding) -> list[Condition]:
    """The conditions that hold of a binding and that `Scheduled` alone would hide, since it may well be true."""
    return [
        condition
        for condition in binding.status.conditions
        if condition.type in _NOTABLE_CONDITIONS and condition.status == "True"
    ]


def age(seconds: float) -> str:
    """A duration in its largest unit that counts at least two, as kubectl has it."""
    for unit, length in _TIME_UNITS:
        if seconds >= 2 * length:
            return f"{int(seconds // length)}{unit}"
    return f"{max(int(seconds), 0)}s"


def in_reading_unit(resource: str, units: int, largest: str = "Ei") -> tuple[float, str]:
    """An amount in the unit that people use for it, and that unit's suffix: (1.5, "Gi"), or (0.25, "") for CPU."""
    if resource == CPU:
        return units / 1000, ""
    counts_bytes = "memory" in resource or "storage" in resource or resource.startswith("hugepages-")
    if not counts_bytes:
        return units, ""
    size, suffix = 1, ""
    for larger in _BYTE_UNITS:
        if abs(units) < size * 1024 or suffix == largest:
            break
        size, suffix = size * 1024, larger
    return units / size, suffix


def overall_use(quota: FederatedResourceQuota) -> str:
    """As `cpu=3/10,memory=4Gi/64Gi`."""
    return _used_of_hard(quota.status.overall_used, quota.status.overall)


def assigned_use(quota: FederatedResourceQuota) -> str:
    """As `east: cpu=2/4; west: cpu=1/6`."""
    assignments = quota.status.aggregated_status
    return "; ".join(f"{each.cluster_name}: {_used_of_hard(each.used, each.hard)}" for each in assignments)


def _used_of_hard(used: Mapping[str, str], hard: Mapping[str, str]) -> str:
    return ",".join(f"{key}={used[key]}/{hard[key]}" for key in sorted(used.keys() & hard.keys()))
