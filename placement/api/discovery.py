"""The routes through which Kubernetes clients learn what is served."""

import platform
import sys
from importlib.metadata import version

from fastapi import APIRouter, Response

from placement.api.context import Calling, PathKey
from placement.api.kinds import GROUP_VERSIONS, Resource
from placement.api.status import ApiError, reply
from placement.model.base import Document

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
    entry = {"name": "namespaces", "singularName": "namespace", "namespaced": False, "kind": "Namespace"}
    return _resource_list("v1", [entry | {"verbs": ["get"], "shortNames": ["ns"]}])


@router.get("/api/v1/namespaces/{namespace}")
async def read_namespace(key: PathKey, caller: Calling) -> Response:
    """Every namespace exists. kubectl asks after an object is not found, and would show this failure instead."""
    caller.require_read(key.namespace)
    return reply(
        {"kind": "Namespace", "apiVersion": "v1", "metadata": {"name": key.namespace}, "status": {"phase": "Active"}}
    )


@router.get("/apis/", include_in_schema=False)
@router.get("/apis")
async def groups() -> Response:
    """The API groups."""
    return reply({"kind": "APIGroupList", "apiVersion": "v1", "groups": list(_GROUPS.values())})


@router.get("/apis/{group}/", include_in_schema=False)
@router.get("/apis/{group}")
async def group_versions(group: str) -> Response:
    """The versions of one group."""
    if group not in _GROUPS:
        raise ApiError(404, f"the groups are {' and '.join(_GROUPS)}")
    return reply({"kind": "APIGroup", "apiVersion": "v1"} | _GROUPS[group])


@router.get("/apis/{group}/{version}/", include_in_schema=False)
@router.get("/apis/{group}/{version}")
async def group_resources(group: str, version: str) -> Response:
    """The kinds of one version of a group."""
    api_version = f"{group}/{version}"
    return _resource_list(api_version, [entry for each in served(api_version) for entry in _entries(each)])


def served(api_version: str) -> tuple[Resource, ...]:
    if api_version not in GROUP_VERSIONS:
        raise ApiError(404, f"the API versions are {' and '.join(GROUP_VERSIONS)}")
    return GROUP_VERSIONS[api_version]


def _group(resource: Resource) -> Document:
    only = {"groupVersion": resource.api_version, "version": resource.version}
    return {"name": resource.group, "versions": [only], "preferredVersion": only}


_GROUPS = {resources[0].group: _group(resources[0]) for resources in GROUP_VERSIONS.values()}


def _entries(resource: Resource) -> list[Document]:
    common = {"singularName": "", "namespaced": resource.namespaced, "kind": resource.kind}
    main = {
        "name": resource.plural,
        "singularName": resource.kind.lower(),
        "verbs": ["create", "delete", "get", "list", "patch", "update", "watch"],
        "shortNames": resource.short_names,
        "categories": ["karmada-io"],
    }
    entries = [common | main, common | {"name": f"{resource.plural}/status", "verbs": ["get", "patch", "update"]}]
    if resource.is_binding:
        entries.append(common | {"name": f"{resource.plural}/explain", "kind": "Explanation", "verbs": ["get"]})
    return entries


def _resource_list(api_version: str, entries: list[Document]) -> Response:
    return reply({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": api_version, "resources": entries})
