"""JSON merge patch (RFC 7386) and JSON patch (RFC 6902), kept within the limits on a body."""

from typing import Any

import jsonpatch
import jsonpointer
import orjson

from placement.api import limits
from placement.api.status import ApiError
from placement.manifests import parse_body
from placement.manifests.limits import TOO_DEEP

MERGE_PATCH = "application/merge-patch+json"
JSON_PATCH = "application/json-patch+json"


def patched(document: Any, patch: Any, media_type: str) -> Any:
    """The document with the patch applied. Both arguments may be changed."""
    result = _merged(document, patch) if media_type == MERGE_PATCH else _operated(document, patch)
    try:
        encoded = orjson.dumps(result)
    except orjson.JSONEncodeError:
        raise ApiError(422, f"the patched object {TOO_DEEP}, or holds a value that JSON cannot") from None
    if len(encoded) > limits.BODY_BYTES:
        raise ApiError(413, f"the patched object is larger than the limit of {limits.BODY_BYTES} bytes")
    return parse_body(encoded, "the patched object")


def _merged(document: Any, patch: Any) -> Any:
    if not isinstance(patch, dict):
        return patch
    result = document if isinstance(document, dict) else {}
    for name, value in patch.items():
        if value is None:
            result.pop(name, None)
        else:
            result[name] = _merged(result.get(name), value)
    return result


def _operated(document: Any, operations: Any) -> Any:
    if not isinstance(operations, list) or not all(isinstance(operation, dict) for operation in operations):
        raise ApiError(400, "a JSON patch must be a list of operations")
    if len(operations) > limits.PATCH_OPERATIONS:
        raise ApiError(413, f"a JSON patch may have at most {limits.PATCH_OPERATIONS} operations")
    copied = 0
    for index, operation in enumerate(operations):
        try:
            # Each copy can double the document, so the size must be known before it is made.
            if operation.get("op") == "copy":
                copied += len(orjson.dumps(jsonpointer.resolve_pointer(document, operation["from"])))
                if copied > limits.BODY_BYTES:
                    raise ApiError(413, f"a JSON patch may copy at most {limits.BODY_BYTES} bytes")
            document = jsonpatch.JsonPatch([operation]).apply(document, in_place=True)
        except jsonpatch.JsonPatchTestFailed:
            raise ApiError(422, f"JSON patch operation {index}: the test of {operation['path']} failed") from None
        except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException) as error:
            raise ApiError(422, f"JSON patch operation {index}: {str(error)[:200]}") from None
        except (AttributeError, LookupError, RecursionError, TypeError, ValueError):
            # The library lets these out for members of the wrong type and for paths that lead through a scalar.
            raise ApiError(422, f"JSON patch operation {index}: its op, path or from does not fit the object") from None
    return document
