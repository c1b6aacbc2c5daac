"""Reads JSON from one member, with whatever credentials its kubeconfig gives at that moment."""

import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlencode

import msgspec
import orjson

from placement.kube.credentials import PluginCache
from placement.kube.deadline import Deadline
from placement.kube.faults import CredentialsError, ReadError, expecting
from placement.kube.kubeconfig import Endpoint, read_context
from placement.kube.shapes import WHOLE, Shape
from placement.kube.transport import DroppedError, Reply, Transport
from placement.model.base import Document

JSON = "application/json"
METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
PAGE_SIZE = 500

_REFUSALS = {401: "the credentials were refused (401)", 403: "the credentials lack the right to read it (403)"}
_RETRY_SECONDS = (0.25, 1)
_BUSY = (429, 500, 502, 503, 504)

# Threads take turns at Python in any case. With one page worked on at a time, a probe waits for the interpreter behind
# one listing and not behind all of them.
_parsing = threading.Lock()


class _Page(msgspec.Struct):
    """Items are parsed one by one. A whole page of live objects would keep the garbage collector busy."""

    items: list[msgspec.Raw] | None  # Required: a reply without it must not be taken for an empty cluster.
    metadata: Document = {}


class Connection:
    """Thread-safe. Every failure is a ReadError."""

    def __init__(self, kubeconfig: str | Path, context: str) -> None:
        self.kubeconfig, self.context = str(kubeconfig), context
        self._plugin = PluginCache()
        self._opening = threading.Lock()
        self._open: tuple[tuple[Endpoint, bytes, bytes], Transport] | None = None

    def get(self, target: str, deadline: Deadline, *, accept: str = JSON, etag: str = "") -> Reply:
        """A reply with status 200, or 304 if `etag` still holds."""
        headers = [("Accept", accept), ("If-None-Match", etag)] if etag else [("Accept", accept)]
        try:
            with deadline.progress.waiting():
                reply = self._send(target, headers, deadline)
                if reply.status == 401 and self._plugin.forget():
                    reply = self._send(target, headers, deadline)
        except CredentialsError:
            raise
        except ReadError as error:
            raise type(error)(f"{_name(target)}: {error}") from None
        if reply.status in _REFUSALS:
            raise CredentialsError(f"{_name(target)}: {_REFUSALS[reply.status]}", reply.status)
        if reply.status != 200 and not (etag and reply.status == 304):
            raise ReadError(f"{_name(target)}: the server answered {reply.status}", reply.status)
        return reply

    def document(self, path: str, deadline: Deadline) -> Document:
        body = self.get(path, deadline).body
        with expecting(path):
            return {**orjson.loads(body)}

    def visit(
        self,
        path: str,
        deadline: Deadline,
        visitor: Callable[[Document], object],
        *,
        shape: Shape = WHOLE,
        accept: str = JSON,
        query: Mapping[str, str] | None = None,
    ) -> None:
        """Show the visitor each item of a list, page by page. After a failure it has seen only some of them."""
        parameters = {"limit": str(PAGE_SIZE), **(query or {})}
        while True:
            body = self._page(f"{path}?{urlencode(parameters)}", deadline, accept)
            with _parsing, expecting(path):
                page = msgspec.json.decode(body, type=_Page)
                for item in page.items or ():
                    visitor(shape.decode(item))
                parameters["continue"] = page.metadata.get("continue") or ""
            if not parameters["continue"]:
                return

    def close(self) -> None:
        self._plugin.wait_until_idle()
        with self._opening:
            if self._open:
                self._open[1].close()
            self._open = None

    def _page(self, target: str, deadline: Deadline, accept: str) -> bytes:
        # A busy server sheds single requests, and one of those must not void hundreds of pages.
        for pause in _RETRY_SECONDS:
            try:
                return self.get(target, deadline, accept=accept).body
            except ReadError as error:
                if error.status not in _BUSY:
                    raise
            with deadline.progress.waiting():
                deadline.progress.stop.wait(pause)
        return self.get(target, deadline, accept=accept).body

    def _send(self, target: str, headers: list[tuple[str, str]], deadline: Deadline) -> Reply:
        context = read_context(Path(self.kubeconfig), self.context)
        credentials = self._plugin.credentials(context.plugin, deadline) if context.plugin else context.credentials
        headers = [*headers, *context.impersonation]
        if credentials.authorization:
            headers.append(("Authorization", credentials.authorization))
        transport = self._transport((context.endpoint, credentials.certificate, credentials.key))
        try:
            return transport.get(target, headers, deadline)
        except DroppedError:
            return transport.get(target, headers, deadline)

    def _transport(self, identity: tuple[Endpoint, bytes, bytes]) -> Transport:
        with self._opening:
            if self._open is None or self._open[0] != identity:
                stale, self._open = self._open, (identity, Transport(*identity))
                if stale:
                    stale[1].close()
            return self._open[1]


def _name(target: str) -> str:
    return target.partition("?")[0]
