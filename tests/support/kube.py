"""Real kube-apiservers on one etcd. No controller or kubelet runs, so objects stay as a test writes them."""

import base64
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

_ADMISSION_OFF = "ServiceAccount,TaintNodesByCondition,Priority,RuntimeClass,StorageObjectInUseProtection,ResourceQuota"
_MERGE = {"Content-Type": "application/merge-patch+json"}
_AT_ONCE = {"gracePeriodSeconds": 0, "propagationPolicy": "Background"}
RBAC = list(yaml.safe_load_all((ROOT / "config" / "member-rbac.yaml").read_text()))


def collection(document: Document) -> str:
    """The path under which the object is created."""
    version, kind = document["apiVersion"], document["kind"].lower()
    plural = kind + "es" if kind.endswith("s") else kind[:-1] + "ies" if kind.endswith("y") else kind + "s"
    namespace = document["metadata"].get("namespace")
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{'/apis' if '/' in version else '/api'}/{version}{scope}/{plural}"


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
            f"--disable-admission-plugins={_ADMISSION_OFF}",
        ]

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
            self.process = Process(self._command, self.folder / "log")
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
        reply = self._client.request(method, path, json=body, headers=_MERGE if method == "PATCH" else None)
        assert reply.is_success or reply.status_code in allow, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json()

    def create(self, document: Document) -> Document:
        """Create the object, with its namespace and its status, to last until `reset`."""
        if (namespace := document["metadata"].get("namespace", "default")) != "default":
            self.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}}, allow=(409,))
        created = self.request("POST", collection(document), document)
        self._created[location(document)] = None
        if "status" in document and document["kind"] != "Node":
            return self.set_status(document, document["status"])
        return created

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
        role = next(document for document in RBAC if document["kind"] == "ClusterRole")
        rules = [rule for rule in role["rules"] if "resources" not in rule]
        for rule in role["rules"]:
            if kept := [resource for resource in rule.get("resources", ()) if resource not in resources]:
                rules.append(rule | {"resources": kept})
        self._set_rules(role, rules)
        try:
            yield
        finally:
            self._set_rules(role, role["rules"])

    @contextmanager
    def scheduling(self) -> Iterator[None]:
        """Run a real kube-scheduler for a while."""
        flags = [f"--kubeconfig={self.admin_kubeconfig}", "--leader-elect=false", "--secure-port=0"]
        limits = ["--kube-api-qps=1000", "--kube-api-burst=1000"]
        scheduler = Process([program("kube-scheduler"), *flags, *limits], self.folder / "scheduler.log")
        try:
            yield
        finally:
            scheduler.stop(signal.SIGKILL)

    def close(self) -> None:
        self.stop()
        if self._client:
            self._client.close()

    def _remove(self, path: str) -> None:
        self._created.pop(path, None)
        self.request("DELETE", path, _AT_ONCE, allow=(404,))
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
        while len(self.members) < count:
            name = f"member{len(self.members) + 1}"
            self.members.append(Member(name, self._folder / name, self._url, *self._identity))
        taken = self.members[:count]
        for member in taken:
            member.launch()
        for member in taken:
            member.reset()
        return taken

    def close(self) -> None:
        for member in self.members:
            member.close()
        self.etcd.stop(signal.SIGKILL)
