"""Counts and logs the plans that were committed. Previews leave no such trace."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from placement import metrics
from placement.engine.framework.cycle import Decision
from placement.model.quota_accounts import QUOTA_EXCEEDED
from placement.planning.plans import Plan
from placement.planning.quotas import waits_for_quota
from placement.scheduler.backend import Planned

logger = logging.getLogger(__name__)


def report(committed: Sequence[Planned], now: datetime) -> None:
    reasons: Counter[str] = Counter()
    for queued, plan, seconds, deferred in committed:
        metrics.DECISION_SECONDS.observe(seconds)
        metrics.QUEUE_SECONDS.observe((now - queued.queued_at).total_seconds())
        if deferred:
            metrics.MOVES_DEFERRED.inc()
        if plan.decision:
            reasons[_reason(plan, plan.decision)] += 1
            if plan.changes_binding:
                _log(plan, plan.decision)
    for reason, count in reasons.items():
        metrics.DECISIONS.labels(reason).inc(count)


def _reason(plan: Plan, decision: Decision) -> str:
    """The decision of a binding that waits for quota is only that for the replicas which it holds."""
    return QUOTA_EXCEEDED if waits_for_quota(plan.new.binding) else decision.reason


def _log(plan: Plan, decision: Decision) -> None:
    level = _level(plan, decision)
    if logger.isEnabledFor(level):
        fields = {"binding": str(plan.new.key), "cause": plan.cause.value, "reason": _reason(plan, decision)}
        logger.log(level, "Decided", extra={**fields, "targets": decision.targets})


def _level(plan: Plan, decision: Decision) -> int:
    """First placements are too many to log, and history has them."""
    if decision.reason == "SchedulerError":
        return logging.ERROR
    if plan.takes_replicas_away or not decision.placed:
        return logging.INFO
    return logging.DEBUG
