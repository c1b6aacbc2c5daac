"""What `drain --abort` does and prints."""

import time
from typing import TYPE_CHECKING

from placement.cli.hub import Hub
from placement.cli.output import counted, note, show, show_table
from placement.model.errors import PlacementError

if TYPE_CHECKING:
    from placement.model.binding import Binding
    from placement.service.aborting import Aborted


def abort_drains(hub: Hub, clusters: list[str], patience: float | None) -> None:
    """It waits for `patience` seconds at most, and shows where each binding is then. None is for not waiting."""
    from placement.operations.maintenance import AbortDrain, ReadOnceDecided

    results = hub.ask(AbortDrain(clusters))
    for cluster, unfinished in results:
        ended = "was not being drained" if cluster.outcome == "unchanged" else "is no longer drained"
        show(f"cluster {cluster.object.key.name} {ended}; {counted(len(unfinished), 'unfinished move')} to take back")
    keys = [key for each in results for key in each.unfinished]
    if patience is None or not keys:
        return
    deadline = time.monotonic() + patience
    with hub.scheduling() as go_on:
        while (decided := hub.ask(ReadOnceDecided(keys))) is None:
            if time.monotonic() >= deadline:
                raise PlacementError(
                    "the scheduler had not decided at the timeout; it will still try to take them back"
                )
            go_on()
    _show_outcome(results, decided)


def _show_outcome(results: list["Aborted"], decided: list["Binding"]) -> None:
    from placement.cli.tables import targets_text

    rows, not_back = [], 0
    held = {binding.key: binding.spec.held for binding in decided}
    for cluster, unfinished in results:
        for key in sorted(held.keys() & set(unfinished)):
            is_back = cluster.object.key.name in held[key]
            not_back += not is_back
            rows.append((*key, "taken back" if is_back else "goes on", targets_text(held[key])))
    show_table(("NAMESPACE", "NAME", "MOVE", "CLUSTERS"), rows)
    if not_back:
        raise PlacementError(
            f"{counted(not_back, 'move')} could not be taken back; `placement explain` says what the cluster lacks"
        )
    note("The replacements go as the replicas that return are Ready.")
