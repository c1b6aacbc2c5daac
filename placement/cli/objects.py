"""The commands that work like kubectl's, straight on the database: `apply`, `get` and `delete`."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from placement.cli import lookup
from placement.cli.naming import Kinds, label, namespaced_among, parse_type_and_names
from placement.cli.options import AllNamespaces, DryRun, Files, Format, MoreFiles, Names, Namespace, Output, Selector
from placement.cli.output import counted, note, progress_bar, show_data, show_objects, show_outcomes, warn
from placement.cli.session import NO_BINDINGS, actor, open_store, read_files, start
from placement.garbage import collection_paused
from placement.model.errors import InputError, NotFoundError, Problem
from placement.model.kinds import CLUSTER, KINDS

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.model.objects import Object
    from placement.service.objects import Written
    from placement.settings import Settings
    from placement.store.db.database import Store

_TYPE_HELP = "clusters or bindings; rb or crb for one kind of binding."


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
    loaded = read_files(settings, namespace, files, more)
    loaded = replace(loaded, objects=_chosen_in_files(loaded.objects, namespace, selector))
    with open_store(settings, dry_run=dry_run) as store:
        written = store_files(store, settings, loaded, dry_run=dry_run)
    show_outcomes((_outcome(each.object, each.outcome, dry_run) for each in written), output)


def _chosen_in_files(objects: list["Object"], namespace: str | None, selector: str | None) -> list["Object"]:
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
        raise InputError(f"no cluster or binding in the files matches {selector}")
    return matching


def store_files(store: "Store", settings: "Settings", loaded: "Loaded", *, dry_run: bool = False) -> list["Written"]:
    """Apply what was read from files, and print the warnings. `apply` and `serve -f` share this."""
    from placement.service import objects

    if not loaded.objects:
        raise InputError(f"nothing to apply: {NO_BINDINGS}")
    with progress_bar(f"Storing {counted(len(loaded.objects), 'object')}"), collection_paused(freeze=True):
        written = objects.apply(store, settings, loaded.objects, actor(), unsized=loaded.unsized, dry_run=dry_run)
    show_warnings_of(written)
    return written


def show_warnings_of(written: Iterable["Written"]) -> None:
    for each in written:
        if each.warnings:
            warn(f"{label(each.object)}: {warning}" for warning in each.warnings)


def _outcome(stored: "Object", verb: str, dry_run: bool) -> tuple["Object", str]:
    """An object and the line that says what became of it, as `show_outcomes` takes them."""
    line = f"{label(stored)} {verb}"
    return stored, f"{line} (dry run)" if dry_run else line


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
    from placement.cli import tables

    kinds, names = parse_type_and_names(word, names)
    with open_store(start(context)) as store, collection_paused(freeze=True):
        found = lookup.select(
            store, kinds, names, namespace=namespace, all_namespaces=all_namespaces, selector=selector
        )
        if output is not Format.TABLE:
            _show_as_documents(found, output, one_was_named=len(names) == 1)
        elif found:
            tables.show_stored(kinds[0].noun, found)
        else:
            note(_nothing_found(store, kinds, namespace, all_namespaces))
        if CLUSTER in kinds:
            warn_if_evictions_paused(store)


def _show_as_documents(found: Sequence["Object"], output: Format, *, one_was_named: bool) -> None:
    from placement.model.meta import UNREADABLE

    if one_was_named:
        show_data(found[0].document(), output)
    else:
        show_objects(found, output)
    # In a long export, nobody would notice that an object only stands in for what is stored.
    for each in found:
        unreadable = each.condition(UNREADABLE)
        if unreadable:
            warn([f"{label(each)}: {unreadable.message}"])


def _nothing_found(store: "Store", kinds: Kinds, namespace: str | None, all_namespaces: bool) -> str:
    """What to say in place of an empty table. It points to -A if the database does hold namespaced objects."""
    from placement.service import objects

    plural = f"{kinds[0].noun}s"
    if not all_namespaces:
        for kind in namespaced_among(kinds):
            if objects.page(store, kind.name, limit=1).items:
                return f"No {plural} found in namespace {namespace or 'default'}; -A lists every namespace."
    return f"No {plural} found."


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
    if files:
        if everything or all_namespaces:
            raise InputError("-f cannot be combined with -A or --all")
        more_files = [word, *(names or ())] if word else None  # `-f *.yaml` leaves paths where TYPE and NAME go.
        in_files = _chosen_in_files(read_files(settings, namespace, files, more_files).objects, namespace, selector)
        if not in_files:
            raise InputError("nothing to delete: give the workloads together with their policies, as for apply")
    elif word:
        kinds, names = parse_type_and_names(word, names)
        lookup.require_choice(names, selector, everything)
        in_scope = _Search(kinds, (), namespace, all_namespaces, selector)
        # Each name is sought on its own, so that --ignore-not-found skips only the missing ones.
        searches = [in_scope._replace(names=(name,)) for name in names] if names else [in_scope]
    else:
        raise InputError("give a type and names, as in `delete cluster east`, or files with -f")

    with open_store(settings, dry_run=dry_run) as store:
        if files:
            searches = _searches_for_files(store, in_files)
        found = _find_all(store, searches, ignore_not_found)
        to_delete = [(each.kind, each.key) for each in _in_order_of_deletion(found)]
        deleted = objects.delete(store, to_delete, actor(), force=force, dry_run=dry_run)
    show_outcomes((_outcome(each, "deleted", dry_run) for each in deleted), output)
    if not deleted:
        note("Nothing to delete.")


class _Search(NamedTuple):
    """The arguments of one `lookup.select`."""

    kinds: Kinds
    names: tuple[str, ...]
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None


def _searches_for_files(store: "Store", in_files: list["Object"]) -> list[_Search]:
    """A search by full name for each object in the files. -n and -l apply to the files, not to what is stored."""
    from placement.service.naming import as_in_store

    listed = as_in_store(store, in_files)
    return [_Search(kinds=(KINDS[each.kind],), names=(str(each.key),)) for each in listed]


def _find_all(store: "Store", searches: Iterable[_Search], ignore_not_found: bool) -> list["Object"]:
    found = []
    for search in searches:
        try:
            found += lookup.select(store, **search._asdict())
        except NotFoundError:
            if not ignore_not_found:
                raise
    return found


def _in_order_of_deletion(found: Sequence["Object"]) -> list["Object"]:
    """Clusters go last, so that one can be deleted together with what it holds."""
    return sorted(lookup.each_once(found), key=lambda each: (each.kind == CLUSTER.name, each.key))
