"""Raw GET requests through the Kubernetes client, with no retries, no redirects and a true time limit."""

import http.client
import io
import socket
import ssl
import tempfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration

from placement.kube.deadline import Deadline
from placement.kube.faults import CredentialsError, ReadError, UnreachableError
from placement.kube.kubeconfig import Endpoint

_MAX_REPLY_BYTES = 256 * 2**20
_CONNECTIONS = 10


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole response, decompressed."""

    status: int
    body: bytes
    etag: str


class DroppedError(UnreachableError):
    """The connection ended early, as one that was kept alive may at any time."""


class Transport:
    """The connections to one API server under one client certificate. Thread-safe."""

    def __init__(self, endpoint: Endpoint, certificate: bytes, key: bytes) -> None:
        self._url = endpoint.url
        try:
            self._client = ApiClient(_configuration(endpoint))
            pools = self._client.rest_client.pool_manager
            if endpoint.url.startswith("https:"):
                pools.connection_pool_kw["ssl_context"] = _tls(endpoint, certificate, key)
            pools.pool_classes_by_scheme = {scheme: _timed(cls) for scheme, cls in pools.pool_classes_by_scheme.items()}
        except ImportError:
            raise CredentialsError("a SOCKS proxy needs the package PySocks; install it") from None
        except (urllib3.exceptions.HTTPError, ValueError):
            raise CredentialsError("the URL of the server or of its proxy is malformed") from None

    def get(self, target: str, headers: Iterable[tuple[str, str]], deadline: Deadline) -> Reply:
        sent = urllib3.HTTPHeaderDict([("User-Agent", "placement-collector"), ("Accept-Encoding", "gzip"), *headers])
        try:
            call = self._client.call_api("GET", self._url + target, sent, _request_timeout=deadline.remaining())
            with call.response as response:
                return Reply(response.status, _body(response), response.headers.get("ETag", ""))
        except (ApiException, urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, ValueError) as error:
            raise _fault(error) from None

    def close(self) -> None:
        self._client.rest_client.close()


@cache
def _timed(pool: type[urllib3.HTTPConnectionPool]) -> type:
    connection = type("TimedConnection", (pool.ConnectionCls,), {"response_class": _TimedResponse})
    return type("TimedPool", (pool,), {"ConnectionCls": connection})


class _TimedResponse(http.client.HTTPResponse):
    """Makes the socket's timeout a limit on the whole response. As it comes, each byte that drips in restarts it."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), sock))


class _TimedReader(io.RawIOBase):
    def __init__(self, stream: io.RawIOBase, sock: socket.socket) -> None:
        self._stream, self._socket = stream, sock
        self._deadline = Deadline(sock.gettimeout() or 0)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int | None:
        self._socket.settimeout(self._deadline.remaining())
        return self._stream.readinto(buffer)

    def close(self) -> None:
        self._stream.close()
        super().close()


def _body(response: urllib3.HTTPResponse) -> bytes:
    chunks, size = [], 0
    for chunk in response.stream(2**20, decode_content=True):
        chunks.append(chunk)
        if (size := size + len(chunk)) > _MAX_REPLY_BYTES:
            raise ReadError("the reply is larger than 256 MiB")
    return b"".join(chunks)


def _configuration(endpoint: Endpoint) -> Configuration:
    configuration = Configuration(
        host=endpoint.url,
        retries=False,
        verify_ssl=not endpoint.insecure,
        tls_server_name=endpoint.server_name or None,
        connection_pool_maxsize=_CONNECTIONS,
        # Given None, the client would read the environment. The endpoint already says what kubectl would make of that.
        proxy=endpoint.proxy,
        no_proxy="",
    )
    proxy = urlsplit(configuration.proxy or "")
    if proxy.username and proxy.scheme.startswith("http"):
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
    return configuration


def _tls(endpoint: Endpoint, certificate: bytes, key: bytes) -> ssl.SSLContext:
    # Not the default context: from Python 3.13 its strict checks refuse the authorities of many older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    try:
        if endpoint.insecure:
            context.check_hostname = False
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)  # `join` has said so, once.
        elif endpoint.authority:
            context.load_verify_locations(cadata=endpoint.authority.decode("ascii", "ignore"))
        else:
            context.load_default_certs()
    except (ssl.SSLError, ValueError):
        raise CredentialsError("the kubeconfig's certificate authority is not a PEM certificate") from None
    if certificate:
        _load_identity(context, certificate + b"\n" + key)
    return context


def _load_identity(context: ssl.SSLContext, pem: bytes) -> None:
    """OpenSSL takes a key only from a file. This one exists for just as long as that takes."""
    try:
        with tempfile.TemporaryDirectory(prefix="placement-") as folder:
            path = Path(folder, "identity.pem")
            path.write_bytes(pem)
            context.load_cert_chain(path, password=lambda: b"")  # With no callback it would prompt.
    except ssl.SSLError:
        raise CredentialsError("the client certificate and key are not a matching, unencrypted PEM pair") from None
    except OSError as error:
        raise CredentialsError(f"a client certificate needs a writable temporary folder: {error.strerror}") from None


def _fault(error: BaseException) -> ReadError:
    for cause in _causes(error):
        match cause:
            case ssl.SSLCertVerificationError():
                return CredentialsError("the server's certificate is not one that the kubeconfig trusts")
            case ssl.SSLError() if any(word in str(cause.reason) for word in ("CERTIFICATE", "UNKNOWN_CA")):
                return CredentialsError("the server refused the client certificate")
            case socket.gaierror():
                return UnreachableError("the server's name does not resolve")
            case ConnectionRefusedError():
                return UnreachableError("the connection was refused")
            case TimeoutError() | urllib3.exceptions.ReadTimeoutError():
                return UnreachableError("no answer in time")
            case ConnectionError() | ssl.SSLEOFError() | http.client.IncompleteRead():
                return DroppedError("the connection was closed before the reply was whole")
    if isinstance(error, urllib3.exceptions.ProxyError):
        return UnreachableError("the proxy did not connect to the server")
    return UnreachableError("the TLS handshake failed" if isinstance(error, ApiException) else "the request failed")


def _causes(error: BaseException) -> Iterator[BaseException]:
    """urllib3 passes the error that it wraps as an argument, and the client only raises from within `except`."""
    cause: BaseException | None = error
    while cause is not None:
        yield cause
        wrapped = (each for each in cause.args if isinstance(each, BaseException))
        cause = next(wrapped, None) or cause.__cause__ or cause.__context__
