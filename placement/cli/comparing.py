"""The `compare` command."""

from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from placement.cli import exit_status
from placement.cli.choosing import chosen_keys
from placement.cli.hub import on_store
from placement.cli.options import AllNamespaces, Format, Names, OnlyNamespace, Output, Selector
from placement.cli.output import counted, note, show_list, show_table, warn
from placement.cli.session import open_store, start

if TYPE_CHECKING:
    from placement.model.comparisons import Difference


def compare(
    context: typer.Context,
    names: Names = None,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TABLE,
) -> None:
    """List where Karmada's placements are wrong, or ours would differ.

    It reads what `serve --karmada-kubeconfig` has mirrored, in every namespace unless given -n or names. What is wrong
    today comes first. It exits with 1 if anything differs, and otherwise with 3 if the mirror is not current.
    """
    from placement.service.comparison import compare_with_karmada

    settings = start(context)
    with open_store(settings, dry_run=True) as store:
        keys = chosen_keys(on_store(store, settings), names or (), namespace, all_namespaces, selector)
        comparison = compare_with_karmada(store, settings)
    chosen = None if keys is None else set(keys)
    differences = [each for each in comparison.differences if chosen is None or each.key in chosen]

    if output is not Format.TABLE:
        show_list(map(_document, differences), output)
    else:
        _show_table(differences)
        note(_summary(differences, comparison.compared if chosen is None else len(chosen)))
    if comparison.undecided:
        note(f"Not decided yet: {counted(comparison.undecided, 'binding')}.")
    if not comparison.bridge.shadow:
        note("Without --shadow, only what is wrong today is listed.")

    doubt = comparison.bridge.doubt(comparison.now)
    if doubt:
        warn([doubt])
    if differences:
        raise typer.Exit(exit_status.DIFFERS)
    if doubt:
        raise typer.Exit(exit_status.FAILURE)


def _show_table(differences: Sequence["Difference"]) -> None:
    from placement.cli.tables import targets_text

    rows = [
        (*each.key, each.kind, targets_text(each.karmada_targets), targets_text(each.our_targets or {}), each.why)
        for each in differences
    ]
    if rows:
        show_table(("NAMESPACE", "NAME", "DIFFERENCE", "KARMADA", "OURS", "WHY"), rows)


def _summary(differences: Sequence["Difference"], compared: int) -> str:
    wrong = Counter(each.is_wrong_today for each in differences)
    return f"{counted(compared, 'binding')} compared: {wrong[True]} wrong today, {wrong[False]} where else we differ."


def _document(difference: "Difference") -> dict[str, Any]:
    return {
        "namespace": difference.key.namespace,
        "name": difference.key.name,
        "difference": difference.kind,
        "wrongToday": difference.is_wrong_today,
        "karmadaTargets": difference.karmada_targets,
        "ourTargets": difference.our_targets,
        "why": difference.why,
    }
