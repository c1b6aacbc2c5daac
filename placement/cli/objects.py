"""The `get` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli import lookup, sets
from placement.cli.hub import Hub, connect
from placement.cli.naming import Kinds, namespaced_among, parse_resources, parse_type_and_names
from placement.cli.options import TYPE_HELP, AllNamespaces, Format, InSet, Names, Namespace, Output, Selector
from placement.cli.output import note, show_data, show_objects, warn
from placement.cli.session import start
from placement.garbage import collection_paused
from placement.model.errors import InputError
from placement.model.kinds import CLUSTER, label

if TYPE_CHECKING:
    from placement.model.objects import Object


def get(
    context: typer.Context,
    word: Annotated[str, typer.Argument(metavar="TYPE", help=TYPE_HELP)],
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    set_name: InSet = None,
    output: Output = Format.TABLE,
) -> None:
    """List clusters, bindings, quotas or sets."""
    from placement.cli import tables
    from placement.operations.reading import ReadHealth

    sets.check_options(set_name)
    if word.lower() in ("set", "sets"):
        if names or namespace or selector or set_name:
            raise InputError("`get sets` lists every set; `get bindings --set NAME` lists the bindings of one")
        sets.show_sets(connect(context, start(context, through_hub=True)), output)
        return

    resources = parse_resources(word, names)
    if resources:
        kinds, names = lookup.BINDINGS, [each.name for each in resources]
    else:
        kinds, names = parse_type_and_names(word, names)
    if set_name and names:
        raise InputError("give names or --set, not both")

    hub = connect(context, start(context, through_hub=True))
    with collection_paused(freeze=True):
        if set_name:
            found = lookup.in_set(hub, kinds, set_name, None if all_namespaces else namespace, selector)
        elif resources:
            found = lookup.of_resources(
                hub, resources, namespace=namespace, all_namespaces=all_namespaces, selector=selector
            )
        else:
            found = lookup.select(
                hub, kinds, names, namespace=namespace, all_namespaces=all_namespaces, selector=selector
            )
        if output is not Format.TABLE:
            _show_as_documents(found, output, one_was_named=len(names) == 1)
        elif found:
            tables.show_stored(kinds[0].noun, found, hub.ask(ReadHealth()).ready_clusters)
        elif set_name:
            note(f"No bindings found in set {set_name}.")
        else:
            note(_nothing_found(hub, kinds, namespace, all_namespaces))
        if CLUSTER in kinds:
            warn_if_evictions_paused(hub)


def _show_as_documents(found: Sequence["Object"], output: Format, *, one_was_named: bool) -> None:
    if one_was_named:
        show_data(found[0].document(), output)
    else:
        show_objects(found, output)
    warn_of_stand_ins(found)


def warn_of_stand_ins(printed: Sequence["Object"]) -> None:
    """In a long list, nobody would notice that an object only stands in for what is stored."""
    from placement.model.meta import UNREADABLE

    for each in printed:
        unreadable = each.condition(UNREADABLE)
        if unreadable:
            warn([f"{label(each)}: {unreadable.message}"])


def _nothing_found(hub: Hub, kinds: Kinds, namespace: str | None, all_namespaces: bool) -> str:
    """What to say in place of an empty table. It points to -A if the database does hold namespaced objects."""
    plural = f"{kinds[0].noun}s"
    if not (all_namespaces or hub.namespaces):
        for kind in namespaced_among(kinds):
            if hub.keys(kind, None, None, 1):
                return f"No {plural} found in namespace {namespace or 'default'}; -A lists every namespace."
    return f"No {plural} found."


def warn_if_evictions_paused(hub: Hub) -> None:
    from placement.operations.reading import ReadHealth

    if hub.ask(ReadHealth()).evictions_paused:
        warn(["evictions are paused: most clusters are not ready or failed their latest probe; check our own network"])
