"""The `rebalance` command."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli.hub import Hub, connect
from placement.cli.lookup import has_tests
from placement.cli.options import AllNamespaces, Files, Format, MoreFiles, Namespace, Output, Selector
from placement.cli.output import counted, note, progress_bar, show, show_data, show_table, warn
from placement.cli.session import checked_namespace, has_clusters, read_files, report_warnings, start
from placement.cli.waiting import Remarks
from placement.garbage import collection_paused
from placement.model.errors import InputError, PlacementError

if TYPE_CHECKING:
    from placement.model.objects import Object
    from placement.model.rebalancing import Rebalance, RebalanceMove
    from placement.operations.base import Operation
    from placement.operations.rebalancing import Planned, Scope
    from placement.service.rebalancing import Standing
    from placement.settings import Settings


def rebalance(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    max_moves: Annotated[
        int | None,
        typer.Option(min=0, max=2**31 - 1, metavar="N", help="Change the targets of at most this many bindings."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the plan, and move nothing.")] = False,
    wait: Annotated[bool, typer.Option(help="Wait until every move has ended.")] = True,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Stop waiting after this long.")
    ] = None,
    abort: Annotated[bool, typer.Option("--abort", help="Drop the steps that have not started.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Plan for many bindings at once, and move them.

    In this order it places waiting bindings, restores static weights, lowers cost, and moves as few replicas as it can.
    Replicas stay until their replacements are ready. The plan is stored, and goes on when the command ends. With -f
    and --dry-run it needs no database. Exits with 3 if it stopped waiting while steps remain.
    """
    from placement.operations.rebalancing import PreviewRebalance

    hub = connect(context, start(context, through_hub=True), dry_run=dry_run)
    if abort:
        if files or more or dry_run or namespace or selector or max_moves is not None:
            raise InputError(
                "--abort ends the whole rebalance, and takes no files, selection, --max-moves or --dry-run"
            )
        _abort(hub)
        return
    if more and not files:
        raise InputError(f"unexpected argument {more[0][:80]!r}; select bindings with -n, -A and -l")
    if files and not dry_run:
        raise InputError("-f needs --dry-run: files can be planned for, but only the database's bindings can move")

    scope = _scope(namespace, all_namespaces or bool(files and not namespace), selector)
    if files:
        settings = hub.shared_settings(needed=False)
        objects = read_files(settings, namespace, files, more).objects
        _show(_plan_for_files(objects, settings, scope, max_moves), scope, output)
    elif dry_run:
        _show(_plan(hub, PreviewRebalance(scope, max_moves)), scope, output)
    else:
        patience = (math.inf if timeout is None else timeout) if wait else None
        _carry_out(hub, scope, max_moves, patience, output)


def _scope(namespace: str | None, all_namespaces: bool, selector: str | None) -> "Scope":
    from placement.model.selectors import parse_label_selector
    from placement.operations.rebalancing import Scope

    if namespace and all_namespaces:
        raise InputError("give -n or -A, not both")
    if selector is not None and not has_tests(selector):
        raise InputError("-l is empty; give labels, or leave it out")
    parse_label_selector(selector or "")  # A fault in it shows before any waiting.
    return Scope(None if all_namespaces else checked_namespace(namespace), selector)


def _abort(hub: Hub) -> None:
    from placement.operations.rebalancing import AbortRebalance

    aborted = hub.ask(AbortRebalance())
    show(f"{counted(aborted.dropped, 'step')} dropped" if aborted.dropped else "No step was pending.")
    if aborted.still_moving:
        note(f"{counted(aborted.still_moving, 'move')} had begun, and will be finished.")


def _plan_for_files(objects: list["Object"], settings: "Settings", scope: "Scope", max_moves: int | None) -> "Planned":
    from placement.operations.rebalancing import Planned
    from placement.service.foresight import warnings_on_files
    from placement.service.rebalancing import propose_for

    if not has_clusters(objects):
        raise InputError("the files hold no Cluster; add the fleet with another -f, or leave -f out for the database")
    report_warnings(warnings_on_files(objects), as_errors=False)
    with progress_bar("Planning"), collection_paused(freeze=True):
        return Planned.of(propose_for(objects, settings, scope.selection(), max_moves))


def _plan(hub: Hub, operation: "Operation[Planned]") -> "Planned":
    with progress_bar("Planning"), collection_paused(freeze=True):
        return hub.ask(operation)


def _carry_out(hub: Hub, scope: "Scope", max_moves: int | None, patience: float | None, output: Format) -> None:
    """`patience` is for how many seconds to wait in all, or None for not at all."""
    from placement.operations.rebalancing import BeginRebalance

    began = time.monotonic()
    left = _earlier(hub).steps_left
    if left:
        note(f"An earlier rebalance has {counted(left, 'step')} left, and goes first. --abort drops those not started.")
    _wait(hub, patience or 0, "the earlier rebalance", _earlier)
    waited = time.monotonic() - began
    if left:
        _warn_of_dropped_steps(hub)

    planned = _plan(hub, BeginRebalance(scope, max_moves))
    _show(planned, scope, output)
    if not planned.steps:
        return
    if patience is None:
        note("The plan is stored. `serve` or another `rebalance` carries it out. The view rebalance_steps follows it.")
        return
    _wait(hub, patience - waited, "the rebalance", _standing)
    _show_the_end(hub, output)


def _standing(hub: Hub) -> "Standing":
    from placement.operations.rebalancing import FollowRebalance

    return hub.ask(FollowRebalance())


def _earlier(hub: Hub) -> "Standing":
    """One workload that never turns Ready must not hold up every later rebalance."""
    return _standing(hub).without_stalled_moves()


def _wait(hub: Hub, seconds: float, what: str, standing_of: Callable[[Hub], "Standing"]) -> None:
    """Until the stored rebalance has ended."""
    deadline, remarks = time.monotonic() + seconds, Remarks()
    total = standing_of(hub).steps_left
    with hub.scheduling() as go_on, progress_bar("Moving") as progress:
        while (standing := standing_of(hub)).steps_left:
            if time.monotonic() >= deadline:
                raise PlacementError(
                    f"{what} has {counted(standing.steps_left, 'step')} left, and goes on under `serve` or "
                    "`rebalance`; `placement rebalance --abort` drops those that have not started"
                )
            if progress:
                progress(max(total - standing.steps_left, 0), total)
            remarks.say(_remarks(standing, hub.shared_settings()))
            go_on()


def _remarks(standing: "Standing", settings: "Settings") -> dict[str, str]:
    if not standing.moving:
        declared = "On a declared cluster that takes a status with a lower `allocated`. Ctrl-C only ends the wait."
        return {"room": f"Waiting for freed room to show in the clusters' figures. {declared}"}
    stalled = {
        str(key): f"{key}: MoveStalled: waiting for {awaited}."
        for key, is_stalled, awaited in standing.moving
        if is_stalled
    }
    replacements = (
        "Waiting for replacements: until `serve` or `sync` sees their pods ready or, if they cannot be traced, "
        f"for grace_period_seconds ({settings.grace_period_seconds:g}). Ctrl-C only ends the wait."
    )
    return {"replacements": replacements} | stalled


def _warn_of_dropped_steps(hub: Hub) -> int:
    from placement.operations.rebalancing import ListDroppedSteps

    dropped = hub.ask(ListDroppedSteps())
    warn([f"a step of {key} was dropped: {why}" for key, why in dropped])
    return len(dropped)


def _show_the_end(hub: Hub, output: Format) -> None:
    dropped = _warn_of_dropped_steps(hub)
    ending = f"Rebalanced, but for {counted(dropped, 'step')}. Run it again to plan anew." if dropped else "Rebalanced."
    (show if output is Format.TABLE else note)(ending)


def _show(planned: "Planned", scope: "Scope", output: Format) -> None:
    report = planned.report
    warn(planned.warnings)
    if not planned.selected:
        where = f" in namespace {scope.namespace}; -A selects every namespace" if scope.namespace else ""
        note(f"No bindings are selected{where}.")
    if output is not Format.TABLE:
        show_data(report.document(), output)
        return
    if report.moves:
        show_table(("NAMESPACE", "NAME", "BEFORE", "AFTER", "REASON", "MESSAGE"), map(_move_row, report.moves))
        show("")
    show(*_summary(report))
    if report.still_waiting and (scope.namespace or scope.labels):
        note("Bindings that are not selected were not asked to make room; -A with no -l selects all.")


def _move_row(move: "RebalanceMove") -> tuple[object, ...]:
    from placement.cli.tables import targets_text

    message = move.message + (f", in {move.steps} steps" if move.steps > 1 else "")
    return move.namespace, move.name, targets_text(move.before), targets_text(move.after), move.reason, message


def _summary(report: "Rebalance") -> list[str]:
    from placement.model.dependencies import some_of

    changes = f"{counted(len(report.moves), 'binding')} to change, {counted(report.replicas_moved, 'replica')} to move."
    lines = [changes if report.moves else "Nothing to move."]
    if report.placed:
        lines.append(f"Becomes placeable: {counted(len(report.placed), 'binding')} ({some_of(report.placed)}).")
    if report.still_waiting:
        lines.append(
            f"Still waiting: {counted(len(report.still_waiting), 'binding')} ({some_of(report.still_waiting)})."
        )
    if report.cost_before or report.cost_after:
        before, after, bound = (_money(cost) for cost in (report.cost_before, report.cost_after, report.cost_bound))
        lines.append(
            f"Cost an hour: {before} before, {after} after, {report.gap:.1%} above the proven bound of {bound}."
        )
    else:
        lines.append("Cost an hour: 0 before and after. No cluster that these bindings use has spec.extensions.prices.")
    return lines


def _money(cost: float) -> str:
    return f"{cost:,.2f}" if cost >= 1 else f"{cost:.3g}"
