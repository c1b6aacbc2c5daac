"""The `delete` command."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from placement.cli import lookup, sets
from placement.cli.applying import chosen_in_files
from placement.cli.hub import Hub, connect
from placement.cli.naming import outcome_line, parse_resources, parse_type_and_names
from placement.cli.options import (
    TYPE_HELP,
    AllNamespaces,
    DryRun,
    Files,
    Format,
    InSet,
    Names,
    Namespace,
    Output,
    Selector,
)
from placement.cli.output import note, show, show_objects, show_outcomes
from placement.cli.session import checked_namespace, read_files, start
from placement.model.errors import InputError, NotFoundError
from placement.model.kinds import CLUSTER, KINDS

if TYPE_CHECKING:
    from placement.model.objects import Object

_Search = Callable[[Hub], Sequence["Object"]]
"""Finds what one name or selection means. Each name has its own, so that --ignore-not-found skips only the missing."""


def delete(
    context: typer.Context,
    word: Annotated[str | None, typer.Argument(metavar="TYPE", help=TYPE_HELP)] = None,
    names: Names = None,
    files: Files = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    set_name: InSet = None,
    everything: Annotated[bool, typer.Option("--all", help="Every object of the type, in the namespace.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Delete a cluster even if it holds targets.")] = False,
    ignore_not_found: Annotated[bool, typer.Option("--ignore-not-found", help="Skip what does not exist.")] = False,
    dry_run: DryRun = False,
    output: Output = Format.TABLE,
) -> None:
    """Delete clusters, bindings or quotas, all or nothing.

    Name them or their workloads, select them with -l or --set, or give the files that they were applied from.
    """
    from placement.operations.writing import Delete

    sets.check_options(set_name)
    hub = connect(context, start(context, through_hub=True), dry_run=dry_run)
    if set_name is not None:
        other_type = word and parse_type_and_names(word, names) != (lookup.BINDINGS, [])
        if other_type or files or everything or selector is not None:
            raise InputError("--set deletes a whole set: write `delete bindings --set NAME`, with no names, -l or -f")
        _delete_set(hub, set_name, namespace, all_namespaces, ignore_not_found, dry_run, output)
        return

    in_files: list[Object] = []
    searches: list[_Search] = []
    if files:
        if everything or all_namespaces:
            raise InputError("-f cannot be combined with -A or --all")
        more_files = [word, *(names or ())] if word else None  # `-f *.yaml` leaves paths where TYPE and NAME go.
        in_files = chosen_in_files(
            read_files(hub.shared_settings(), namespace, files, more_files).objects, namespace, selector
        )
        if not in_files:
            raise InputError("nothing to delete: give the workloads together with their policies, as for apply")
    elif word:
        searches = _searches_for_arguments(word, names, namespace, all_namespaces, selector, everything)
    else:
        raise InputError("give a type and names, as in `delete cluster east`, a set with --set, or files with -f")

    found = _find_all(hub, searches or _searches_for_files(hub, in_files), ignore_not_found)
    deleted = hub.ask(Delete([(each.kind, each.key) for each in _in_order_of_deletion(found)], force, dry_run))
    show_outcomes(((each, outcome_line(each, "deleted", dry_run)) for each in deleted), output)
    if not deleted:
        note("Nothing to delete.")


def _delete_set(
    hub: Hub,
    name: str,
    namespace: str | None,
    all_namespaces: bool,
    ignore_not_found: bool,
    dry_run: bool,
    output: Format,
) -> None:
    from placement.operations.writing import DeleteSet
    from placement.service.pruning import Pruning

    try:
        pruning = hub.ask(DeleteSet(name, checked_namespace(namespace) if namespace else None, all_namespaces, dry_run))
    except NotFoundError:
        if not ignore_not_found:
            raise
        pruning = Pruning()
    if output is Format.TABLE:
        show(*sets.pruning_lines(pruning, "deleted", dry_run))
    else:
        show_objects(pruning.deleted, output)
        note(*sets.pruning_lines(Pruning(kept=pruning.kept), "deleted", dry_run))
    if not pruning.deleted:
        note("Nothing to delete.")


def _searches_for_arguments(
    word: str,
    names: Sequence[str] | None,
    namespace: str | None,
    all_namespaces: bool,
    selector: str | None,
    everything: bool,
) -> list[_Search]:
    reach: dict[str, Any] = {"namespace": namespace, "all_namespaces": all_namespaces, "selector": selector}
    resources = parse_resources(word, names)
    if resources:
        lookup.require_choice([each.name for each in resources], selector, everything)
        return [partial(lookup.of_resources, resources=[each], **reach) for each in resources]
    kinds, names = parse_type_and_names(word, names)
    lookup.require_choice(names, selector, everything)
    groups = [[name] for name in names] or [[]]
    return [partial(lookup.select, kinds=kinds, names=group, **reach) for group in groups]


def _searches_for_files(hub: Hub, in_files: list["Object"]) -> list[_Search]:
    """A search by full name for each object in the files. -n and -l apply to the files, not to what is stored."""
    from placement.operations.reading import NameAsStored

    listed = hub.ask(NameAsStored(in_files))
    return [partial(lookup.select, kinds=(KINDS[each.kind],), names=[str(each.key)]) for each in listed]


def _find_all(hub: Hub, searches: Iterable[_Search], ignore_not_found: bool) -> list["Object"]:
    found: list[Object] = []
    for search in searches:
        try:
            found += search(hub)
        except NotFoundError:
            if not ignore_not_found:
                raise
    return found


def _in_order_of_deletion(found: Sequence["Object"]) -> list["Object"]:
    """Clusters go last, so that one can be deleted together with what it holds."""
    return sorted(lookup.each_once(found), key=lambda each: (each.kind == CLUSTER.name, each.key))
