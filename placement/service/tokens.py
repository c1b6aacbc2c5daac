"""Creates, checks and revokes API tokens, and writes a kubeconfig that carries one."""

import base64
import dataclasses
import hashlib
import re
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import cast, get_args
from urllib.parse import urlsplit

import yaml

from placement.model.base import MAX_INT32, check_dns_label, check_name
from placement.model.errors import AlreadyExistsError, InputError, NotFoundError
from placement.store import tokens
from placement.store.db.database import Store
from placement.store.tokens import Role, Token

__all__ = ["PREFIX", "Token", "authenticate", "create", "is_valid", "kubeconfig", "list_tokens", "revoke"]

PREFIX = "plc_"
"""Begins every secret, so that secret scanners and people can tell what it is."""

_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----")


def create(
    store: Store, name: str, role: str, namespaces: Iterable[str] | None = None, *, max_priority: int | None = None
) -> str:
    """Store a new token and return its secret, which cannot be shown again. A revoked token's name is free."""
    _checked("token name", check_name, name)
    scope = tuple(sorted({_checked("namespace", check_dns_label, each) for each in namespaces or ()}))
    if role not in get_args(Role):
        raise InputError(f"role: must be one of {', '.join(get_args(Role))}")
    if role == "admin" and scope:
        raise InputError("an admin token cannot be limited to namespaces; use the role writer")
    if max_priority is not None and not -MAX_INT32 - 1 <= max_priority <= MAX_INT32:
        raise InputError(f"max-priority: must be from {-MAX_INT32 - 1} to {MAX_INT32}, as a priority is")

    secret = PREFIX + secrets.token_urlsafe(32)
    with store.write() as tx:
        old = tokens.get(tx, name)
        if old and not old.revoked_at:
            raise AlreadyExistsError(f'token "{name}" already exists; revoke it first, or choose another name')
        tokens.put(tx, Token(name, cast(Role, role), scope, tx.now, _digest(secret), max_priority=max_priority))
    return secret


def list_tokens(store: Store) -> list[Token]:
    """Every token by name, revoked ones included."""
    with store.read() as tx:
        return tokens.load(tx)


def revoke(store: Store, name: str) -> None:
    """The token stays listed, with the time at which it was first revoked."""
    _checked("token name", check_name, name)
    with store.write() as tx:
        token = tokens.get(tx, name)
        if token is None:
            raise NotFoundError(f'token "{name}" not found')
        if not token.revoked_at:
            tokens.put(tx, dataclasses.replace(token, revoked_at=tx.now))


def authenticate(store: Store, secret: str) -> Token | None:
    """The token with this secret, unless it is unknown or revoked."""
    with store.read() as tx:
        token = tokens.with_digest(tx, _digest(secret))
    return token if token and not token.revoked_at else None


def is_valid(store: Store, token: Token) -> bool:
    """Whether a token that was authenticated earlier has not been revoked since."""
    with store.read() as tx:
        return token.digest in tokens.valid_digests(tx)


def kubeconfig(server_url: str, token: str, ca_file: Path | None = None) -> str:
    """A kubeconfig with one context. With no `ca_file`, clients trust the system's authorities."""
    if not _is_web_address(server_url):
        raise InputError("server: must be a URL such as https://placement.example.com:8443")
    cluster = {"server": server_url}
    if ca_file:
        cluster["certificate-authority-data"] = base64.b64encode(_certificates(ca_file)).decode()
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "placement", "cluster": cluster}],
        "users": [{"name": "placement", "user": {"token": token}}],
        "contexts": [{"name": "placement", "context": {"cluster": "placement", "user": "placement"}}],
        "current-context": "placement",
    }
    return yaml.safe_dump(document, sort_keys=False)


def _is_web_address(url: str) -> bool:
    try:
        address = urlsplit(url)
    except ValueError:
        return False
    return address.scheme in ("http", "https") and bool(address.hostname)


def _certificates(file: Path) -> bytes:
    """The certificates alone: a PEM file may hold the server's private key too."""
    try:
        found = _CERTIFICATE.findall(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if not found:
        raise InputError(f"{file}: holds no PEM certificate")
    return b"\n".join(found) + b"\n"


def _digest(secret: str) -> str:
    # A secret is 256 random bits, so a slow, salted hash would add nothing but latency.
    return hashlib.sha256(secret.encode()).hexdigest()


def _checked(what: str, check: Callable[[str], str], text: str) -> str:
    try:
        return check(text)
    except ValueError as error:
        raise InputError(f"{what}: {error}") from None
