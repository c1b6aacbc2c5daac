"""An admission webhook on bindings, with which a test refuses or holds up writes inside the API server."""

import base64
import json
import ssl
import subprocess
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.support.programs import eventually, program


class Gate:
    """`rule(old, new)` is called for each update of a binding but its status, and may return a refusal."""

    def __init__(self, server, namespace, folder):
        self.rule = lambda old, new: None
        self.calls = 0
        certificate, key = folder / "gate.crt", folder / "gate.key"
        subject = ["-subj", "/CN=gate", "-addext", "subjectAltName=IP:127.0.0.1"]
        new_key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes", "-keyout", key]
        command = [program("openssl"), "req", "-x509", *new_key, *subject, "-out", certificate]
        subprocess.run(command, check=True, capture_output=True)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate, key)
        self._listener = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._listener.socket, self._listener.gate = tls.wrap_socket(self._listener.socket, server_side=True), self
        threading.Thread(target=self._listener.serve_forever, args=(0.01,), daemon=True).start()
        self._server = server
        server.create(_configuration(namespace, self._listener.server_port, certificate))

    def wait_until_in_force(self, path):
        """The API server reads its webhooks from a cache. A dry run on any binding shows when that has caught up."""
        change = {"metadata": {"labels": {"gate": "tried"}}}
        eventually(lambda: self._server.request("PATCH", f"{path}?dryRun=All", change) and self.calls)

    def close(self):
        self._listener.shutdown()
        self._listener.server_close()


def quota_of(replicas):
    """A rule that refuses, as Karmada's own webhook does, a change of targets whose sum is over the limit."""

    def rule(old, new):
        targets = new["spec"].get("clusters", [])
        if targets != old["spec"].get("clusters", []) and sum(each.get("replicas", 0) for each in targets) > replicas:
            return {"code": 403, "reason": "QuotaExceeded", "message": f"FederatedResourceQuota allows {replicas}"}
        return None

    return rule


def _configuration(namespace, port, certificate):
    authority = base64.b64encode(certificate.read_bytes()).decode()
    bindings = {"apiGroups": ["work.karmada.io"], "apiVersions": ["v1alpha2"], "resources": ["resourcebindings"]}
    webhook = {
        "name": "gate.example.com",
        "clientConfig": {"url": f"https://127.0.0.1:{port}/", "caBundle": authority},
        "rules": [bindings | {"operations": ["UPDATE"]}],
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "failurePolicy": "Ignore",
        "timeoutSeconds": 30,
    }
    return {
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": namespace},
        "webhooks": [webhook],
    }


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        review, gate = json.loads(self.rfile.read(int(self.headers["Content-Length"]))), self.server.gate
        request = review.pop("request")
        gate.calls += 1
        refusal = gate.rule(request["oldObject"], request["object"])
        response = {"uid": request["uid"], "allowed": refusal is None, "status": refusal}
        body = json.dumps(review | {"response": response}).encode()
        with suppress(OSError):
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_):
        pass
