"""The `adopt` command."""

import typer

from placement.cli.options import DryRun, Files, Format, MoreFiles, Namespace, Output, WarningsAsErrors
from placement.cli.output import progress_bar, show_objects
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


def adopt(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    dry_run: DryRun = False,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.TABLE,
) -> None:
    """Take over workloads that already run, moving nothing.

    Targets and replicas come from the pods that were last collected, so run `placement sync` first.
    """
    from placement.cli import reports
    from placement.service import adopt as adoption
    from placement.service.foresight import warnings_on_files
    from placement.service.naming import as_in_store

    settings = start(context)
    objects = read_files(settings, namespace, files, more, warnings_as_errors=warnings_as_errors).objects
    bindings = bindings_among(objects)
    if not bindings:
        raise InputError(f"nothing to adopt: {NO_BINDINGS}")
    warnings = warnings_on_files(bindings)
    if has_clusters(objects):
        warnings.append(Problem("adopt skips the clusters in the files; `placement apply` stores them"))
    report_warnings(warnings, warnings_as_errors)
    with open_store(settings, dry_run=dry_run) as store, progress_bar("Adopting"):
        bindings = bindings_among(as_in_store(store, bindings))
        results = adoption.adopt(
            store, settings, bindings, actor(), dry_run=dry_run, warnings_as_errors=warnings_as_errors
        )
    if output is Format.TABLE:
        reports.show_adoptions(results, dry_run=dry_run)
    else:
        show_objects(results, output)
