"""Keeps a binding away from a cluster where it has failed, for longer after each failure."""

from collections.abc import Iterable
from datetime import timedelta

from placement.model.binding import Binding
from placement.model.extensions import Backoff
from placement.planning.situation import Situation

_MOST_DOUBLINGS = 40


def remembered_backoffs(situation: Situation, binding: Binding, fresh: bool) -> tuple[Backoff, ...]:
    """The recorded backoffs that still count. A long calm forgets them, and so does a user who asks for a change."""
    recorded = binding.status.extensions
    if not recorded.backoffs:
        return ()
    if fresh or recorded.scheduled_placement != binding.spec.placement_digest:
        return ()
    calm_since = situation.now - timedelta(seconds=situation.options.max_backoff_seconds)
    return tuple(backoff for backoff in recorded.backoffs if backoff.until > calm_since)


def with_failures(situation: Situation, backoffs: tuple[Backoff, ...], failed: Iterable[str]) -> tuple[Backoff, ...]:
    """The backoffs after one more failure on each of these clusters. Each failure doubles the wait."""
    options = situation.options
    by_cluster = {backoff.cluster: backoff for backoff in backoffs}
    for name in failed:
        earlier_failures = by_cluster[name].failures if name in by_cluster else 0
        doubled = options.backoff_seconds * 2 ** min(earlier_failures, _MOST_DOUBLINGS)
        until = situation.now + timedelta(seconds=min(doubled, options.max_backoff_seconds))
        by_cluster[name] = Backoff(cluster=name, failures=earlier_failures + 1, until=until)
    return tuple(by_cluster.values())
