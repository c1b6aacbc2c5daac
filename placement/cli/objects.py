"""The commands that work like kubectl's, straight on the database: `apply`, `get` and `delete`."""

from collections.abc import Iterable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli import lookup, tables
from placement.cli.options import AllNamespaces, DryRun, Files, Format, MoreFiles, Namespace, Output, Selector
from placement.cli.output import counted, note, progress_bar, show_data, show_objects, show_outcomes, warn
from placement.cli.session import NO_BINDINGS, actor, open_store, read_files, start
from placement.garbage import collection_paused
from placement.model.errors import InputError, NotFoundError, Problem

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.service.objects import Written
    from placement.settings import Settings
    from placement.store.db.database import Store

_TYPE_HELP = "clusters or bindings; rb or crb for one kind of binding."
Names = Annotated[list[str] | None, typer.Argument(metavar="NAME", help="A binding may be NAMESPACE/NAME.")]


def apply(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    selector: Selector = None,
    dry_run: DryRun = False,
    output: Output = Format.TABLE,
) -> None:
    """Store clusters and bindings, all or nothing.

    Workloads and policies become bindings. The daemon, or `placement sync`, then decides them.
    """
    settings = start(context)
    loaded = _chosen(read_files(settings, namespace, files, more), namespace, selector)
    with open_store(settings, dry_run=dry_run) as store:
        written = store_files(store, settings, loaded, dry_run=dry_run)
    lines = ((each.object, f"{lookup.label(each.object)} {each.outcome}{_suffix(dry_run)}") for each in written)
    show_outcomes(lines, output)


def _chosen(loaded: "Loaded", namespace: str | None, selector: str | None) -> "Loaded":
    """As with kubectl, -l picks among the files' objects, and with -n none may be in another namespace."""
    from dataclasses import replace

    from placement.model.selectors import parse_label_selector

    chosen = loaded.objects
    if selector is not None:
        if not selector.strip():
            raise InputError("-l is empty; give labels, or leave it out")
        labels = parse_label_selector(selector)
        chosen = [each for each in chosen if labels.matches(each.metadata.labels)]
        if not chosen:
            raise InputError(f"no cluster or binding in the files matches {selector}")
    if namespace and (strays := [each for each in chosen if each.key.namespace not in ("", namespace)]):
        raise InputError(
            Problem(f"{lookup.label(each)} is not in namespace {namespace}, which -n names") for each in strays
        )
    return replace(loaded, objects=chosen)


def store_files(store: "Store", settings: "Settings", loaded: "Loaded", *, dry_run: bool = False) -> list["Written"]:
    from placement.service import objects

    if not loaded.objects:
        raise InputError(f"nothing to apply: {NO_BINDINGS}")
    with progress_bar(f"Storing {counted(len(loaded.objects), 'object')}"), collection_paused(freeze=True):
        written = objects.apply(store, settings, loaded.objects, actor(), unsized=loaded.unsized, dry_run=dry_run)
    warn_of(written)
    return written


def warn_of(written: Iterable["Written"]) -> None:
    warn(f"{lookup.label(each.object)}: {warning}" for each in written for warning in each.warnings)


def _suffix(dry_run: bool) -> str:
    return " (dry run)" if dry_run else ""


def get(
    context: typer.Context,
    word: Annotated[str, typer.Argument(metavar="TYPE", help=_TYPE_HELP)],
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TABLE,
) -> None:
    """List clusters or bindings."""
    from placement.model.binding import Binding
    from placement.model.cluster import Cluster
    from placement.service import objects

    kinds, names = lookup.kinds_and_names(word, names)
    with open_store(start(context)) as store, collection_paused(freeze=True):
        found = lookup.select(
            store, kinds, names, namespace=namespace, all_namespaces=all_namespaces, selector=selector
        )
        if output is not Format.TABLE and len(names) == 1:
            show_data(found[0].document(), output)
        elif output is not Format.TABLE:
            show_objects(found, output)
        elif found and kinds == lookup.CLUSTERS:
            tables.show_clusters(each for each in found if isinstance(each, Cluster))
        elif found:
            tables.show_bindings(each for each in found if isinstance(each, Binding))
        elif "ResourceBinding" in kinds and not all_namespaces and objects.page(store, kinds[0], limit=1).items:
            note(f"No bindings found in namespace {namespace or 'default'}; -A lists every namespace.")
        else:
            note("No clusters found." if kinds == lookup.CLUSTERS else "No bindings found.")
        if kinds == lookup.CLUSTERS:
            warn_if_evictions_paused(store)


def warn_if_evictions_paused(store: "Store") -> None:
    from placement.backends.sql.health import evictions_paused

    if evictions_paused(store):
        warn(["evictions are paused: most clusters are not ready or failed their latest probe; check our own network"])


def delete(
    context: typer.Context,
    word: Annotated[str | None, typer.Argument(metavar="TYPE", help=_TYPE_HELP)] = None,
    names: Names = None,
    files: Files = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    everything: Annotated[bool, typer.Option("--all", help="Every object of the type, in the namespace.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Delete a cluster even if it holds targets.")] = False,
    ignore_not_found: Annotated[bool, typer.Option("--ignore-not-found", help="Skip what does not exist.")] = False,
    dry_run: DryRun = False,
    output: Output = Format.TABLE,
) -> None:
    """Delete clusters or bindings, all or nothing.

    Name them, select them with -l, or give the files that they were applied from.
    """
    from placement.service import objects

    settings = start(context)
    wanted: list[tuple[lookup.Kinds, str]]
    if files:
        if everything or all_namespaces:
            raise InputError("-f cannot be combined with -A or --all")
        loaded = read_files(settings, namespace, files, [word, *(names or ())] if word else None)
        listed = _chosen(loaded, namespace, selector).objects
        if not listed:
            raise InputError("nothing to delete: give the workloads together with their policies, as for apply")
        wanted, namespace, selector = [((each.kind,), str(each.key)) for each in listed], None, None
    elif word:
        kinds, names = lookup.kinds_and_names(word, names)
        lookup.require_choice(names, selector, everything)
        wanted = [(kinds, name) for name in names]
    else:
        raise InputError("give a type and names, as in `delete cluster east`, or files with -f")

    with open_store(settings, dry_run=dry_run) as store:
        select = partial(lookup.select, store, namespace=namespace, all_namespaces=all_namespaces, selector=selector)
        found = [] if wanted else select(kinds)
        for kinds, name in wanted:
            try:
                found += select(kinds, [name])
            except NotFoundError:
                if not ignore_not_found:
                    raise
        # Bindings go first, so that a cluster can be deleted together with what it holds.
        keys = sorted({(each.kind, each.key) for each in found}, key=lambda pair: (pair[0] == "Cluster", pair[1]))
        deleted = objects.delete(store, keys, actor(), force=force, dry_run=dry_run)
    show_outcomes(((each, f"{lookup.label(each)} deleted{_suffix(dry_run)}") for each in deleted), output)
    if not deleted:
        note("Nothing to delete.")
