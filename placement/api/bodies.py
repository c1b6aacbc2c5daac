"""Reads a request's body within the limits on size and time, and parses it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from placement.api import limits
from placement.api.status import JSON, ApiError
from placement.manifests import parse_body

YAML = "application/yaml"


@dataclass(frozen=True, slots=True)
class Body:
    media_type: str
    content: bytes

    def document(self, accepted: Sequence[str] = (JSON, YAML)) -> Any:
        if self.media_type not in accepted:
            raise ApiError(415, f"Content-Type must be {' or '.join(accepted)}, not {self.media_type[:80]}")
        return parse_body(self.content)


async def _body(request: Request) -> Body:
    too_large = ApiError(413, f"the body is larger than the limit of {limits.BODY_BYTES} bytes")
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise too_large
    content = bytearray()
    try:
        async with asyncio.timeout(limits.BODY_SECONDS):
            async for chunk in request.stream():
                content += chunk
                if len(content) > limits.BODY_BYTES:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise ApiError(408, f"the whole body did not arrive within {limits.BODY_SECONDS} seconds") from None
    media_type = request.headers.get("content-type", "").partition(";")[0].strip().lower()
    return Body(media_type or JSON, bytes(content))


Posted = Annotated[Body, Depends(_body)]


def name_in(document: Any) -> str:
    """For a message about a document that may be of any shape."""
    metadata = document.get("metadata") if isinstance(document, dict) else None
    name = metadata.get("name") if isinstance(metadata, dict) else None
    return name[:253] if isinstance(name, str) else ""
