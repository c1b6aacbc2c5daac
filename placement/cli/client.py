"""HTTP to the server of `--server`. Its refusals become the errors that the command would raise by itself."""

import ssl
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import httpx
import orjson

from placement.addresses import is_loopback
from placement.cli.output import note, warn
from placement.model.errors import ForbiddenError, InputError, NotFoundError, PlacementError, Problem, UnavailableError
from placement.settings import Settings

_CONNECT_SECONDS = 10
_SILENT_SECONDS = 3600
"""A heavy request may wait for others' before its own time begins."""
_BUSY_SECONDS = 600
_SECONDS_BETWEEN_TRIES = 2


class Client:
    """It follows no redirect, so the token goes only to the address that was given."""

    def __init__(self, settings: Settings) -> None:
        url, token = _checked_url(settings.server), settings.token.get_secret_value().strip()
        if not (token.isascii() and token.isprintable()):
            raise InputError("token: holds a character that no token has; give only what `token create` printed")
        is_local = is_loopback(url.host)
        if token and url.scheme == "http" and not is_local:
            warn([f"the token crosses the network in clear text to {url.host}; use an https --server"])
        self.place = str(url).rstrip("/")
        self._has_token = bool(token)
        self._http = httpx.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token}"} if token else {},
            verify=_trusting(settings, url),
            timeout=httpx.Timeout(_SILENT_SECONDS, connect=_CONNECT_SECONDS),
            trust_env=not is_local,  # As kubectl does, it uses no proxy for this machine.
        )

    def close(self) -> None:
        self._http.close()

    def get(self, path: str, query: Mapping[str, str | int]) -> Any:
        return self._json(self._send(self._http.build_request("GET", path, params=query), may_write=False))

    def post(self, path: str, body: bytes, *, may_write: bool) -> Any:
        request = self._http.build_request("POST", path, content=body, headers={"Content-Type": "application/json"})
        return self._json(self._send(request, may_write=may_write))

    def _send(self, request: httpx.Request, *, may_write: bool) -> httpx.Response:
        """Only a 429 is tried again, since that says that nothing was done."""
        give_up_at, has_waited = time.monotonic() + _BUSY_SECONDS, False
        while True:
            try:
                response = self._http.send(request)
            except httpx.HTTPError as error:
                raise self._unreachable(error, may_write) from None
            if response.status_code != httpx.codes.TOO_MANY_REQUESTS or time.monotonic() > give_up_at:
                return response
            if not has_waited:
                note("The server is busy with this token's other requests. Waiting.")
            has_waited = True
            time.sleep(_SECONDS_BETWEEN_TRIES)

    def _unreachable(self, error: httpx.HTTPError, may_write: bool) -> UnavailableError:
        cause = str(error) or type(error).__name__
        if "CERTIFICATE_VERIFY_FAILED" in cause:
            cause += "; name the authority that signed its certificate with --certificate-authority"
        if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout | httpx.ProxyError):
            return UnavailableError(f"cannot reach the server {self.place}: {cause}")
        doubt = "; it may have made the change all the same" if may_write else ""
        return UnavailableError(f"the server {self.place} did not answer: {cause}{doubt}")

    def _json(self, response: httpx.Response) -> Any:
        document = None
        with suppress(orjson.JSONDecodeError):
            document = orjson.loads(response.content)
            if response.is_success:
                return document
        if not (isinstance(document, dict) and document.get("kind") == "Status"):
            raise PlacementError(f"{self.place} answered {response.status_code}, and not as a placement server does")
        raise self._refusal(response.status_code, str(document.get("message")), document.get("details") or {})

    def _refusal(self, code: int, message: str, details: Mapping[str, Any]) -> PlacementError:
        if code in (httpx.codes.BAD_REQUEST, httpx.codes.REQUEST_ENTITY_TOO_LARGE):
            return InputError(Problem(str(each)) for each in details.get("problems", [message]))
        if code == httpx.codes.NOT_FOUND:
            return NotFoundError(message)
        if code == httpx.codes.UNAUTHORIZED and not self._has_token:
            return PlacementError(f"{self.place} needs a token; give it in PLACEMENT_TOKEN, or with --token")
        return ForbiddenError(message) if code == httpx.codes.FORBIDDEN else PlacementError(message)


def _checked_url(text: str) -> httpx.URL:
    """The errors quote none of it, since it may hold a password."""
    try:
        url = httpx.URL(text.strip())
    except (httpx.InvalidURL, UnicodeError):
        url = httpx.URL()
    if url.scheme not in ("http", "https") or not url.host or url.query or url.fragment:
        raise InputError("server: must be a URL such as https://placement.example.com:8443")
    if url.userinfo:
        raise InputError("server: must hold no user name or password; give the token in PLACEMENT_TOKEN")
    return url


def _trusting(settings: Settings, url: httpx.URL) -> ssl.SSLContext:
    """The given authority alone, or else those of the system."""
    if url.scheme == "http":
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # It is never used, and loading authorities is slow.
    try:
        return ssl.create_default_context(cafile=settings.certificate_authority)
    except ssl.SSLError:
        raise InputError(f"certificate_authority: {settings.certificate_authority} holds no PEM certificate") from None
    except OSError as error:
        raise InputError(f"certificate_authority: {settings.certificate_authority}: {error.strerror}") from None
