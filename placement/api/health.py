"""Liveness, readiness and Prometheus metrics."""

import math
from collections.abc import Iterator, Mapping

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import REGISTRY, CollectorRegistry, Counter, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

import placement.metrics  # noqa: F401  A process with only the API role exports the same names.
from placement.api.injected import AppServices, CurrentCaller
from placement.model.comparisons import DIFFERENCE_KINDS
from placement.service import overview
from placement.service.overview import Vitals

OPEN_PATHS = frozenset({"/healthz", "/readyz"})
"""Probes carry no token."""

REQUESTS = Counter("placement_api_requests", "Replies of the API, by status code.", ["code"])
REQUESTS.labels(500)  # An alert watches it, so it starts at 0.

router = APIRouter(tags=["Operations"], default_response_class=PlainTextResponse)


@router.head("/healthz", include_in_schema=False)
@router.get("/healthz")
async def healthz() -> str:
    """The process answers. It says nothing of the database, whose outage a restart would not cure."""
    return "ok"


@router.head("/readyz", include_in_schema=False)
@router.get("/readyz")
def readyz(services: AppServices) -> str:
    """The database answers, and would keep a write. Otherwise the reply is 503, with the cause."""
    services.store.check_ready()
    return "ok"


@router.get("/metrics")
def metrics(services: AppServices, caller: CurrentCaller) -> Response:
    """Prometheus metrics: this process's counters, and the fleet's figures as the database has them now."""
    caller.require_read()
    gauges = CollectorRegistry()
    gauges.register(_Gauges(overview.vitals(services.store), services.feed.watchers))
    return Response(generate_latest(REGISTRY) + generate_latest(gauges), media_type="text/plain; version=0.0.4")


class _Gauges(Collector):
    """The figures of one scrape. They come from the database, so every daemon reports the same fleet."""

    def __init__(self, vitals: Vitals, watchers: int) -> None:
        self._vitals = vitals
        self._watchers = watchers

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield from self._totals()
        yield self._unplaced_bindings()
        yield from self._clusters()
        yield from self._karmada()
        meaning = "Stored objects that cannot be decoded, and are set aside."
        yield _family("unreadable_objects", meaning, "kind", self._vitals.unreadable)

    def _totals(self) -> Iterator[GaugeMetricFamily]:
        fleet = self._vitals
        queued_for = (fleet.now - fleet.queued_since).total_seconds() if fleet.queued_since else 0
        for name, meaning, value in (
            ("api_watchers", "Open watches of this process.", self._watchers),
            ("bindings", "Stored bindings.", fleet.bindings),
            ("queue_depth", "Bindings that wait for a decision.", fleet.queued),
            ("queue_age_seconds", "How long the oldest of them has waited.", max(queued_for, 0)),
            ("scheduler_active", "1 while some process holds the scheduler's lease.", fleet.scheduler_active),
            ("moves", "Bindings with a move under way.", fleet.moves),
            ("stalled_moves", "Those of them that have the condition MoveStalled.", fleet.stalled_moves),
            ("evictions_paused", "1 while most of the fleet is unready.", fleet.evictions_paused),
        ):
            yield GaugeMetricFamily(f"placement_{name}", meaning, value)

    def _unplaced_bindings(self) -> GaugeMetricFamily:
        # The usual reasons are there even at 0, so that their series do not come and go.
        counts = dict.fromkeys(("NoClusterFit", "Unschedulable", "QuotaExceeded", "SchedulerError", "Undecided"), 0)
        for reason, count in self._vitals.waiting.items():
            counts[reason or "Undecided"] = count
        return _family("unplaced_bindings", "Bindings that are not placed as asked.", "reason", counts)

    def _karmada(self) -> Iterator[GaugeMetricFamily]:
        """With no mirror they have no samples, so that no alert fires."""
        current = GaugeMetricFamily("placement_karmada_current", "1 while a daemon follows Karmada.")
        pending = GaugeMetricFamily("placement_karmada_pending", "Bindings whose result Karmada lacks.")
        karmada, counts = self._vitals.karmada, dict[str, int]()
        if karmada:
            current.add_metric([], not karmada.bridge.doubt(self._vitals.now))
            pending.add_metric([], karmada.pending)
            counts = {kind: karmada.differences.get(kind, 0) for kind in DIFFERENCE_KINDS}
        yield from (current, pending)
        yield _family("karmada_differences", "Bindings that the last comparison listed.", "difference", counts)

    def _clusters(self) -> Iterator[GaugeMetricFamily]:
        fleet = self._vitals
        ready = {row.name: row.ready for row in fleet.clusters}
        yield _family("cluster_ready", "1 for a cluster that is ready.", "cluster", ready)
        ages = {}
        for row in fleet.clusters:
            if row.joined:
                ages[row.name] = (fleet.now - row.measured_at).total_seconds() if row.measured_at else math.inf
        yield _family("cluster_staleness_seconds", "Since a joined cluster was last measured.", "cluster", ages)


def _family(name: str, meaning: str, label: str, values: Mapping[str, float]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"placement_{name}", meaning, labels=[label])
    for labelled, value in values.items():
        family.add_metric([labelled], value)
    return family
