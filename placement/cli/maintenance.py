"""Takes clusters out of service and back: `cordon`, `uncordon` and `drain`."""

import math
import time
from typing import TYPE_CHECKING, Annotated, Literal, NamedTuple

import typer

from placement.cli import lookup
from placement.cli.aborting import abort_drains
from placement.cli.applying import show_warnings_of
from placement.cli.hub import Hub, connect
from placement.cli.options import Format, Output, Selector
from placement.cli.output import counted, progress_bar, show, show_outcomes, show_table
from placement.cli.session import start
from placement.cli.waiting import Remarks
from placement.model.errors import InputError, NotFoundError, PlacementError
from placement.model.kinds import label

if TYPE_CHECKING:
    from placement.service.maintenance import Remaining

Clusters = Annotated[list[str] | None, typer.Argument(metavar="CLUSTER", help="Clusters by name.")]

_MaintenanceState = Literal["None", "Cordoned", "Draining"]

_SECONDS_TO_DECIDE = 5
"""How long past its timeout a drain waits for the scheduler, so that it can say why a target is still there."""

_VERBS: dict[_MaintenanceState, str] = {"None": "uncordoned", "Cordoned": "cordoned", "Draining": "draining"}


class _Leftover(NamedTuple):
    """A target that is still on a cluster that is being drained."""

    cluster: str
    target: "Remaining"


def cordon(
    context: typer.Context, names: Clusters = None, selector: Selector = None, output: Output = Format.TABLE
) -> None:
    """Keep new replicas off clusters. What is there stays."""
    _set_state(connect(context, start(context, through_hub=True)), names, selector, "Cordoned", output)


def uncordon(
    context: typer.Context, names: Clusters = None, selector: Selector = None, output: Output = Format.TABLE
) -> None:
    """End a cordon or a drain."""
    _set_state(connect(context, start(context, through_hub=True)), names, selector, "None", output)


def drain(
    context: typer.Context,
    names: Clusters = None,
    selector: Selector = None,
    wait: Annotated[bool, typer.Option(help="Wait until the clusters hold nothing.")] = True,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.")
    ] = None,
    abort: Annotated[bool, typer.Option("--abort", help="End the drain, and take its unfinished moves back.")] = False,
) -> None:
    """Move everything off clusters.

    Replicas stay until their replacements are ready, and are never removed with nowhere to go. A running Job finishes
    first. The drain stays in force when the command ends, until `placement uncordon` or --abort. Exits with 3 if it
    stopped waiting while targets remain, or if --abort could not take a move back.
    """
    hub = connect(context, start(context, through_hub=True))
    patience = math.inf if timeout is None else timeout
    if abort:
        abort_drains(hub, _chosen(hub, names, selector), patience if wait else None)
        return
    clusters = _set_state(hub, names, selector, "Draining", Format.TABLE)
    if not wait:
        return
    leftovers = _wait_until_empty(hub, clusters, patience)
    not_empty = {leftover.cluster for leftover in leftovers}
    show(*(f"cluster {name} drained" for name in clusters if name not in not_empty))
    if leftovers:
        show_table(("CLUSTER", "NAMESPACE", "NAME", "REPLICAS", "STATE", "WHY"), map(_leftover_row, leftovers))
        cause = "cannot move" if _none_can_move(leftovers) else "remained at the timeout"
        raise PlacementError(f"{counted(len(leftovers), 'target')} {cause}; the drain stays in force until `uncordon`")


def _leftover_row(leftover: _Leftover) -> tuple[object, ...]:
    cluster, target = leftover
    return cluster, target.key.namespace, target.key.name, target.replicas or None, target.state, target.why


def _chosen(hub: Hub, names: list[str] | None, selector: str | None) -> list[str]:
    if not (names or lookup.has_tests(selector)):
        raise InputError("give the clusters' names, or -l LABELS")
    clusters = [each.key.name for each in lookup.select(hub, lookup.CLUSTERS, names or (), selector=selector)]
    if not clusters:
        raise NotFoundError(f"no cluster matches {selector}")
    return clusters


def _set_state(
    hub: Hub,
    names: list[str] | None,
    selector: str | None,
    state: _MaintenanceState,
    output: Format,
) -> list[str]:
    """Put the named or selected clusters in a state, say so, and return their names."""
    from placement.operations.maintenance import SetMaintenance

    clusters = _chosen(hub, names, selector)
    written = hub.ask(SetMaintenance(clusters, state))
    show_warnings_of(written)

    outcomes = []
    for each in written:
        already = "already " if each.outcome == "unchanged" else ""
        outcomes.append((each.object, f"{label(each.object)} {already}{_VERBS[state]}"))
    show_outcomes(outcomes, output)
    return clusters


def _wait_until_empty(hub: Hub, clusters: list[str], timeout: float) -> list[_Leftover]:
    """Wait until nothing more can move off the clusters, or until the timeout, and return what is left on them."""
    deadline, remarks = time.monotonic() + timeout, Remarks()
    total = len(_leftovers(hub, clusters))
    with hub.scheduling() as go_on, progress_bar("Draining") as progress:
        while True:
            leftovers = _leftovers(hub, clusters)
            if progress:
                progress(max(total - len(leftovers), 0), total)
            awaits_a_decision = any(leftover.target.queued for leftover in leftovers)
            if _none_can_move(leftovers) or time.monotonic() >= deadline + awaits_a_decision * _SECONDS_TO_DECIDE:
                return leftovers
            remarks.say(_remarks(leftovers))
            go_on()


def _leftovers(hub: Hub, clusters: list[str]) -> list[_Leftover]:
    from placement.operations.maintenance import FollowDrain

    remaining = hub.ask(FollowDrain(clusters))
    return [_Leftover(cluster, target) for cluster in clusters for target in remaining[cluster]]


def _none_can_move(leftovers: list[_Leftover]) -> bool:
    """Whether waiting is of no more use. That is so when nothing is left, too."""
    return all(leftover.target.blocked for leftover in leftovers)


def _remarks(leftovers: list[_Leftover]) -> dict[str, str]:
    """What to tell whoever waits, by subject. Each is said once."""
    remarks = {}
    replaced = sum(leftover.target.state == "Draining" for leftover in leftovers)
    if replaced:
        remarks["replacements"] = (
            f"Waiting for the replacements of {counted(replaced, 'target')}: until `serve` or `sync` sees "
            "their pods ready or, if they cannot be traced, for the grace period. Ctrl-C only ends the wait."
        )
    for cluster, target in leftovers:
        if target.stalled:
            remarks[str(target.key)] = f"{target.key}: {target.why}. `drain --abort {cluster}` takes it back."
        elif target.awaits_its_job:
            remarks[f"Job {target.key}"] = f"{target.key}: {target.why} on {cluster}."
    return remarks
