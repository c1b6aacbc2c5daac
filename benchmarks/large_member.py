"""API servers on loopback, for sizes that no real one reaches on one machine. They run in a process of their own.

They send what kube-apiserver sends: TLS, gzip only above 128 KiB, chunks above 2 KiB, ETags on discovery, and watches
that carry one event to a chunk, a bookmark shortly before their end, and end when `timeoutSeconds` is up.
"""

import asyncio
import asyncio.sslproto
import base64
import json
import resource
import ssl
import subprocess
import sys
import time
from bisect import bisect_right
from contextlib import suppress
from pathlib import Path
from typing import Self

from aiohttp import web

from benchmarks import member_objects
from benchmarks.harness import FailedError, require
from benchmarks.member_objects import Document
from benchmarks.member_state import PODS, Body, MemberState

_CHUNKED_ABOVE = 2048
_BOOKMARK_SECONDS = 60
_LAST_BOOKMARK_SECONDS = 2
_ETAG = '"1"'


class Members:
    """Starts `count` members that hold the same objects, and writes a kubeconfig for them."""

    def __init__(self, folder: Path, nodes: int, pods: int, count: int = 1) -> None:
        require("openssl")
        certificate, key = folder / "member.crt", folder / "member.key"
        subject = ["-subj", "/CN=member", "-addext", "subjectAltName=IP:127.0.0.1"]
        request = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", *subject]
        subprocess.run([*request, "-out", certificate, "-keyout", key], check=True, capture_output=True)
        command = [sys.executable, "-m", __name__, str(certificate), str(key), str(nodes), str(pods), str(count)]
        pipe, root = subprocess.PIPE, Path(__file__).parents[1]
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, cwd=root)
        started = self._answer()
        self.bytes_per_pod: int = started["pod_bytes"] // pods
        self.kubeconfig = folder / "members.kubeconfig"
        self.kubeconfig.write_text(json.dumps(_kubeconfig(started["ports"], certificate)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.communicate()

    def churn(self, changes_a_second: int) -> Document:
        """Change pods at this rate from now on. Returns the sums as they stand."""
        assert self._process.stdin
        print(changes_a_second, file=self._process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> Document:
        assert self._process.stdout
        line = self._process.stdout.readline()
        if not line:
            raise FailedError("the stand-in API server ended")
        return json.loads(line)


def _kubeconfig(ports: list[int], certificate: Path) -> Document:
    authority = base64.b64encode(certificate.read_bytes()).decode()
    servers = {f"member-{index:03}": f"https://127.0.0.1:{port}" for index, port in enumerate(ports)}
    return {
        "users": [{"name": "collector", "user": {"token": "t" * 900}}],
        "clusters": [
            {"name": name, "cluster": {"server": url, "certificate-authority-data": authority}}
            for name, url in servers.items()
        ],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "collector"}} for name in servers],
    }


class _Api:
    def __init__(self, state: MemberState) -> None:
        self._state = state
        self._fixed = {
            "/readyz": Body(b"ok", 2),
            "/version": Body.of({"gitVersion": "v1.34.0"}),
            "/api": Body.of(member_objects.discovery(groups=0, kinds=17)),
            "/apis": Body.of(member_objects.discovery(groups=21, kinds=2)),
        }

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.query.get("watch"):
            return await self._watch(request)
        if request.headers.get("If-None-Match") == _ETAG:
            return web.Response(status=304, headers=_usual_headers())
        body = self._body(request)
        response = web.Response(body=body.content, headers=_usual_headers())
        if request.path in ("/api", "/apis"):
            response.headers["ETag"] = _ETAG
        if body.is_compressed:
            response.headers["Content-Encoding"] = "gzip"
        if body.size > _CHUNKED_ABOVE:
            response.enable_chunked_encoding()
        return response

    def _body(self, request: web.BaseRequest) -> Body:
        if request.path in self._fixed:
            return self._fixed[request.path]
        if request.path == "/api/v1/namespaces/kube-system":
            return Body.of({"metadata": {"uid": f"cluster-at-{request.host}"}})
        pages = self._state.pages.get(request.path, self._state.no_pages)
        return pages[int(request.query.get("continue", 0))]

    async def _watch(self, request: web.BaseRequest) -> web.StreamResponse:
        response = web.StreamResponse(headers=_usual_headers())
        end = time.monotonic() + int(request.query["timeoutSeconds"])
        version = int(request.query["resourceVersion"])
        with suppress(ConnectionError):
            await response.prepare(request)
            while time.monotonic() < end - _LAST_BOOKMARK_SECONDS:
                bookmark_at = min(time.monotonic() + _BOOKMARK_SECONDS, end - _LAST_BOOKMARK_SECONDS)
                version = await self._send_events(request.path, response, version, bookmark_at)
                bookmark = {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(version)}}}
                await response.write(json.dumps(bookmark).encode() + b"\n")
            await self._send_events(request.path, response, version, end)
        return response

    async def _send_events(self, path: str, response: web.StreamResponse, version: int, until: float) -> int:
        """Returns the version of the last one."""
        events = self._state.events[path]
        while True:
            news = self._state.news[path]
            for its_version, line in events[bisect_right(events, version, key=lambda event: event[0]) :]:
                await response.write(line)
                version = its_version
            if time.monotonic() >= until:
                return version
            with suppress(TimeoutError):
                await asyncio.wait_for(news.wait(), until - time.monotonic())


def _usual_headers() -> dict[str, str]:
    identifier = "00000000-0000-0000-0000-000000000000"
    traces = ("Audit-Id", "X-Kubernetes-Pf-Flowschema-Uid", "X-Kubernetes-Pf-Prioritylevel-Uid")
    return {"Content-Type": "application/json", "Cache-Control": "no-cache, private"} | dict.fromkeys(
        traces, identifier
    )


async def _churn(state: MemberState, changes_a_second: int) -> None:
    due = time.monotonic()
    while changes_a_second:
        state.change_a_pod(under_way=changes_a_second)
        due += 1 / changes_a_second
        await asyncio.sleep(due - time.monotonic())


async def _serve(certificate: str, key: str, nodes: int, pods: int, count: int) -> None:
    """Prints its ports. Each line of standard input then sets the rate of pod changes, until that closes."""
    state = MemberState(nodes, pods)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    handler = web.Server(_Api(state).handle, access_log=None, handler_cancellation=True)
    loop = asyncio.get_running_loop()
    servers = [await loop.create_server(handler, "127.0.0.1", 0, ssl=tls) for _ in range(count)]
    ports = [server.sockets[0].getsockname()[1] for server in servers]
    print(json.dumps({"ports": ports, "pod_bytes": sum(page.size for page in state.pages[PODS])}), flush=True)

    churning = asyncio.create_task(_churn(state, 0))
    while True:
        line = await asyncio.to_thread(sys.stdin.readline)
        churning.cancel()
        if not line:
            return
        print(json.dumps(state.sums()), flush=True)
        churning = asyncio.create_task(_churn(state, int(line)))


if __name__ == "__main__":
    # Thousands of connections need as many files, and would take 256 KiB of buffer each.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    asyncio.sslproto.SSLProtocol.max_size = 16 * 1024
    asyncio.run(_serve(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:])))
