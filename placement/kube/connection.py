"""Talks to one API server, with whatever credentials its kubeconfig gives at that moment."""

import dataclasses
import threading
from http import HTTPStatus
from typing import Literal, NamedTuple

import orjson

from placement.kube.credentials import PluginCache
from placement.kube.deadline import Deadline
from placement.kube.faults import CredentialsError, DroppedError, ReadError, SilenceError, expecting, status_fault
from placement.kube.kubeconfig import Credentials, Endpoint, read_context
from placement.kube.throttling import UNSTATED_SECONDS
from placement.kube.transport import Reply, Request, Transport
from placement.model.base import Document

JSON = "application/json"
MERGE_PATCH = "application/merge-patch+json"

Headers = list[tuple[str, str]]


class Access(NamedTuple):
    """How a request reaches the server, and the headers that say who we are."""

    transport: Transport
    headers: Headers


class Connection:
    """Thread-safe. Every failure is a ReadError. With `proxy_path`, it is to the server behind that path."""

    def __init__(self, kubeconfig: str, context: str, proxy_path: str = "") -> None:
        self.kubeconfig = kubeconfig
        self.context = context
        self._proxy_path = proxy_path
        self._plugin = PluginCache()
        self._opening = threading.Lock()
        self._transport: Transport | None = None
        self._is_closed = False
        self._last_access: Access | None = None

    @property
    def last_access(self) -> Access:
        """What the latest request used. A watch borrows it, because its loop can wait for no file and no plugin."""
        assert self._last_access, "a watch follows a list"
        return self._last_access

    def get(self, target: str, deadline: Deadline, *, accept: str = JSON, etag: str = "") -> Reply:
        """A reply with status 200, or 304 if `etag` still holds. Throttling is waited out within the deadline."""
        path = target.partition("?")[0]
        headers = [("Accept", accept)]
        if etag:
            headers.append(("If-None-Match", etag))
        try:
            with deadline.progress.waiting():
                reply = self._send_patiently(Request("GET", target, headers), deadline)
        except CredentialsError:
            raise  # It is about the kubeconfig, whatever was asked for.
        except ReadError as error:
            raise error.about(path) from None

        unchanged = bool(etag) and reply.status == HTTPStatus.NOT_MODIFIED
        if reply.status == HTTPStatus.OK or unchanged:
            return reply
        raise status_fault(reply.status, reply.retry_after or 0).about(path)

    def document(self, path: str, deadline: Deadline) -> Document:
        body = self.get(path, deadline).body
        with expecting(path):
            return {**orjson.loads(body)}  # Unpacking refuses JSON that is no object.

    def write(self, method: Literal["PATCH", "POST"], target: str, body: Document, deadline: Deadline) -> Reply:
        """The reply, whatever its status. The request may be sent twice, so a second must fail if the first did not."""
        content_type = MERGE_PATCH if method == "PATCH" else JSON
        headers = [("Accept", JSON), ("Content-Type", content_type)]
        return self._send_patiently(Request(method, target, headers, body), deadline)

    def close(self) -> None:
        """Waits for no server. A read that is under way fails at its next request."""
        self._plugin.close()
        with self._opening:
            self._is_closed = True
            if self._transport:
                self._transport.close()
            self._transport = None

    def _send_patiently(self, request: Request, deadline: Deadline) -> Reply:
        """Ask again for as long as the server says to, and there is time. Returns its last answer."""
        reply = self._send_authorized(request, deadline)
        while True:
            pause = _pause_asked_for(reply)
            if pause is None or not deadline.wait_out(pause):
                return reply
            try:
                reply = self._send_authorized(request, deadline)
            except SilenceError:
                return reply  # The pauses used up the time. That must not read as a server which does not answer.

    def _send_authorized(self, request: Request, deadline: Deadline) -> Reply:
        reply = self._send(request, deadline)
        if reply.status == HTTPStatus.UNAUTHORIZED and self._plugin.forget():
            return self._send(request, deadline)
        return reply

    def _send(self, request: Request, deadline: Deadline) -> Reply:
        access = self._last_access = self._access(deadline)
        request = request._replace(headers=[*request.headers, *access.headers])
        try:
            return access.transport.send(request, deadline)
        except DroppedError:
            return access.transport.send(request, deadline)

    def _access(self, deadline: Deadline) -> Access:
        context = read_context(self.kubeconfig, self.context)
        credentials = context.credentials
        if context.plugin:
            credentials = self._plugin.credentials(context.plugin, deadline)
        headers = list(context.impersonation)
        if credentials.authorization:
            headers.append(("Authorization", credentials.authorization))
        endpoint = context.endpoint
        if self._proxy_path:
            endpoint = dataclasses.replace(endpoint, url=endpoint.url + self._proxy_path)
        return Access(self._transport_for(endpoint, credentials), headers)

    def _transport_for(self, endpoint: Endpoint, credentials: Credentials) -> Transport:
        """The open connections are kept until the server or the client certificate changes."""
        with self._opening:
            if self._is_closed:
                raise ReadError("the read was called off")
            old = self._transport
            if old and old.serves(endpoint, credentials.certificate, credentials.key):
                return old
            self._transport = Transport(endpoint, credentials.certificate, credentials.key)
            if old:
                old.close()
            return self._transport


def _pause_asked_for(reply: Reply) -> float | None:
    """As for kubectl: a 429 is always worth another try, and a server error if it says when."""
    if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
        return reply.retry_after or UNSTATED_SECONDS
    if reply.status >= HTTPStatus.INTERNAL_SERVER_ERROR:
        return reply.retry_after
    return None
