"""Finds the kinds that a member serves: by aggregated discovery where it has that, else group by group."""

import math
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from urllib.parse import quote

import orjson

from placement.kube.connection import JSON, Connection
from placement.kube.deadline import Deadline
from placement.kube.faults import ReadError, expecting
from placement.model.base import Document
from placement.model.cluster import APIEnablement

_AGGREGATED = "application/json;g=apidiscovery.k8s.io;v={};as=APIGroupDiscoveryList"
_ACCEPT = ",".join((_AGGREGATED.format("v2"), _AGGREGATED.format("v2beta1"), JSON))
_WALKERS = 8
_STEADY_SECONDS = 60

_Found = dict[str, APIEnablement | None]
"""By group version. None stands for one that did not answer."""


@dataclass(frozen=True, slots=True)
class Apis:
    """The group versions that answered and the names of those that did not, each in order."""

    served: tuple[APIEnablement, ...]
    failed: tuple[str, ...]


class Discovery:
    """Remembers ETags, so that a member whose APIs have not changed sends empty replies."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._known: dict[str, tuple[str, _Found]] = {}
        self.version = ""
        """The server's, as the probe last read it."""
        self._core: _Found = {}
        self._groups: _Found = {}
        self._core_read_at = -math.inf

    @property
    def is_steady(self) -> bool:
        """Whether what changes only with an upgrade was read a moment ago: the core API, and the server's version."""
        return time.monotonic() - self._core_read_at < _STEADY_SECONDS

    def read(self, deadline: Deadline, *, core_too: bool = True) -> Apis:
        """Raises ReadError unless both lists of groups could be read, and some group answered."""
        core_read_at, self._core_read_at = self._core_read_at, -math.inf
        if core_too:
            self._core, core_read_at = self._root("/api", deadline), time.monotonic()
        groups_before, self._groups = self._groups, self._root("/apis", deadline)
        got_not_modified = self._groups is groups_before
        if got_not_modified:
            self._core_read_at = core_read_at

        found = sorted((self._core | self._groups).items())
        served = tuple(enablement for _, enablement in found if enablement)
        if not served:
            raise ReadError("no API group answered")
        return Apis(served, tuple(name for name, enablement in found if not enablement))

    def _root(self, root: str, deadline: Deadline) -> _Found:
        etag, found = self._known.get(root, ("", {}))
        reply = self._connection.get(root, deadline, accept=_ACCEPT, etag=etag)
        if reply.status == 304:
            return found
        with expecting(root):
            document = orjson.loads(reply.body)
            if document.get("kind") == "APIGroupDiscoveryList":
                found = _aggregated(document)
                self._known[root] = reply.etag, found
                return found
            if root == "/api":
                names = [str(version) for version in document["versions"]]
            else:
                names = [str(each["groupVersion"]) for group in document["groups"] for each in group["versions"]]
        with ThreadPoolExecutor(_WALKERS) as pool:
            return dict(zip(names, pool.map(lambda name: self._group(root, name, deadline), names), strict=True))

    def _group(self, root: str, name: str, deadline: Deadline) -> APIEnablement | None:
        try:
            document = self._connection.document(f"{root}/{quote(name)}", deadline.share(0.5))
            with expecting(name):
                resources = document["resources"] or ()
                return _enablement(
                    name, ((each["name"], each["kind"]) for each in resources if "/" not in each["name"])
                )
        except ReadError:
            return None


def _aggregated(document: Document) -> _Found:
    found: _Found = {}
    for group in document["items"]:
        prefix = (group.get("metadata") or {}).get("name")
        for version in group.get("versions") or ():
            name = f"{prefix}/{version['version']}" if prefix else version["version"]
            did_not_answer = version.get("freshness") == "Stale"
            found[name] = None if did_not_answer else _enablement(name, _resources(version))
    return found


def _resources(version: Document) -> Iterable[tuple[str, str | None]]:
    """Each one's name and kind."""
    for resource in version.get("resources") or ():
        yield resource["resource"], (resource.get("responseKind") or {}).get("kind")


def _enablement(group_version: str, resources: Iterable[tuple[str, str | None]]) -> APIEnablement:
    return _shared(group_version, tuple(sorted((name, kind) for name, kind in resources if kind)))


@lru_cache(maxsize=8192)
def _shared(group_version: str, resources: tuple[tuple[str, str], ...]) -> APIEnablement:
    """Most members serve the same groups."""
    listed = [{"name": name, "kind": kind} for name, kind in resources]
    return APIEnablement.model_validate({"groupVersion": group_version, "resources": listed})
