"""The listening socket, TLS, and the HTTP server's life."""

import contextlib
import logging
import re
import socket
import ssl
from collections.abc import Iterator
from ipaddress import IPv6Address

import uvicorn

from placement.addresses import is_loopback
from placement.api import limits
from placement.api.app import create_app
from placement.api.injected import Services
from placement.api.site import Site
from placement.model.errors import InputError
from placement.service import tokens
from placement.settings import Settings
from placement.store.db.database import Store

logger = logging.getLogger(__name__)

_SHUTDOWN_SECONDS = 5
# Longer than the 90 s for which Go clients and most proxies keep an idle connection, so that they close it first.
_IDLE_SECONDS = 120


class Server:
    """Serves the API. It listens from the moment it is made, so a bad address or certificate fails at once."""

    def __init__(self, store: Store, settings: Settings, site: Site | None = None) -> None:
        """`site` is the web page, if it is to be served too."""
        host, port = _address(settings.listen)
        self._tokens_required = _tokens_required(store, settings, host)
        self._tls = _tls_context(settings)
        services = Services.on(store, settings)
        self._feed = services.feed
        config = uvicorn.Config(
            create_app(services, self._tokens_required, site),
            ws="none",
            lifespan="off",
            log_config=None,
            log_level="error",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
        )
        config.load()
        config.ssl = self._tls
        self._uvicorn = _Uvicorn(config)
        self._socket = _listen(host, port)
        self._exposed = not is_loopback(host)
        self.port: int = self._socket.getsockname()[1]
        scheme = "https" if self._tls else "http"
        self.url = f"{scheme}://{_written(host, self.port)}"

    def run(self) -> None:
        """Serve until `stop` is called."""
        logger.info("API listening", extra={"url": self.url, "tokens_required": self._tokens_required})
        if self._exposed and not self._tls:
            logger.warning("Tokens cross the network in clear text; set tls_cert_file, or end TLS at a proxy")
        with self._socket:
            self._uvicorn.run([self._socket])

    def stop(self) -> None:
        """From any thread: end the watches, let other requests finish, and make `run` return."""
        self._feed.close()
        self._uvicorn.should_exit = True


def _tokens_required(store: Store, settings: Settings, host: str) -> bool:
    """Raises InputError if they are and none exists, since no one could then call the API."""
    required = settings.require_tokens or not is_loopback(host)
    if required and all(token.revoked_at for token in tokens.list_tokens(store)):
        raise InputError(
            f"listen: {settings.listen} needs tokens and there is none; make one with `placement token create`"
        )
    return required


class _Uvicorn(uvicorn.Server):
    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The daemon owns the signals."""
        yield


def _address(listen: str) -> tuple[str, int]:
    """The host, without brackets, and the port. An empty host stands for every IPv4 address."""
    host, colon, port = listen.rpartition(":")
    is_port = re.fullmatch(r"[0-9]{1,5}", port) and int(port) <= 65535
    if not (colon and is_port):
        raise InputError(f"listen: {listen!r} is not HOST:PORT; write it like 127.0.0.1:8080 or [::]:8443")
    return host.removeprefix("[").removesuffix("]") or "0.0.0.0", int(port)


def _written(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = _bind(host, port)
    except (OSError, TypeError, ValueError) as error:  # The last two are for a host that cannot be encoded.
        cause = str(getattr(error, "strerror", error)).partition(" (")[0]
        address = _written(host, port)
        raise InputError(f"listen: cannot listen on {address}: {cause}; choose another with --listen") from None
    # Connections inherit these. Without the first, a small watch event can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    if hasattr(socket, "TCP_USER_TIMEOUT"):
        # On Linux, a peer that vanished or stopped reading gives up its connection and its place among the watchers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, limits.STALLED_SECONDS)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, limits.STALLED_SECONDS * 1000)
    return listener


def _bind(host: str, port: int) -> socket.socket:
    """`::` stands for every address of both families, or of IPv4 alone where the system has no IPv6."""
    if ":" not in host:
        return socket.create_server((host, port))
    is_every_address = IPv6Address(host).is_unspecified
    if is_every_address and not _has_ipv6():
        return socket.create_server(("0.0.0.0", port))
    both_families = is_every_address and socket.has_dualstack_ipv6()
    return socket.create_server((host, port), family=socket.AF_INET6, dualstack_ipv6=both_families)


def _has_ipv6() -> bool:
    try:
        socket.socket(socket.AF_INET6).close()
    except OSError:
        return False
    return True


def _tls_context(settings: Settings) -> ssl.SSLContext | None:
    """None for plain HTTP."""
    certificate, key = settings.tls_cert_file, settings.tls_key_file
    if certificate is None and key is None:
        return None
    if certificate is None or key is None:
        raise InputError("give both tls_cert_file and tls_key_file, or neither")
    for name, file in (("tls_cert_file", certificate), ("tls_key_file", key)):
        try:
            file.open("rb").close()
        except OSError as error:
            raise InputError(f"{name}: {file}: {error.strerror}") from None
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    try:
        # With no password given, OpenSSL would ask the terminal for that of an encrypted key.
        context.load_cert_chain(certificate, key, password=b"")
    except ssl.SSLError:
        raise InputError(f"{certificate} and {key} are not a PEM certificate and its unencrypted key") from None
    return context
