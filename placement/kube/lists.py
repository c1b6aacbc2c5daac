"""Lists every object of a kind, page by page, and keeps of each only what its reader asks for."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import urlencode

import msgspec

from placement.kube.connection import JSON, Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import HistoryGoneError, ReadError, expecting
from placement.kube.kubeconfig import Endpoint
from placement.kube.shapes import WHOLE, Shape
from placement.model.base import Document

T = TypeVar("T")

PAGE_SIZE = 500

_RETRY_SECONDS = (0.25, 1)
_BUSY = (500, 502, 503, 504)

# Threads take turns at Python in any case. With one page worked on at a time, a probe waits for the interpreter behind
# one list and not behind all of them.
_parsing = threading.Lock()


@dataclass(frozen=True, slots=True, eq=False)
class Kind(Generic[T]):
    """A kind of object, and how to read it. `keep` gives what is kept of one object, or None to leave it out."""

    path: str
    keep: Callable[[Document], T | None]
    shape: Shape = WHOLE
    field_selector: str = ""
    metadata_only: bool = False

    def target(self, parameters: dict[str, str]) -> str:
        if self.field_selector:
            parameters = {**parameters, "fieldSelector": self.field_selector}
        return f"{self.path}?{urlencode(parameters)}"

    def accept(self, metadata_form: str) -> str:
        """The Accept header. A list and a watch have different names for the form that has only metadata."""
        if self.metadata_only:
            return f"{JSON};as={metadata_form};g=meta.k8s.io;v=v1,{JSON}"
        return JSON


@dataclass(frozen=True, slots=True)
class ListPosition:
    """Where a list stood in the history of its server. A watch goes on from there."""

    endpoint: Endpoint
    version: str
    began: float
    """By `time.monotonic`."""


@dataclass(frozen=True, slots=True)
class Listed(Generic[T]):
    """What is kept of each object, by `key_of`."""

    items: dict[str, T]
    position: ListPosition


class _Page(msgspec.Struct):
    """Items are parsed one by one. A whole page of live objects would keep the garbage collector busy."""

    items: list[msgspec.Raw] | None  # Required: a reply without it must not be taken for an empty cluster.
    metadata: Document = {}


def key_of(document: Document) -> str:
    """`namespace/name`, or the name alone for a kind that has no namespaces."""
    metadata = document["metadata"]
    name: str = metadata["name"]
    namespace = metadata.get("namespace")
    if namespace:
        return f"{namespace}/{name}"
    return name


def list_kind(connection: Connection, kind: Kind[T], deadline: Deadline) -> Listed[T]:
    """Raises ReadError unless every object was read."""
    try:
        return _list(connection, kind, deadline)
    except HistoryGoneError:
        # The snapshot that the pages came from is gone. Going on from a newer one would mix two moments.
        return _list(connection, kind, deadline)


def _list(connection: Connection, kind: Kind[T], deadline: Deadline) -> Listed[T]:
    began = time.monotonic()
    items: dict[str, T] = {}
    parameters = {"limit": str(PAGE_SIZE)}
    while True:
        body = _get_page(connection, kind.target(parameters), kind.accept("PartialObjectMetadataList"), deadline)
        with _parsing, expecting(kind.path):
            page = msgspec.json.decode(body, type=_Page)
            items.update(_kept(kind, page))
        if not page.metadata.get("continue"):
            version = str(page.metadata.get("resourceVersion") or "")
            return Listed(items, ListPosition(connection.last_access.transport.endpoint, version, began))
        parameters["continue"] = page.metadata["continue"]


def _kept(kind: Kind[T], page: _Page) -> dict[str, T]:
    items = {}
    for raw in page.items or ():
        document = kind.shape.decode(raw)
        kept = kind.keep(document)
        if kept is not None:
            items[key_of(document)] = kept
    return items


def _get_page(connection: Connection, target: str, accept: str, deadline: Deadline) -> bytes:
    """A busy server fails single requests, and one of those must not void hundreds of pages."""
    for pause in _RETRY_SECONDS:
        try:
            return connection.get(target, deadline, accept=accept).body
        except ReadError as error:
            worth_a_retry = error.status in _BUSY and not error.retry_after
            with deadline.progress.waiting():
                if not (worth_a_retry and deadline.wait_out(pause)):
                    raise
    return connection.get(target, deadline, accept=accept).body
