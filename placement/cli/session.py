"""What commands start from: the settings, the files, the database, and who is asking."""

import getpass
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
SERVER_SETTINGS = ("server", "token", "certificate_authority")
"""Those that the commands which can work through a server take."""


def start(context: typer.Context, *, daemon: bool = False, through_hub: bool = False, **flags: Any) -> "Settings":
    """Load the settings and set up logging. `flags` are the command's own options that override settings.

    A command that works `through_hub` can use a server in place of the database.
    """
    from placement.settings import load_settings, unknown_variables

    shared_flags = {name: context.meta.get(name) for name in _SHARED_SETTINGS}
    server_flags = {name: context.meta[name] for name in SERVER_SETTINGS if name in context.meta}
    if server_flags and not through_hub:
        raise InputError(f"{context.command_path} cannot work through a server; leave out {_option(min(server_flags))}")
    settings = load_settings(shared_flags | server_flags | flags, context.meta.get("config"))
    if daemon:
        configure_logging(settings.log_level, settings.log_format)
        context.with_resource(warnings_as_logs())
    else:
        _log_for_a_person(settings, level_is_a_flag=bool(shared_flags["log_level"]))
    warn(unknown_variables())
    if through_hub:
        return _with_one_place_to_work(settings, server_flags, database_is_a_flag=bool(shared_flags["database_url"]))
    return settings


def _option(setting: str) -> str:
    return "--" + setting.replace("_", "-")


def _with_one_place_to_work(
    settings: "Settings", server_flags: Mapping[str, str], *, database_is_a_flag: bool
) -> "Settings":
    """A server wins over a database, unless only that is given as a flag.

    A server's address that failed to load must not leave the command to succeed on an empty local database.
    """
    if database_is_a_flag and "server" in server_flags:
        raise InputError("give --server or --database-url, not both")
    if database_is_a_flag:
        settings = settings.model_copy(update={"server": ""})
    if settings.server:
        return settings
    if server_flags:
        raise InputError(
            "--server is empty" if "server" in server_flags else f"{_option(min(server_flags))} needs --server"
        )
    if "database_url" not in settings.model_fields_set:
        if os.environ.get("PLACEMENT_SERVER") == "":
            raise InputError("PLACEMENT_SERVER is empty; give the server's URL, or unset it to use the local database")
        if settings.token.get_secret_value():
            warn(["a token is set and no server is, so this works on the local database; set PLACEMENT_SERVER"])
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
    if settings.server and "database_url" not in settings.model_fields_set:
        if _missing_sqlite_file(url):
            raise InputError("this command needs the database, and cannot work through a server; give --database-url")
        warn(["this command cannot work through a server, so it works on the local database"])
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
