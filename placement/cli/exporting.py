"""The `export` command."""

import typer

from placement.cli.hub import connect
from placement.cli.objects import warn_of_stand_ins
from placement.cli.options import Format, Output
from placement.cli.output import note, progress_bar, show_objects, show_yaml_documents
from placement.cli.session import start
from placement.garbage import collection_paused
from placement.model.errors import InputError


def export(context: typer.Context, output: Output = Format.YAML) -> None:
    """Print the whole fleet, for deciding offline.

    It has the clusters with their nodes, quotas and storage, the federated quotas, and the bindings with their
    reservations and pods. From it, `schedule -f` and `simulate -f` decide as the daemon would.
    """
    from placement.operations.simulating import Export

    if output is Format.TABLE:
        raise InputError("-o: an export is yaml or json")
    hub = connect(context, start(context, through_hub=True), dry_run=True)
    with collection_paused(freeze=True):
        with progress_bar("Exporting"):
            exported = hub.ask(Export())
        if output is Format.YAML:
            show_yaml_documents(exported.objects)
        else:
            show_objects(exported.objects, output)
    warn_of_stand_ins(exported.objects)
    if exported.has_own_settings:
        note("note: the settings bear on decisions; give the same with --config to decide as the daemon does")
    if not exported.objects:
        note("Nothing is stored.")
