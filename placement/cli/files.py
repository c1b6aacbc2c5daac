"""The commands that work from files alone: `schedule` and `render`."""

from typing import Annotated

import typer

from placement.cli import exit_status
from placement.cli.options import Files, Format, MoreFiles, Namespace, Output, Profile
from placement.cli.output import counted, note, progress_bar, show_objects, show_yaml_documents, warn
from placement.cli.session import NO_BINDINGS, bindings_among, has_clusters, read_files, start
from placement.garbage import collection_paused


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
    output: Output = Format.TABLE,
) -> None:
    """Decide from files alone, with no database.

    The files hold the clusters, and bindings or workloads with their policies. Exits with 1 if a binding is unplaced.
    """
    with collection_paused(freeze=True):
        from placement.cli import tables
        from placement.service import offline

        settings = start(context)
        objects = read_files(settings, namespace, files, more).objects
        if not bindings_among(objects):
            warn([f"nothing to schedule: {NO_BINDINGS}"])
        elif not has_clusters(objects):
            warn(["the files hold no Cluster; add the fleet with another -f"])
        with progress_bar("Deciding") as progress:
            bindings = offline.schedule(
                objects, settings, profile=profile, fresh=fresh, independent=independent, progress=progress
            )
        if output is Format.TABLE:
            tables.show_bindings(bindings)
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
    output: Output = Format.YAML,
) -> None:
    """Print the bindings of workloads and policies, undecided.

    The result can be piped to `kubectl apply -f -`. Bindings among the files are printed too; clusters are not.
    """
    from placement.cli import tables

    objects = read_files(start(context), namespace, files, more).objects
    bindings = bindings_among(objects)
    if not bindings:
        warn([f"nothing to render: {NO_BINDINGS}"])
    if output is Format.TABLE:
        tables.show_bindings(bindings)
    elif output is Format.YAML:
        show_yaml_documents(bindings)
    else:
        show_objects(bindings, output)
