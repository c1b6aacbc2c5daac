"""Real kube-apiservers on one etcd, for tests that write each object's status themselves.

No controller or kubelet runs here, so objects stay as a test writes them. `tests.support.running` builds on these
classes to give members whose pods run.
"""

import base64
import json
import secrets
import signal
import ssl
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import httpx
import yaml

from tests.support.programs import ROOT, Process, eventually, free_port, program

Document = dict[str, Any]

# These plugins refuse or change objects unless a controller has prepared the way.
_ADMISSION_OFF = "ServiceAccount,TaintNodesByCondition,Priority,RuntimeClass,StorageObjectInUseProtection,ResourceQuota"
AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
RBAC = list(yaml.safe_load_all((ROOT / "config" / "member-rbac.yaml").read_text()))
ROLE = next(document for document in RBAC if document["kind"] == "ClusterRole")


class RefusedError(AssertionError):
    """An API server answered with an error status."""

    def __init__(self, reply: httpx.Response) -> None:
        super().__init__(f"{reply.request.method} {reply.url.path}: {reply.status_code} {reply.text}")
        self.status = reply.status_code


def collection(document: Document) -> str:
    """The path under which the object is created."""
    version, namespace = document["apiVersion"], document["metadata"].get("namespace")
    root = "/apis" if "/" in version else "/api"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}/{version}{scope}/{_plural(document['kind'].lower())}"


def _plural(kind: str) -> str:
    if kind.endswith("s"):
        return kind + "es"
    if kind.endswith("y"):
        return kind.removesuffix("y") + "ies"
    return kind + "s"


def location(document: Document) -> str:
    return f"{collection(document)}/{document['metadata']['name']}"


def write_kubeconfig(path: Path, contexts: dict[str, tuple[Document, Document]]) -> Path:
    """`contexts` maps a name to its cluster and user entries."""
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": next(iter(contexts), ""),
        "clusters": [{"name": name, "cluster": cluster} for name, (cluster, _) in contexts.items()],
        "users": [{"name": name, "user": user} for name, (_, user) in contexts.items()],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}} for name in contexts],
    }
    draft = path.with_name(path.name + ".draft")
    draft.write_text(yaml.safe_dump(config))
    return draft.replace(path)


class Member:
    """One cluster. `kubeconfig` has the rights of config/member-rbac.yaml; `admin_kubeconfig` and methods have all."""

    def __init__(self, name: str, folder: Path, etcd_url: str, certificate: Path, signing_key: Path) -> None:
        self.client_certificate = certificate, signing_key
        self.name, self.folder, self.port = name, folder, free_port()
        self.url = f"https://127.0.0.1:{self.port}"
        self.kubeconfig, self.admin_kubeconfig = folder / "kubeconfig", folder / "admin-kubeconfig"
        self.admin_token, self.token = secrets.token_hex(16), ""
        self.process: Process | None = None
        self._client: httpx.Client | None = None
        self._created: dict[str, None] = {}
        folder.mkdir()
        (folder / "tokens.csv").write_text(f"{self.admin_token},admin,1,system:masters\n")
        self._command = [
            program("kube-apiserver"),
            f"--etcd-servers={etcd_url}",
            f"--etcd-prefix=/{name}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            f"--secure-port={self.port}",
            f"--cert-dir={folder}",
            f"--service-account-key-file={signing_key}",
            f"--service-account-signing-key-file={signing_key}",
            f"--service-account-issuer={self.url}",
            f"--client-ca-file={certificate}",
            f"--token-auth-file={folder / 'tokens.csv'}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=10.0.0.0/24",
            "--authorization-mode=RBAC",
        ]
        self._admission_flags = [f"--disable-admission-plugins={_ADMISSION_OFF}"]

    @property
    def cluster_entry(self) -> Document:
        authority = base64.b64encode((self.folder / "apiserver.crt").read_bytes()).decode()
        return {"server": self.url, "certificate-authority-data": authority}

    @property
    def context(self) -> tuple[Document, Document]:
        """For `write_kubeconfig`."""
        return self.cluster_entry, {"token": self.token}

    def launch(self) -> None:
        """Start without waiting, so that several can start side by side."""
        if not (self.process and self.process.running):
            self.process = Process([*self._command, *self._admission_flags], self.folder / "log")
        self.process.send(signal.SIGCONT)

    def start(self) -> None:
        """Start or thaw it if need be, and wait until it is ready."""
        self.launch()
        self.process.wait_until(self._is_ready)
        if not self.token:
            self._grant_access()

    def stop(self) -> None:
        if self.process:
            self.process.stop(signal.SIGKILL)

    def freeze(self) -> None:
        """From now until `start`, it accepts connections and never answers."""
        self.process.send(signal.SIGSTOP)

    def request(self, method: str, path: str, body: Any = None, *, allow: tuple[int, ...] = ()) -> Document:
        """PATCH is a merge patch. An error status fails the test unless it is in `allow`."""
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        reply = self._client.request(method, path, json=body, headers={"Content-Type": content_type})
        if not reply.is_success and reply.status_code not in allow:
            raise RefusedError(reply)
        return reply.json()

    def watch(self, path: str, since: str) -> Iterator[Document]:
        """The events of a collection after a resource version, until the server ends the watch."""
        query = {"watch": "true", "resourceVersion": since}
        with self._client.stream("GET", path, params=query, timeout=None) as reply:
            if not reply.is_success:
                reply.read()
                raise RefusedError(reply)
            for line in reply.iter_lines():
                yield json.loads(line)

    def create_namespace(self, name: str) -> None:
        """Does nothing if it exists."""
        self.request("POST", "/api/v1/namespaces", {"metadata": {"name": name}}, allow=(409,))

    def create(self, document: Document) -> Document:
        """Create the object, with its namespace and its status, to last until `reset`."""
        namespace = document["metadata"].get("namespace", "default")
        if namespace != "default":
            self.create_namespace(namespace)
        created = self.request("POST", collection(document), document)
        self._created[location(document)] = None
        if "status" in document and document["kind"] != "Node":
            return self.set_status(document, document["status"])
        return created

    def apply(self, document: Document) -> Document:
        """Create or change the object by server-side apply, to last until `reset`. Its namespace must exist."""
        self._created[location(document)] = None
        reply = self._client.patch(
            location(document),
            params={"fieldManager": "tests", "force": "true"},
            content=json.dumps(document),
            headers={"Content-Type": "application/apply-patch+yaml"},
        )
        if not reply.is_success:
            raise RefusedError(reply)
        return reply.json()

    def create_all(self, *documents: Document) -> None:
        for document in documents:
            self.create(document)

    def set_status(self, document: Document, status: Document) -> Document:
        return self.request("PATCH", f"{location(document)}/status", {"status": status})

    def delete(self, document: Document) -> None:
        self._remove(location(document))

    def reset(self) -> None:
        """Running again, without what `create` made."""
        self.start()
        for path in reversed(list(self._created)):
            self._remove(path)

    @contextmanager
    def refusing(self, *resources: str) -> Iterator[None]:
        """Take these resources out of the collector's role for a while."""
        rules = [rule for rule in ROLE["rules"] if "resources" not in rule]
        for rule in ROLE["rules"]:
            kept = [resource for resource in rule.get("resources", ()) if resource not in resources]
            if kept:
                rules.append(rule | {"resources": kept})
        with self.granting(rules):
            yield

    @contextmanager
    def granting(self, rules: list[Document]) -> Iterator[None]:
        """Give the collector's role these rules, and no others, for a while."""
        self._set_rules(ROLE, rules)
        try:
            yield
        finally:
            self._set_rules(ROLE, ROLE["rules"])

    @contextmanager
    def scheduling(self) -> Iterator[None]:
        """Run a real kube-scheduler for a while."""
        scheduler = self._start_component("kube-scheduler")
        try:
            yield
        finally:
            scheduler.stop(signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        if self._client:
            self._client.close()

    def _start_component(self, name: str, *flags: str) -> Process:
        """Start kube-scheduler or kube-controller-manager as this member's only copy, with a high rate limit."""
        alone = [f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        limits = ["--kube-api-qps=1000", "--kube-api-burst=1000"]
        return Process([program(name), *alone, *limits, *flags], self.folder / f"{name}.log")

    def _remove(self, path: str) -> None:
        self._created.pop(path, None)
        self.request("DELETE", path, AT_ONCE, allow=(404,))
        if "/customresourcedefinitions/" in path:
            eventually(lambda: self._client.get(path).status_code == 404)

    def _set_rules(self, role: Document, rules: list[Document]) -> None:
        # The authorizer reads roles from a cache. A marker in the same write shows when that has caught up.
        marker = f"/{secrets.token_hex(8)}"
        self.request("PATCH", location(role), {"rules": [*rules, {"nonResourceURLs": [marker], "verbs": ["get"]}]})
        eventually(lambda: self._as_collector(marker) == 404)

    def _as_collector(self, path: str) -> int:
        return self._client.get(path, headers={"Authorization": f"Bearer {self.token}"}).status_code

    def _is_ready(self) -> bool:
        try:
            self._client = self._client or httpx.Client(
                base_url=self.url,
                verify=ssl.create_default_context(cafile=self.folder / "apiserver.crt"),
                headers={"Authorization": f"Bearer {self.admin_token}"},
                timeout=30,
                trust_env=False,
            )
            return all(self._client.get(path).is_success for path in ("/readyz", "/api/v1/namespaces/default"))
        except (OSError, httpx.TransportError):
            return False

    def _grant_access(self) -> None:
        for document in RBAC:
            self.request("POST", collection(document), document)
        account = next(document for document in RBAC if document["kind"] == "ServiceAccount")
        issued = self.request("POST", f"{location(account)}/token", {"spec": {"expirationSeconds": 86400}})
        self.token = issued["status"]["token"]
        eventually(lambda: self._as_collector("/api/v1/namespaces/kube-system") == 200)
        write_kubeconfig(self.kubeconfig, {self.name: self.context})
        write_kubeconfig(self.admin_kubeconfig, {self.name: (self.cluster_entry, {"token": self.admin_token})})


class Fleet:
    """Members named member1, member2 and so on, started when first asked for and shared between tests."""

    member_class = Member

    def __init__(self, folder: Path) -> None:
        program("kube-apiserver")
        etcd, openssl = program("etcd"), program("openssl")
        self.members: list[Member] = []
        # One key signs service account tokens, and a client certificate that is its own authority.
        self._folder, self._identity = folder, (folder / "client.crt", folder / "signing.key")
        files = ["-out", self._identity[0], "-keyout", self._identity[1]]
        request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/O=system:masters/CN=admin", *files]
        subprocess.run([openssl, *request], check=True, capture_output=True)
        self._url, peer = f"http://127.0.0.1:{free_port()}", f"http://127.0.0.1:{free_port()}"
        clients = [f"--listen-client-urls={self._url}", f"--advertise-client-urls={self._url}"]
        peers = [f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"]
        command = [etcd, f"--data-dir={folder / 'etcd'}", *clients, *peers, f"--initial-cluster=default={peer}"]
        self.etcd = Process([*command, "--unsafe-no-fsync"], folder / "etcd.log")

    def take(self, count: int) -> list[Member]:
        """The first `count` members, ready and empty."""
        taken = self._first(count)
        for member in taken:
            member.launch()
        for member in taken:
            member.reset()
        return taken

    def close(self) -> None:
        for member in self.members:
            member.close()
        self.etcd.stop(signal.SIGKILL)

    def _first(self, count: int) -> list[Member]:
        while len(self.members) < count:
            name = f"member{len(self.members) + 1}"
            self.members.append(self.member_class(name, self._folder / name, self._url, *self._identity))
        return self.members[:count]
