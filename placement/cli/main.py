"""The `placement` program: its commands, the options that they all take, and its exit statuses."""

import gc
import logging
import os
import sys
from collections.abc import Sequence
from typing import Annotated, Any, cast

import typer

from placement.cli import (
    adopting,
    applying,
    comparing,
    database,
    decisions,
    deleting,
    drift,
    exit_status,
    exporting,
    files,
    fleet,
    maintenance,
    objects,
    rebalancing,
    simulation,
    tokens,
)
from placement.cli.options import Format, remember
from placement.cli.output import note, show
from placement.cli.session import SERVER_SETTINGS
from placement.logs import without_passwords
from placement.model.errors import InputError, NotFoundError, PlacementError

logger = logging.getLogger(__name__)

_COMMANDS = (
    files.schedule,
    files.render,
    fleet.join,
    applying.apply,
    objects.get,
    deleting.delete,
    fleet.sync,
    fleet.serve,
    decisions.explain,
    decisions.history,
    decisions.reschedule,
    rebalancing.rebalance,
    simulation.simulate,
    exporting.export,
    drift.drift,
    comparing.compare,
    adopting.adopt,
    maintenance.cordon,
    maintenance.uncordon,
    maintenance.drain,
)
"""In the order of `--help`. A command's name and help are its function's name and docstring."""
_OPTIONS_OF_EVERY_COMMAND = ("config", "database_url", "log_level", "log_format")
WORK_THROUGH_A_SERVER = (
    *("get", "apply", "delete", "explain", "history", "simulate", "export"),
    *("reschedule", "rebalance", "cordon", "uncordon", "drain"),
)


def _remembered(*names: str, metavar: str, help: str) -> Any:
    """An option whose value is kept in the context for whichever command then runs."""
    return typer.Option(*names, metavar=metavar, help=help, callback=remember, expose_value=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"placement {version('placement-engine')}")
        raise typer.Exit


def _root(
    config: Annotated[str | None, _remembered("--config", metavar="FILE", help="A YAML file of settings.")] = None,
    database_url: Annotated[
        str | None, _remembered("--database-url", metavar="URL", help="sqlite:///FILE or postgresql://USER@HOST/NAME.")
    ] = None,
    server: Annotated[
        str | None, _remembered("--server", metavar="URL", help="Work through this API, with no database.")
    ] = None,
    token: Annotated[
        str | None, _remembered("--token", metavar="TOKEN", help="For --server. PLACEMENT_TOKEN hides it from others.")
    ] = None,
    certificate_authority: Annotated[
        str | None,
        _remembered("--certificate-authority", metavar="FILE", help="What signed the certificate of --server."),
    ] = None,
    log_level: Annotated[
        str | None, _remembered("--log-level", metavar="LEVEL", help="debug, info, warning or error.")
    ] = None,
    log_format: Annotated[str | None, _remembered("--log-format", metavar="FORMAT", help="json or text.")] = None,
    namespace: Annotated[
        str | None, _remembered("--namespace", "-n", metavar="NAME", help="The namespace, for commands that take one.")
    ] = None,
    output: Annotated[
        Format | None,
        _remembered("--output", "-o", metavar="FORMAT", help="table, json or yaml."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Decide on which Kubernetes clusters each workload runs, and with how many replicas.

    Exit status: 0 done, 1 a binding was left unplaced or differs, 2 bad input or usage, 3 any other failure.
    """


def _group(**options: Any) -> typer.Typer:
    # Rich would take longer to import than --help may.
    return typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, **options)


def build() -> Any:
    """The tree of commands."""
    app = _group(callback=_root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
    for command in _COMMANDS:
        app.command()(command)

    database_group = _group(help="Manage the database.")
    database_group.command()(database.upgrade)
    database_group.command()(database.unmirror)
    app.add_typer(database_group, name="db")

    token_group = _group(help="Manage the API's tokens.")
    token_group.command("create")(tokens.create_token)
    token_group.command("list")(tokens.list_tokens)
    token_group.command("revoke")(tokens.revoke_token)
    app.add_typer(token_group, name="token")

    root = typer.main.get_command(app)
    _add_to_subcommands(root, [option for option in root.params if option.name in _OPTIONS_OF_EVERY_COMMAND])
    commands = cast(Any, root).commands
    for name in WORK_THROUGH_A_SERVER:
        commands[name].params += [option for option in root.params if option.name in SERVER_SETTINGS]
    return root


def _add_to_subcommands(group: Any, options: Sequence[Any]) -> None:
    """Give these options to every command below a group, so that they work anywhere on the line."""
    for command in getattr(group, "commands", {}).values():
        command.params += options
        _add_to_subcommands(command, options)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        build().main(arguments, prog_name="placement")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return exit_status.INTERRUPTED
    except Exception as error:
        return _report_failure(error)
    return 0


def _report_failure(error: Exception) -> int:
    """Tell the user what went wrong, with no traceback and no password, and return the exit status for it."""
    match error:
        case InputError():
            note(*(f"error: {problem}" for problem in error.problems))
            return exit_status.BAD_INPUT
        case NotFoundError():
            note(f"error: {error}")
            return exit_status.BAD_INPUT
        case PlacementError():
            note(f"error: {error}")
        case OSError():
            note(f"error: {without_passwords(str(error))}")
        case _:
            logger.debug("Command failed", exc_info=error)
            first_line, _, _ = without_passwords(str(error)).partition("\n")
            note(f"internal error: {type(error).__name__}: {first_line}")
            note("Run it with --log-level debug for a traceback.")
    return exit_status.FAILURE


def main() -> None:
    """The entry point of the installed program."""
    # Work comes in batches of many thousand objects with no cycles, which the default would scan again and again.
    gc.set_threshold(50_000, 20, 20)
    # NumPy's linear algebra is never used, and starting its threads takes a twentieth of a small `schedule`.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = run()
    gc.freeze()  # Or Python would search all that is left for garbage, several times, as it exits.
    sys.exit(status)
