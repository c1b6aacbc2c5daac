"""Keeps a copy of Karmada's clusters, bindings, policies and quotas current, by list and watch."""

import math
import threading
import time
from collections.abc import Callable, Collection
from http import HTTPStatus
from typing import Generic, NamedTuple, TypeVar

import orjson

from placement.karmada.annotations import EXTENSIONS
from placement.kube.connection import Connection
from placement.kube.deadline import Progress
from placement.kube.faults import ReadError
from placement.kube.feeds import Feed
from placement.kube.lists import Kind
from placement.kube.shapes import Shape, metadata, shape
from placement.kube.source import Source, Timing
from placement.kube.streams import Streams
from placement.model import kinds
from placement.model.base import Document
from placement.model.meta import Key
from placement.settings import Settings

T = TypeVar("T")

_LEAST_PATIENCE_SECONDS = 3
_WATCH_TERM_SECONDS = 30
_LIST_INTERVAL_SECONDS = 5
"""While a kind cannot be watched, and the longest pause after a list has failed."""

_WORK_API = f"/apis/{kinds.RESOURCE_BINDING.api_version}"
_POLICY_API = "/apis/policy.karmada.io/v1alpha1"
CLUSTERS_PATH = f"/apis/{kinds.CLUSTER.api_version}/clusters"

_METADATA = metadata("uid", "generation", "creationTimestamp", "deletionTimestamp", "labels", "annotations")
OBJECT: Shape = shape("spec", "status", metadata=_METADATA)


class Copy(NamedTuple):
    """One object as Karmada showed it. It is kept as JSON, which takes a fraction of the memory of a document."""

    uid: str
    version: str
    encoded: bytes

    @classmethod
    def of(cls, document: Document) -> "Copy":
        meta = document["metadata"]
        return cls(str(meta.get("uid", "")), str(meta["resourceVersion"]), orjson.dumps(document))

    def document(self) -> Document:
        document: Document = orjson.loads(self.encoded)
        return document

    def is_older_than(self, other: "Copy") -> bool:
        """The reply to a write overtakes the watch, which then tells of states that have passed."""
        are_comparable = self.uid == other.uid and self.version.isdigit() and other.version.isdigit()
        return are_comparable and int(self.version) < int(other.version)


class Policy(NamedTuple):
    """All that matters here of a PropagationPolicy or a ClusterPropagationPolicy."""

    permanent_id: str
    extensions: str

    @classmethod
    def of(cls, document: Document) -> "Policy":
        meta = document["metadata"]
        labels, annotations = meta.get("labels") or {}, meta.get("annotations") or {}
        ids = (value for label, value in labels.items() if label.endswith("policy.karmada.io/permanent-id"))
        return cls(next(ids, ""), annotations.get(EXTENSIONS, ""))


def binding_path(key: Key) -> str:
    namespace = f"/namespaces/{key.namespace}" if key.namespace else ""
    return f"{_WORK_API}{namespace}/{kinds.of_binding(key).plural}/{key.name}"


class Catalogue(Generic[T]):
    """The objects of one kind, or of a namespaced kind and its cluster-scoped twin."""

    def __init__(self, source: Source, *of_kinds: Kind[T], excused: Collection[HTTPStatus] = ()) -> None:
        """A kind whose list fails with a status that is `excused` counts as listed."""
        self.items: dict[Key, T] = {}
        self.confirmed_at = -math.inf
        """`items` has every change from before this time, by `time.monotonic`."""
        self._feeds = [Feed(source, kind) for kind in of_kinds]
        self._keys: list[set[Key]] = [set() for _ in of_kinds]
        self._excused = excused
        self._asked_at = -math.inf
        self.has_been_read = False
        """A list has succeeded, so that an object which is not among `items` is not in Karmada."""
        for feed in self._feeds:
            feed.start()

    @property
    def is_listed(self) -> bool:
        return self.confirmed_at > -math.inf

    @property
    def has_news(self) -> bool:
        return any(feed.has_changes for feed in self._feeds)

    @property
    def is_forbidden(self) -> bool:
        faults = (feed.standing.fault for feed in self._feeds)
        return any(fault is not None and fault.status == HTTPStatus.FORBIDDEN for fault in faults)

    def refresh(self) -> set[Key]:
        """Take what has arrived, and return the keys of the objects that differ now."""
        # This is read first, because a feed delivers its changes before it says that it is current.
        confirmed_at = min(map(self._confirmed_at, self._feeds))
        changed = set[Key]().union(*map(self._take, self._feeds, self._keys))
        self.confirmed_at = confirmed_at
        return changed

    def failure(self) -> ReadError | None:
        now = time.monotonic()
        failures = (feed.failure(now) for feed in self._feeds if not self._is_not_served(feed))
        return next(filter(None, failures), None)

    def knows_all_before(self, moment: float) -> bool:
        """Whether an object's absence can be trusted. If not yet, the server is asked, which takes about a second."""
        if self.confirmed_at >= moment:
            return True
        is_being_asked = self.confirmed_at < self._asked_at
        if not is_being_asked:
            self._asked_at = time.monotonic()
            for feed in self._feeds:
                feed.start()
        return False

    def _take(self, feed: Feed[T], its_keys: set[Key]) -> set[Key]:
        changes = feed.take()
        if changes is None:
            return set()
        arrived = {Key(*name.rpartition("/")[::2]): item for name, item in changes.items.items()}
        if changes.whole:
            self.has_been_read = True
            arrived = dict.fromkeys(its_keys) | arrived
        changed = set()
        for key, item in arrived.items():
            known = self.items.get(key)
            if item == known or (not changes.whole and _is_outdated(item, known)):
                continue
            changed.add(key)
            if item is None:
                del self.items[key]
                its_keys.discard(key)
            else:
                self.items[key] = item
                its_keys.add(key)
        return changed

    def _confirmed_at(self, feed: Feed[T]) -> float:
        return time.monotonic() if self._is_not_served(feed) else feed.standing.confirmed_at

    def _is_not_served(self, feed: Feed[T]) -> bool:
        fault = feed.standing.fault
        return fault is not None and fault.status in self._excused


def _is_outdated(arrived: object, known: object) -> bool:
    return isinstance(arrived, Copy) and isinstance(known, Copy) and arrived.is_older_than(known)


class ControlPlane:
    """Watches from when it is made until `close`. Only one thread may use its catalogues."""

    def __init__(self, settings: Settings) -> None:
        self.connection = Connection(str(settings.karmada_kubeconfig), settings.karmada_context)
        self._streams = Streams()
        self._stop = threading.Event()
        patience = max(settings.probe_timeout_seconds, _LEAST_PATIENCE_SECONDS)
        timing = Timing(_WATCH_TERM_SECONDS, patience, _LIST_INTERVAL_SECONDS, settings.listing_timeout_seconds)
        source = Source(
            self._streams,
            self.connection,
            timing,
            self._in_a_thread,
            identify=lambda deadline: self.connection.get(_WORK_API, deadline),
        )
        self.clusters = Catalogue(source, Kind(CLUSTERS_PATH, Copy.of, OBJECT))
        self.bindings = Catalogue(
            source,
            Kind(f"{_WORK_API}/{kinds.RESOURCE_BINDING.plural}", Copy.of, OBJECT),
            Kind(f"{_WORK_API}/{kinds.CLUSTER_RESOURCE_BINDING.plural}", Copy.of, OBJECT),
        )
        only_metadata = shape(metadata=_METADATA)
        self.policies = Catalogue(
            source,
            Kind(f"{_POLICY_API}/propagationpolicies", Policy.of, only_metadata, metadata_only=True),
            Kind(f"{_POLICY_API}/clusterpropagationpolicies", Policy.of, only_metadata, metadata_only=True),
            excused=[HTTPStatus.NOT_FOUND],
        )
        self.quotas = Catalogue(
            source,
            Kind(f"{_POLICY_API}/{kinds.FEDERATED_QUOTA.plural}", Copy.of, shape("spec", metadata=_METADATA)),
            excused=[HTTPStatus.NOT_FOUND, HTTPStatus.FORBIDDEN],  # A role that lacks them must not stop all else.
        )
        self._catalogues = (self.clusters, self.bindings, self.policies, self.quotas)

    @property
    def is_listed(self) -> bool:
        return all(each.is_listed for each in self._catalogues)

    @property
    def has_news(self) -> bool:
        return any(each.has_news for each in self._catalogues)

    def failure(self) -> ReadError | None:
        """Why some of what is known may be stale."""
        return next(filter(None, (each.failure() for each in self._catalogues)), None)

    def learn(self, key: Key, copy: Copy) -> None:
        """Of a binding, from a reply. Only the watch can tell the order of a deletion and a new creation."""
        known = self.bindings.items.get(key)
        if known and known.uid == copy.uid and not copy.is_older_than(known):
            self.bindings.items[key] = copy

    def age_of(self, key: Key) -> tuple[int, str]:
        """Sorts bindings by when they were last written, which for new ones is the order of their creation."""
        copy = self.bindings.items.get(key)
        return (len(copy.version), copy.version) if copy else (0, "")

    def close(self) -> None:
        self._stop.set()
        self._streams.close()
        self.connection.close()

    def _in_a_thread(self, read: Callable[[Progress], None]) -> None:
        threading.Thread(target=read, args=(Progress(self._stop),), name="karmada", daemon=True).start()
