"""The `token` commands, which create, list and revoke the API's tokens."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from placement.cli.options import Format, Output, comma_separated
from placement.cli.output import note, show, show_list, show_table, timestamp, warn
from placement.cli.session import open_store, start
from placement.model.errors import InputError

if TYPE_CHECKING:
    from placement.service.tokens import Token
    from placement.settings import Settings

TokenName = Annotated[str, typer.Argument(metavar="NAME", help="What the history and the logs call the token.")]

_EVERY_ADDRESS = ("", "0.0.0.0", "[::]")


class Role(StrEnum):
    """What --role may name."""

    READER = "reader"
    WRITER = "writer"
    ADMIN = "admin"


def create_token(
    context: typer.Context,
    name: TokenName,
    role: Annotated[
        Role, typer.Option(case_sensitive=False, help="A writer changes bindings; an admin also clusters and quotas.")
    ] = Role.READER,
    namespaces: Annotated[
        list[str] | None, typer.Option("--namespace", "-n", metavar="NAME", help="Limit it to these. Repeatable.")
    ] = None,
    max_priority: Annotated[
        int | None, typer.Option(metavar="N", help="The highest priority that it may give a binding.")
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
    if not namespaces and "namespace" in context.meta:  # -n came before the command's name.
        namespaces = [context.meta["namespace"]]

    def create() -> str:
        with open_store(settings) as store:
            return tokens.create(store, name, role.value, comma_separated(namespaces), max_priority=max_priority)

    if kubeconfig is None:
        if server or certificate_authority:
            raise InputError("--server and --certificate-authority need --kubeconfig")
        show(create())
        return

    # The secret is shown only once, so whatever can fail is tried before the token is made.
    url = server or _own_url(settings)
    authority = certificate_authority or settings.tls_cert_file
    tokens.kubeconfig(url, "", authority)
    if str(kubeconfig) == "-":
        show(*tokens.kubeconfig(url, create(), authority).splitlines())
    else:
        with _new_private_file(kubeconfig) as file:
            file.write(tokens.kubeconfig(url, create(), authority))
        show(f"token {name} created and written to {kubeconfig}")
    if not url.startswith("https:"):
        warn([f"kubectl sends no token to {url}; serve with TLS, or give an https --server"])


def _own_url(settings: "Settings") -> str:
    """Where a daemon with these settings is reached. One that listens on every address cannot tell."""
    host, _, _port = settings.listen.rpartition(":")
    if host in _EVERY_ADDRESS:
        raise InputError(f"clients cannot connect to {settings.listen}; give the API's URL with --server")
    scheme = "https" if settings.tls_cert_file else "http"
    return f"{scheme}://{settings.listen}"


@contextmanager
def _new_private_file(path: Path) -> Iterator[TextIO]:
    """A file that only its owner can read. It is removed again if the block fails."""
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
    if output is not Format.TABLE:
        show_list(map(_token_document, found), output)
    elif found:
        show_table(("NAME", "ROLE", "NAMESPACES", "CREATED", "REVOKED", "MAX-PRIORITY"), map(_token_row, found))
    else:
        note("No tokens found.")


def _token_document(token: "Token") -> dict[str, Any]:
    return {
        "name": token.name,
        "role": token.role,
        "namespaces": token.namespaces,
        "createdAt": timestamp(token.created_at),
        "revokedAt": timestamp(token.revoked_at),
        "maxPriority": token.max_priority,
    }


def _token_row(token: "Token") -> tuple[object, ...]:
    namespaces = ",".join(token.namespaces) or "(all)"
    return (
        token.name,
        token.role,
        namespaces,
        timestamp(token.created_at),
        timestamp(token.revoked_at),
        token.max_priority,
    )


def revoke_token(context: typer.Context, name: TokenName) -> None:
    """Revoke a token."""
    from placement.service import tokens

    with open_store(start(context)) as store:
        tokens.revoke(store, name)
    show(f"token {name} revoked")
