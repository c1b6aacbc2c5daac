"""Commits a batch of plans: targets, conditions, reservations and history together.

Plans are made with no lock held, so each is checked again here, under the write lock, against what has been written
since its view. One that no longer stands is not stored, and its binding stays in the queue.
"""

from collections.abc import Mapping, Sequence
from typing import Protocol

from placement.model.binding import SCHEDULED
from placement.model.dependencies import listed_parents
from placement.model.federated_quota import OVERALL
from placement.model.meta import Key
from placement.model.quota_accounts import Holding
from placement.model.targets import Target
from placement.model.work import SCHEDULER, Cause
from placement.planning.plans import Plan
from placement.scheduler.backend import Planned
from placement.store import bindings, history, queue, quotas, rebalances, scheduling, targets, wakeups
from placement.store.db.database import Transaction


class Seen(Protocol):
    """The store as it was when a batch was planned."""

    @property
    def revision(self) -> int | None: ...

    def generation_of(self, cluster: str) -> int | None:
        """None for one that did not exist."""


def commit(tx: Transaction, seen: Seen, batch: Sequence[Planned]) -> list[Planned]:
    """Write the plans that still stand, and return them."""
    meanwhile = _Meanwhile(tx, seen, batch)
    standing = _standing(batch, meanwhile)
    plans = [plan for planned in standing for plan in planned.plan.parts]
    ids = {key: version.id for key, version in meanwhile.versions.items()}
    bindings.put(tx, _net_changes(plans, meanwhile.versions), ids)
    history.add(tx, list(filter(None, (plan.history(tx.now) for plan in plans))))

    rebalances.put_states(tx, [step for planned in standing for step in planned.plan.rebalance_steps])

    done = {meanwhile.versions[planned.queued.key].id: planned.plan.wakeups for planned in standing}
    if done:
        queue.remove(tx, done.keys())
        wakeups.put(tx, done)
    victims = [victim.new.key for planned in standing for victim in planned.plan.victims]
    queue.add(tx, victims, Cause.PREEMPTED, SCHEDULER)
    followers = [follower.new.binding for planned in standing for follower in planned.plan.followers]
    concerned = {key for planned in standing for key in planned.plan.also_queued}
    concerned.update(each.key for each in followers if each.spec.is_ruled_by_parents)
    queue.add(tx, concerned, Cause.RETRIED, SCHEDULER)
    return standing


def _net_changes(plans: Sequence[Plan], versions: Mapping[Key, scheduling.Version]) -> list[bindings.BindingWrite]:
    """One write for each binding, though a dependency may have changed with several parents. The last change orders."""
    writes: dict[Key, bindings.BindingWrite] = {}
    for plan in plans:
        if plan.changes_binding or _ends_a_failure(plan, versions[plan.old.key]):
            stored, _ = writes.pop(plan.old.key, (plan.old, plan.new))
            writes[plan.old.key] = stored, plan.new
    return list(writes.values())


def _ends_a_failure(plan: Plan, version: scheduling.Version) -> bool:
    """A binding that was given up on says so in its columns alone. Writing it again puts them right."""
    if version.reason != "SchedulerError":
        return False
    scheduled = plan.new.binding.condition(SCHEDULED)
    return scheduled is None or scheduled.reason != version.reason


def _new_parents(plan: Plan) -> set[Key]:
    if not plan.new.binding.spec.required_by:
        return set()
    return listed_parents(plan.new.binding) - listed_parents(plan.old.binding)


class _Meanwhile:
    """What has become of a batch's bindings and clusters since it was planned."""

    def __init__(self, tx: Transaction, seen: Seen, batch: Sequence[Planned]) -> None:
        plans = [plan for planned in batch for plan in planned.plan.parts]
        new_parents = set[Key]().union(*map(_new_parents, plans))
        self.versions = scheduling.versions(tx, new_parents.union(plan.old.key for plan in plans))
        self._edited_clusters: set[str] = set()
        self._remeasured: set[Key] = set()
        self._accounts = quotas.accounts(tx, {plan.old.key.namespace for plan in plans})
        numbers = [step.number for plan in plans for step in plan.rebalance_steps]
        self._pending_steps = rebalances.still_pending(tx, numbers) if numbers else set()
        if tx.revision != seen.revision:
            self._edited_clusters, rewritten = _changed_clusters(tx, seen, plans)
            self._remeasured = self._with_other_reservations(tx, plans, rewritten)

    def has_overtaken(self, planned: Planned) -> bool:
        plan = planned.plan
        if not all(self._is_as_it_was(each) for each in plan.parts):
            return True
        queued_again = self.versions[plan.old.key].requests != planned.queued.requests
        movers = [each for each in (plan, *plan.companions) if each.changes_binding]
        uses_an_edited_cluster = any(not self._edited_clusters.isdisjoint(each.new.targets) for each in movers)
        was_aborted = any(step.number not in self._pending_steps for step in plan.rebalance_steps)
        return queued_again or uses_an_edited_cluster or was_aborted

    def takes_its_quota(self, plan: Plan) -> bool:
        """Count the plan against the quotas as they are now. False if it would pass one, as after another's write."""
        for part in plan.parts if self._accounts else ():
            account = self._accounts.get(part.old.key.namespace)
            if account is None:
                continue
            old, new = Holding.of(part.old.binding), Holding.of(part.new.binding)
            passed = {each.cap.scope.cluster for each in account.excesses(old, old, new)}
            if OVERALL in passed or (passed and not part.may_pass_assignments):
                return False
            account.add(old, -1)
            account.add(new)
        return True

    def _is_as_it_was(self, plan: Plan) -> bool:
        version = self.versions.get(plan.old.key)
        if version is None or plan.old.key in self._remeasured:
            return False
        if not _new_parents(plan) <= self.versions.keys():  # Its deletion could not find this dependency.
            return False
        return str(version.revision) == plan.old.binding.metadata.resource_version

    def _with_other_reservations(self, tx: Transaction, plans: Sequence[Plan], rewritten: set[str]) -> set[Key]:
        """The collector changes a reservation under its cluster's revision. A plan must not put the old one back."""
        at_risk = {
            self.versions[plan.old.key].id: plan
            for plan in plans
            if plan.changes_binding and plan.old.key in self.versions and not rewritten.isdisjoint(plan.old.targets)
        }
        if not at_risk:
            return set()
        stored = targets.of_bindings(tx, {binding_id: plan.old.binding for binding_id, plan in at_risk.items()})
        return {
            plan.old.key
            for binding_id, plan in at_risk.items()
            if _as_measured(stored.get(binding_id, {})) != _as_measured(plan.old.targets)
        }


def _standing(batch: Sequence[Planned], meanwhile: _Meanwhile) -> list[Planned]:
    """Each plan was made on top of those before it, so one that is overtaken can take later ones with it."""
    standing = []
    room_was_wasted = False
    not_stored: set[Key] = set()
    for planned in batch:
        plan = planned.plan
        builds_on_a_lost_plan = bool(not_stored) and any(part.old.key in not_stored for part in plan.parts)
        may_have_lost_that_room = room_was_wasted and plan.wakeups.waits_for == "capacity"
        is_lost = builds_on_a_lost_plan or may_have_lost_that_room or meanwhile.has_overtaken(planned)
        if not is_lost and meanwhile.takes_its_quota(plan):
            standing.append(planned)
        elif plan.makes_way:
            break
        else:
            room_was_wasted = room_was_wasted or plan.takes_room
            not_stored.update(part.old.key for part in plan.parts)
    return standing


def _changed_clusters(tx: Transaction, seen: Seen, plans: Sequence[Plan]) -> tuple[set[str], set[str]]:
    """Of the clusters that the plans touch: those that a user has edited or deleted, and those written at all."""
    touched = {name for plan in plans for name in (*plan.old.targets, *plan.new.targets)}
    stored = scheduling.generations(tx, touched)
    edited = set()
    for name in touched:
        generation_now = stored[name].generation if name in stored else None
        if generation_now != seen.generation_of(name):
            edited.add(name)
    rewritten = {name for name, version in stored.items() if version.revision > (seen.revision or 0)}
    return edited, rewritten


def _as_measured(rows: Mapping[str, Target]) -> dict[str, tuple[object, ...]]:
    return {name: (row.reserved, row.assumed, row.finished, row.not_observed) for name, row in rows.items()}
