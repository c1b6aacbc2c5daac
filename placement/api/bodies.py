"""Reads a request's body within the limits on size and time, and parses it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from placement.api import limits
from placement.api.replies import JSON
from placement.api.status import ApiError
from placement.manifests import parse_body
from placement.model.base import Document

YAML = "application/yaml"

_LONGEST_NAME = 253


@dataclass(frozen=True, slots=True)
class Body:
    """A body as it arrived. A route parses it only after it has checked the caller's rights."""

    media_type: str
    content: bytes

    def document(self, accepted: Sequence[str] = (JSON, YAML)) -> Any:
        """The parsed body, which may be of any shape. Its media type must be among those accepted."""
        if self.media_type not in accepted:
            raise ApiError(415, f"Content-Type must be {' or '.join(accepted)}, not {self.media_type[:80]}")
        return parse_body(self.content)


async def read_body(request: Request, most_bytes: int) -> Body:
    _require_within_limit(int(request.headers.get("content-length", 0)), most_bytes)
    content = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                content += chunk
                _require_within_limit(len(content), most_bytes)  # A chunked body declares no length.
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, f"the whole body did not arrive within {limits.BODY_SECONDS} seconds") from None
    media_type, _, _parameters = request.headers.get("content-type", "").partition(";")
    return Body(media_type.strip().lower() or JSON, bytes(content))


def _require_within_limit(size: int, most_bytes: int) -> None:
    if size > most_bytes:
        raise ApiError(413, f"the body is larger than the limit of {most_bytes} bytes")


async def _read_body(request: Request) -> Body:
    return await read_body(request, limits.BODY_BYTES)


RequestBody = Annotated[Body, Depends(_read_body)]
"""Annotates the parameter through which a route is handed the body."""


def metadata_in(document: Any) -> Document:
    """The metadata of a document that has not been validated yet. It is empty where the shape is wrong."""
    if isinstance(document, dict) and isinstance(document.get("metadata"), dict):
        metadata: Document = document["metadata"]
        return metadata
    return {}


def name_in(document: Any) -> str:
    """The name by which an error speaks of a document that has not been validated yet."""
    name = metadata_in(document).get("name")
    return name[:_LONGEST_NAME] if isinstance(name, str) else ""
