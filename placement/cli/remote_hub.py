"""The hub of a command that was given `--server`. The server's token decides what it may do."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import PydanticSerializationError

from placement.api.kinds import all_namespaces_path, collection_path
from placement.api.limits import OPERATION_BODY_BYTES
from placement.caching import cached_property
from placement.cli.client import Client
from placement.cli.hub import POLL_SECONDS, Hub, Result
from placement.cli.output.progress import Progress
from placement.cli.waiting import Remarks
from placement.model.base import check_name
from placement.model.errors import InputError, NotFoundError, PlacementError, UnavailableError
from placement.model.kinds import StoredKind
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.selectors import parse_label_selector
from placement.operations.base import Operation
from placement.operations.reading import Greet, Greeting, ReadHealth
from placement.settings import Settings

_NO_SCHEDULER = "No scheduler is running. Nothing moves until a daemon has the role scheduler."


class RemoteHub(Hub):
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._client = Client(settings)
        self._outage: UnavailableError | None = None
        """Files that were read without the server's settings must not be sent to it after all."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._client.close()

    @cached_property
    def _greeting(self) -> Greeting:
        """It comes before any other request, so that a wrong address never passes for a missing object."""
        if self._outage:
            raise self._outage
        try:
            return self._post(Greet())
        except NotFoundError:
            raise PlacementError(f"{self._client.place} is no placement server, or one too old for --server") from None

    @property
    def namespaces(self) -> tuple[str, ...]:
        return self._greeting.namespaces

    def shared_settings(self, *, needed: bool = True) -> Settings:
        own = self._settings
        try:
            theirs = self._greeting
        except UnavailableError as error:
            if needed:
                raise
            self._outage = error
            return own
        shared = {
            "workload_kinds": theirs.workload_kinds | own.workload_kinds,
            "cluster_scoped_kinds": (*theirs.cluster_scoped_kinds, *own.cluster_scoped_kinds),
            "grace_period_seconds": theirs.grace_period_seconds,
        }
        return own.model_copy(update=shared)

    def ask(self, operation: Operation[Result], progress: Progress | None = None) -> Result:
        self.shared_settings()
        return self._post(operation)

    def get(self, kind: StoredKind, key: Key) -> Object:
        return _as_object(kind, self._get(f"{_path(kind, key.namespace)}/{key.name}", {}))

    def matching(self, kind: StoredKind, namespace: str | None, selector: str | None) -> list[Object]:
        parse_label_selector(selector or "")  # A fault in it is then worded as with no server.
        listed = self._get(_path(kind, namespace), {"labelSelector": selector} if selector else {})
        return [_as_object(kind, each) for each in listed["items"]]

    def keys(self, kind: StoredKind, namespace: str | None, name: str | None, limit: int) -> list[Key]:
        try:
            query: dict[str, str | int] = {"fieldSelector": f"metadata.name={check_name(name)}"} if name else {}
        except ValueError:
            return []
        query["limit"] = limit
        is_everywhere = kind.namespaced and namespace is None
        places = (self.namespaces or (None,)) if is_everywhere else (namespace,)
        paths = [_path(kind, place) for place in places if self.reaches(place or "")]
        found = [each["metadata"] for path in paths for each in self._get(path, query)["items"]]
        return [Key(each.get("namespace", ""), each["name"]) for each in found]

    @contextmanager
    def scheduling(self) -> Iterator[Callable[[], None]]:
        remarks = Remarks()

        def go_on() -> None:
            time.sleep(POLL_SECONDS)
            if not self.ask(ReadHealth()).scheduler_active:
                remarks.say({"scheduler": _NO_SCHEDULER})

        yield go_on

    def _get(self, path: str, query: Mapping[str, str | int]) -> Any:
        self.shared_settings()
        return self._client.get(path, query)

    def _post(self, operation: Operation[Result]) -> Result:
        try:
            body = operation.encode()
        except PydanticSerializationError:
            raise InputError("an argument holds bytes that are not UTF-8 text") from None
        if len(body) > OPERATION_BODY_BYTES:
            limit = OPERATION_BODY_BYTES // 2**20
            raise InputError(f"that is more than the {limit} MiB that a server takes at once; divide the files")
        path, may_write = f"/operations/{operation.wire_name()}", operation.least_role != "reader"
        try:
            return operation.decode_result(self._client.post(path, body, may_write=may_write))
        except ValidationError:
            raise PlacementError(f"cannot read the answer of {self._client.place}; is it a placement server?") from None


def _path(kind: StoredKind, namespace: str | None) -> str:
    return collection_path(kind).format(namespace=namespace) if namespace else all_namespaces_path(kind)


def _as_object(kind: StoredKind, document: Any) -> Object:
    """Fields that a later release has added are left out."""
    return kind.model.model_validate(document, extra="ignore")
