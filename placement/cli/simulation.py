"""The `simulate` command."""

from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from placement.cli import tables
from placement.cli.options import Files, Format, MoreFiles, Namespace, Output, Profile, comma_separated
from placement.cli.output import note, progress_bar, show_data, show_objects
from placement.cli.session import UNPLACED, open_store, read_files, start
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.service.simulate import ClusterChoice


class Unit(StrEnum):
    CLUSTER = "cluster"
    REGION = "region"
    PROVIDER = "provider"


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def simulate(
    context: typer.Context,
    files: Files = None,
    more: MoreFiles = None,
    apply: Annotated[list[str] | None, _option("PATH", "Apply these manifests, new clusters among them.")] = None,
    lose: Annotated[list[str] | None, _option("CLUSTER", "Lose this cluster. Repeatable.")] = None,
    lose_region: Annotated[list[str] | None, _option("REGION", "Lose the clusters of a region.")] = None,
    lose_provider: Annotated[list[str] | None, _option("PROVIDER", "Lose the clusters of a provider.")] = None,
    lose_label: Annotated[list[str] | None, _option("LABELS", "Lose the clusters that a selector matches.")] = None,
    drain: Annotated[list[str] | None, _option("CLUSTER", "Drain this cluster.")] = None,
    drain_region: Annotated[list[str] | None, _option("REGION", "Drain the clusters of a region.")] = None,
    drain_provider: Annotated[list[str] | None, _option("PROVIDER", "Drain the clusters of a provider.")] = None,
    drain_label: Annotated[list[str] | None, _option("LABELS", "Drain the clusters that a selector matches.")] = None,
    each: Annotated[Unit | None, typer.Option(case_sensitive=False, help="Try every single loss in turn.")] = None,
    namespace: Namespace = None,
    profile: Profile = None,
    output: Output = Format.TABLE,
) -> None:
    """Say what would move, and write nothing.

    It starts from the files of -f if they hold clusters and --apply is given, or clusters and bindings and a loss or a
    drain is. Otherwise it starts from the database, and -f means --apply. Exits with 1 if a binding would be unplaced.
    """
    from placement.service import simulate as simulation

    settings = start(context)
    lost = _selection("--lose", lose, lose_region, lose_provider, lose_label)
    drained = _selection("--drain", drain, drain_region, drain_provider, drain_label)
    if more and bool(files) == bool(apply):
        raise InputError(f"unexpected argument {more[0]!r}; put -f or --apply before each path")
    given = read_files(settings, namespace, files, more) if files else None
    changes = read_files(settings, namespace, apply, more) if apply else None
    kinds = {entry.kind for entry in given.objects} if given else set()
    from_files = "Cluster" in kinds and (changes is not None or (len(kinds) > 1 and (lost or drained or each)))
    if not from_files:
        if given and changes:
            raise InputError("the files of -f hold no Cluster; to start from the database, give them all with --apply")
        if given:
            note("Trying the files on top of the database, as with --apply.")
        given, changes = None, given or changes
    if not (changes or lost or drained or each):
        raise InputError("say what to try: --apply, --lose, --drain or --each")

    with progress_bar("Simulating") as progress:
        run = partial(
            simulation.simulate,
            settings=settings,
            unsized=changes.unsized if changes else (),
            lose=lost,
            drain=drained,
            each=each.value if each else None,
            profile=profile,
            progress=progress,
        )
        if given:
            results = run(None, objects=given.objects, changes=changes.objects if changes else ())
        else:
            with open_store(settings, dry_run=True) as store:
                results = run(store, objects=changes.objects if changes else ())

    if each and output is Format.TABLE:
        tables.show_losses(results)
    elif each:
        show_objects(results, output)
    elif output is Format.TABLE:
        tables.show_simulation(results[0])
    else:
        show_data(results[0].document(), output)
    if any(result.unplaced for result in results):
        raise typer.Exit(UNPLACED)


def _selection(
    option: str,
    names: list[str] | None,
    regions: list[str] | None,
    providers: list[str] | None,
    labels: list[str] | None,
) -> "ClusterChoice | None":
    from placement.model.selectors import parse_label_selector
    from placement.service.simulate import ClusterChoice

    if not (names or regions or providers or labels):
        return None
    if labels and (len(labels) > 1 or not labels[0].strip()):
        raise InputError(f"{option}-label: give one selector, such as env=prod,tier in (gold,silver)")
    return ClusterChoice(
        names=comma_separated(names),
        regions=comma_separated(regions),
        providers=comma_separated(providers),
        labels=parse_label_selector(labels[0]) if labels else None,
    )
