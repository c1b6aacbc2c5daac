"""What commands start from: the settings, the files, the database, and who is asking.

Every module of this package imports the rest of the program inside its functions, so that `--help` is quick.
"""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import typer

from placement.cli.output import warn, warnings_as_logs
from placement.garbage import collection_paused
from placement.logs import configure_logging
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.settings import Settings
    from placement.store.db.database import Store

UNPLACED, BAD_INPUT, FAILURE, INTERRUPTED = 1, 2, 3, 130
"""Exit statuses."""
NO_BINDINGS = "the files hold no binding, and no workload that a policy matches"


def start(context: typer.Context, *, daemon: bool = False, **flags: Any) -> "Settings":
    """Load the settings and set up logging. Unless asked for more, only the daemon logs what goes well."""
    from placement.settings import load_settings, unknown_variables

    shared = {name: context.meta.get(name) for name in ("database_url", "log_level", "log_format")}
    settings = load_settings(shared | flags, context.meta.get("config"))
    quiet = not daemon and settings.log_level == "info" and not shared["log_level"]
    as_set = daemon or "log_format" in settings.model_fields_set
    configure_logging("warning" if quiet else settings.log_level, settings.log_format if as_set else "text")
    if daemon:
        context.with_resource(warnings_as_logs())
    warn(unknown_variables())
    return settings


@contextmanager
def open_store(settings: "Settings", *, dry_run: bool = False) -> Iterator["Store"]:
    """For a dry run, a SQLite file that does not exist is not created: an empty, temporary one stands in."""
    from tempfile import TemporaryDirectory

    from placement.store.db.database import Store

    url = settings.database_url.get_secret_value()
    driver, _, file = url.partition(":///")
    is_file = driver.startswith("sqlite") and file != ":memory:" and "?" not in file  # Store.open refuses the rest.
    with ExitStack() as stack:
        if dry_run and is_file and not Path(unquote(file)).expanduser().exists():
            warn([f"the database {file} does not exist, so this starts from an empty one"])
            url = f"sqlite:///{quote(stack.enter_context(TemporaryDirectory()))}/empty.db"
        yield stack.enter_context(Store.open(url))


def read_files(
    settings: "Settings", namespace: str | None, files: list[str] | None, more: list[str] | None = None
) -> "Loaded":
    """Load what `-f` names, and print the warnings."""
    from placement.manifests import load

    if not files:
        raise InputError("give the manifests with -f: a file, a folder, or - for standard input")
    with collection_paused(freeze=True):
        loaded = load(
            [*files, *(more or ())],
            namespace=checked_namespace(namespace),
            workload_kinds=settings.workload_kinds,
            cluster_scoped_kinds=settings.cluster_scoped_kinds,
        )
    warn(loaded.warnings)
    return loaded


def checked_namespace(namespace: str | None) -> str:
    from placement.model.base import check_dns_label

    try:
        return check_dns_label(namespace or "default")
    except ValueError as error:
        raise InputError(f"--namespace: {error}") from None


def actor() -> str:
    """Who the history says asked."""
    try:
        return f"cli:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run as a user with no name.
        return f"cli:{os.getuid()}"
