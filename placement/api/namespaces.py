"""Namespaces, which are not stored. Every one exists, and those that hold something are listed."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from placement.api.injected import AppServices, CurrentCaller, PathKey
from placement.api.queries import ListQuery
from placement.api.replies import reply
from placement.api.status import ApiError
from placement.model.base import Document
from placement.model.meta import Key
from placement.model.selectors import parse_label_selector
from placement.service import objects
from placement.service.watching import ObjectFilter, parse_field_selector

router = APIRouter(tags=["Discovery"])


@router.get("/api/v1/namespaces")
def list_namespaces(services: AppServices, caller: CurrentCaller, query: Annotated[ListQuery, Query()]) -> Response:
    """`default`, and those that have a binding or a quota. The list is always whole, and cannot be watched."""
    caller.require_read()
    if query.watch:
        raise ApiError(405, "namespaces cannot be watched")
    labels = parse_label_selector(query.label_selector)
    fields = ObjectFilter("Namespace", parse_field_selector(query.field_selector))
    named = [name for name in sorted({"default", *objects.namespaces(services.store)}) if fields.admits(Key("", name))]
    items = [each for each in map(_namespace, named) if labels.matches(each["metadata"]["labels"])]
    return reply({"kind": "NamespaceList", "apiVersion": "v1", "metadata": {}, "items": items})


@router.get("/api/v1/namespaces/{namespace}")
async def read_namespace(key: PathKey, caller: CurrentCaller) -> Response:
    """Every namespace exists. kubectl asks after an object is not found, and would show this failure instead."""
    caller.require_read(key.namespace)
    return reply(_namespace(key.namespace))


def _namespace(name: str) -> Document:
    metadata = {"name": name, "labels": {"kubernetes.io/metadata.name": name}}
    return {"kind": "Namespace", "apiVersion": "v1", "metadata": metadata, "status": {"phase": "Active"}}
