"""Carries every watch of a process on one thread: an asyncio loop, with one HTTP connection for each watch."""

import asyncio
import asyncio.sslproto
import socket
import threading
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import aiohttp

from placement.kube.causes import CUT_SHORT, network_fault
from placement.kube.connection import Access
from placement.kube.faults import DroppedError, ReadError, UnreachableError, status_fault
from placement.kube.throttling import retry_after
from placement.kube.transport import USER_AGENT

_MAX_LINE_BYTES = 32 * 2**20
_CLOSE_SECONDS = 5

_OPENINGS_AT_ONCE = 8
_LONGEST_OPENING_SECONDS = 2
"""Thousands of handshakes at once would all time out, and the probes with them. A server that hangs loses its turn."""

_TLS_RECORD_BYTES = 16 * 2**10
"""asyncio gives each TLS connection a buffer of 256 KiB, which for the 4,800 watches of 300 members is 1.2 GB."""

_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}
"""The kernel notices in half a minute that a peer has vanished, and firewalls do not take a quiet watch for idle."""


class Streams:
    """Its thread runs from when it is made until `close`."""

    def __init__(self) -> None:
        asyncio.sslproto.SSLProtocol.max_size = _TLS_RECORD_BYTES
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._openings = asyncio.Semaphore(_OPENINGS_AT_ONCE)
        self._session: aiohttp.ClientSession
        opened = threading.Event()
        self._thread = threading.Thread(target=self._run, args=(opened,), name="watches", daemon=True)
        self._thread.start()
        opened.wait()

    def call(self, function: Callable[..., object], *arguments: Any) -> None:
        """Have the loop's thread call it soon. After `close` nothing is called."""
        try:
            self._loop.call_soon_threadsafe(function, *arguments)
        except RuntimeError:
            if not self._loop.is_closed():
                raise

    def close(self) -> None:
        self.call(self._closing.set)
        self._thread.join(_CLOSE_SECONDS)

    async def turn_to_connect(self) -> Callable[[], None]:
        """Wait until few enough connections are being made. Returns what to call, at least once, when ours is."""
        await self._openings.acquire()

        def end_turn() -> None:
            if not overdue.cancelled():
                overdue.cancel()
                self._openings.release()

        overdue = self._loop.call_later(_LONGEST_OPENING_SECONDS, end_turn)
        return end_turn

    @asynccontextmanager
    async def open(
        self, access: Access, target: str, accept: str, seconds: float
    ) -> AsyncIterator[AsyncIterator[list[bytes]]]:
        """GET a stream, and give its lines as they come, several at a time. It must end within `seconds`."""
        endpoint = access.transport.endpoint
        if endpoint.proxy.startswith("socks"):
            raise ReadError("a watch cannot go through a SOCKS proxy", HTTPStatus.METHOD_NOT_ALLOWED)
        server_name = endpoint.server_name if access.transport.tls else ""
        try:
            async with (
                asyncio.timeout(seconds),
                self._session.get(
                    endpoint.url + target,
                    headers=[("Accept", accept), *access.headers],
                    ssl=access.transport.tls or True,
                    server_hostname=server_name or None,
                    proxy=endpoint.proxy or None,
                    allow_redirects=False,
                ) as response,
            ):
                if response.status != HTTPStatus.OK:
                    raise status_fault(response.status, retry_after(response.headers) or 0)
                yield _lines(response.content)
        except (aiohttp.ClientPayloadError, aiohttp.ServerDisconnectedError):
            raise DroppedError(CUT_SHORT) from None
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise network_fault(error, UnreachableError("the request failed")) from None

    def _run(self, opened: threading.Event) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._serve(opened))

    async def _serve(self, opened: threading.Event) -> None:
        async with aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, socket_factory=_socket_with_keepalive),
            headers={"User-Agent": USER_AGENT, "Accept-Encoding": "identity"},
            cookie_jar=aiohttp.DummyCookieJar(),
            timeout=aiohttp.ClientTimeout(),
        ) as self._session:
            opened.set()
            await self._closing.wait()
            watches = asyncio.all_tasks() - {asyncio.current_task()}
            for watch in watches:
                watch.cancel()
            # Before the watches run again: each would begin a TLS shutdown, and the loop would end in the middle of it.
            await self._session.close()
            await asyncio.gather(*watches, return_exceptions=True)


async def _lines(content: aiohttp.StreamReader) -> AsyncIterator[list[bytes]]:
    unfinished = bytearray()
    async for chunk in content.iter_any():
        *whole, rest = chunk.split(b"\n")
        if whole:
            whole[0] = bytes(unfinished) + whole[0]
            unfinished.clear()
            yield [line for line in whole if line.strip()]
        unfinished += rest
        if len(unfinished) > _MAX_LINE_BYTES:
            raise ReadError("an event is larger than 32 MiB")
    if unfinished.strip():
        raise DroppedError(CUT_SHORT)


def _socket_with_keepalive(address: aiohttp.AddrInfoType) -> socket.socket:
    family, kind, protocol, _, _ = address
    made = socket.socket(family, kind, protocol)
    made.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in _KEEPALIVE.items():
        if hasattr(socket, option):  # macOS lacks one of them.
            made.setsockopt(socket.IPPROTO_TCP, getattr(socket, option), value)
    return made
