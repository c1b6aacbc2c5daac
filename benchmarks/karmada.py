"""Karmada's scheduler on a real kube-apiserver and etcd, given the same fleet and the first of the same bindings.

Where the two differ, Karmada is favoured: its start-up is not timed, etcd does not sync to disk, the API server checks
no schema, and its algorithm's time is that of the four steps which it reports, without the snapshot before them.
"""

import itertools
import signal
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import httpx
from prometheus_client.parser import text_string_to_metric_families

from benchmarks.checks import check_replicas, results_of, verdict
from benchmarks.harness import FailedError, Harness, SkippedError, require
from benchmarks.offline import timed_schedule
from benchmarks.report import Figure
from benchmarks.stored import timed_sync
from benchmarks.workload import Document
from tests.support.karmada.definitions import define_kinds
from tests.support.kube import Fleet, Member, collection
from tests.support.programs import Process, free_port

_MOST_BINDINGS, _MOST_SECONDS = 2000, 120
BINDINGS = "/apis/work.karmada.io/v1alpha2/resourcebindings"
_ATTEMPTS = "karmada_scheduler_schedule_attempts_total"
_STEP_SECONDS = "karmada_scheduler_scheduling_algorithm_duration_seconds_sum"


class Reading(NamedTuple):
    """The scheduler's own counters at one moment."""

    at: float
    attempts: float
    algorithm_seconds: float


def karmada(harness: Harness, *, clusters: int, times: int | None = None) -> list[Figure]:
    if not harness.karmada_scheduler:
        raise SkippedError("no karmada-scheduler was given")
    require("kube-apiserver", "etcd", "openssl")
    workload = harness.workload(clusters)
    bindings = list(itertools.islice(workload.binding_documents(), _MOST_BINDINGS))
    with tempfile.TemporaryDirectory() as folder, closing(Fleet(Path(folder))) as fleet:
        [server] = fleet.take(1)
        load(server, list(workload.cluster_documents()), bindings)
        log = harness.path(workload, "karmada.log")
        first, last = _schedule(harness.karmada_scheduler, server, len(bindings), log)
        decided = _check(server.request("GET", BINDINGS)["items"], last)
    attempts = last.attempts - first.attempts
    if attempts <= 0:
        raise FailedError("Karmada finished too soon to be timed; use a larger --scale")
    end_to_end = attempts / (last.at - first.at)
    algorithm = attempts / (last.algorithm_seconds - first.algorithm_seconds)
    schedule = workload.bindings / timed_schedule(harness, workload).seconds
    sync = workload.bindings / timed_sync(harness, workload).seconds
    return [
        Figure(f"Karmada end to end, {workload.clusters:,} clusters, {decided:,} bindings", end_to_end, "bindings/s"),
        Figure("Karmada's algorithm alone", algorithm, "bindings/s"),
        Figure(f"schedule, {workload.size}", schedule, "bindings/s"),
        Figure("sync on SQLite", sync, "bindings/s"),
        Figure("schedule over Karmada's algorithm", schedule / algorithm, "times", at_least=times),
        Figure("sync over Karmada end to end", sync / end_to_end, "times", at_least=times),
    ]


def load(server: Member, clusters: list[Document], bindings: list[Document]) -> None:
    define_kinds(server, cluster_status_apart=False)
    for namespace in {binding["metadata"]["namespace"] for binding in bindings}:
        server.request("POST", "/api/v1/namespaces", {"metadata": {"name": namespace}})
    create_all(server, clusters + bindings)


def create_all(server: Member, documents: list[Document]) -> None:
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda document: server.request("POST", collection(document), document), documents))


def start_scheduler(program: Path, server: Member, metrics_port: int, log: Path, *, limited: bool = False) -> Process:
    """Unless `limited`, its limit on requests is lifted."""
    flags = [f"--kubeconfig={server.admin_kubeconfig}", "--leader-elect=false"]
    limits = [] if limited else ["--kube-api-qps=100000", "--kube-api-burst=100000"]
    metrics, health = f"127.0.0.1:{metrics_port}", f"127.0.0.1:{free_port()}"
    log.unlink(missing_ok=True)
    return Process(
        [program, *flags, *limits, f"--metrics-bind-address={metrics}", f"--health-probe-bind-address={health}"], log
    )


def _schedule(program: Path, server: Member, count: int, log: Path) -> tuple[Reading, Reading]:
    """Readings just after its first decision, and when it has made `count` or the time is up."""
    port = free_port()
    scheduler = start_scheduler(program, server, port, log)
    try:
        with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=30, trust_env=False) as client:
            scheduler.wait_until(lambda: _has_begun(client), _MOST_SECONDS)
            first = last = _read(client)
            while last.attempts < count and last.at - first.at < _MOST_SECONDS:
                time.sleep(0.25)
                last = _read(client)
    finally:
        scheduler.stop(signal.SIGKILL)
    return first, last


def _has_begun(client: httpx.Client) -> bool:
    try:
        return _read(client).attempts > 0
    except httpx.ConnectError:
        return False


def _read(client: httpx.Client) -> Reading:
    lines = client.get("/metrics").raise_for_status().text.splitlines()
    # Parsing every histogram would take processor time from what is being measured.
    wanted = "\n".join(line for line in lines if line.startswith((_ATTEMPTS, _STEP_SECONDS)))
    totals: Counter[str] = Counter()
    for family in text_string_to_metric_families(wanted):
        for sample in family.samples:
            totals.update({sample.name: sample.value})
    return Reading(time.perf_counter(), totals[_ATTEMPTS], totals[_STEP_SECONDS])


def _check(bindings: list[Document], last: Reading) -> int:
    """How many it decided. Karmada books no capacity, so only its replicas are checked."""
    decided = [binding for binding in bindings if verdict(binding)]
    if len(decided) < 0.95 * min(last.attempts, len(bindings)):
        raise FailedError(f"Karmada decided only {len(decided):,} bindings in {last.attempts:,.0f} attempts")
    results = results_of(decided)
    for binding in decided:
        check_replicas(binding, results.get(binding["metadata"]["name"], {}))
    return len(decided)
