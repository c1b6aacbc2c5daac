"""The `apply` command."""

from collections.abc import Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from placement.cli import lookup, sets
from placement.cli.hub import Hub, connect
from placement.cli.naming import outcome_line
from placement.cli.options import (
    ApplySet,
    DryRun,
    Files,
    Format,
    MoreFiles,
    Namespace,
    Output,
    Prune,
    Selector,
    WarningsAsErrors,
)
from placement.cli.output import counted, note, progress_bar, show, show_list, show_objects, warn
from placement.cli.session import NO_BINDINGS, read_files, start
from placement.garbage import collection_paused
from placement.model.errors import InputError, Problem
from placement.model.kinds import label

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.model.objects import Object
    from placement.service.objects import Written
    from placement.service.pruning import Pruning
    from placement.service.sets import AppliedSet, SetRequest

_MOST_CHANGES_SHOWN = 100


def apply(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    selector: Selector = None,
    set_name: ApplySet = None,
    prune: Prune = False,
    dry_run: DryRun = False,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.TABLE,
) -> None:
    """Store clusters and bindings, all or nothing.

    Workloads and policies become bindings. The daemon, or `placement sync`, then decides them.
    """
    sets.check_options(set_name, prune)
    if prune and selector is not None:
        raise InputError("--prune cannot be combined with -l: it would delete what -l leaves out")
    hub = connect(context, start(context, through_hub=True), dry_run=dry_run)
    loaded = read_files(hub.shared_settings(), namespace, files, more, warnings_as_errors=warnings_as_errors)
    loaded = replace(loaded, objects=chosen_in_files(loaded.objects, namespace, selector))
    _require_objects(loaded)

    request = None
    if set_name is not None:
        request = sets.request_for(set_name, prune, namespace, loaded, warnings_as_errors=warnings_as_errors)
    applied = _store(hub, loaded, request, dry_run=dry_run, warnings_as_errors=warnings_as_errors)
    _show_applied(applied.written, applied.pruning if prune else None, output, dry_run)
    if request:
        sets.note_what_was_left_out(request, applied.left_out)


def chosen_in_files(objects: list["Object"], namespace: str | None, selector: str | None) -> list["Object"]:
    """As with kubectl, -l picks among the files' objects, and with -n none of those may be in another namespace."""
    chosen = objects if selector is None else _with_labels(objects, selector)
    if namespace:
        strays = [each for each in chosen if each.key.namespace not in ("", namespace)]
        if strays:
            raise InputError(
                Problem(f"{label(stray)} is not in namespace {namespace}, which -n names") for stray in strays
            )
    return chosen


def _with_labels(objects: list["Object"], selector: str) -> list["Object"]:
    from placement.model.selectors import parse_label_selector

    if not lookup.has_tests(selector):
        raise InputError("-l is empty; give labels, or leave it out")
    labels = parse_label_selector(selector)
    matching = [each for each in objects if labels.matches(each.metadata.labels)]
    if not matching:
        raise InputError(f"no cluster, binding or quota in the files matches {selector}")
    return matching


def store_files(hub: Hub, loaded: "Loaded") -> list["Written"]:
    """For `serve -f`."""
    _require_objects(loaded)
    return _store(hub, loaded, None, dry_run=False, warnings_as_errors=False).written


def _store(
    hub: Hub, loaded: "Loaded", as_set: "SetRequest | None", *, dry_run: bool, warnings_as_errors: bool
) -> "AppliedSet":
    """Apply what was read from files, and print the warnings."""
    from placement.operations.writing import Apply

    with progress_bar(f"Storing {counted(len(loaded.objects), 'object')}"), collection_paused(freeze=True):
        applied = hub.ask(Apply(loaded.objects, frozenset(loaded.unsized), as_set, dry_run, warnings_as_errors))
    show_warnings_of(applied.written)
    return applied


def _require_objects(loaded: "Loaded") -> None:
    if not loaded.objects:
        raise InputError(f"nothing to apply: {NO_BINDINGS}")


def show_warnings_of(written: Iterable["Written"]) -> None:
    for each in written:
        if each.warnings:
            warn(each.problems)


def _show_applied(written: list["Written"], pruning: "Pruning | None", output: Format, dry_run: bool) -> None:
    """As JSON or YAML, `items` holds only what was applied, so that it can be applied again."""
    if output is Format.TABLE:
        lines = [line for each in written for line in _lines_about(each, dry_run)]
        show(*lines, *(sets.pruning_lines(pruning, "pruned", dry_run) if pruning else ()))
        return
    note(*(line for each in written if each.before for line in _lines_about(each, dry_run)))
    if pruning is None:
        show_objects((each.object for each in written), output)
    else:
        show_list((each.object.document() for each in written), output, sets.pruning_fields(pruning))
        note(*sets.pruning_lines(pruning, "pruned", dry_run))


def _lines_about(written: "Written", dry_run: bool) -> list[str]:
    """What became of an object and, indented below that, each field that a dry run would change."""
    lines = [outcome_line(written.object, written.outcome, dry_run)]
    if written.before is None:
        return lines

    from placement.service.field_changes import field_changes

    changes = field_changes(written.before, written.object)
    lines += [f"    {change}" for change in changes[:_MOST_CHANGES_SHOWN]]
    if len(changes) > _MOST_CHANGES_SHOWN:
        lines.append(f"    and {len(changes) - _MOST_CHANGES_SHOWN:,} more")
    return lines
