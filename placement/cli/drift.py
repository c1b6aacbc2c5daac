"""The `drift` command."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import typer

from placement.cli import exit_status
from placement.cli.choosing import chosen_keys
from placement.cli.hub import on_store
from placement.cli.options import AllNamespaces, Format, Names, OnlyNamespace, Output, Selector
from placement.cli.output import note, show_list, show_table, timestamp, warn
from placement.cli.session import open_store, start

if TYPE_CHECKING:
    from placement.model.drift import Drift


def drift(
    context: typer.Context,
    names: Names = None,
    namespace: OnlyNamespace = None,
    all_namespaces: AllNamespaces = False,
    selector: Selector = None,
    output: Output = Format.TABLE,
) -> None:
    """List where the recorded targets and the running pods differ.

    It covers every namespace unless given -n or names. It exits with 1 if anything differs, and otherwise with 3 if
    some cluster's pods are not known.
    """
    from placement.service.drift import compare
    from placement.service.sight import cannot_tell

    settings = start(context)
    with open_store(settings, dry_run=True) as store:
        keys = chosen_keys(on_store(store, settings), names or (), namespace, all_namespaces, selector)
        comparison = compare(store, settings, None if keys is None else set(keys))

    if output is not Format.TABLE:
        show_list(map(_document, comparison.rows), output)
    elif comparison.rows:
        _show_table(comparison.rows)
    elif keys == []:
        note("No bindings found.")
    elif not comparison.stale:
        note("No drift found. Only joined clusters are compared.")

    if comparison.stale:
        warn([cannot_tell(comparison.stale)])
    if comparison.differs:
        raise typer.Exit(exit_status.DRIFTED)
    if comparison.stale:
        raise typer.Exit(exit_status.FAILURE)


def _show_table(rows: Sequence["Drift"]) -> None:
    show_table(
        ("NAMESPACE", "NAME", "CLUSTER", "REPLICAS", "PODS", "READY", "DIFFERENCE"),
        ((*row.key, row.cluster, row.replicas, row.pods, row.ready_pods, row.difference) for row in rows),
    )


def _document(row: "Drift") -> dict[str, Any]:
    return {
        "namespace": row.namespace,
        "name": row.binding,
        "kind": row.kind,
        "workload": row.workload,
        "cluster": row.cluster,
        "difference": row.difference,
        "replicas": row.replicas,
        "pods": row.pods,
        "readyPods": row.ready_pods,
        "collectedAt": timestamp(row.collected_at) if row.collected_at else None,
    }
