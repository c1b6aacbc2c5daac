"""What the commands that take --set have in common: its checks, and what they print about sets."""

from typing import TYPE_CHECKING, Any

from placement.cli.hub import Hub
from placement.cli.naming import outcome_line
from placement.cli.options import Format
from placement.cli.output import counted, note, show_list, show_table
from placement.cli.session import checked_namespace
from placement.model.errors import InputError, WarningsError
from placement.model.kinds import label

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.service.pruning import Pruning
    from placement.service.sets import SetRequest


def check_options(set_name: str | None, prune: bool = False) -> None:
    from placement.model.base import check_name

    if set_name is None:
        if prune:
            raise InputError("--prune needs --set NAME, which says whose bindings may be deleted")
        return
    try:
        check_name(set_name)
    except ValueError as error:
        raise InputError(f"--set: {error}") from None


def request_for(
    set_name: str, prune: bool, namespace: str | None, loaded: "Loaded", *, warnings_as_errors: bool
) -> "SetRequest":
    """Raises WarningsError where `render` gave a warning that would have stopped a prune of the manifests."""
    from placement.service.sets import SetRequest

    if prune and warnings_as_errors and loaded.render_warnings:
        raise WarningsError(loaded.render_warnings)
    scope = checked_namespace(namespace) if namespace else ""
    return SetRequest(set_name, scope, prune, loaded.unbound, loaded.gaps)


def pruning_lines(pruning: "Pruning", verb: str, dry_run: bool) -> list[str]:
    deleted = [outcome_line(binding, verb, dry_run) for binding in pruning.deleted]
    kept = [f"{label(binding)} kept ({reason})" for binding, reason in pruning.kept]
    return deleted + kept


def pruning_fields(pruning: "Pruning") -> dict[str, Any]:
    """For JSON and YAML. They only name the bindings, so that no tool takes them for objects to apply."""
    return {
        "pruned": [binding.key._asdict() for binding in pruning.deleted],
        "kept": [{**binding.key._asdict(), "reason": reason} for binding, reason in pruning.kept],
    }


def note_what_was_left_out(request: "SetRequest", count: int) -> None:
    if not count:
        return
    if request.prune:
        why = "they belong to another -n, which pruning does not reach"
    else:
        why = "--prune would delete those that nothing needs"
    note(f"note: set {request.name} has {counted(count, 'binding')} besides those in the files; {why}")


def show_sets(hub: Hub, output: Format) -> None:
    from placement.operations.reading import ListSets

    found = hub.ask(ListSets())
    if output is not Format.TABLE:
        show_list(({"name": name, "namespace": scope, "bindings": count} for name, scope, count in found), output)
    elif found:
        show_table(("NAME", "NAMESPACE", "BINDINGS"), found)
    else:
        note("No sets found.")
