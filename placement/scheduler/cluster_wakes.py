"""Whom to wake because clusters have changed in something other than their room."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from typing import NamedTuple

from placement.engine.concerns import Concerns
from placement.engine.decide import Engine
from placement.model.work import SCHEDULER, Cause, Wake
from placement.planning.outlook import Outlook
from placement.scheduler.backend import ClusterChanges, View
from placement.scheduler.rules import RuleBook


class _Why(NamedTuple):
    cause: Cause
    actor: str


def wakes_for_changes(
    engine: Engine, view: View, rules: RuleBook, changes: ClusterChanges, heartbeat: Callable[[], None]
) -> list[Wake]:
    """In rising order of how much their cause says, since a later wake's cause replaces an earlier one's."""
    if not changes.names:
        return []
    concerns = Concerns(engine, changes.old, changes.new)
    why = {name: _why(changes, name) for name in changes.names}
    by_rules = _wakes_by_rules(view, rules, concerns, why, heartbeat) if concerns.names else []

    upset: dict[_Why, list[str]] = defaultdict(list)
    for name in concerns.upset:
        upset[why[name]].append(name)
    by_trouble = [Wake(*reason, on_clusters=names) for reason, names in upset.items()]
    return _wakes_for_dependents(concerns.for_dependents, why) + by_rules + by_trouble


def wakes_for_outlook(view: View, before: Outlook | None) -> list[Wake]:
    """Evictions that were held back may go ahead. `before` is None at the start, when any of them may have been."""
    outlook = view.outlook
    resumed = before is not None and before.paused and not outlook.paused
    if before is None or resumed:
        held_back = [cluster.name for cluster in view.fleet.clusters.values() if cluster.may_evict]
    else:
        held_back = sorted(before.recovering - outlook.recovering)

    wakes = [Wake(Cause.RETRIED, SCHEDULER, on_clusters=held_back)] if held_back else []
    if resumed:  # So were application failover and fail-back.
        wakes.append(Wake(Cause.RETRIED, SCHEDULER, has_a_timer=True))
        waiting = [waiter.key for waiter in view.waiters()]
        wakes.append(Wake(Cause.RETRIED, SCHEDULER, retry=True, keys=waiting))
    return wakes


def _wakes_for_dependents(names: list[str], why: Mapping[str, _Why]) -> list[Wake]:
    if not names:
        return []
    reason = why[names[0]]
    return [
        Wake(*reason, retry=True, has_dependencies=True, unsatisfied=True),
        Wake(*reason, has_dependencies=True, on_clusters=names),
    ]


def _wakes_by_rules(
    view: View, rules: RuleBook, concerns: Concerns, why: Mapping[str, _Why], heartbeat: Callable[[], None]
) -> list[Wake]:
    opened: dict[_Why, list[str]] = defaultdict(list)
    targeted: dict[str, list[str]] = defaultdict(list)
    for digest, state in rules.representatives(view, view.digests()).items():
        heartbeat()
        concern = concerns.concern(state)
        if concern.opened:
            opened[why[concern.opened]].append(digest)
        for name in concern.targets:
            targeted[name].append(digest)
    retries = [Wake(*reason, retry=True, digests=opened[reason], unsatisfied=True) for reason in sorted(opened)]
    return retries + [Wake(*why[name], on_clusters=[name], digests=targeted[name]) for name in sorted(targeted)]


def _why(changes: ClusterChanges, name: str) -> _Why:
    """A cluster's generation rises only when a user edits it, so any other change is one of its status."""
    old, new = changes.old.get(name), changes.new.get(name)
    actor = changes.actors.get(name, SCHEDULER)
    if new is None:
        return _Why(Cause.CLUSTER_DELETED, actor)
    if old is None or (old.metadata.uid, old.metadata.generation) != (new.metadata.uid, new.metadata.generation):
        return _Why(Cause.CLUSTER_EDITED, actor)
    return _Why(Cause.CLUSTER_STATUS, SCHEDULER)
