"""The tables of clusters, bindings, explanations, history and simulations."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from placement.cli.output import counted, show, show_table

if TYPE_CHECKING:
    from placement.model.binding import Binding
    from placement.model.cluster import Cluster
    from placement.model.reports import CapacityChange, Change, ClusterExplanation, Explanation, Simulation
    from placement.model.work import HistoryEntry


def targets(replicas: Mapping[str, int]) -> str:
    """As `east=3,west=2`, or names alone where none has replicas, as for a plain resource."""
    if not any(replicas.values()):
        return ",".join(sorted(replicas))
    return ",".join(f"{name}={count}" for name, count in sorted(replicas.items()))


def timestamp(moment: datetime | None) -> str | None:
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if moment else None


def show_bindings(bindings: Iterable["Binding"]) -> None:
    show_table(("NAMESPACE", "NAME", "REPLICAS", "STATUS", "CLUSTERS", "MESSAGE"), map(_binding_row, bindings))


def _binding_row(binding: "Binding") -> tuple[object, ...]:
    spec, scheduled = binding.spec, binding.condition("Scheduled")
    notes = [
        f"{condition.type}: {condition.message}"
        for condition in binding.status.conditions
        if condition.type in ("Shortfall", "NotObserved", "EvictionBlocked", "Finished") and condition.status == "True"
    ]
    if spec.graceful_eviction_tasks:
        notes.append(
            "draining " + targets({task.from_cluster: task.replicas or 0 for task in spec.graceful_eviction_tasks})
        )
    if spec.suspended:
        status = "Suspended"
    elif scheduled is None or 0 < scheduled.observed_generation < binding.metadata.generation:
        status = "Pending"
    elif scheduled.status == "True":
        status = "Scheduled"
    else:
        status = scheduled.reason
        notes.insert(0, scheduled.message)
    replicas = spec.replica_count if spec.is_workload else None
    return *binding.key, replicas, status, targets(spec.held), "; ".join(notes)


def show_clusters(clusters: Iterable["Cluster"]) -> None:
    header = ("NAME", "STATUS", "SOURCE", "VERSION", "PROVIDER", "REGION", "NODES", "CPU", "MEMORY", "MESSAGE")
    show_table(header, map(_cluster_row, clusters))


def _cluster_row(cluster: "Cluster") -> tuple[object, ...]:
    status, ready = cluster.status, cluster.condition("Ready")
    state = "Ready" if cluster.ready else (ready.reason or "NotReady") if ready else "Unknown"
    notes = [
        f"{condition.type}: {condition.message or condition.reason or condition.status}"
        for condition in status.conditions
        if condition.status != "True" and (cluster.ready or condition is ready)
    ]
    if ready is None and cluster.joined:
        notes.append("not collected yet")
    notes += (f"taint {taint}" for taint in cluster.spec.taints)
    return (
        cluster.name,
        f"{state},{cluster.maintenance}" if cluster.maintenance else state,
        "joined" if cluster.joined else "declared",
        status.kubernetes_version,
        cluster.provider,
        cluster.region,
        f"{status.node_summary.ready_num}/{status.node_summary.total_num}" if status.node_summary else None,
        _usage(cluster, "cpu"),
        _usage(cluster, "memory"),
        "; ".join(notes),
    )


def _usage(cluster: "Cluster", resource: str) -> str | None:
    from placement.model.quantity import amount

    summary = cluster.status.resource_summary
    if summary is None or resource not in summary.allocatable:
        return None
    figures = (summary.allocated.get(resource, "0"), summary.allocatable[resource])
    return "/".join(_rounded(resource, amount(resource, text)) for text in figures)


def _rounded(resource: str, units: int) -> str:
    """For reading, not for arithmetic."""
    scale, suffix = (1000, "") if resource == "cpu" else (1, "")
    if "memory" in resource or "storage" in resource or resource.startswith("hugepages-"):
        sizes = ((1024**power, name) for power, name in ((4, "Ti"), (3, "Gi"), (2, "Mi"), (1, "Ki")))
        scale, suffix = next(((size, name) for size, name in sizes if abs(units) >= size), (1, ""))
    return f"{units / scale:.2f}".rstrip("0").rstrip(".") + suffix


def show_explanation(explanation: "Explanation") -> None:
    binding = explanation.binding
    facts = {
        "Binding": str(binding.key),
        "Profile": explanation.profile,
        "Group": explanation.affinity_name,
        "Result": ": ".join(filter(None, (explanation.reason, explanation.message))),
        "Targets": targets(binding.spec.held) or "none",
    }
    show(*(f"{name + ':':9} {value}" for name, value in facts.items() if value), "")
    header = ("CLUSTER", "CHOSEN", "REPLICAS", "ROOM", "SCORE", "VERDICT", "WHY")
    show_table(header, (_explanation_row(cluster, binding.spec.is_workload) for cluster in explanation.clusters))


def _explanation_row(cluster: "ClusterExplanation", is_workload: bool) -> tuple[object, ...]:
    why = [f"{finding.plugin}: {finding.reason}" for finding in cluster.findings]
    replicas = f"{cluster.held}->{cluster.replicas}" if cluster.held not in (0, cluster.replicas) else cluster.replicas
    return (
        cluster.name,
        cluster.chosen,
        replicas if is_workload and (cluster.chosen or cluster.held) else None,
        cluster.room,
        cluster.score,
        f"{cluster.verdict} (sticky)" if cluster.sticky else cluster.verdict,
        "; ".join([*why, cluster.note] if cluster.note else why),
    )


def show_history(entries: Iterable["HistoryEntry"]) -> None:
    rows = (
        (timestamp(e.decided_at), e.cause, e.actor, e.reason, targets(e.before), targets(e.after), e.message)
        for e in entries
    )
    show_table(("TIME", "CAUSE", "ACTOR", "REASON", "BEFORE", "AFTER", "MESSAGE"), rows)


def show_simulation(simulation: "Simulation") -> None:
    unplaced = len(simulation.unplaced)
    moved = counted(len(simulation.changes) - unplaced, "binding")
    show(f"{simulation.scenario}: {moved} would change, {unplaced:,} would be unplaced")
    if simulation.changes:
        show("")
        changes = sorted(simulation.changes, key=lambda change: change.placed)
        show_table(("NAMESPACE", "NAME", "RESULT", "BEFORE", "AFTER", "MESSAGE"), map(_change_row, changes))
    if simulation.capacity:
        show("")
        header = ("RESOURCE", "ALLOCATABLE BEFORE", "ALLOCATABLE AFTER", "FREE BEFORE", "FREE AFTER")
        show_table(header, map(_capacity_row, simulation.capacity))


def _change_row(change: "Change") -> tuple[object, ...]:
    result = ("Changed" if change.before else "Placed") if change.placed else change.reason
    message = "" if change.placed else change.message
    return change.namespace, change.name, result, targets(change.before), targets(change.after), message


def _capacity_row(change: "CapacityChange") -> tuple[object, ...]:
    figures = (change.allocatable_before, change.allocatable_after, change.free_before, change.free_after)
    return change.resource, *(_rounded(change.resource, units) for units in figures)


def show_losses(simulations: Sequence["Simulation"]) -> None:
    """A line for each loss, then the bindings that would not survive one."""
    show_table(
        ("SCENARIO", "CHANGED", "UNPLACED"),
        ((each.scenario, len(each.changes) - len(each.unplaced), len(each.unplaced)) for each in simulations),
    )
    casualties = [
        (each.scenario, change.namespace, change.name, change.reason, change.message)
        for each in simulations
        for change in each.unplaced
    ]
    if casualties:
        show("")
        show_table(("SCENARIO", "NAMESPACE", "NAME", "REASON", "MESSAGE"), casualties)
