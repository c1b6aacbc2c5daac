"""The `placement` program: its commands, the options that they all take, and its exit statuses."""

import gc
import logging
import sys
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from placement.cli import admin, decisions, files, fleet, maintenance, objects, simulation
from placement.cli.options import Format, remember
from placement.cli.output import note, show
from placement.cli.session import BAD_INPUT, FAILURE, INTERRUPTED
from placement.logs import without_passwords
from placement.model.errors import InputError, NotFoundError, PlacementError

logger = logging.getLogger(__name__)

_COMMANDS = (
    files.schedule,
    files.render,
    fleet.join,
    objects.apply,
    objects.get,
    objects.delete,
    fleet.sync,
    fleet.serve,
    decisions.explain,
    decisions.history,
    decisions.reschedule,
    simulation.simulate,
    decisions.adopt,
    maintenance.cordon,
    maintenance.uncordon,
    maintenance.drain,
)
_SHARED = ("config", "database_url", "log_level", "log_format")


def _shared(*names: str, metavar: str, help: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, callback=remember, expose_value=False)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        show(f"placement {version('placement-engine')}")
        raise typer.Exit


def _root(
    config: Annotated[str | None, _shared("--config", metavar="FILE", help="A YAML file of settings.")] = None,
    database_url: Annotated[
        str | None, _shared("--database-url", metavar="URL", help="sqlite:///FILE or postgresql://USER@HOST/NAME.")
    ] = None,
    log_level: Annotated[
        str | None, _shared("--log-level", metavar="LEVEL", help="debug, info, warning or error.")
    ] = None,
    log_format: Annotated[str | None, _shared("--log-format", metavar="FORMAT", help="json or text.")] = None,
    namespace: Annotated[
        str | None, _shared("--namespace", "-n", metavar="NAME", help="The namespace, for commands that take one.")
    ] = None,
    output: Annotated[
        Format | None,
        _shared("--output", "-o", metavar="FORMAT", help="table, json or yaml."),
    ] = None,
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Decide on which Kubernetes clusters each workload runs, and with how many replicas.

    Exit status: 0 done, 1 a binding was left unplaced, 2 bad input or usage, 3 any other failure.
    """


def _group(**options: Any) -> typer.Typer:
    # Rich would take longer to import than --help may.
    return typer.Typer(no_args_is_help=True, add_completion=False, rich_markup_mode=None, **options)


def build() -> Any:
    """The tree of commands."""
    app = _group(callback=_root, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
    for command in _COMMANDS:
        app.command()(command)
    database = _group(help="Manage the database.")
    database.command()(admin.upgrade)
    app.add_typer(database, name="db")
    token = _group(help="Manage the API's tokens.")
    token.command("create")(admin.create_token)
    token.command("list")(admin.list_tokens)
    token.command("revoke")(admin.revoke_token)
    app.add_typer(token, name="token")
    root = typer.main.get_command(app)
    _share_options(root, [option for option in root.params if option.name in _SHARED])
    return root


def _share_options(group: Any, options: Sequence[Any]) -> None:
    for command in getattr(group, "commands", {}).values():
        command.params += options
        _share_options(command, options)


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    try:
        build().main(arguments, prog_name="placement")
    except SystemExit as end:
        return int(end.code or 0)
    except KeyboardInterrupt:
        return INTERRUPTED
    except InputError as error:
        note(*(f"error: {problem}" for problem in error.problems))
        return BAD_INPUT
    except PlacementError as error:
        note(f"error: {error}")
        return BAD_INPUT if isinstance(error, NotFoundError) else FAILURE
    except OSError as error:
        note(f"error: {without_passwords(str(error))}")
        return FAILURE
    except Exception as error:
        logger.debug("Command failed", exc_info=True)
        cause = without_passwords(str(error)).partition("\n")[0]
        note(f"internal error: {type(error).__name__}: {cause}", "Run it with --log-level debug for a traceback.")
        return FAILURE
    return 0


def main() -> None:
    # Work comes in batches of many thousand objects with no cycles, which the default would scan again and again.
    gc.set_threshold(50_000, 20, 20)
    sys.exit(run())
