"""A stand-in API server, for the faults that a real one cannot be made to have and for tests on a virtual clock."""

import json
import threading
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.kube import collection


class ScriptedMember:
    """Serves `objects` as lists, with the old, unaggregated discovery.

    `answers` overrides a path, or all of them under "*": with a status, a document, or a function of the handler.
    """

    def __init__(self):
        self.uid = str(uuid.uuid4())
        self.objects = []
        self.apis = {"v1": ["ConfigMap"], "apps/v1": ["Deployment"]}
        self.answers = {}
        self.requests = []
        self.released = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.member = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def context(self):
        return {"server": self.url}, {"token": "a-secret-token"}

    def asked(self, path):
        return [request for request in self.requests if request["path"] == path]

    def close(self):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    def usual(self, path, query):
        fixed = {
            "/readyz": {},
            "/version": {"gitVersion": "v1.26.0"},
            "/api/v1/namespaces/kube-system": {"metadata": {"uid": self.uid}},
            "/api": {"versions": ["v1"]},
            "/apis": {"groups": [{"versions": [{"groupVersion": name}]} for name in self.apis if "/" in name]},
        }
        if path in fixed:
            return fixed[path]
        if kinds := self.apis.get(path.split("/", 2)[-1]):
            names = [(f"{kind.lower()}s{suffix}", kind) for kind in kinds for suffix in ("", "/status")]
            return {"resources": [{"name": name, "kind": kind} for name, kind in names]}
        items = [each for each in self.objects if collection(each | {"metadata": {}}) == path]
        start = int(query.get("continue", 0))
        end = start + int(query.get("limit", len(items)))
        return {"metadata": {"continue": str(end) if end < len(items) else ""}, "items": items[start:end]}


def hang(handler):
    """Until the member is `released`, and then answer as usual."""
    handler.member.released.wait()
    handler.answer(handler.usual())


def drip(opening):
    """Send this, then one more byte every few milliseconds for ever."""

    def answer(handler):
        handler.wfile.write(opening)
        while not handler.member.released.wait(0.02):
            handler.wfile.write(b"x")

    return answer


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self):
        self.member, url = self.server.member, urlsplit(self.path)
        self.route, self.query = url.path, dict(parse_qsl(url.query))
        self.member.requests.append({"path": url.path, "target": self.path, "headers": self.headers})
        answer = self.member.answers.get(url.path, self.member.answers.get("*"))
        if callable(answer):
            answer(self)
        else:
            self.answer(self.usual() if answer is None else answer)

    def usual(self):
        return self.member.usual(self.route, self.query)

    def answer(self, what, headers=()):
        # Some proxies quote the request in their errors.
        status, document = (what, {"message": str(self.headers)}) if isinstance(what, int) else (200, what)
        body = json.dumps(document).encode()
        self.send_response(status)
        for name, value in (*headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
