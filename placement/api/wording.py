"""How the command line, kubectl's tables and the web pages all put things to a reader. It imports no web framework."""

from collections.abc import Mapping

from placement.model.binding import FINISHED, SCHEDULED, Binding
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.meta import UNREADABLE, Condition
from placement.model.quantity import CPU
from placement.model.reports import ClusterExplanation, Finding, Victim
from placement.model.states import TROUBLES

_NOTABLE_CONDITIONS = (*TROUBLES, FINISHED)
_TIME_UNITS = (("d", 86400), ("h", 3600), ("m", 60))
_BYTE_UNITS = ("Ki", "Mi", "Gi", "Ti", "Pi", "Ei")


def notable_conditions(binding: Binding) -> list[Condition]:
    """The conditions that hold of a binding and that `Scheduled` alone would hide, since it may well be true."""
    return [
        condition
        for condition in binding.status.conditions
        if condition.type in _NOTABLE_CONDITIONS and condition.status == "True"
    ]


def failure_of(binding: Binding) -> str:
    """Why its last decision failed, or why it cannot be read. It is empty if neither is so."""
    condition = binding.condition(UNREADABLE) or binding.condition(SCHEDULED)
    has_failed = condition is not None and (condition.type == UNREADABLE or condition.status != "True")
    return condition.message if condition and has_failed else ""


def verdict_in_words(row: ClusterExplanation) -> str:
    """What a table has in place of the cluster's `verdict`."""
    if row.verdict == "Error":
        return "Error"
    if row.chosen and row.sticky:
        return "Kept (sticky)"
    if row.chosen:
        cannot_grow = row.verdict != "Success" or bool(row.findings)
        return "Kept" if cannot_grow and row.replicas <= row.held else "Chosen"
    if row.draining is not None:
        return "Draining"
    if not row.selected:
        return "Not selected"
    if row.verdict == "UnschedulableAndUnresolvable":
        return "Refused"
    if row.verdict == "Unschedulable":
        return "Too small" if row.room else "No room"
    return "Too small" if row.findings and not row.sticky else "Eligible"


def finding_in_words(finding: Finding) -> str:
    """For one cluster, where its reason is worded for several."""
    reason = finding.reason.replace("cluster(s) were ", "was ").replace("cluster(s) ", "")
    return f"{reason} ({finding.detail})" if finding.detail else reason


def victim_name(victim: Victim) -> str:
    return str(victim.key) if victim.name else "(another namespace)"


def target_changes(before: Mapping[str, int], after: Mapping[str, int]) -> list[tuple[str, int | None, int | None]]:
    """The clusters that differ, each with its replicas before and after. None is for not being a target."""
    names = sorted(name for name in {*before, *after} if before.get(name) != after.get(name))
    return [(name, before.get(name), after.get(name)) for name in names]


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
