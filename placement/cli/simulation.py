"""The `simulate` command."""

from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from placement.cli import exit_status, sets
from placement.cli.applying import chosen_in_files
from placement.cli.hub import Hub, connect
from placement.cli.lookup import has_tests
from placement.cli.options import (
    ApplySet,
    Files,
    Format,
    MoreFiles,
    Namespace,
    Output,
    Profile,
    Prune,
    WarningsAsErrors,
    comma_separated,
)
from placement.cli.output import counted, note, progress_bar, show_data, show_objects, warn
from placement.cli.session import bindings_among, has_clusters, read_files, report_warnings, start
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.model.meta import Key
    from placement.model.reports import Simulation
    from placement.operations.simulating import Clusters, Simulated


class LossUnit(StrEnum):
    """What --each loses at a time."""

    CLUSTER = "cluster"
    REGION = "region"
    PROVIDER = "provider"


class _Inputs(NamedTuple):
    """The two parts that files can play in a simulation."""

    world: "Loaded | None"
    """What it starts from. None stands for the database."""
    changes: "Loaded | None"
    """What is applied on top of that."""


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
    each: Annotated[LossUnit | None, typer.Option(case_sensitive=False, help="Try every single loss in turn.")] = None,
    namespace: Namespace = None,
    profile: Profile = None,
    set_name: ApplySet = None,
    prune: Prune = False,
    warnings_as_errors: WarningsAsErrors = False,
    output: Output = Format.TABLE,
) -> None:
    """Say what would move, and write nothing.

    It starts from the files of -f if they hold clusters and --apply is given, or clusters and bindings and a loss or a
    drain is. Otherwise it starts from the database, and -f means --apply. Exits with 1 if a binding would be unplaced.
    """
    from placement.operations.simulating import Simulate, Simulated
    from placement.service import simulate as simulation
    from placement.service.foresight import warnings_on_files

    sets.check_options(set_name, prune)
    hub = connect(context, start(context, through_hub=True), dry_run=True)
    lost = _cluster_choice("--lose", lose, lose_region, lose_provider, lose_label)
    drained = _cluster_choice("--drain", drain, drain_region, drain_provider, drain_label)
    removes_clusters = bool(lost or drained or each)

    # Further paths, as from `*.yaml`, must belong to exactly one of the two options.
    if more and bool(files) == bool(apply):
        raise InputError(f"unexpected argument {more[0]!r}; put -f or --apply before each path")
    settings = hub.shared_settings(needed=False)
    given = read_files(settings, namespace, files, more, warnings_as_errors=warnings_as_errors) if files else None
    applied = read_files(settings, namespace, apply, more, warnings_as_errors=warnings_as_errors) if apply else None
    world, changes = _assign_parts(given, applied, removes_clusters)
    if not (changes or removes_clusters):
        raise InputError("say what to try: --apply, --lose, --drain or --each")

    if world:
        report_warnings(warnings_on_files(world.objects), warnings_as_errors)
    request = None
    if set_name is not None:
        if world or not changes:
            raise InputError("--set needs the database, which knows the sets, and files to apply to it with --apply")
        chosen_in_files(changes.objects, namespace, None)  # It refuses what `apply` would.
        request = sets.request_for(set_name, prune, namespace, changes, warnings_as_errors=warnings_as_errors)

    changed_objects, unsized = (changes.objects, frozenset(changes.unsized)) if changes else ([], frozenset())
    unit: simulation.Each | None = each.value if each else None
    with progress_bar("Simulating") as progress:
        if world:
            results = simulation.simulate(
                None,
                settings,
                objects=world.objects,
                changes=changed_objects,
                unsized=unsized,
                lose=lost.choice() if lost else None,
                drain=drained.choice() if drained else None,
                each=unit,
                profile=profile,
                progress=progress,
                may_fork=True,
                on_warnings=partial(report_warnings, as_errors=warnings_as_errors),
            )
            simulated = Simulated(results)
        else:
            operation = Simulate(changed_objects, unsized, lost, drained, unit, profile, request, warnings_as_errors)
            simulated = hub.ask(operation, progress)
    _conclude(simulated, output, one_for_each_loss=each is not None)


def show_reschedule(hub: Hub, keys: list["Key"], output: Format) -> None:
    """For `reschedule --dry-run`, which is one more thing to simulate."""
    from placement.operations.simulating import SimulateReschedule

    with progress_bar("Simulating"):
        simulated = hub.ask(SimulateReschedule(keys))
    _conclude(simulated, output, one_for_each_loss=False)


def _conclude(simulated: "Simulated", output: Format, *, one_for_each_loss: bool) -> None:
    warn(simulated.warnings)
    _show_results(simulated.results, output, one_for_each_loss=one_for_each_loss)
    if simulated.hidden_changes:
        hidden = f"{counted(simulated.hidden_changes, 'change')} to other namespaces' bindings"
        note(
            f"note: not shown to this token: {hidden}, of which {simulated.hidden_unplaced:,} would leave one unplaced"
        )
    if any(result.unplaced for result in simulated.results):
        raise typer.Exit(exit_status.UNPLACED)


def _assign_parts(given: "Loaded | None", applied: "Loaded | None", removes_clusters: bool) -> _Inputs:
    """Decide whether the files of -f, `given`, are the world to start from or changes to try on the database."""
    if given is None:
        return _Inputs(world=None, changes=applied)
    if applied is not None:
        if not has_clusters(given.objects):
            raise InputError("the files of -f hold no Cluster; to start from the database, give them all with --apply")
        return _Inputs(world=given, changes=applied)
    is_whole_world = has_clusters(given.objects) and bool(bindings_among(given.objects))
    if is_whole_world and removes_clusters:
        return _Inputs(world=given, changes=None)
    note("Trying the files on top of the database, as with --apply.")
    return _Inputs(world=None, changes=given)


def _show_results(results: list["Simulation"], output: Format, *, one_for_each_loss: bool) -> None:
    from placement.cli import reports

    if one_for_each_loss and output is Format.TABLE:
        reports.show_losses(results)
    elif one_for_each_loss:
        show_objects(results, output)
    elif output is Format.TABLE:
        reports.show_simulation(results[0])
    else:
        show_data(results[0].document(), output)


def _cluster_choice(
    option: str,
    names: list[str] | None,
    regions: list[str] | None,
    providers: list[str] | None,
    labels: list[str] | None,
) -> "Clusters | None":
    """The clusters that --lose or --drain picks, with its three variants. None if none of the four is given."""
    from placement.operations.simulating import Clusters

    if not (names or regions or providers or labels):
        return None
    if labels and (len(labels) > 1 or not has_tests(labels[0])):
        raise InputError(f"{option}-label: give one selector, such as env=prod,tier in (gold,silver)")
    selector = labels[0] if labels else None
    return Clusters(comma_separated(names), comma_separated(regions), comma_separated(providers), selector)
