"""JSON merge patch (RFC 7386) and JSON patch (RFC 6902), kept within the limits on a body."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jsonpatch
import jsonpointer
import orjson

from placement.api import limits
from placement.api.status import ApiError
from placement.manifests import parse_body
from placement.manifests.limits import TOO_DEEP
from placement.model.base import Document

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"


def patched(document: Any, patch: Any, media_type: str) -> Any:
    """The document with the patch applied. Both arguments may be changed, so neither should be used again."""
    apply = _apply_merge_patch if media_type == MERGE_PATCH else _apply_json_patch
    return within_limits(apply(document, patch))


def within_limits(document: Any) -> Any:
    """Read a patched document as if it were a body, so that small patches cannot build what no body may be."""
    try:
        encoded = orjson.dumps(document)
    except orjson.JSONEncodeError:
        raise ApiError(422, f"the patched object {TOO_DEEP}, or holds a value that JSON cannot") from None
    if len(encoded) > limits.BODY_BYTES:
        raise ApiError(413, f"the patched object is larger than the limit of {limits.BODY_BYTES} bytes")
    return parse_body(encoded, "the patched object")


def _apply_merge_patch(document: Any, patch: Any) -> Any:
    """Mappings are merged key by key, a null removes its key, and any other value replaces what was there."""
    if not isinstance(patch, dict):
        return patch
    merged = document if isinstance(document, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = _apply_merge_patch(merged.get(name), value)
    return merged


def _apply_json_patch(document: Any, operations: Any) -> Any:
    """Operations are applied one at a time, so that an error can say which one failed."""
    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise ApiError(400, "a JSON patch must be a list of operations")
    if len(operations) > limits.PATCH_OPERATIONS:
        raise ApiError(413, f"a JSON patch may have at most {limits.PATCH_OPERATIONS} operations")
    copied_bytes = 0
    for index, operation in enumerate(operations):
        with _failures_blamed_on(index, operation):
            # Each copy can double the document, so the size must be known before it is made.
            copied_bytes += _bytes_copied_by(operation, document)
            if copied_bytes > limits.BODY_BYTES:
                raise ApiError(413, f"a JSON patch may copy at most {limits.BODY_BYTES} bytes")
            document = jsonpatch.JsonPatch([operation]).apply(document, in_place=True)
    return document


def _bytes_copied_by(operation: Document, document: Any) -> int:
    if operation.get("op") != "copy":
        return 0
    source = jsonpointer.resolve_pointer(document, operation["from"])
    return len(orjson.dumps(source))


@contextmanager
def _failures_blamed_on(index: int, operation: Document) -> Iterator[None]:
    """Turn what the library raises for a bad operation into a 422 that names the operation."""
    place = f"JSON patch operation {index}"
    try:
        yield
    except jsonpatch.JsonPatchTestFailed:
        raise ApiError(422, f"{place}: the test of {operation['path']} failed") from None
    except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException) as error:
        raise ApiError(422, f"{place}: {str(error)[:200]}") from None
    except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
        # The library lets these out for members of the wrong type and for paths that lead through a scalar.
        raise ApiError(422, f"{place}: its op, path or from does not fit the object") from None
