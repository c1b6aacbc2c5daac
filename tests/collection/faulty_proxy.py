"""A proxy on loopback before one real API server, which breaks watches on demand."""

import http.client
import re
import select
import socket
import ssl
import threading
from collections import Counter
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PASSED_ON = ("Content-Type", "Content-Encoding", "ETag", "Retry-After")


class FaultyProxy:
    """Speaks plain HTTP to its client. As an HTTP proxy it also tunnels, always to the same server.

    `refusal` is how requests are answered for now: "expired", "410", "429", or None for as the server does.
    `injected` counts the faults that a watch has really met, with the path of each.
    """

    def __init__(self, member):
        self.port = member.port
        self.tls = ssl.create_default_context(cafile=member.folder / "apiserver.crt")
        self.refusal = None
        self.injected = Counter()
        self.open_watches = set()
        self.closed = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.proxy = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def cut(self):
        """Close each open watch in the middle of a chunk."""
        for watch in self.open_watches.copy():
            with suppress(OSError):
                watch.wfile.write(b'ff\r\n{"type":"DELETED","object":{"metad')
                watch.connection.shutdown(socket.SHUT_RDWR)
                self.injected["cut", watch.route] += 1

    def silence(self):
        """Each open watch stays connected, and never sends another byte."""
        for watch in self.open_watches.copy():
            watch.is_silent = True
            self.open_watches.discard(watch)
            self.injected["silent", watch.route] += 1

    def close(self):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    is_silent = False

    def handle(self):
        with suppress(OSError, http.client.HTTPException):
            super().handle()

    def do_CONNECT(self):
        proxy = self.server.proxy
        proxy.injected["tunnel", self.headers["Proxy-Authorization"]] += 1
        self.close_connection = True
        with socket.create_connection(("127.0.0.1", proxy.port)) as server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            other_end = {server: self.connection, self.connection: server}
            while not proxy.closed.is_set():
                for ready in select.select(list(other_end), [], [], 0.1)[0]:
                    received = ready.recv(65536)
                    if not received:
                        return
                    other_end[ready].sendall(received)

    def do_GET(self):
        proxy, target = self.server.proxy, self.path
        refusal, is_watch = proxy.refusal, "watch=true" in target
        self.route = target.partition("?")[0]
        if is_watch and refusal:
            proxy.injected[refusal, self.route] += 1
        is_probe = self.route in ("/readyz", "/api/v1/namespaces/kube-system")
        if (refusal == "429" and not is_probe) or (refusal == "410" and is_watch):
            self._begin(int(refusal), {"Retry-After": "1", "Content-Length": "0"})
            return
        if refusal == "expired":  # The server then says so itself, in an ERROR event.
            target = re.sub(r"resourceVersion=\d+", "resourceVersion=1", target)
        if is_watch:
            proxy.open_watches.add(self)
        try:
            self._pass_on(target)
        finally:
            proxy.open_watches.discard(self)

    def _pass_on(self, target):
        proxy = self.server.proxy
        with closing(http.client.HTTPSConnection("127.0.0.1", proxy.port, context=proxy.tls)) as server:
            server.request("GET", target, headers=dict(self.headers))
            with server.getresponse() as reply:
                headers = {name: reply.headers[name] for name in _PASSED_ON if name in reply.headers}
                if reply.status == 304:
                    self._begin(304, headers)
                    return
                self._begin(reply.status, headers | {"Transfer-Encoding": "chunked"})
                for chunk in iter(reply.read1, b""):
                    self._send_chunk(chunk)
                self._send_chunk(b"")

    def _send_chunk(self, chunk):
        if self.is_silent:
            self.server.proxy.closed.wait()
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
