"""The routes through which Kubernetes clients learn what is served.

Some clients end these paths with a slash and some do not, so each is registered both ways.
"""

import platform
import sys
from importlib.metadata import version

from fastapi import APIRouter, Response

from placement.api.kinds import API_VERSIONS, kinds_in
from placement.api.replies import reply
from placement.api.status import ApiError
from placement.model.base import Document
from placement.model.kinds import BINDING_KINDS, StoredKind

VERSION = version("placement-engine")

router = APIRouter(tags=["Discovery"])


@router.get("/version/", include_in_schema=False)
@router.get("/version")
async def server_version() -> Response:
    """The Kubernetes release whose conventions are followed, with this program's version after the plus."""
    return reply(
        {
            "major": "1",
            "minor": "34",
            "gitVersion": f"v1.34.0+placement-{VERSION.replace('+', '.')}",
            "gitCommit": "",
            "gitTreeState": "",
            "buildDate": "",
            "goVersion": "",
            "compiler": platform.python_implementation(),
            "platform": f"{sys.platform}/{platform.machine()}",
        }
    )


@router.get("/api/", include_in_schema=False)
@router.get("/api")
async def core_versions() -> Response:
    """The versions of the core group."""
    return reply({"kind": "APIVersions", "versions": ["v1"], "serverAddressByClientCIDRs": []})


@router.get("/api/v1/", include_in_schema=False)
@router.get("/api/v1")
async def core_resources() -> Response:
    """The core group holds namespaces alone, because kubectl fails on an empty one."""
    namespaces = {
        "name": "namespaces",
        "singularName": "namespace",
        "namespaced": False,
        "kind": "Namespace",
        "verbs": ["get", "list"],
        "shortNames": ["ns"],
    }
    return _resource_list("v1", [namespaces])


@router.get("/apis/", include_in_schema=False)
@router.get("/apis")
async def groups() -> Response:
    """The API groups."""
    return reply({"kind": "APIGroupList", "apiVersion": "v1", "groups": list(_api_groups().values())})


@router.get("/apis/{group}/", include_in_schema=False)
@router.get("/apis/{group}")
async def group_versions(group: str) -> Response:
    """The versions of one group."""
    served = _api_groups()
    if group not in served:
        raise ApiError(404, f"the groups are {', '.join(served)}")
    return reply({"kind": "APIGroup", "apiVersion": "v1", **served[group]})


@router.get("/apis/{group}/{version}/", include_in_schema=False)
@router.get("/apis/{group}/{version}")
async def group_resources(group: str, version: str) -> Response:
    """The kinds of one version of a group."""
    api_version = f"{group}/{version}"
    require_served(api_version)
    entries = []
    for kind in kinds_in(api_version):
        entries += _resource_entries(kind)
    return _resource_list(api_version, entries)


def require_served(api_version: str) -> None:
    """Raise a 404 that lists the API versions, unless this is one of them."""
    if api_version not in API_VERSIONS:
        raise ApiError(404, f"the API versions are {', '.join(API_VERSIONS)}")


def _api_groups() -> dict[str, Document]:
    """The entry of each group, by its name. A group with several versions prefers the first."""
    entries: dict[str, Document] = {}
    for api_version in API_VERSIONS:
        group, _, version = api_version.partition("/")
        version_entry = {"groupVersion": api_version, "version": version}
        entry = entries.setdefault(group, {"name": group, "versions": [], "preferredVersion": version_entry})
        entry["versions"].append(version_entry)
    return entries


def _resource_entries(kind: StoredKind) -> list[Document]:
    """The entry of a kind, followed by one for each of its subresources."""
    entries = [
        {
            "singularName": kind.singular,
            "namespaced": kind.namespaced,
            "kind": kind.name,
            "name": kind.plural,
            "verbs": ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
            "shortNames": kind.short_names,
            "categories": ["karmada-io"],
        },
        _subresource_entry(kind, "status", gives=kind.name, verbs=["get", "patch", "update"]),
    ]
    if kind in BINDING_KINDS:
        entries.append(_subresource_entry(kind, "explain", gives="Explanation", verbs=["get"]))
    return entries


def _subresource_entry(kind: StoredKind, name: str, *, gives: str, verbs: list[str]) -> Document:
    return {
        "singularName": "",
        "namespaced": kind.namespaced,
        "kind": gives,
        "name": f"{kind.plural}/{name}",
        "verbs": verbs,
    }


def _resource_list(api_version: str, entries: list[Document]) -> Response:
    return reply({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": entries})
