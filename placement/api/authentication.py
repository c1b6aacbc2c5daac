"""Finds out who sent a request: the bearer of a token, or a local user of a server that needs none."""

import base64
from urllib.parse import urlsplit

from fastapi import Request
from starlette.concurrency import run_in_threadpool

from placement.addresses import is_loopback
from placement.api.status import ApiError
from placement.service import tokens
from placement.service.access import Caller
from placement.store.db.database import Store

_CHALLENGE = {"WWW-Authenticate": 'Bearer realm="placement"'}


async def identify(request: Request, store: Store, *, tokens_required: bool, wrong_token_code: int) -> Caller:
    """The caller of a request. A missing token is refused with 401, and a wrong one with `wrong_token_code`."""
    secret = _presented_secret(request)
    if not tokens_required:
        _require_local(request)
        # Argo CD, and kubectl over TLS, insist on sending something. A real token keeps its limits even here.
        if not secret.startswith(tokens.PREFIX):
            return Caller()
    if not secret:
        raise ApiError(401, "a token is required (kubectl sends one only over https)", headers=_CHALLENGE)
    token = await run_in_threadpool(tokens.authenticate, store, secret)
    if token is None:
        raise ApiError(wrong_token_code, "the token is unknown or revoked", headers=_CHALLENGE)
    return Caller(token)


def _presented_secret(request: Request) -> str:
    """The secret in the Authorization header, or an empty string if there is none that may be used."""
    scheme, _, credentials = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return credentials.strip()
    # A browser attaches a password to whatever another site makes it send, so a password can only read.
    if scheme.lower() == "basic" and request.method == "GET":
        return _basic_password(credentials)
    return ""


def _basic_password(credentials: str) -> str:
    try:
        _user, _, password = base64.b64decode(credentials).decode().partition(":")
    except ValueError:
        return ""
    return password.strip()


def _require_local(request: Request) -> None:
    """Keep other sites' pages out of a local server, which has no token to check.

    A site can point a name of its own at 127.0.0.1, which the Host header gives away. Or it can have the browser call
    that address outright, which the Origin header does.
    """
    host = request.headers.get("host", "")
    if not _names_loopback(host):
        raise ApiError(403, "the Host header must name a loopback address; to be reached by name, set require_tokens")
    origin = request.headers.get("origin")
    own_origin = f"{request.scope['scheme']}://{host}"
    if origin is not None and origin != own_origin:
        raise ApiError(403, "requests from another origin are refused")


def _names_loopback(host_header: str) -> bool:
    if "@" in host_header:  # The parser would take what comes before it for a user's name, and drop it.
        return False
    try:
        hostname = urlsplit(f"//{host_header}").hostname
    except ValueError:
        return False
    return is_loopback(hostname or "")
