"""Holds some stored bindings against Karmada's, inside one write: what to store, and what to send once that is done."""

import logging
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from placement.karmada import merging, patches
from placement.karmada.control_plane import ControlPlane
from placement.karmada.deliveries import Delivery, Refusal
from placement.karmada.merging import Targets
from placement.karmada.outbox import Pending
from placement.karmada.pins import pinning
from placement.karmada.reading import Reading
from placement.karmada.remote import RemoteBinding
from placement.karmada.sightings import Sightings
from placement.karmada.statuses import SCHEDULER_ERROR, Verdict, says_the_same, status_patch, verdict_of
from placement.karmada.storing import Update, store_updates
from placement.model.binding import Binding
from placement.model.dependencies import listed_parents
from placement.model.inventory import Usage
from placement.model.meta import Key, with_condition, without_condition
from placement.model.mirroring import WRITE_REFUSED
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.service.mirrored_deletions import delete_mirrored
from placement.settings import Settings
from placement.store import bindings, dependencies, karmada, scheduling, workloads
from placement.store.db.database import Transaction
from placement.store.karmada import Mirror

logger = logging.getLogger(__name__)

_CATCHING_UP_SECONDS = 0.2
_UNACKNOWLEDGED_SECONDS = 5
_UNDECIDED_SECONDS = 60
"""The scheduler takes no revision when it gives up on a binding, so that has to be looked for."""


@dataclass(slots=True)
class Sequel:
    """What is to be done once the write has been committed."""

    deliveries: list[Delivery] = field(default_factory=list)
    settled: list[Key] = field(default_factory=list)
    """What was pending of these no longer is."""
    later: list[tuple[Key, float]] = field(default_factory=list)
    concerned: list[Key] = field(default_factory=list)


class _Pair(NamedTuple):
    """One binding on both sides."""

    remote: RemoteBinding
    given: Binding
    problem: str
    old: BindingState | None
    row: Mirror | None


class Reconciler:
    def __init__(
        self, plane: ControlPlane, settings: Settings, reading: Reading, sightings: Sightings, members: Set[str]
    ) -> None:
        self._plane, self._settings, self._reading, self._sightings = plane, settings, reading, sightings
        self._members = members
        self._name_clashes: set[Key] = set()
        self._seen: set[Key] = set()

    def reconcile(self, tx: Transaction, keys: Sequence[Key], pending: Mapping[Key, Pending]) -> Sequel:
        sequel = Sequel()
        stored, rows = bindings.states(tx, keys), karmada.load(tx, keys)
        remotes = {key: remote for key in keys if (remote := self._remote(key))}
        gone = [stored.pop(key) for key in rows if not _is_a_copy_of(stored[key].binding, remotes.get(key))]
        self._delete(tx, gone, sequel)
        for key in set(keys) - remotes.keys():
            self._reading.forget(key)
            sequel.settled.append(key)

        pairs = [self._paired(remote, stored.get(key), rows.get(key), sequel) for key, remote in remotes.items()]
        read = [pair for pair in pairs if pair]
        usage = workloads.usage(tx, {pair.given.workload for pair in read if pair.old is None})
        parents = karmada.load(tx, set[Key]().union(*(listed_parents(pair.given) for pair in read)))
        failures = scheduling.failures(tx, [pair.remote.key for pair in read if pair.old and pair.old.binding.edited])
        updates = []
        for pair in read:
            key = pair.remote.key
            update = self._updated(pair, usage.get(pair.given.workload, {}), pending.get(key), tx.now, sequel)
            delivery = self._delivery(pair, update.new.binding, parents, failures.get(key, ""), tx.now, sequel)
            is_undecided = update.row.role == "Decided" and update.new.binding.edited
            if delivery:
                sequel.deliveries.append(delivery)
            elif not is_undecided:
                sequel.settled.append(key)
            updates.append(update._replace(is_written=delivery is None and not is_undecided))
        store_updates(tx, updates)
        sequel.concerned += _dependencies_to_pin(tx, updates)
        return sequel

    def _remote(self, key: Key) -> RemoteBinding | None:
        copy = self._plane.bindings.items.get(key)
        remote = RemoteBinding(key, copy) if copy else None
        return remote if remote and not remote.is_being_deleted else None

    def _delete(self, tx: Transaction, gone: Sequence[BindingState], sequel: Sequel) -> None:
        delete_mirrored(tx, gone, self._sightings.summarised)
        for state in gone:
            self._sightings.forget(state)
            self._seen.discard(state.key)
            sequel.settled.append(state.key)

    def _paired(
        self, remote: RemoteBinding, old: BindingState | None, row: Mirror | None, sequel: Sequel
    ) -> _Pair | None:
        """None for one that cannot be mirrored, or not yet."""
        if old and row is None:
            if remote.key not in self._name_clashes:
                fields = {"binding": str(remote.key)}
                logger.warning("A binding of Karmada's is not mirrored, since one here has its name", extra=fields)
            self._name_clashes.add(remote.key)
            self._report(remote, "a binding that was applied to the scheduler itself has its name; delete that", sequel)
            return None
        translated = self._reading.read(remote, old.binding if old else None)
        if translated is None:
            sequel.later.append((remote.key, _CATCHING_UP_SECONDS))
            return None
        if translated.binding is None:
            self._report(remote, translated.problem, sequel)
            return None
        return _Pair(remote, translated.binding, translated.problem, old, row if old else None)

    def _report(self, remote: RemoteBinding, problem: str, sequel: Sequel) -> None:
        delivery = self._complaint(remote, problem)
        if delivery:
            sequel.deliveries.append(delivery)
        else:
            sequel.settled.append(remote.key)

    def _complaint(self, remote: RemoteBinding, problem: str) -> Delivery | None:
        """Tells Karmada why a binding that is ours is not decided. Its targets stay."""
        verdict = Verdict(SCHEDULER_ERROR, problem)
        if self._reading.role_of(remote) != "Decided" or says_the_same(remote, verdict):
            return None
        return Delivery(remote.key, remote.copy, (), verdict)

    def _updated(
        self, pair: _Pair, usage: Mapping[str, Usage], pending: Pending | None, now: datetime, sequel: Sequel
    ) -> Update:
        remote, given, problem, old, row = pair
        delivered, role = given.spec.held, given.spec.extensions.mirrored or "ReadOnly"
        if old and row:
            merged = merging.merged(old, given, remote, problem, self._standing(pair, old, row, pending), now)
        else:
            merged = merging.created(given, remote, problem, usage, now)
        self._seen.add(remote.key)
        if merged.state.binding.edited and merged.cause:  # Whatever was pending is void.
            sequel.settled.append(remote.key)
            pending = None

        sighted = self._sightings.sight(merged.state, remote, delivered, now, is_new=old is None)
        if sighted.again_in:
            sequel.later.append((remote.key, sighted.again_in))
        new = _with_refusal(sighted.state, pending.refusal if pending else None, now)
        cause = merged.cause or (Cause.OBSERVED if sighted.concerns_planning and role != "ReadOnly" else None)
        new_row = Mirror(role, remote.scheduler_name, delivered, remote.evicting)
        return Update(old, new, old.usage if old else usage, row, new_row, cause, merged.history)

    def _standing(self, pair: _Pair, old: BindingState, row: Mirror, pending: Pending | None) -> Targets:
        delivered, wanted = pair.given.spec.held, patches.deliverable(old.binding, self._members)
        is_evicted_from_a_target = not old.binding.listed.keys().isdisjoint(
            pair.remote.evicting.keys() - delivered.keys()
        )
        is_ours = delivered == row.delivered or (pending is not None and pending.may_have_written(delivered))
        if is_evicted_from_a_target or not (is_ours or delivered == wanted):
            return Targets.OVERTAKEN
        if delivered == wanted:
            return Targets.AGREED
        if row.role != "Decided":
            return Targets.AHEAD

        takes_away = patches.takes_replicas_away(delivered, wanted)
        is_of_an_earlier_leader = old.key not in self._seen
        is_stale = (
            pending.is_stale(takes_replicas_away=takes_away) if pending else takes_away and is_of_an_earlier_leader
        )
        return Targets.OVERTAKEN if is_stale and not self._plane.failure() else Targets.AHEAD

    def _delivery(
        self, pair: _Pair, binding: Binding, parents: Mapping[Key, Mirror], failure: str, now: datetime, sequel: Sequel
    ) -> Delivery | None:
        """What Karmada lacks of the binding as it is now stored."""
        remote = pair.remote
        if self._settings.shadow:
            return None
        if pair.problem or (failure and binding.edited):
            return self._complaint(remote, pair.problem or failure)
        if binding.spec.is_read_only:
            return None if remote.is_claimed else self._pinning(remote, binding, parents)
        if binding.edited:
            sequel.later.append((remote.key, _UNDECIDED_SECONDS))
            return None

        wanted = patches.deliverable(binding, self._members)
        changes = patches.changes(binding, remote, pair.given.spec.held, wanted)
        verdict = verdict_of(binding, remote, wanted, now)
        if verdict and verdict.is_success and not verdict.acknowledges:
            sequel.later.append((remote.key, _UNACKNOWLEDGED_SECONDS))
        if changes or (verdict and status_patch(remote, verdict, now)):
            return Delivery(remote.key, remote.copy, changes, verdict, binding.spec.priority)
        return None

    def _pinning(self, remote: RemoteBinding, binding: Binding, parents: Mapping[Key, Mirror]) -> Delivery | None:
        ours = [parents[key] for key in listed_parents(binding) if key in parents and parents[key].role == "Decided"]
        needed_on = {name for parent in ours for name in parent.evicting if name in self._members}
        change = pinning(remote, self._settings.scheduler_name, needed_on)
        return Delivery(remote.key, remote.copy, (change,), None) if change else None


def _is_a_copy_of(stored: Binding, remote: RemoteBinding | None) -> bool:
    """One that cannot be read is made anew from Karmada's."""
    return remote is not None and stored.metadata.uid == remote.copy.uid and not stored.unreadable


def _with_refusal(state: BindingState, refusal: Refusal | None, now: datetime) -> BindingState:
    binding, conditions = state.binding, state.binding.status.conditions
    if refusal:
        conditions = with_condition(conditions, WRITE_REFUSED, True, refusal.reason, refusal.message, now)
    else:
        conditions = without_condition(conditions, WRITE_REFUSED)
    binding = binding.updated(status=binding.status.updated(conditions=conditions))
    return BindingState(binding, state.targets, state.usage)


def _dependencies_to_pin(tx: Transaction, updates: Sequence[Update]) -> list[Key]:
    """Those of the bindings for which Karmada has begun or ended an eviction."""

    def ours_to_pin(row: Mirror | None) -> Set[str]:
        return row.evicting.keys() if row and row.role == "Decided" else set()

    changed = [each.new.key for each in updates if ours_to_pin(each.old_row) != ours_to_pin(each.row)]
    return [key for keys in dependencies.listing(tx, changed).values() for key in keys]
