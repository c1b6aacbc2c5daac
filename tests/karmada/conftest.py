import os

import pytest

from tests.support.karmada.definitions import define_kinds
from tests.support.karmada.gate import Gate
from tests.support.karmada.plane import Plane
from tests.support.karmada.servers import KUBECONFIG_VARIABLE, OwnServers, RealServer
from tests.support.programs import eventually

# The one needs Karmada's controllers, and the other a server that it may stop, or give fields that Karmada prunes.
collect_ignore = ["test_own_server.py" if os.environ.get(KUBECONFIG_VARIABLE) else "test_real_karmada.py"]


@pytest.fixture(scope="session")
def karmada_server(tmp_path_factory):
    if os.environ.get(KUBECONFIG_VARIABLE):
        server = RealServer(os.environ[KUBECONFIG_VARIABLE])
        yield server
        server.reset()
        server.close()
        return
    servers = OwnServers(tmp_path_factory.mktemp("karmada"))
    [server] = servers.take(1)
    define_kinds(server)
    yield server
    servers.close()


@pytest.fixture
def karmada(karmada_server, tmp_path):
    return Plane(karmada_server, tmp_path)


@pytest.fixture
def bridge(karmada, operator):
    """`bridge(**settings)` starts a daemon on Karmada, and waits until that is mirrored."""

    def start(*, wait=True, **settings):
        daemon = operator.serve(karmada_kubeconfig=karmada.kubeconfig, **{"lease_seconds": 3} | settings)
        if wait:
            eventually(lambda: "Karmada is mirrored" in daemon.output())
        return daemon

    return start


@pytest.fixture
def gate(karmada, tmp_path):
    karmada.binding("for-the-gate", kind="ConfigMap", schedulerName="nobody")
    started = Gate(karmada.server, karmada.namespace, tmp_path)
    started.wait_until_in_force(karmada.path("for-the-gate"))
    yield started
    started.close()


@pytest.fixture
def settled(karmada, operator):
    """Waits until the daemon has seen all that was written to Karmada, has decided, and has nothing left to write."""
    markers = iter(range(1000))

    def wait():
        name = f"marker-{next(markers)}"
        karmada.binding(name, kind="ConfigMap", schedulerName="nobody", metadata={"labels": {}})
        eventually(lambda: operator.sql(f"SELECT 1 FROM karmada_bindings WHERE binding = '{name}'"))
        busy = "SELECT 1 FROM queue UNION ALL SELECT 1 FROM karmada_bindings WHERE pending"
        eventually(lambda: not operator.sql(busy))

    return wait
