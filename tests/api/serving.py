"""A real API server in a thread of the test's process, and short ways to call it."""

import contextlib
import json
import ssl
import subprocess
import threading
from datetime import timedelta

import httpx

from placement.api.server import Server
from placement.model.errors import NotFoundError
from placement.service import objects, tokens
from placement.service.scheduling import StoredScheduler
from placement.settings import Settings
from placement.store import log
from placement.store.db.database import Store
from placement.web.pages import SITE
from tests.builders import binding
from tests.support.programs import program

CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters"
WORK = "/apis/work.karmada.io/v1alpha2"
ALL_BINDINGS = f"{WORK}/resourcebindings"
BINDINGS = f"{WORK}/namespaces/default/resourcebindings"
ARGO = "/api/v1/getparams.execute"
TABLE = {"Accept": "application/json;as=Table;v=v1;g=meta.k8s.io,application/json"}

_NO_TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)  # Loading the system's authorities for each client is slow.


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


def names(listing):
    return [item["metadata"]["name"] for item in listing["items"]]


def labelled(name, replicas, namespace="default", **labels):
    plain = binding(name, replicas, namespace=namespace)
    return plain.replace(metadata=plain.metadata.replace(labels=labels))


def prune(store):
    with store.write() as tx:
        log.prune(tx, tx.now + timedelta(days=1), 10**6)


def damage(store, table, name):
    """Make the stored document of a cluster or a binding undecodable, as a faulty edit in SQL would."""
    with store.write() as tx:
        tx.execute(table.update().where(table.c.name == name).values(document='{"spec": <b>'))


def certificate(folder):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / "tls.crt", folder / "tls.key"
    command = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=placement"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run([program("openssl"), *command.split(), *files], check=True, capture_output=True)
    return cert, key


class Api(httpx.Client):
    """A client of its own server. Nothing is decided until `settle` is called."""

    def __init__(self, database_url, /, **settings):
        self.store = Store.open(database_url)
        self.settings = Settings(**{"listen": "127.0.0.1:0"} | settings)
        with contextlib.suppress(NotFoundError):
            tokens.revoke(self.store, "admin")  # That of an earlier server on this database.
        admin = bearer(self.token("admin", "admin")) if self.settings.require_tokens else {}
        self.server = Server(self.store, self.settings, SITE)
        self._thread = threading.Thread(target=self.server.run)
        self._thread.start()
        super().__init__(base_url=self.server.url, headers=admin, timeout=60, trust_env=False, verify=_NO_TLS)

    def shut_down(self):
        self.close()
        self.server.stop()
        self._thread.join()
        self.store.close()

    def token(self, name, role, *namespaces):
        return tokens.create(self.store, name, role, namespaces)

    def apply(self, *given):
        return objects.apply(self.store, self.settings, given, "test")

    def settle(self):
        scheduler = StoredScheduler(self.store, self.settings, "test")
        scheduler.settle(None)
        scheduler.close()

    @contextlib.contextmanager
    def scheduling(self):
        """A scheduler runs for as long as the block does, and then finishes what is pending."""
        scheduler, stop = StoredScheduler(self.store, self.settings, "test"), threading.Event()
        thread = threading.Thread(target=scheduler.run, args=(stop,))
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()
            scheduler.settle(None)
            scheduler.close()

    def kubectl(self, home, *arguments, given=None):
        """Run the real kubectl against this server, with `given` as its standard input."""
        command = [program("kubectl"), "--server", self.server.url, *arguments]
        return subprocess.run(command, env={"HOME": str(home)}, input=given, capture_output=True, text=True)

    def revision(self):
        return self.get(CLUSTERS, params={"limit": 1}).json()["metadata"]["resourceVersion"]

    def merge(self, path, patch, headers=None, **options):
        headers = {"Content-Type": "application/merge-patch+json"} | (headers or {})
        return self.patch(path, content=json.dumps(patch), headers=headers, **options)

    def operate(self, path, operations):
        return self.patch(path, content=json.dumps(operations), headers={"Content-Type": "application/json-patch+json"})

    @contextlib.contextmanager
    def watch(self, path, headers=None, **params):
        with self.stream("GET", path, params={"watch": "true"} | params, headers=headers) as response:
            assert response.status_code == 200, response.read()
            yield map(json.loads, response.iter_lines())
