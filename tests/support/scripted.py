"""A stand-in API server, for the faults that a real one cannot be made to have and for tests on a virtual clock."""

import copy
import gzip
import json
import threading
import time
import uuid
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.kube import collection

GZIP_ABOVE = 128 * 1024
CHUNKED_ABOVE = 2048


class ScriptedMember:
    """Serves `objects` as lists and watches, with the old, unaggregated discovery. Edits to them become events.

    `answers` overrides a path, or all of them under "*": with a status, a document, or a function of the handler.
    `watch_answers` does the same for watches alone.
    """

    def __init__(self):
        self.uid = str(uuid.uuid4())
        self.objects = []
        self.apis = {"v1": ["ConfigMap"], "apps/v1": ["Deployment"]}
        self.answers = {}
        self.watch_answers = {}
        self.requests = []
        self.watches = []
        self.held_back = set()
        """Paths whose watches stay open, and neither send nor end, until they are taken out of this."""
        self.released = threading.Event()
        self.closed = threading.Event()
        self.history = _History(self)
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.member = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    @property
    def context(self):
        return {"server": self.url}, {"token": "a-secret-token"}

    def asked(self, path):
        return [request for request in self.requests if request["path"] == path]

    def watched(self, path):
        return [request for request in self.watches if request["path"] == path]

    def forget_history(self):
        """As after a restore from a backup: versions start over, and no event tells of what was lost."""
        self.history = _History(self)

    def close(self):
        self.closed.set()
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
        version, items = self.history.current(path)
        start = int(query.get("continue", 0))
        end = start + int(query.get("limit", len(items)))
        metadata = {"resourceVersion": str(version), "continue": str(end) if end < len(items) else ""}
        return {"metadata": metadata, "items": items[start:end]}


class _History:
    """Numbers the differences between one look at a member's objects and the next."""

    def __init__(self, member):
        self._member = member
        self._lock = threading.Lock()
        self._seen = []
        self._events = []

    def current(self, path):
        with self._lock:
            self._look()
            return len(self._events) + 1, [each for each in self._seen if _path(each) == path]

    def after(self, version, path):
        """The latest version, and the events of one kind up to it."""
        with self._lock:
            self._look()
            return len(self._events) + 1, [
                each for each in self._events[version - 1 :] if _path(each["object"]) == path
            ]

    def _look(self):
        objects = list(self._member.objects)
        if objects == self._seen:
            return
        old, self._seen = _by_name(self._seen), copy.deepcopy(objects)
        new = _by_name(self._seen)
        for key, document in new.items():
            if old.get(key) != document:
                self._add("MODIFIED" if key in old else "ADDED", document)
        for key in old.keys() - new.keys():
            self._add("DELETED", old[key])

    def _add(self, kind, document):
        metadata = document["metadata"] | {"resourceVersion": str(len(self._events) + 2)}
        self._events.append({"type": kind, "object": document | {"metadata": metadata}})


def _path(document):
    return collection(document | {"metadata": {}})


def _by_name(documents):
    return {(_path(each), each["metadata"].get("namespace"), each["metadata"]["name"]): each for each in documents}


def error_event(code):
    """How a server refuses a watch that it has already answered with 200."""
    return {"type": "ERROR", "object": {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}}


def hang(handler):
    """Until the member is `released`, and then answer as usual."""
    handler.member.released.wait()
    handler.answer_as_usual()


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
        self.is_watch = self.query.get("watch") == "true"
        log = self.member.watches if self.is_watch else self.member.requests
        log.append({"path": url.path, "target": self.path, "query": self.query, "headers": self.headers})
        answers = self.member.answers | (self.member.watch_answers if self.is_watch else {})
        answer = answers.get(url.path, answers.get("*"))
        if answer is None:
            self.answer_as_usual()
        elif callable(answer):
            answer(self)
        else:
            self.answer(answer)

    def usual(self):
        return self.member.usual(self.route, self.query)

    def answer_as_usual(self):
        if self.is_watch:
            self.stream(self._events())
        else:
            self.answer(self.usual())

    def answer(self, what, headers=()):
        """As an API server does: a large reply is compressed, and all but a small one is sent in chunks."""
        # Some proxies quote the request in their errors.
        status, document = (what, {"message": str(self.headers)}) if isinstance(what, int) else (200, what)
        body = json.dumps(document).encode()
        if len(body) > GZIP_ABOVE and "gzip" in self.headers.get("Accept-Encoding", ""):
            body, headers = gzip.compress(body, 1), (*headers, ("Content-Encoding", "gzip"))
        elif len(body) <= CHUNKED_ABOVE:
            self._begin(status, (*headers, ("Content-Length", len(body))))
            self.wfile.write(body)
            return
        self._send_chunks(status, headers, [body])

    def stream(self, events):
        self._send_chunks(200, (), (json.dumps(event).encode() + b"\n" for event in events))

    def _events(self):
        """Until the watch's time is up. A bookmark comes last, if the version has moved on."""
        member, version = self.member, int(self.query["resourceVersion"])
        began_at, end = version, time.monotonic() + int(self.query["timeoutSeconds"])
        while not member.closed.wait(0.02):
            if self.route in member.held_back:
                continue
            is_over = time.monotonic() >= end
            version, events = member.history.after(version, self.route)
            yield from events
            if is_over:
                break
        if version > began_at:
            yield {"type": "BOOKMARK", "object": {"metadata": {"resourceVersion": str(version)}}}

    def _send_chunks(self, status, headers, chunks):
        self._begin(status, (*headers, ("Transfer-Encoding", "chunked")))
        for chunk in chunks:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in (("Content-Type", "application/json"), *headers):
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
