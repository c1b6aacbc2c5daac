"""Our daemon and Karmada's scheduler in turn on one real kube-apiserver, from pending bindings to results there.

Karmada's scheduler runs as it is shipped, and again with its limit on requests lifted. Ours runs with its default
settings. Last comes a client that decides nothing and sends the same patches, as the most that the API server can take.
"""

import http.client
import signal
import ssl
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import orjson

from benchmarks.checks import check, check_replicas, results_of, verdict
from benchmarks.harness import FailedError, Harness, SkippedError, require
from benchmarks.karmada import BINDINGS, create_all, load, start_scheduler
from benchmarks.report import Figure
from benchmarks.workload import Document
from tests.support.commands import Daemon
from tests.support.kube import Fleet, Member, collection, location
from tests.support.programs import Process, free_port

_MOST_SECONDS = 60
_WRITERS = 8


class Run(NamedTuple):
    """How many results it wrote, and when the first and the last were seen, in seconds from its start."""

    results: int
    first: float
    last: float

    @property
    def steady_rate(self) -> float:
        """From its first result on."""
        return (self.results - 1) / (self.last - self.first)


def bridge(harness: Harness) -> list[Figure]:
    program = harness.karmada_scheduler
    if not program:
        raise SkippedError("no karmada-scheduler was given")
    require("kube-apiserver", "etcd", "openssl")
    workload = harness.workload(bindings=5000)
    clusters, bindings = list(workload.cluster_documents()), list(workload.binding_documents())
    with tempfile.TemporaryDirectory() as scratch, closing(Fleet(folder := Path(scratch))) as fleet:
        [server] = fleet.take(1)
        load(server, clusters, bindings)
        shipped = _karmadas_rate(program, server, bindings, folder, limited=True)
        unlimited = _karmadas_rate(program, server, bindings, folder, limited=False)
        flags = ("--karmada-kubeconfig", server.admin_kubeconfig, "--scheduler-name", "default-scheduler")
        database = {"PLACEMENT_DATABASE_URL": f"sqlite:///{folder}/placement.db"}
        ours = _timed(server, len(bindings), lambda: Daemon(*flags, log=folder / "daemon.log", env=database))
        decided = server.request("GET", BINDINGS)["items"]
        check(clusters, bindings, results_of(decided))

        _make_pending(server, bindings)
        ceiling = _only_writing(server, decided)
    rate = ours.steady_rate
    return [
        Figure(f"Karmada's scheduler as shipped, {workload.size}", shipped, "bindings/s"),
        Figure("the same with its limit on requests lifted", unlimited, "bindings/s"),
        Figure("our daemon", rate, "bindings/s"),
        Figure("the same from its start, with the mirroring", ours.results / ours.last, "bindings/s"),
        Figure("a client that only writes", ceiling, "bindings/s"),
        Figure("ours over Karmada's as shipped", rate / shipped, "times", at_least=5),
        Figure("ours over Karmada's with no limit", rate / unlimited, "times", at_least=5),
        Figure("ours over that client's", 100 * rate / ceiling, "%"),
    ]


def _karmadas_rate(program: Path, server: Member, bindings: list[Document], folder: Path, *, limited: bool) -> float:
    """The bindings are pending again afterwards."""
    run = _timed(
        server, len(bindings), lambda: start_scheduler(program, server, free_port(), folder / "log", limited=limited)
    )
    for binding in filter(verdict, server.request("GET", BINDINGS)["items"]):
        check_replicas(binding, results_of([binding]).get(binding["metadata"]["name"], {}))
    _make_pending(server, bindings)
    return run.steady_rate


def _timed(server: Member, count: int, start: Callable[[], Process]) -> Run:
    """Until `count` bindings have a Scheduled condition, or the time is up."""
    version = server.request("GET", f"{BINDINGS}?limit=1")["metadata"]["resourceVersion"]
    began, scheduler = time.perf_counter(), start()
    seen: dict[str, float] = {}
    try:
        with closing(_connection(server)) as connection:
            target = f"{BINDINGS}?watch=true&resourceVersion={version}&timeoutSeconds={_MOST_SECONDS}"
            connection.request("GET", target, headers=_headers(server))
            for line in connection.getresponse():
                if b'"Scheduled"' in line:
                    seen.setdefault(orjson.loads(line)["object"]["metadata"]["name"], time.perf_counter() - began)
                if len(seen) == count:
                    break
    finally:
        scheduler.stop(signal.SIGKILL)
    if len(seen) < 2:
        raise FailedError(f"too few results to time: {scheduler.output()[-2000:]}")
    return Run(len(seen), min(seen.values()), max(seen.values()))


def _make_pending(server: Member, bindings: list[Document]) -> None:
    for path in set(map(collection, bindings)):
        server.request("DELETE", path)
    create_all(server, bindings)


def _only_writing(server: Member, decided: list[Document]) -> float:
    def write(share: list[Document]) -> None:
        with closing(_connection(server)) as connection:
            for binding in share:
                annotations, clusters = binding["metadata"]["annotations"], binding["spec"]["clusters"]
                change = {"metadata": {"annotations": annotations}, "spec": {"clusters": clusters}}
                for route, patch in (("", change), ("/status", {"status": binding["status"]})):
                    connection.request("PATCH", location(binding) + route, orjson.dumps(patch), _headers(server))
                    reply = connection.getresponse()
                    if not reply.read() or reply.status != http.client.OK:
                        raise FailedError(f"the API server answered {reply.status} to a patch")

    began = time.perf_counter()
    with ThreadPoolExecutor(_WRITERS) as pool:
        list(pool.map(write, [decided[first::_WRITERS] for first in range(_WRITERS)]))
    return len(decided) / (time.perf_counter() - began)


def _connection(server: Member) -> http.client.HTTPSConnection:
    tls = ssl.create_default_context(cafile=server.folder / "apiserver.crt")
    return http.client.HTTPSConnection("127.0.0.1", server.port, context=tls)


def _headers(server: Member) -> dict[str, str]:
    return {"Authorization": f"Bearer {server.admin_token}", "Content-Type": "application/merge-patch+json"}
