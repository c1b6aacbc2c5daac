"""The commands that reach member clusters: `join`, `sync` and `serve`.

Each imports what it needs when it runs, so that `--help` and the other commands start quickly.
"""

import logging
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from placement.cli import lookup
from placement.cli.applying import store_files
from placement.cli.hub import on_store
from placement.cli.objects import warn_if_evictions_paused
from placement.cli.options import Files, Format, MoreFiles, Namespace, Output, comma_separated
from placement.cli.output import counted, progress_bar, show, show_objects, staged_progress, warn
from placement.cli.session import actor, open_store, read_files, start
from placement.garbage import collection_rare
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.model.cluster import Cluster
    from placement.store.db.database import Store

logger = logging.getLogger(__name__)

_STAGES = {"collect": "Collecting", "schedule": "Deciding"}


def join(
    context: typer.Context,
    kubeconfigs: Annotated[
        list[Path] | None,
        typer.Option(
            "--kubeconfig",
            metavar="FILE",
            help="If not given, the files in KUBECONFIG, or else ~/.kube/config. Only paths are stored.",
        ),
    ] = None,
    contexts: Annotated[
        list[str] | None, typer.Option("--context", metavar="NAME", help="Only this context. Repeatable.")
    ] = None,
    name: Annotated[str | None, typer.Option(metavar="NAME", help="The cluster's name, for a single context.")] = None,
    labels: Annotated[list[str] | None, typer.Option("--label", metavar="KEY=VALUE", help="Repeatable.")] = None,
    provider: Annotated[str | None, typer.Option(metavar="NAME", help="If not given, read from the nodes.")] = None,
    region: Annotated[str | None, typer.Option(metavar="NAME", help="If not given, read from the nodes.")] = None,
    zones: Annotated[list[str] | None, typer.Option("--zone", metavar="NAME", help="Repeatable.")] = None,
    output: Output = Format.TABLE,
) -> None:
    """Register the clusters of a kubeconfig."""
    from placement.service import join as joining

    settings = start(context)
    parsed_labels = _labels(labels)
    kubeconfig = kubeconfigs[-1] if kubeconfigs else None
    if kubeconfigs and len(kubeconfigs) > 1:
        warn(["only the last --kubeconfig is read, as by kubectl; to merge several files, list them in KUBECONFIG"])
    with open_store(settings) as store, progress_bar("Contacting the clusters"):
        results = joining.join(
            store,
            settings,
            kubeconfig,
            contexts or (),
            name=name,
            labels=parsed_labels,
            provider=provider,
            region=region,
            zones=comma_separated(zones),
            actor=actor(),
        )
        joined = lookup.select(on_store(store, settings), lookup.CLUSTERS, [each.name for each in results])
    warn(f"cluster {each.name}: {warning}" for each in results for warning in each.warnings)
    if output is not Format.TABLE:
        show_objects(joined, output)
        return
    for each in results:
        origin = "" if each.context == each.name else f" (context {each.context})"
        show(f"cluster {each.name} {each.outcome}{origin}")


def _labels(pairs: list[str] | None) -> dict[str, str]:
    """The values of --label, each of which may hold several pairs."""
    from placement.model.base import check_label_key, check_label_value

    labels: dict[str, str] = {}
    for pair in comma_separated(pairs):
        key, equals, value = pair.partition("=")
        try:
            if not equals:
                raise ValueError(f"{pair[:80]!r} has no '='; write it like env=prod")
            first_value = labels.setdefault(check_label_key(key), check_label_value(value))
            if first_value != value:
                raise ValueError(f"{key} is given two values")
        except ValueError as error:
            raise InputError(f"--label: {error}") from None
    return labels


def sync(
    context: typer.Context,
    collect_only: Annotated[
        bool, typer.Option("--collect-only", help="Decide nothing, as is needed after a restore.")
    ] = False,
    output: Output = Format.TABLE,
) -> None:
    """Collect every joined cluster once, and settle pending work."""
    from placement.model.cluster import Cluster
    from placement.service import sync as syncing
    from placement.service.overview import unwatched_grace_periods

    settings = start(context)
    with open_store(settings) as store:
        with staged_progress(_STAGES) as progress, collection_rare():
            if collect_only:
                syncing.collect(store, settings, progress)
            else:
                syncing.sync(store, settings, progress, may_use_two_cores=True)
        clusters = [
            each for each in lookup.select(on_store(store, settings), lookup.CLUSTERS) if isinstance(each, Cluster)
        ]
        warn(filter(None, map(_trouble_with, clusters)))
        warn_if_evictions_paused(on_store(store, settings))
        if waiting := unwatched_grace_periods(store):
            warn(
                [f"the grace period of {counted(waiting, 'move')} passes only while `placement serve` or `drain` runs"]
            )
    if output is not Format.TABLE:
        show_objects(clusters, output)
        return
    ready = [cluster for cluster in clusters if cluster.ready]
    unread = [cluster for cluster in ready if _trouble_with(cluster)]
    summary = f"{len(ready):,} of {counted(len(clusters), 'cluster')} ready"
    show(f"{summary}, but {len(unread):,} of them could not be read" if unread else summary)


def _trouble_with(cluster: "Cluster") -> str:
    """A warning for a cluster that is not ready, or that the last pass could not read. Otherwise empty."""
    from placement.model.cluster import CAPACITY_CURRENT, READY

    ready = cluster.condition(READY)
    if ready and not cluster.ready:
        return f"cluster {cluster.name} is not ready: {ready.message or ready.reason or ready.status}"
    # Ready flips only after its threshold, so one failed pass leaves it true.
    current = cluster.condition(CAPACITY_CURRENT)
    if cluster.ready and cluster.joined and current and current.status != "True":
        return f"cluster {cluster.name} could not be read: {current.message}"
    return ""


def serve(
    context: typer.Context,
    listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Any address but loopback needs tokens.")
    ] = None,
    roles: Annotated[
        list[str] | None, typer.Option(metavar="ROLE,...", help="Some of collector, scheduler and api.")
    ] = None,
    tls_cert_file: Annotated[Path | None, typer.Option(metavar="FILE", help="Serve HTTPS with this PEM file.")] = None,
    tls_key_file: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate's key.")] = None,
    require_tokens: Annotated[bool, typer.Option("--require-tokens", help="Ask for tokens on loopback too.")] = False,
    karmada_kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Be a scheduler of the Karmada that this file leads to.")
    ] = None,
    karmada_context: Annotated[
        str | None, typer.Option(metavar="NAME", help="If not given, the file's current context.")
    ] = None,
    scheduler_name: Annotated[
        str | None, typer.Option(metavar="NAME", help="The schedulerName that is ours. If not given, placement.")
    ] = None,
    shadow: Annotated[
        bool, typer.Option("--shadow", help="Decide all of Karmada's bindings, and write nothing to it.")
    ] = False,
    files: Files = None,
    more: MoreFiles = None,
    namespace: Namespace = None,
) -> None:
    """Run the daemon: collector, scheduler and API.

    Files given with -f are applied once, at the start. SIGTERM or Ctrl-C stops it cleanly.
    """
    if more and not files:
        raise InputError(f"unexpected argument {more[0]!r}; write roles as --roles api,scheduler, and files after -f")
    settings = start(
        context,
        daemon=True,
        listen=listen,
        roles=comma_separated(roles) if roles else None,
        tls_cert_file=tls_cert_file,
        tls_key_file=tls_key_file,
        require_tokens=require_tokens or None,
        karmada_kubeconfig=karmada_kubeconfig,
        karmada_context=karmada_context,
        scheduler_name=scheduler_name,
        shadow=shadow or None,
    )
    loaded = read_files(settings, namespace, files, more) if files else None

    from placement import daemon

    def apply(store: "Store") -> None:
        if loaded:
            outcomes = Counter(each.outcome for each in store_files(on_store(store, settings), loaded))
            logger.info("Applied files", extra={"objects": dict(outcomes)})

    daemon.serve(settings, apply)
