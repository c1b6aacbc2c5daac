"""Takes clusters out of service and back: `cordon`, `uncordon` and `drain`."""

import time
from contextlib import closing
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from placement.cli import lookup
from placement.cli.objects import warn_of
from placement.cli.options import Format, Output, Selector
from placement.cli.output import counted, note, progress_bar, show, show_outcomes, show_table
from placement.cli.session import actor, open_store, start
from placement.model.errors import InputError, NotFoundError, PlacementError

if TYPE_CHECKING:
    from placement.service.maintenance import Remaining
    from placement.settings import Settings
    from placement.store.db.database import Store

Clusters = Annotated[list[str] | None, typer.Argument(metavar="CLUSTER", help="Clusters by name.")]

_POLL_SECONDS = 0.5
_VERBS = {"None": "uncordoned", "Cordoned": "cordoned", "Draining": "draining"}


def cordon(
    context: typer.Context, names: Clusters = None, selector: Selector = None, output: Output = Format.TABLE
) -> None:
    """Keep new replicas off clusters. What is there stays."""
    settings = start(context)
    with open_store(settings) as store:
        _set_state(store, settings, names, selector, "Cordoned", output)


def uncordon(
    context: typer.Context, names: Clusters = None, selector: Selector = None, output: Output = Format.TABLE
) -> None:
    """End a cordon or a drain."""
    settings = start(context)
    with open_store(settings) as store:
        _set_state(store, settings, names, selector, "None", output)


def drain(
    context: typer.Context,
    names: Clusters = None,
    selector: Selector = None,
    wait: Annotated[bool, typer.Option(help="Wait until the clusters hold nothing.")] = True,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.")
    ] = None,
) -> None:
    """Move everything off clusters.

    A target stays until its replacement is ready, and is never removed with nowhere to go. The drain stays in force
    when the command ends, until `placement uncordon`. Exits with 3 if it stopped waiting while targets remain.
    """
    settings = start(context)
    with open_store(settings) as store:
        clusters = _set_state(store, settings, names, selector, "Draining", Format.TABLE)
        if not wait:
            return
        left = _wait_until_empty(store, settings, clusters, timeout)
    show(*(f"cluster {name} drained" for name in clusters if all(name != holder for holder, _ in left)))
    if left:
        rows = ((name, *each.key, each.replicas or None, each.state, each.why) for name, each in left)
        show_table(("CLUSTER", "NAMESPACE", "NAME", "REPLICAS", "STATE", "WHY"), rows)
        cause = "cannot move" if all(each.blocked for _, each in left) else "remained at the timeout"
        raise PlacementError(f"{counted(len(left), 'target')} {cause}; the drain stays in force until `uncordon`")


def _set_state(
    store: "Store",
    settings: "Settings",
    names: list[str] | None,
    selector: str | None,
    state: Literal["None", "Cordoned", "Draining"],
    output: Format,
) -> list[str]:
    from placement.service import maintenance

    if not (names or (selector and selector.strip())):
        raise InputError("give the clusters' names, or -l LABELS")
    clusters = [each.key.name for each in lookup.select(store, lookup.CLUSTERS, names or (), selector=selector)]
    if not clusters:
        raise NotFoundError(f"no cluster matches {selector}")
    written = maintenance.set_maintenance(store, settings, clusters, state, actor())
    warn_of(written)
    verbs = {True: f"already {_VERBS[state]}", False: _VERBS[state]}
    lines = ((each.object, f"{lookup.label(each.object)} {verbs[each.outcome == 'unchanged']}") for each in written)
    show_outcomes(lines, output)
    return clusters


def _wait_until_empty(
    store: "Store", settings: "Settings", clusters: list[str], timeout: float | None
) -> list[tuple[str, "Remaining"]]:
    """Returns what is left once nothing more can move, or at the timeout.

    It schedules by itself when no daemon does. It never collects, since the kubeconfigs may be on another machine.
    """
    from placement.service import maintenance
    from placement.service.scheduling import StoredScheduler
    from placement.service.sync import holder_name

    def remaining() -> list[tuple[str, "Remaining"]]:
        return [(name, each) for name in clusters for each in maintenance.remaining(store, name)]

    started, total, told = time.monotonic(), len(remaining()), False
    with closing(StoredScheduler(store, settings, holder_name())) as scheduler, progress_bar("Draining") as progress:
        # Until the scheduler has seen the drain, an older condition could pass for the reason why a target stays.
        scheduler.settle(None)
        while True:
            busy = scheduler.step()
            left = remaining()
            if progress:
                progress(max(total - len(left), 0), total)
            if all(each.blocked for _, each in left) or (timeout is not None and time.monotonic() - started >= timeout):
                return left
            if not told and (replaced := sum(each.state == "Draining" for _, each in left)):
                told = True
                note(
                    f"Waiting for the replacements of {counted(replaced, 'target')}: until `serve` or `sync` sees "
                    "their pods ready or, if they cannot be traced, for the grace period. Ctrl-C only ends the wait."
                )
            if not busy:
                time.sleep(_POLL_SECONDS)
