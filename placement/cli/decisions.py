"""The commands about one binding's decision: `explain`, `history` and `reschedule`."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from placement.cli import lookup
from placement.cli.applying import show_warnings_of
from placement.cli.hub import Hub, connect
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
    bindings_among,
    checked_namespace,
    has_clusters,
    read_files,
    report_warnings,
    start,
)
from placement.cli.simulation import show_reschedule
from placement.model.errors import ForbiddenError, InputError, NotFoundError
from placement.model.kinds import label

if TYPE_CHECKING:
    from placement.model.binding import Binding
    from placement.model.objects import Object
    from placement.model.reports import Explanation
    from placement.model.work import HistoryEntry
    from placement.settings import Settings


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
    settings = start(context, through_hub=True)
    hub, objects = connect(context, settings), None
    if files:
        settings = hub.shared_settings(needed=False)
        objects = read_files(settings, namespace, files, more, warnings_as_errors=warnings_as_errors).objects
    if objects and has_clusters(objects):
        report_warnings(warnings_on_files(objects), warnings_as_errors)
        explanation = _explain_on_files(settings, objects, name, namespace, profile)
    elif profile:
        raise InputError("--profile needs the fleet from files; a stored binding's profile is its spec.schedulerName")
    else:
        explanation = _explain_on_database(hub, objects, name, namespace, warnings_as_errors)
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
    hub: Hub, objects: list["Object"] | None, name: str, namespace: str | None, warnings_as_errors: bool
) -> "Explanation":
    """The fleet is the stored one. So is the binding, unless files were given."""
    from placement.operations.explaining import Decide, Explain, ForeseeWarnings
    from placement.operations.reading import NameAsStored

    if objects is None:
        return hub.ask(Explain(lookup.find_binding(hub, name, namespace).key))
    objects = hub.ask(NameAsStored(objects))
    report_warnings(hub.ask(ForeseeWarnings(objects)), warnings_as_errors)
    return hub.ask(Decide(_binding_in_files(objects, name, namespace)))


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

    entries = _stored_history(connect(context, start(context, through_hub=True)), name, namespace, limit)
    if output is not Format.TABLE:
        show_list(map(_entry_document, entries), output)
    elif entries:
        reports.show_history(entries)
    else:
        note("It has not been decided yet; run `placement sync` or `placement serve`.")


def _stored_history(hub: Hub, name: str, namespace: str | None, limit: int | None) -> list["HistoryEntry"]:
    """It is looked up by key first and not through the binding, which may have been deleted."""
    from placement.operations.reading import ReadHistory

    entries = _history_by_name(hub, name, namespace, limit)
    if entries is not None:
        return entries
    resource = as_resource(name)
    if resource and hub.reaches(checked_namespace(namespace)):
        is_stored = lookup.binding_of(resource, lookup.namesakes(hub, resource, namespace)) is not None
        entries = None if is_stored else _history_by_name(hub, resource.usual_binding_name, namespace, limit)
    # If there is no such binding either, this raises the error that suggests another name.
    return entries or hub.ask(ReadHistory(lookup.find_binding(hub, name, namespace).key, limit))


def _history_by_name(hub: Hub, name: str, namespace: str | None, limit: int | None) -> list["HistoryEntry"] | None:
    """None if no binding that the user may see has or had this name, or if none could."""
    from placement.operations.reading import ReadHistory

    with suppress(InputError):
        for _kind, key in meanings(lookup.BINDINGS, name, namespace):
            with suppress(NotFoundError, ForbiddenError):
                return hub.ask(ReadHistory(key, limit))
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
    from placement.operations.maintenance import Reschedule

    lookup.require_choice(names or (), selector, everything)
    hub = connect(context, start(context, through_hub=True), dry_run=dry_run)
    found = lookup.select(
        hub,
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
        show_reschedule(hub, keys, output)
        return
    written = hub.ask(Reschedule(keys))
    show_warnings_of(written)
    show_outcomes(((each.object, f"{label(each.object)} will be decided afresh") for each in written), output)
    if not written:
        note("No bindings found.")
