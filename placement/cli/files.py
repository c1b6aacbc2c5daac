"""The commands that work from files alone: `schedule` and `render`."""

from typing import Annotated

import typer

from placement.cli import exit_status
from placement.cli.options import Files, Format, MoreFiles, Namespace, Output, Profile, WarningsAsErrors
from placement.cli.output import counted, note, progress_bar, show, show_list, show_objects, show_yaml_documents
from placement.cli.session import NO_BINDINGS, bindings_among, has_clusters, read_files, report_warnings, start
from placement.garbage import collection_paused, handed_over
from placement.model.errors import Problem


def schedule(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    profile: Profile = None,
    fresh: Annotated[bool, typer.Option("--fresh", help="Ignore where the bindings are now.")] = False,
    independent: Annotated[
        bool, typer.Option("--independent", help="Decide each binding without counting the others.")
    ] = False,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.TABLE,
) -> None:
    """Decide from files alone, with no database.

    The files hold the clusters, and bindings or workloads with their policies. Exits with 1 if a binding is unplaced.
    """
    with collection_paused(freeze=True):
        from placement.cli import tables
        from placement.model.cluster import Cluster
        from placement.service import offline
        from placement.service.foresight import warnings_on_files

        settings = start(context)
        objects = read_files(settings, namespace, files, more, warnings_as_errors=warnings_as_errors).objects
        warnings = warnings_on_files(objects)
        if not bindings_among(objects):
            warnings.append(Problem(f"nothing to schedule: {NO_BINDINGS}"))
        elif not has_clusters(objects):
            warnings.append(Problem("the files hold no Cluster; add the fleet with another -f"))
        report_warnings(warnings, warnings_as_errors)
        ready = {each.name for each in objects if isinstance(each, Cluster) and each.ready}
        with progress_bar("Deciding") as progress:
            bindings = offline.schedule(
                handed_over(objects), settings, profile=profile, fresh=fresh, independent=independent, progress=progress
            )
        if output is Format.TABLE:
            tables.show_bindings(bindings, ready)
        else:
            show_objects(bindings, output)
        unplaced = [binding for binding in bindings if not offline.is_placed(binding)]
    if unplaced:
        total = counted(len(bindings), "binding")
        note(f"{len(unplaced):,} of {total} not placed; `placement explain NAME -f ...` says why")
        raise typer.Exit(exit_status.UNPLACED)


def render(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.YAML,
) -> None:
    """Print the bindings of workloads and policies, undecided.

    The result can be piped to `kubectl apply -f -`. Bindings among the files are printed too; clusters are not.
    """
    from placement.cli import tables
    from placement.manifests.omissions import COMMENTS_FIELD, comments_on
    from placement.service.foresight import warnings_on_files

    loaded = read_files(start(context), namespace, files, more, warnings_as_errors=warnings_as_errors)
    bindings = bindings_among(loaded.objects)
    warnings = warnings_on_files(bindings)
    if not bindings:
        warnings.append(Problem(f"nothing to render: {NO_BINDINGS}"))
    report_warnings(warnings, warnings_as_errors)
    comments = comments_on(loaded.unbound, loaded.gaps, [*loaded.render_warnings, *loaded.warnings]) if bindings else []
    if output is Format.TABLE:
        tables.show_bindings(bindings, None)
    elif output is Format.YAML:
        show_yaml_documents(bindings)
        show(*comments)
    elif comments:
        show_list((each.document() for each in bindings), output, {COMMENTS_FIELD: comments})
    else:
        show_objects(bindings, output)
