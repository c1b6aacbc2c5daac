"""The `adopt` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli.choosing import chosen_keys
from placement.cli.hub import on_store
from placement.cli.options import (
    AllNamespaces,
    DryRun,
    Files,
    Format,
    OnlyNamespace,
    Output,
    Selector,
    WarningsAsErrors,
)
from placement.cli.output import note, progress_bar, show_objects, show_table, warn
from placement.cli.session import (
    NO_BINDINGS,
    actor,
    bindings_among,
    has_clusters,
    open_store,
    read_files,
    report_warnings,
    start,
)
from placement.model.errors import InputError, Problem

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.model.reports import Overwrite
    from placement.settings import Settings

_PATHS_OR_NAMES = "More paths, as after -f *.yaml. With --overwrite and no -f, the names of bindings."


def adopt(
    context: typer.Context,
    files: Files = None,
    more: Annotated[list[str] | None, typer.Argument(metavar="PATH|NAME", help=_PATHS_OR_NAMES)] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace the targets of stored bindings too, as after a restore.")
    ] = False,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    dry_run: DryRun = False,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.TABLE,
) -> None:
    """Take over workloads that already run, moving nothing.

    Targets and replicas come from the pods that were last collected, so run `placement sync --collect-only` first.
    With --overwrite and no files it takes every stored binding, or those that -n, -l or names choose.
    """
    from placement.service import overwriting

    from_store = overwrite and not files
    if (selector is not None or all_namespaces) and not from_store:
        raise InputError("-l and -A choose among stored bindings; give them with --overwrite and without -f")
    settings = start(context)
    loaded = None if from_store else _read(settings, namespace, files, more, warnings_as_errors)
    if loaded and not overwrite:
        _adopt_unbound(settings, loaded, dry_run, warnings_as_errors, output)
        return

    with open_store(settings, dry_run=dry_run) as store, progress_bar("Adopting"):
        results, warnings = overwriting.overwrite(
            store,
            settings,
            actor(),
            keys=None
            if loaded
            else chosen_keys(on_store(store, settings), more or (), namespace, all_namespaces, selector),
            given=bindings_among(loaded.objects) if loaded else (),
            unsized=loaded.unsized if loaded else (),
            dry_run=dry_run,
            warnings_as_errors=warnings_as_errors,
        )
    if output is not Format.TABLE:
        show_objects(results, output)
    elif results:
        _show_overwrites(results, dry_run)
    else:
        note("No bindings found.")
    warn(warnings)


def _read(
    settings: "Settings",
    namespace: str | None,
    files: list[str] | None,
    more: list[str] | None,
    warnings_as_errors: bool,
) -> "Loaded":
    """The files, which must give at least one binding."""
    from placement.service.foresight import warnings_on_files

    loaded = read_files(settings, namespace, files, more, warnings_as_errors=warnings_as_errors)
    bindings = bindings_among(loaded.objects)
    if not bindings:
        raise InputError(f"nothing to adopt: {NO_BINDINGS}")
    warnings = warnings_on_files(bindings)
    if has_clusters(loaded.objects):
        warnings.append(Problem("adopt skips the clusters in the files; `placement apply` stores them"))
    report_warnings(warnings, warnings_as_errors)
    return loaded


def _adopt_unbound(
    settings: "Settings", loaded: "Loaded", dry_run: bool, warnings_as_errors: bool, output: Format
) -> None:
    from placement.cli import reports
    from placement.service import adopt as adoption
    from placement.service.naming import as_in_store

    with open_store(settings, dry_run=dry_run) as store, progress_bar("Adopting"):
        bindings = bindings_among(as_in_store(store, bindings_among(loaded.objects)))
        results = adoption.adopt(
            store, settings, bindings, actor(), dry_run=dry_run, warnings_as_errors=warnings_as_errors
        )
    if output is Format.TABLE:
        reports.show_adoptions(results, dry_run=dry_run)
    else:
        show_objects(results, output)


def _show_overwrites(results: Sequence["Overwrite"], dry_run: bool) -> None:
    from placement.cli.tables import targets_text

    rows = []
    for each in results:
        result = f"{each.result} (dry run)" if dry_run and each.adopted else each.result
        before, after = targets_text(each.before), targets_text(each.binding.listed)
        rows.append((*each.binding.key, result, before, after, "; ".join(each.warnings)))
    show_table(("NAMESPACE", "NAME", "RESULT", "BEFORE", "AFTER", "WARNINGS"), rows)
