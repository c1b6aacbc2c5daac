"""The commands about one binding's decision: `explain`, `history` and `reschedule`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from placement.cli import lookup
from placement.cli.applying import show_warnings_of
from placement.cli.naming import as_resource, meanings, not_found
from placement.cli.options import (
    AllNamespaces,
    BindingName,
    DryRun,
    Files,
    Format,
    MoreFiles,
    Names,
    Namespace,
    Output,
    Profile,
    Selector,
    WarningsAsErrors,
)
from placement.cli.output import note, show_data, show_list, show_outcomes, timestamp, warn
from placement.cli.session import (
    actor,
    bindings_among,
    checked_namespace,
    has_clusters,
    open_store,
    read_files,
    report_warnings,
    start,
)
from placement.cli.simulation import show_reschedule
from placement.model.errors import InputError, NotFoundError
from placement.model.kinds import label

if TYPE_CHECKING:
    from placement.model.binding import Binding
    from placement.model.objects import Object
    from placement.model.reports import Explanation
    from placement.model.work import HistoryEntry
    from placement.settings import Settings
    from placement.store.db.database import Store


def explain(
    context: typer.Context,
    name: BindingName,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
    profile: Profile = None,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.TABLE,
) -> None:
    """Say why each cluster is chosen for a binding, or is not.

    With -f the binding comes from the files. So does the fleet, if they hold any Cluster.
    """
    from placement.api.explanations import explanation_document
    from placement.cli import reports
    from placement.service.foresight import warnings_on_files

    if more and not files:
        raise InputError("explain takes one name")
    settings = start(context)
    objects = (
        read_files(settings, namespace, files, more, warnings_as_errors=warnings_as_errors).objects if files else None
    )
    if objects and has_clusters(objects):
        report_warnings(warnings_on_files(objects), warnings_as_errors)
        explanation = _explain_on_files(settings, objects, name, namespace, profile)
    elif profile:
        raise InputError("--profile needs the fleet from files; a stored binding's profile is its spec.schedulerName")
    else:
        explanation = _explain_on_database(settings, objects, name, namespace, warnings_as_errors)
    if output is Format.TABLE:
        reports.show_explanation(explanation)
    else:
        show_data(explanation_document(explanation), output)


def _explain_on_files(
    settings: "Settings", objects: list["Object"], name: str, namespace: str | None, profile: str | None
) -> "Explanation":
    from placement.service import offline

    binding = _binding_in_files(objects, name, namespace)
    return offline.explain(objects, binding.key, settings, profile=profile)


def _explain_on_database(
    settings: "Settings", objects: list["Object"] | None, name: str, namespace: str | None, warnings_as_errors: bool
) -> "Explanation":
    """The fleet is the stored one. So is the binding, unless files were given."""
    from placement.service.naming import as_in_store
    from placement.service.preview import Preview

    with open_store(settings) as store:
        preview = Preview(store, settings)
        if objects is not None:
            objects = as_in_store(store, objects)
            report_warnings(preview.warnings(objects), warnings_as_errors)
            return preview.decide(_binding_in_files(objects, name, namespace))
        stored = lookup.find_binding(store, name, namespace)
        return preview.explain(stored.key)


def _binding_in_files(objects: list["Object"], name: str, namespace: str | None) -> "Binding":
    """What means nothing as NAMESPACE/NAME is read as KIND/NAME."""
    bindings = bindings_among(objects)
    try:
        return _binding_called(bindings, name, namespace)
    except (InputError, NotFoundError):
        resource = as_resource(name)
        reached = [each for each in bindings if not namespace or each.key.namespace in (namespace, "")]
        found = lookup.binding_of(resource, reached) if resource else None
        if found is None:
            raise
        return found


def _binding_called(in_files: list["Binding"], name: str, namespace: str | None) -> "Binding":
    bindings = {binding.key: binding for binding in in_files}
    possible = meanings(lookup.BINDINGS, name, namespace)
    for _kind, key in possible:
        if key in bindings:
            return bindings[key]
    # The files say which namespace a binding is in, so a name that only one has is enough.
    same_name = [binding for binding in bindings.values() if binding.key.name == name]
    if len(same_name) == 1 and not namespace:
        return same_name[0]
    raise not_found(possible[0], bindings)


def history(
    context: typer.Context,
    name: BindingName,
    namespace: Namespace = None,
    limit: Annotated[int | None, typer.Option(min=1, max=10**9, metavar="N", help="Only the latest N.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Show how a binding's targets changed, why, and who asked.

    The oldest change comes first. A deleted binding keeps its history.
    """
    from placement.cli import reports

    with open_store(start(context)) as store:
        entries = _stored_history(store, name, namespace, limit)
    if output is not Format.TABLE:
        show_list(map(_entry_document, entries), output)
    elif entries:
        reports.show_history(entries)
    else:
        note("It has not been decided yet; run `placement sync` or `placement serve`.")


def _stored_history(store: "Store", name: str, namespace: str | None, limit: int | None) -> list["HistoryEntry"]:
    """It is looked up by key first and not through the binding, which may have been deleted."""
    from placement.service import objects

    entries = _history_by_name(store, name, namespace, limit)
    if entries is not None:
        return entries
    resource = as_resource(name)
    if resource:
        namesakes = objects.bindings_of_resource(store, checked_namespace(namespace), resource.name)
        is_stored = lookup.binding_of(resource, namesakes) is not None
        entries = None if is_stored else _history_by_name(store, resource.usual_binding_name, namespace, limit)
    # If there is no such binding either, this raises the error that suggests another name.
    return entries or objects.history(store, lookup.find_binding(store, name, namespace).key, limit)


def _history_by_name(
    store: "Store", name: str, namespace: str | None, limit: int | None
) -> list["HistoryEntry"] | None:
    """None if no binding has or had this name, or if none could."""
    from placement.service import objects

    with suppress(InputError):
        for _kind, key in meanings(lookup.BINDINGS, name, namespace):
            with suppress(NotFoundError):
                return objects.history(store, key, limit)
    return None


def _entry_document(entry: "HistoryEntry") -> dict[str, Any]:
    return {
        "namespace": entry.key.namespace,
        "name": entry.key.name,
        "decidedAt": timestamp(entry.decided_at),
        "cause": str(entry.cause),
        "actor": entry.actor,
        "reason": entry.reason,
        "message": entry.message,
        "before": dict(entry.before),
        "after": dict(entry.after),
    }


def reschedule(
    context: typer.Context,
    names: Names = None,
    namespace: Namespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    everything: Annotated[bool, typer.Option("--all", help="Every binding in the namespace.")] = False,
    dry_run: DryRun = False,
    output: Output = Format.TABLE,
) -> None:
    """Have bindings decided afresh, wherever they are now.

    The daemon, or `placement sync`, makes the decision. With --dry-run it shows what would move, and exits with 1 if
    a binding would be unplaced.
    """
    from placement.model.meta import UNREADABLE
    from placement.service import maintenance

    lookup.require_choice(names or (), selector, everything)
    settings = start(context)
    with open_store(settings, dry_run=dry_run) as store:
        found = lookup.select(
            store,
            lookup.BINDINGS,
            names or (),
            namespace=namespace,
            all_namespaces=all_namespaces,
            selector=selector,
            or_resources=True,
        )
        # One damaged row must not keep all the others from being rescheduled. One that was named is an error.
        passed_over = set() if names else {each.key for each in found if each.condition(UNREADABLE)}
        warn(f"{key} cannot be read, and is passed over" for key in sorted(passed_over))
        keys = [each.key for each in found if each.key not in passed_over]
        if dry_run:
            show_reschedule(store, settings, keys, output)
            return
        written = maintenance.reschedule(store, settings, keys, actor())
    show_warnings_of(written)
    show_outcomes(((each.object, f"{label(each.object)} will be decided afresh") for each in written), output)
    if not written:
        note("No bindings found.")
