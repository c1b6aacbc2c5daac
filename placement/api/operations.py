"""The route through which `placement --server` works."""

import asyncio
from collections.abc import Awaitable
from typing import Any

from fastapi import APIRouter, Request, Response
from starlette.concurrency import run_in_threadpool

from placement.api import limits
from placement.api.answering import Answer, answer
from placement.api.bodies import read_body
from placement.api.heavy import Job, run_apart
from placement.api.injected import AppServices, CurrentCaller, Services
from placement.api.replies import JSON
from placement.api.status import ApiError
from placement.operations.base import MOST_OBJECTS, Cost, Operation, Workplace
from placement.operations.registry import OPERATIONS
from placement.service.access import Caller

router = APIRouter(tags=["Commands"])


@router.post("/operations/{name}")
async def run_operation(request: Request, services: AppServices, caller: CurrentCaller) -> Response:
    """One step of a command that was given `--server`, such as `apply`, `simulate` or `export`."""
    kind = OPERATIONS.get(request.path_params["name"])
    if kind is None:
        raise ApiError(400, "the server does not know this operation; it may be older than the command")
    caller.require_role(kind.least_role)
    if kind.cost is Cost.LIGHT:
        body = await read_body(request, limits.BODY_BYTES)
        code, content = await _answer_on_a_thread(services, caller, kind, body.content)
    else:
        with services.open_requests.counted(caller, kind.cost):
            body = await read_body(request, limits.OPERATION_BODY_BYTES)
            code, content = await _answer_in_turn(request, services, caller, kind, body.content)
    return Response(content, code, media_type=JSON)


async def _answer_in_turn(
    request: Request, services: Services, caller: Caller, kind: type[Operation[Any]], body: bytes
) -> Answer:
    turns = services.turns[kind.cost]

    async def apart() -> Answer:
        async with turns.take(caller):
            return await run_apart(Job(services.store.url, services.settings, caller, kind, body))

    if kind.cost is Cost.HEAVY:
        return await _while_connected(request, apart())
    async with turns.take(caller):
        return await _answer_on_a_thread(services, caller, kind, body)


async def _answer_on_a_thread(services: Services, caller: Caller, kind: type[Operation[Any]], body: bytes) -> Answer:
    store, settings, previews = services.store, services.settings, services.previews
    at = Workplace(store, settings, caller, lambda: previews.preview, most_objects=MOST_OBJECTS)
    return await run_in_threadpool(answer, kind, body, at)


async def _while_connected(request: Request, work: Awaitable[Answer]) -> Answer:
    """Work that nobody waits for is given up. Once the body is read, a client can only say that it has gone."""
    working, leaving = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    try:
        await asyncio.wait((working, leaving), return_when=asyncio.FIRST_COMPLETED)
        if not working.done():
            raise ApiError(408, "the client has gone")
        return working.result()
    finally:
        working.cancel()
        leaving.cancel()
