"""What every request passes first. It identifies the caller, counts the reply, and answers for any failure."""

import logging
from collections.abc import Awaitable, Callable, Collection

from fastapi import Request, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from placement.api import consumers, health
from placement.api.authentication import identify
from placement.api.status import as_api_error
from placement.store.db.database import Store

logger = logging.getLogger(__name__)

FailureHandler = Callable[[Request, Exception], Awaitable[Response]]


class Gate:
    """ASGI middleware. It comes before routing, so a route that is added later needs a token without asking for one."""

    def __init__(
        self,
        app: ASGIApp,
        store: Store,
        tokens_required: bool,
        open_paths: Collection[str],
        answer_failure: FailureHandler,
    ) -> None:
        self._app = app
        self._store = store
        self._tokens_required = tokens_required
        self._open_paths = open_paths
        self._answer_failure = answer_failure

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)
        sender = _Sender(send)
        try:
            await self._identify_caller(request)
            await self._app(scope, receive, sender)
        except Exception as error:
            if sender.started:
                # The server now drops the connection, so the client cannot take half a list for a whole one.
                logger.warning("Reply cut short", extra={"path": scope["path"], "cause": as_api_error(error).message})
            else:
                response = await self._answer_failure(request, error)
                await response(scope, receive, sender)

    async def _identify_caller(self, request: Request) -> None:
        """Leave the caller on the request, where routes find it, or raise the refusal."""
        path = request.scope["path"]
        # Probes carry no token. A server that needs none still checks that they are local.
        if self._tokens_required and path in self._open_paths:
            return
        # Argo CD's contract for plugins asks for 403 where Kubernetes clients expect 401.
        wrong_token_code = 403 if path == consumers.ARGO_PATH else 401
        request.state.caller = await identify(
            request, self._store, tokens_required=self._tokens_required, wrong_token_code=wrong_token_code
        )


class _Sender:
    """Sends one reply, and knows whether its status code has gone out, after which no other can be given."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self.started = False

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.started = True
            health.REQUESTS.labels(message["status"]).inc()
            # Replies quote users' text, which a browser must not take for a page or a script.
            message["headers"] = [*message["headers"], (b"x-content-type-options", b"nosniff")]
        await self._send(message)
