"""What this process counts. Figures that the database holds are read when they are scraped."""

from prometheus_client import Counter, Histogram

_QUICK = (0.0001, 0.0005, 0.001, 0.005, 0.01, 0.05, 0.1, 0.5, 1, 5)
_SLOW = (0.01, 0.05, 0.1, 0.5, 1, 5, 10, 30, 60, 300)

DECISIONS = Counter("placement_decisions", "Decisions, by the reason of the Scheduled condition.", ["result"])
DECISION_SECONDS = Histogram("placement_decision_seconds", "Time to decide one binding.", buckets=_QUICK)
QUEUE_SECONDS = Histogram("placement_queue_seconds", "Time from being queued to a committed result.", buckets=_SLOW)
MOVES_DEFERRED = Counter("placement_moves_deferred", "Moves put off by the rate limit.")
COLLECTION_SECONDS = Histogram("placement_collection_seconds", "Time to read one cluster.", ["step"], buckets=_SLOW)
COLLECTION_FAILURES = Counter("placement_collection_failures", "Failed reads of a cluster.", ["cluster", "step"])
KARMADA_WRITES = Counter("placement_karmada_writes", "Results sent to Karmada, by what came of them.", ["outcome"])

# Prometheus's increase() misses the first event of a series that did not exist before. Alerts watch these.
DECISIONS.labels("SchedulerError")


def start_failure_counts(cluster: str) -> None:
    for step in ("probe", "listing", "watch"):
        COLLECTION_FAILURES.labels(cluster, step)
