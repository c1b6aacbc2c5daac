"""The two API servers that can stand behind the tests, with the same methods."""

import base64
import json
import os
import ssl
from pathlib import Path

import httpx
import yaml

from tests.support.kube import Fleet, Member

KUBECONFIG_VARIABLE = "TESTS_KARMADA_KUBECONFIG"
USER = "system:serviceaccount:placement-system:placement"


class AuditedServer(Member):
    """Logs every request of the daemon's service account."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.audit_log = self.folder / "audit.log"
        rules = [{"level": "Metadata", "users": [USER]}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (self.folder / "audit.json").write_text(json.dumps(policy))
        self._command += [f"--audit-policy-file={self.folder / 'audit.json'}", f"--audit-log-path={self.audit_log}"]


class OwnServers(Fleet):
    member_class = AuditedServer


class RealServer(Member):
    """Someone else's, by the current context of a kubeconfig with an admin's token or certificate files."""

    def __init__(self, kubeconfig):
        self.admin_kubeconfig, self.process, self._created = Path(kubeconfig), None, {}
        audit_log = os.environ.get("TESTS_KARMADA_AUDIT_LOG")
        self.audit_log = Path(audit_log) if audit_log else None
        config = yaml.safe_load(self.admin_kubeconfig.read_text())
        context = _named(config, "context", config["current-context"])
        self._cluster, user = _named(config, "cluster", context["cluster"]), _named(config, "user", context["user"])
        data = self._cluster.get("certificate-authority-data")
        tls = ssl.create_default_context(
            cafile=self._cluster.get("certificate-authority"), cadata=base64.b64decode(data).decode() if data else None
        )
        tls.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if "client-certificate" in user:
            tls.load_cert_chain(user["client-certificate"], user["client-key"])
        headers = {"Authorization": f"Bearer {user['token']}"} if "token" in user else {}
        self.url = self._cluster["server"]
        self._client = httpx.Client(base_url=self.url, verify=tls, headers=headers, timeout=30, trust_env=False)

    @property
    def cluster_entry(self):
        return self._cluster

    def start(self):
        """It is running already."""

    def reset(self):
        """A cluster in pull mode has no agent to clean up after it, and Karmada would wait most of a minute for one."""
        clusters = [path for path in self._created if "/clusters/" in path]
        super().reset()
        for path in clusters:
            if self.request("GET", path, allow=(404,)).get("spec", {}).get("syncMode") == "Pull":
                self.request("PATCH", path, {"metadata": {"finalizers": None}}, allow=(404,))


def _named(config, section, name):
    return next(entry[section] for entry in config[f"{section}s"] if entry["name"] == name)
