"""What commands start from: the settings, the files, the database, and who is asking."""

import getpass
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

import typer

from placement.cli.output import remark, warn, warnings_as_logs
from placement.garbage import collection_paused
from placement.logs import configure_logging
from placement.model.errors import InputError, Problem, WarningsError
from placement.model.kinds import CLUSTER

if TYPE_CHECKING:
    from placement.manifests import Loaded
    from placement.model.binding import Binding
    from placement.model.objects import Object
    from placement.settings import Settings
    from placement.store.db.database import Store

NO_BINDINGS = "the files hold no binding, and no workload that a policy matches"

_SHARED_SETTINGS = ("database_url", "log_level", "log_format")
"""The settings that every command takes as options."""


def start(context: typer.Context, *, daemon: bool = False, **flags: Any) -> "Settings":
    """Load the settings and set up logging. `flags` are the command's own options that override settings."""
    from placement.settings import load_settings, unknown_variables

    shared_flags = {name: context.meta.get(name) for name in _SHARED_SETTINGS}
    settings = load_settings(shared_flags | flags, context.meta.get("config"))
    if daemon:
        configure_logging(settings.log_level, settings.log_format)
        context.with_resource(warnings_as_logs())
    else:
        _log_for_a_person(settings, level_is_a_flag=bool(shared_flags["log_level"]))
    warn(unknown_variables())
    return settings


def _log_for_a_person(settings: "Settings", *, level_is_a_flag: bool) -> None:
    """The default settings suit the daemon. Unless asked for more, a command logs only what goes wrong, as text."""
    keeps_quiet = settings.log_level == "info" and not level_is_a_flag
    format_was_chosen = "log_format" in settings.model_fields_set
    level = "warning" if keeps_quiet else settings.log_level
    configure_logging(level, settings.log_format if format_was_chosen else "text")


@contextmanager
def open_store(settings: "Settings", *, dry_run: bool = False) -> Iterator["Store"]:
    """The database. For a dry run, a SQLite file that does not exist is not created: a temporary one stands in."""
    from tempfile import TemporaryDirectory

    from placement.store.db.database import Store

    url = settings.database_url.get_secret_value()
    missing_file = _missing_sqlite_file(url) if dry_run else None
    with ExitStack() as stack:
        if missing_file is not None:
            warn([f"the database {missing_file} does not exist, so this starts from an empty one"])
            folder = stack.enter_context(TemporaryDirectory())
            url = f"sqlite:///{quote(folder)}/empty.db"
        yield stack.enter_context(Store.open(url))


def _missing_sqlite_file(url: str) -> str | None:
    """The file that opening this URL would create, if there is one."""
    driver, _, file = url.partition(":///")
    # The other forms of a SQLite URL are left for Store.open to refuse.
    is_plain_file = driver.startswith("sqlite") and file != ":memory:" and "?" not in file
    if is_plain_file and not Path(unquote(file)).expanduser().exists():
        return file
    return None


def read_files(
    settings: "Settings",
    namespace: str | None,
    files: list[str] | None,
    more: list[str] | None = None,
    *,
    warnings_as_errors: bool = False,
) -> "Loaded":
    """Load what `-f` names, and print the warnings. `more` are the further paths that `-f *.yaml` turns into."""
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
    report_warnings(loaded.warnings, warnings_as_errors)
    remark(loaded.notes)
    return loaded


def report_warnings(warnings: Sequence[Problem], as_errors: bool) -> None:
    """Print warnings about the manifests or, under --warnings-as-errors, fail with them."""
    if warnings and as_errors:
        raise WarningsError(warnings)
    warn(warnings)


def bindings_among(objects: Iterable["Object"]) -> list["Binding"]:
    from placement.model.binding import Binding

    return [each for each in objects if isinstance(each, Binding)]


def has_clusters(objects: Iterable["Object"]) -> bool:
    """Whether files bring a fleet of their own, which `explain` and `simulate` can use in place of the database's."""
    return any(each.kind == CLUSTER.name for each in objects)


def checked_namespace(namespace: str | None) -> str:
    """The namespace that -n names, or `default`."""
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
