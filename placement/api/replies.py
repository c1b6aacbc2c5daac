"""Successful replies: JSON, with any warnings in the headers that kubectl prints."""

from collections.abc import Sequence

import orjson
from fastapi import Response

from placement.model.base import Document

JSON = "application/json"

_MOST_WARNINGS = 20
_LONGEST_WARNING = 1000


def reply(content: Document | bytes, code: int = 200, warnings: Sequence[str] = ()) -> Response:
    """A JSON reply. Bytes must be JSON already, and are sent as they are."""
    body = content if isinstance(content, bytes) else orjson.dumps(content)
    response = Response(body, code, media_type=JSON)
    for warning in warnings[:_MOST_WARNINGS]:
        response.headers.append("Warning", _warning_header(warning))
    return response


def _warning_header(warning: str) -> str:
    """A warning may quote users' text, so it is cut down to printable ASCII and cannot end its quotes or its line."""
    printable = "".join(letter if " " <= letter <= "~" else "?" for letter in warning[:_LONGEST_WARNING])
    escaped = printable.replace("\\", "\\\\").replace('"', '\\"')
    return f'299 - "{escaped}"'
