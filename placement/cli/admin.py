"""The commands for whoever runs the service: `db upgrade` and `token`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from placement.cli import tables
from placement.cli.options import Format, Output, comma_separated
from placement.cli.output import note, show, show_list, show_table, warn
from placement.cli.session import open_store, start
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.settings import Settings

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="What the history and the logs call the token.")]


class Role(StrEnum):
    READER = "reader"
    WRITER = "writer"
    ADMIN = "admin"


def upgrade(context: typer.Context) -> None:
    """Bring the database's schema up to date."""
    from placement.store.db import database

    done = database.upgrade(start(context).database_url.get_secret_value())
    if done.before == done.after:
        show(f"schema {done.after} is up to date")
    else:
        show(f"schema upgraded from {done.before} to {done.after}" if done.before else f"schema {done.after} created")
    if done.backup:
        show(f"the old database is kept as {done.backup}")


def create_token(
    context: typer.Context,
    name: TokenName,
    role: Annotated[
        Role, typer.Option(case_sensitive=False, help="A writer changes bindings; an admin also clusters.")
    ] = Role.READER,
    namespaces: Annotated[
        list[str] | None, typer.Option("--namespace", "-n", metavar="NAME", help="Limit it to these. Repeatable.")
    ] = None,
    kubeconfig: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Put the token in this new kubeconfig; - prints that.")
    ] = None,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="The API's URL in the kubeconfig, if not the `listen` setting.")
    ] = None,
    certificate_authority: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="What the kubeconfig trusts, if not the `tls_cert_file` setting."),
    ] = None,
) -> None:
    """Create a token and print it. It cannot be shown again."""
    from placement.service import tokens

    settings = start(context)
    scope = comma_separated(namespaces or ([context.meta["namespace"]] if "namespace" in context.meta else []))
    if kubeconfig is None:
        if server or certificate_authority:
            raise InputError("--server and --certificate-authority need --kubeconfig")
        with open_store(settings) as store:
            show(tokens.create(store, name, role.value, scope))
        return

    url, authority = server or _own_url(settings), certificate_authority or settings.tls_cert_file
    tokens.kubeconfig(url, "", authority)  # A bad URL or file must fail before there is a token that nobody has seen.

    def created() -> str:
        with open_store(settings) as store:
            return tokens.kubeconfig(url, tokens.create(store, name, role.value, scope), authority)

    if str(kubeconfig) == "-":
        show(*created().splitlines())
    else:
        with _new_private_file(kubeconfig) as file:
            file.write(created())
        show(f"token {name} created and written to {kubeconfig}")
    if not url.startswith("https:"):
        warn([f"kubectl sends no token to {url}; serve with TLS, or give an https --server"])


def _own_url(settings: "Settings") -> str:
    if settings.listen.rpartition(":")[0] in ("", "0.0.0.0", "[::]"):
        raise InputError(f"clients cannot connect to {settings.listen}; give the API's URL with --server")
    return f"{'https' if settings.tls_cert_file else 'http'}://{settings.listen}"


@contextmanager
def _new_private_file(path: Path) -> Iterator[TextIO]:
    """Readable by its owner alone, and removed again if the work fails."""
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    except FileExistsError:
        raise InputError(f"{path}: already exists, and is not overwritten; name a new file") from None
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
    try:
        with os.fdopen(descriptor, "w", encoding="utf-8") as file:
            yield file
    except BaseException:
        path.unlink()
        raise


def list_tokens(context: typer.Context, output: Output = Format.TABLE) -> None:
    """List the tokens, revoked ones too."""
    from placement.service import tokens

    with open_store(start(context)) as store:
        found = tokens.list_tokens(store)
    rows = [
        (each.name, each.role, each.namespaces, tables.timestamp(each.created_at), tables.timestamp(each.revoked_at))
        for each in found
    ]
    if output is not Format.TABLE:
        fields = ("name", "role", "namespaces", "createdAt", "revokedAt")
        show_list((dict(zip(fields, row, strict=True)) for row in rows), output)
    elif rows:
        table = ((name, role, ",".join(scope) or "(all)", *times) for name, role, scope, *times in rows)
        show_table(("NAME", "ROLE", "NAMESPACES", "CREATED", "REVOKED"), table)
    else:
        note("No tokens found.")


def revoke_token(context: typer.Context, name: TokenName) -> None:
    """Revoke a token."""
    from placement.service import tokens

    with open_store(start(context)) as store:
        tokens.revoke(store, name)
    show(f"token {name} revoked")
