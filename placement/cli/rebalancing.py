"""The `rebalance` command."""

import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli.lookup import has_tests
from placement.cli.options import AllNamespaces, Files, Format, MoreFiles, Namespace, Output, Selector
from placement.cli.output import counted, note, progress_bar, show, show_data, show_table, warn
from placement.cli.session import actor, checked_namespace, has_clusters, open_store, read_files, report_warnings, start
from placement.cli.waiting import Remarks, scheduling
from placement.garbage import collection_paused
from placement.model.errors import InputError, PlacementError

if TYPE_CHECKING:
    from placement.model.rebalancing import Rebalance, RebalanceMove
    from placement.service.rebalancing import Proposal, Selection, Standing
    from placement.settings import Settings
    from placement.store.db.database import Store


def rebalance(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    max_moves: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Change the targets of at most this many bindings.")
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
    from placement.service import rebalancing
    from placement.service.foresight import warnings_on_files

    settings = start(context)
    if abort:
        if files or more or dry_run or namespace or selector or max_moves is not None:
            raise InputError(
                "--abort ends the whole rebalance, and takes no files, selection, --max-moves or --dry-run"
            )
        with open_store(settings) as store:
            _abort(store)
        return
    if more and not files:
        raise InputError(f"unexpected argument {more[0][:80]!r}; select bindings with -n, -A and -l")
    if files and not dry_run:
        raise InputError("-f needs --dry-run: files can be planned for, but only the database's bindings can move")

    selection = _selection(namespace, all_namespaces or bool(files and not namespace), selector)
    if files:
        objects = read_files(settings, namespace, files, more).objects
        if not has_clusters(objects):
            raise InputError(
                "the files hold no Cluster; add the fleet with another -f, or leave -f out for the database"
            )
        report_warnings(warnings_on_files(objects), as_errors=False)
        with progress_bar("Planning"), collection_paused(freeze=True):
            _show(rebalancing.propose_for(objects, settings, selection, max_moves), selection, output)
        return
    with open_store(settings, dry_run=dry_run) as store:
        if dry_run:
            _preview(store, settings, selection, max_moves, output)
        else:
            patience = (math.inf if timeout is None else timeout) if wait else None
            _carry_out(store, settings, selection, max_moves, patience, output)


def _selection(namespace: str | None, all_namespaces: bool, selector: str | None) -> "Selection":
    from placement.model.selectors import parse_label_selector
    from placement.service.rebalancing import Selection

    if namespace and all_namespaces:
        raise InputError("give -n or -A, not both")
    if selector is not None and not has_tests(selector):
        raise InputError("-l is empty; give labels, or leave it out")
    labels = parse_label_selector(selector) if selector else None
    return Selection(None if all_namespaces else checked_namespace(namespace), labels)


def _abort(store: "Store") -> None:
    from placement.service import rebalancing

    dropped, moving = rebalancing.abort(store, actor()), rebalancing.standing(store).moving
    show(f"{counted(dropped, 'step')} dropped" if dropped else "No step was pending.")
    if moving:
        note(f"{counted(len(moving), 'move')} had begun, and will be finished.")


def _preview(
    store: "Store", settings: "Settings", selection: "Selection", max_moves: int | None, output: Format
) -> None:
    from placement.service import rebalancing

    if rebalancing.standing(store).steps_left:
        warn(["a rebalance is under way; this plan leaves its moving bindings alone, and ignores its other steps"])
    with progress_bar("Planning"), collection_paused(freeze=True):
        proposal = rebalancing.propose(store, settings, selection, max_moves)
    _show(proposal, selection, output)


def _carry_out(
    store: "Store",
    settings: "Settings",
    selection: "Selection",
    max_moves: int | None,
    patience: float | None,
    output: Format,
) -> None:
    """`patience` is for how many seconds to wait in all, or None for not at all."""
    from placement.service import rebalancing

    if rebalancing.is_in_shadow(store):
        raise InputError("in shadow nothing is written to Karmada, so nothing could move; give --dry-run")
    began = time.monotonic()
    left = _earlier(store).steps_left
    if left:
        note(f"An earlier rebalance has {counted(left, 'step')} left, and goes first. --abort drops those not started.")
    _wait(store, settings, patience or 0, "the earlier rebalance", _earlier)
    waited = time.monotonic() - began
    if left:
        _warn_of_dropped_steps(store)

    with progress_bar("Planning"), collection_paused(freeze=True):
        proposal = rebalancing.propose(store, settings, selection, max_moves)
    if proposal.steps:
        rebalancing.begin(store, proposal.steps, actor())
    _show(proposal, selection, output)
    if not proposal.steps:
        return
    if patience is None:
        note("The plan is stored. `serve` or another `rebalance` carries it out. The view rebalance_steps follows it.")
        return
    _wait(store, settings, patience - waited, "the rebalance", rebalancing.standing)
    _show_the_end(store, output)


def _earlier(store: "Store") -> "Standing":
    """One workload that never turns Ready must not hold up every later rebalance."""
    from placement.service import rebalancing

    return rebalancing.standing(store).without_stalled_moves()


def _wait(
    store: "Store", settings: "Settings", seconds: float, what: str, standing_of: Callable[["Store"], "Standing"]
) -> None:
    """Until the stored rebalance has ended, and all that follows from it has been decided."""
    deadline, remarks = time.monotonic() + seconds, Remarks()
    total = standing_of(store).steps_left
    with scheduling(store, settings) as go_on, progress_bar("Moving") as progress:
        while (standing := standing_of(store)).steps_left:
            if time.monotonic() >= deadline:
                raise PlacementError(
                    f"{what} has {counted(standing.steps_left, 'step')} left, and goes on under `serve` or "
                    "`rebalance`; `placement rebalance --abort` drops those that have not started"
                )
            if progress:
                progress(max(total - standing.steps_left, 0), total)
            remarks.say(_remarks(standing, settings))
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


def _warn_of_dropped_steps(store: "Store") -> int:
    from placement.service import rebalancing

    dropped = rebalancing.dropped_steps(store)
    warn([f"a step of {step.key} was dropped: {step.why}" for step in dropped])
    return len(dropped)


def _show_the_end(store: "Store", output: Format) -> None:
    dropped = _warn_of_dropped_steps(store)
    ending = f"Rebalanced, but for {counted(dropped, 'step')}. Run it again to plan anew." if dropped else "Rebalanced."
    (show if output is Format.TABLE else note)(ending)


def _show(proposal: "Proposal", selection: "Selection", output: Format) -> None:
    report = proposal.report
    warn(proposal.warnings)
    if not proposal.selected:
        where = f" in namespace {selection.namespace}; -A selects every namespace" if selection.namespace else ""
        note(f"No bindings are selected{where}.")
    if output is not Format.TABLE:
        show_data(report.document(), output)
        return
    if report.moves:
        show_table(("NAMESPACE", "NAME", "BEFORE", "AFTER", "REASON", "MESSAGE"), map(_move_row, report.moves))
        show("")
    show(*_summary(report))
    if report.still_waiting and (selection.namespace or selection.labels):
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
