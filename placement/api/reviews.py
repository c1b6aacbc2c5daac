"""SelfSubjectAccessReview, by which `kubectl auth can-i` and k9s ask what the caller may do."""

from collections.abc import Iterator

from fastapi import APIRouter, Response

from placement.api.bodies import YAML, Body, RequestBody
from placement.api.consumers import ARGO_PATH
from placement.api.injected import CurrentCaller
from placement.api.replies import JSON, reply
from placement.api.status import ApiError
from placement.model.base import Document, Text
from placement.model.errors import ForbiddenError
from placement.model.kinds import KINDS
from placement.model.objects import validate
from placement.propagation.kubernetes import Excerpt
from placement.service.access import Caller

_PROTOBUF = "application/vnd.kubernetes.protobuf"
_READS = ("get", "list", "watch")
_WRITES = ("create", "update", "patch", "delete", "deletecollection", "*")
_VERBS_BY_SUBRESOURCE = {"": _READS + _WRITES, "status": ("get", "update", "patch"), "explain": ("get",)}
_ATTRIBUTES_BY_NUMBER = {1: "namespace", 2: "verb", 3: "group", 5: "resource", 6: "subresource"}

router = APIRouter(tags=["Discovery"])


class _ResourceAttributes(Excerpt):
    namespace: Text = ""
    verb: Text = ""
    group: Text = ""
    resource: Text = ""
    subresource: Text = ""


class _PathAttributes(Excerpt):
    path: Text = ""
    verb: Text = ""


class _Spec(Excerpt):
    resource_attributes: _ResourceAttributes | None = None
    non_resource_attributes: _PathAttributes | None = None


class _Review(Excerpt):
    spec: _Spec


@router.post("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", status_code=201)
def review_own_access(caller: CurrentCaller, body: RequestBody) -> Response:
    """Whether the caller may do something, in `status.allowed`. What is not served is not allowed."""
    spec = validate(_Review, _document(body)).spec
    if (spec.resource_attributes is None) == (spec.non_resource_attributes is None):
        raise ApiError(400, "spec: give either resourceAttributes or nonResourceAttributes")
    status: Document = {"allowed": True}
    try:
        if spec.resource_attributes:
            _require_resource(caller, spec.resource_attributes)
        elif spec.non_resource_attributes:
            _require_path(caller, spec.non_resource_attributes)
    except (ApiError, ForbiddenError) as refusal:
        status = {"allowed": False, "reason": str(refusal)}
    kind = {"kind": "SelfSubjectAccessReview", "apiVersion": "authorization.k8s.io/v1"}
    return reply(kind | {"metadata": {}, "spec": spec.document(), "status": status}, 201)


def _require_resource(caller: Caller, asked: _ResourceAttributes) -> None:
    if (asked.group, asked.resource) == ("", "namespaces") and asked.verb in _READS:
        caller.require_read(asked.namespace if asked.verb == "get" else "")
        return
    kinds = [
        kind for kind in KINDS.values() if asked.resource in (kind.plural, "*") and asked.group in (kind.group, "*")
    ]
    if not kinds or asked.verb not in _VERBS_BY_SUBRESOURCE.get(asked.subresource, ()):
        raise ApiError(404, "that is not served")
    for kind in kinds:
        namespace = asked.namespace if kind.namespaced else ""
        if asked.verb in _READS:
            caller.require_read(namespace)
        else:
            caller.require_write(kind, namespace)


def _require_path(caller: Caller, asked: _PathAttributes) -> None:
    if asked.verb != ("post" if asked.path in ("/decide", ARGO_PATH) else "get"):
        raise ApiError(404, "that is not served")
    if asked.path == "/metrics":
        caller.require_read()


def _document(body: Body) -> object:
    """Go clients send this kind as protobuf, and do not fall back to JSON."""
    if body.media_type != _PROTOBUF:
        return body.document(accepted=(JSON, YAML, _PROTOBUF))
    try:
        envelope = _fields(body.content.removeprefix(b"k8s\x00"))
        spec = _fields(_fields(envelope[2])[2])
        if 1 in spec:
            return {"spec": {"resourceAttributes": _texts(spec[1], _ATTRIBUTES_BY_NUMBER)}}
        return {"spec": {"nonResourceAttributes": _texts(spec[2], {1: "path", 2: "verb"})}}
    except (LookupError, ValueError, StopIteration):
        raise ApiError(400, "the body is no SelfSubjectAccessReview in protobuf") from None


def _texts(message: bytes, names: dict[int, str]) -> dict[str, str]:
    return {names[number]: value.decode() for number, value in _fields(message).items() if number in names}


def _fields(message: bytes) -> dict[int, bytes]:
    """By number. In the messages that are read here, every field is a text or another message."""
    fields, unread = {}, iter(message)
    for tag in unread:
        length = _length(unread)
        fields[tag >> 3] = bytes([next(unread) for _ in range(length)])
    return fields


def _length(unread: Iterator[int]) -> int:
    """Seven bits in each byte, lowest first. The highest bit says that another byte follows."""
    length = 0
    for shift in range(0, 28, 7):
        byte = next(unread)
        length |= (byte & 0x7F) << shift
        if byte < 0x80:
            return length
    raise ValueError("too long")
