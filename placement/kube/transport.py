"""Raw requests through the Kubernetes client, with no retries, no redirects and a true time limit."""

import http.client
import io
import socket
import ssl
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple
from urllib.parse import unquote, urlsplit

import urllib3
from kubernetes.client import ApiClient, ApiException, Configuration

from placement.kube.causes import network_fault
from placement.kube.deadline import Deadline
from placement.kube.faults import CredentialsError, ReadError, UnreachableError
from placement.kube.kubeconfig import Endpoint
from placement.kube.throttling import retry_after
from placement.kube.tls import tls_context
from placement.model.base import Document

USER_AGENT = "placement-collector"

_MAX_REPLY_BYTES = 256 * 2**20
_CONNECTIONS = 10


class Request(NamedTuple):
    """`target` is the path with its query."""

    method: str
    target: str
    headers: Sequence[tuple[str, str]]
    body: Document | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole response, decompressed. `retry_after` is None unless the server said when to ask again."""

    status: int
    body: bytes
    etag: str
    retry_after: float | None


class Transport:
    """The connections to one API server under one client certificate. Thread-safe."""

    def __init__(self, endpoint: Endpoint, certificate: bytes, key: bytes) -> None:
        self.endpoint = endpoint
        self.tls: ssl.SSLContext | None = None
        self._identity = certificate, key
        try:
            self._client = ApiClient(_configuration(endpoint))
            pools = self._client.rest_client.pool_manager
            if endpoint.url.startswith("https:"):
                self.tls = pools.connection_pool_kw["ssl_context"] = tls_context(endpoint, certificate, key)
            pools.pool_classes_by_scheme = {scheme: _timed(cls) for scheme, cls in pools.pool_classes_by_scheme.items()}
        except ImportError:
            raise CredentialsError("a SOCKS proxy needs the package PySocks; install it") from None
        except (urllib3.exceptions.HTTPError, ValueError):
            raise CredentialsError("the URL of the server or of its proxy is malformed") from None

    def serves(self, endpoint: Endpoint, certificate: bytes, key: bytes) -> bool:
        return endpoint == self.endpoint and (certificate, key) == self._identity

    def send(self, request: Request, deadline: Deadline) -> Reply:
        method, target, headers, body = request
        url = self.endpoint.url + target
        sent = urllib3.HTTPHeaderDict([("User-Agent", USER_AGENT), ("Accept-Encoding", "gzip"), *headers])
        try:
            call = self._client.call_api(method, url, sent, body, _request_timeout=deadline.remaining())
            with call.response as response:
                etag = response.headers.get("ETag", "")
                return Reply(response.status, _body(response), etag, retry_after(response.headers))
        except urllib3.exceptions.ProxyError as error:
            raise network_fault(error, UnreachableError("the proxy did not connect to the server")) from None
        except ApiException as error:
            raise network_fault(error, UnreachableError("the TLS handshake failed")) from None
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError, ValueError) as error:
            raise network_fault(error, UnreachableError("the request failed")) from None

    def close(self) -> None:
        self._client.rest_client.close()


@cache
def _timed(pool: type[urllib3.HTTPConnectionPool]) -> type:
    """A kind of pool like this one, whose connections give a _TimedResponse."""
    connection = type("TimedConnection", (pool.ConnectionCls,), {"response_class": _TimedResponse})
    return type("TimedPool", (pool,), {"ConnectionCls": connection})


class _TimedResponse(http.client.HTTPResponse):
    """Makes the socket's timeout a limit on the whole response. As it comes, each byte that drips in restarts it."""

    def __init__(self, sock: socket.socket, *args: Any, **kwargs: Any) -> None:
        super().__init__(sock, *args, **kwargs)
        self.fp = io.BufferedReader(_TimedReader(self.fp.detach(), sock))


class _TimedReader(io.RawIOBase):
    def __init__(self, stream: io.RawIOBase, sock: socket.socket) -> None:
        self._stream = stream
        self._socket = sock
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
    chunks = []
    size = 0
    for chunk in response.stream(2**20, decode_content=True):
        chunks.append(chunk)
        size += len(chunk)
        if size > _MAX_REPLY_BYTES:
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
    proxy = urlsplit(endpoint.proxy)
    if proxy.username and proxy.scheme.startswith("http"):
        login = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
        configuration.proxy_headers = urllib3.make_headers(proxy_basic_auth=login)
    return configuration
