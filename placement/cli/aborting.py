"""What `drain --abort` does and prints."""

from contextlib import closing
from typing import TYPE_CHECKING

from placement.cli.output import counted, note, show, show_table
from placement.cli.session import actor
from placement.model.errors import PlacementError

if TYPE_CHECKING:
    from placement.service.aborting import Aborted
    from placement.settings import Settings
    from placement.store.db.database import Store


def abort_drains(store: "Store", settings: "Settings", clusters: list[str], *, wait: bool) -> None:
    """With `wait`, it schedules by itself when no daemon does, and shows where each binding is then."""
    from placement.service import aborting
    from placement.service.scheduling import StoredScheduler
    from placement.service.sync import holder_name

    results = aborting.abort_drains(store, settings, clusters, actor())
    for cluster, unfinished in results:
        ended = "was not being drained" if cluster.outcome == "unchanged" else "is no longer drained"
        show(f"cluster {cluster.object.key.name} {ended}; {counted(len(unfinished), 'unfinished move')} to take back")
    if wait and any(each.unfinished for each in results):
        with closing(StoredScheduler(store, settings, holder_name())) as scheduler:
            scheduler.settle(None)
        _show_outcome(store, results)


def _show_outcome(store: "Store", results: list["Aborted"]) -> None:
    from placement.cli.tables import targets_text
    from placement.store import bindings

    rows, not_back = [], 0
    with store.read() as tx:
        for cluster, unfinished in results:
            for key, binding in sorted(bindings.by_key(tx, unfinished).items()):
                is_back = cluster.object.key.name in binding.spec.held
                not_back += not is_back
                rows.append((*key, "taken back" if is_back else "goes on", targets_text(binding.spec.held)))
    show_table(("NAMESPACE", "NAME", "MOVE", "CLUSTERS"), rows)
    if not_back:
        raise PlacementError(
            f"{counted(not_back, 'move')} could not be taken back; `placement explain` says what the cluster lacks"
        )
    note("The replacements go as the replicas that return are Ready.")
