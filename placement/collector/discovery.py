"""Finds the kinds that a member serves: by aggregated discovery where it has that, else group by group."""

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

_Found = dict[str, APIEnablement | None]
"""By group version. None stands for one that did not answer."""


@dataclass(frozen=True, slots=True)
class Apis:
    """The group versions that answered and the names of those that did not, each in order."""

    served: tuple[APIEnablement, ...]
    failed: tuple[str, ...]


class Discovery:
    """Remembers ETags, so that a member whose APIs have not changed sends two empty replies."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._known: dict[str, tuple[str, _Found]] = {}

    def read(self, deadline: Deadline) -> Apis:
        """Raises ReadError unless both lists of groups could be read, and some group answered."""
        found = sorted((self._root("/api", deadline) | self._root("/apis", deadline)).items())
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
            kinds = ((each["resource"], (each.get("responseKind") or {}).get("kind")) for each in _resources(version))
            found[name] = None if version.get("freshness") == "Stale" else _enablement(name, kinds)
    return found


def _resources(version: Document) -> Iterable[Document]:
    return version.get("resources") or ()


def _enablement(group_version: str, resources: Iterable[tuple[str, str | None]]) -> APIEnablement:
    return _shared(group_version, tuple(sorted((name, kind) for name, kind in resources if kind)))


@lru_cache(maxsize=8192)
def _shared(group_version: str, resources: tuple[tuple[str, str], ...]) -> APIEnablement:
    """Most members serve the same groups."""
    listed = [{"name": name, "kind": kind} for name, kind in resources]
    return APIEnablement.model_validate({"groupVersion": group_version, "resources": listed})
