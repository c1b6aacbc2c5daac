"""The text that `explain`, `history`, `adopt` and `simulate` print."""

from collections.abc import Iterable, Sequence

from placement.api.wording import finding_in_words, notable_conditions, verdict_in_words, victim_name
from placement.cli.output import counted, show, show_table, timestamp
from placement.cli.tables import Row, rounded_amount, targets_text
from placement.model.reports import (
    PRUNED,
    Adoption,
    BindingChange,
    CapacityChange,
    ClusterExplanation,
    Explanation,
    Simulation,
)
from placement.model.work import HistoryEntry

_MOST_TARGETS = 5


def show_explanation(explanation: Explanation) -> None:
    """A few lines about the decision as a whole, and then a row for each cluster."""
    for heading, fact in _facts(explanation).items():
        if fact:
            show(f"{heading + ':':9} {fact}")
    show("")
    for show_part in (_show_suggestions, _show_victims, _show_groups):
        show_part(explanation)
    has_replicas = explanation.binding.spec.is_workload
    rows = (_explanation_row(cluster, has_replicas) for cluster in explanation.clusters)
    show_table(("CLUSTER", "CHOSEN", "REPLICAS", "ROOM", "SCORE", "VERDICT", "WHY"), rows)


def _show_suggestions(explanation: Explanation) -> None:
    if explanation.suggestions:
        show(f"{'This' if len(explanation.suggestions) == 1 else 'Any one of these'} would place it:")
        for number, suggestion in enumerate(explanation.suggestions, 1):
            targets = suggestion.targets
            where = targets_text(targets) if len(targets) <= _MOST_TARGETS else counted(len(targets), "cluster")
            show(f"  {number}. {suggestion.description} It then goes to {where}.")
        show("")


def _show_victims(explanation: Explanation) -> None:
    if explanation.victims:
        rows = [(victim_name(each), each.priority, targets_text(each.replicas)) for each in explanation.victims]
        show_table(("WOULD PREEMPT", "PRIORITY", "REPLICAS"), rows)
        show("")


def _show_groups(explanation: Explanation) -> None:
    if explanation.groups:
        show_table(("GROUP", "USED", "WHY"), ((each.name, each.chosen, each.message) for each in explanation.groups))
        show("")


def _facts(explanation: Explanation) -> dict[str, str]:
    binding = explanation.binding
    facts = {
        "Binding": str(binding.key),
        "Profile": explanation.profile,
        "Group": explanation.affinity_name,
        "Result": ": ".join(part for part in (explanation.reason, explanation.message) if part),
        "Targets": targets_text(binding.spec.held) or "none",
    }
    move = binding.status.extensions.moving
    if move:
        facts["Moving"] = f"{targets_text(binding.listed)} must run while it waits for {move.waiting_for}"
    # The result may well be a success, and no cluster's row would tell of these either.
    untold = [each for each in notable_conditions(binding) if each.message not in explanation.message]
    return facts | {condition.type: condition.message for condition in untold}


def _explanation_row(cluster: ClusterExplanation, has_replicas: bool) -> Row:
    why = [f"{finding.plugin}: {finding_in_words(finding)}" for finding in cluster.findings]
    if cluster.note:
        why.append(cluster.note)
    if cluster.group and not cluster.chosen:
        why.insert(0, f"in group {cluster.group}")
    verdict = verdict_in_words(cluster)
    replicas = _replicas_text(cluster) if has_replicas else None
    return cluster.name, cluster.chosen, replicas, cluster.room, cluster.score, verdict, "; ".join(why)


def _replicas_text(cluster: ClusterExplanation) -> str | None:
    """As `3`, or `5->3` where the cluster holds another number now. None for one that holds and gets nothing."""
    if cluster.held and cluster.held != cluster.replicas:
        return f"{cluster.held}->{cluster.replicas}"
    if cluster.chosen or cluster.held:
        return str(cluster.replicas)
    return None


def show_history(entries: Iterable[HistoryEntry]) -> None:
    show_table(("TIME", "CAUSE", "ACTOR", "REASON", "BEFORE", "AFTER", "MESSAGE"), map(_history_row, entries))


def _history_row(entry: HistoryEntry) -> Row:
    before, after = targets_text(entry.before), targets_text(entry.after)
    return timestamp(entry.decided_at), entry.cause, entry.actor, entry.reason, before, after, entry.message


def show_adoptions(adoptions: Iterable[Adoption], *, dry_run: bool) -> None:
    adopted = "adopted (dry run)" if dry_run else "adopted"
    rows = []
    for adoption in adoptions:
        namespace, name = adoption.binding.key
        result = adopted if adoption.adopted else "skipped"
        rows.append((namespace, name, result, targets_text(adoption.binding.spec.held), "; ".join(adoption.warnings)))
    show_table(("NAMESPACE", "NAME", "RESULT", "CLUSTERS", "WARNINGS"), rows)


def show_simulation(simulation: Simulation) -> None:
    """A line that sums one scenario up, the bindings that it changes, and the fleet's capacity before and after."""
    changed, unplaced = _count_changes(simulation)
    show(f"{simulation.scenario}: {counted(changed, 'binding')} would change, {unplaced:,} would be unplaced")
    if simulation.changes:
        show("")
        unplaced_first = sorted(simulation.changes, key=lambda change: change.placed)
        show_table(("NAMESPACE", "NAME", "RESULT", "BEFORE", "AFTER", "MESSAGE"), map(_change_row, unplaced_first))
    if simulation.capacity:
        show("")
        header = ("RESOURCE", "ALLOCATABLE BEFORE", "ALLOCATABLE AFTER", "FREE BEFORE", "FREE AFTER")
        show_table(header, map(_capacity_row, simulation.capacity))


def _count_changes(simulation: Simulation) -> tuple[int, int]:
    """How many bindings would change and still be placed, and how many would be unplaced."""
    unplaced = len(simulation.unplaced)
    return len(simulation.changes) - unplaced, unplaced


def _change_row(change: BindingChange) -> Row:
    if not change.placed or change.reason == PRUNED:
        result, message = change.reason, change.message
    elif change.before:
        result, message = "Changed", ""
    else:
        result, message = "Placed", ""
    return change.namespace, change.name, result, targets_text(change.before), targets_text(change.after), message


def _capacity_row(change: CapacityChange) -> Row:
    figures = (change.allocatable_before, change.allocatable_after, change.free_before, change.free_after)
    return change.resource, *(rounded_amount(change.resource, units) for units in figures)


def show_losses(simulations: Sequence[Simulation]) -> None:
    """A line for each loss, and then the bindings that would not survive one."""
    summaries = [(simulation.scenario, *_count_changes(simulation)) for simulation in simulations]
    show_table(("SCENARIO", "CHANGED", "UNPLACED"), summaries)
    casualties = []
    for simulation in simulations:
        for change in simulation.unplaced:
            casualties.append((simulation.scenario, change.namespace, change.name, change.reason, change.message))
    if casualties:
        show("")
        show_table(("SCENARIO", "NAMESPACE", "NAME", "REASON", "MESSAGE"), casualties)
