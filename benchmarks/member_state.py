"""What a made-up member holds: its lists, the events since then, and the sums that a collector should arrive at."""

import asyncio
import gzip
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

import orjson

from benchmarks import member_objects as objects
from benchmarks.member_objects import Document

PODS = "/api/v1/pods"
QUOTAS = "/api/v1/resourcequotas"
LISTED_VERSION = 1

_PAGE_SIZE = 500
_GZIP_ABOVE = 128 * 1024
_PODS_A_CLAIM = 300
_NAMESPACES_A_QUOTA = 10
_REPLACEABLE = 2000


class Body(NamedTuple):
    """A reply, compressed beforehand if an API server would compress it."""

    content: bytes
    size: int

    @classmethod
    def of(cls, document: Document) -> "Body":
        text = orjson.dumps(document)
        return cls(gzip.compress(text, compresslevel=1) if len(text) > _GZIP_ABOVE else text, len(text))

    @property
    def is_compressed(self) -> bool:
        return self.size > _GZIP_ABOVE


class MemberState:
    """Its lists always show the first version. The events say what has happened since."""

    def __init__(self, nodes: int, pods: int) -> None:
        self._rng = rng = random.Random(1)
        self._nodes = nodes
        self._pods_on: Counter[str] = Counter()
        self._pods_in: Counter[str] = Counter()
        self._ready = 0
        self._idle: list[Document] = []
        """Some of the pods, which the churn may replace."""
        self._replacements: list[Iterator[None]] = []
        self.version = LISTED_VERSION
        self.events: dict[str, list[tuple[int, bytes]]] = defaultdict(list)
        self.news: dict[str, asyncio.Event] = defaultdict(asyncio.Event)
        """Set at the next event of each kind."""

        workloads = pods // objects.PODS_A_WORKLOAD
        self._limited = {f"team-{index}" for index in range(0, objects.NAMESPACES, _NAMESPACES_A_QUOTA)}
        self.pages = {
            "/api/v1/nodes": _pages(objects.nodes(rng, nodes)),
            PODS: _pages(self._counted(objects.pods(rng, workloads, nodes), max(pods // _REPLACEABLE, 1))),
            "/apis/apps/v1/replicasets": _pages(objects.controllers(rng, workloads, ("5d8f7", "6c9b4", "7f4d5"))),
            "/apis/apps/v1/deployments": _pages(objects.controllers(rng, workloads)),
            "/apis/batch/v1/jobs": _pages(objects.jobs(rng)),
            QUOTAS: _pages(objects.quota(rng, name, self._pods_in[name]) for name in sorted(self._limited)),
            "/api/v1/persistentvolumeclaims": _pages(objects.claims(rng, pods // _PODS_A_CLAIM)),
            "/api/v1/persistentvolumes": _pages(objects.volumes(rng, pods // _PODS_A_CLAIM)),
        }
        self.no_pages = _pages([])

    def sums(self) -> Document:
        return {"pods_on": +self._pods_on, "ready": self._ready, "changes": len(self.events[PODS])}

    def change_a_pod(self, under_way: int) -> None:
        """Take the next step of one of so many replacements, which go on side by side."""
        if len(self._replacements) < under_way:
            self._replacements.insert(0, self._replace_pods())
        replacement = self._replacements.pop(0)
        next(replacement)
        self._replacements.append(replacement)

    def _replace_pods(self) -> Iterator[None]:
        """As in a rollout: a pod terminates and goes, and another is made, is bound and turns Ready."""
        while True:
            old = self._idle.pop(self._rng.randrange(len(self._idle)))
            leaving = old | {"metadata": old["metadata"] | {"deletionTimestamp": "2025-06-01T12:00:00Z"}}
            name = f"{old['metadata']['name'].partition('.')[0]}.{self.version}"
            node = f"node-{self._rng.randrange(self._nodes):05}"
            ready = old | {"metadata": old["metadata"] | {"name": name}, "spec": old["spec"] | {"nodeName": node}}
            bound = ready | {"status": {"phase": "Pending"}}
            unbound = bound | {"spec": {key: value for key, value in old["spec"].items() if key != "nodeName"}}
            for before, after in ((old, leaving), (leaving, None), (None, unbound), (unbound, bound), (bound, ready)):
                self._change(before, after)
                yield
            self._idle.append(ready)

    def _change(self, old: Document | None, new: Document | None) -> None:
        for pod, sign in ((old, -1), (new, 1)):
            if pod:
                self._count(pod, sign)
        if old and new:
            self._publish(PODS, "MODIFIED", new)
            return
        pod = new or old or {}
        namespace = pod["metadata"]["namespace"]
        if namespace in self._limited:
            self._publish(QUOTAS, "MODIFIED", objects.quota(self._rng, namespace, self._pods_in[namespace]))
        self._publish(PODS, "ADDED" if new else "DELETED", pod)

    def _publish(self, path: str, kind: str, document: Document) -> None:
        self.version += 1
        stamped = document | {"metadata": document["metadata"] | {"resourceVersion": str(self.version)}}
        self.events[path].append((self.version, orjson.dumps({"type": kind, "object": stamped}) + b"\n"))
        self.news[path].set()
        del self.news[path]

    def _counted(self, pods: Iterable[Document], keep_every: int) -> Iterator[Document]:
        for index, pod in enumerate(pods):
            self._count(pod, 1)
            if index % keep_every == 0 and pod["metadata"]["ownerReferences"][0]["kind"] == "ReplicaSet":
                self._idle.append(pod)
            yield pod

    def _count(self, pod: Document, sign: int) -> None:
        self._pods_in[pod["metadata"]["namespace"]] += sign
        if "nodeName" in pod["spec"]:
            self._pods_on[pod["spec"]["nodeName"]] += sign
        if pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]:
            self._ready += sign


def _pages(items: Iterable[Document]) -> list[Body]:
    pages: list[Body] = []
    remaining = iter(items)
    while True:
        page = list(islice(remaining, _PAGE_SIZE))
        token = str(len(pages) + 1) if len(page) == _PAGE_SIZE else ""
        pages.append(Body.of({"metadata": {"resourceVersion": str(LISTED_VERSION), "continue": token}, "items": page}))
        if not token:
            return pages
