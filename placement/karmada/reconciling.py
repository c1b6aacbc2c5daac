"""Holds some stored bindings against Karmada's, inside one write: what to store, and what to send once that is done."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from placement.karmada import lacking, merging, patches, quotas, standing
from placement.karmada.annotations import MOVE
from placement.karmada.control_plane import ControlPlane
from placement.karmada.deliveries import Delivery, Refusal
from placement.karmada.membership import Membership
from placement.karmada.outbox import Pending
from placement.karmada.reading import Reading
from placement.karmada.remote import RemoteBinding
from placement.karmada.sightings import Sighted, Sightings
from placement.karmada.standing import Standing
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
_EVICTING_SECONDS = 5
"""Whether a generation may be acknowledged during an eviction depends on time too."""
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
    reconciled: list[Key] = field(default_factory=list)


class _Pair(NamedTuple):
    """One binding on both sides."""

    remote: RemoteBinding
    given: Binding
    """Karmada's, translated."""
    problem: str
    old: BindingState | None
    row: Mirror | None
    pending: Pending | None

    @property
    def delivered(self) -> dict[str, int]:
        return self.given.spec.held


class Reconciler:
    def __init__(
        self, plane: ControlPlane, settings: Settings, reading: Reading, sightings: Sightings, members: Membership
    ) -> None:
        self._plane, self._settings, self._reading, self._sightings = plane, settings, reading, sightings
        self._members = members
        self._name_clashes: set[Key] = set()
        self.doubted: set[Key] = set()
        """Until each is next reconciled: an earlier leader's bindings, and those on a member that was just lost."""

    def reconcile(self, tx: Transaction, keys: Sequence[Key], pending: Mapping[Key, Pending]) -> Sequel:
        sequel = Sequel()
        pairs = self._pairs(tx, keys, pending, sequel)
        usage = workloads.usage(tx, {pair.given.workload for pair in pairs if pair.old is None})
        parents = karmada.load(tx, set[Key]().union(*(listed_parents(pair.given) for pair in pairs)))
        failures = scheduling.failures(tx, [pair.remote.key for pair in pairs if pair.old and pair.old.binding.edited])
        updates = []
        for pair in pairs:
            update = self._updated(pair, usage.get(pair.given.workload, {}), tx.now, sequel)
            binding, key = update.new.binding, pair.remote.key
            delivery = self._lacking(pair, binding, parents, failures.get(key, ""), tx.now)
            is_undecided = update.row.role == "Decided" and binding.edited
            if delivery:
                sequel.deliveries.append(
                    delivery._replace(rests_on=_rests_on(pair), row_once_written=_row_once_written(update, delivery))
                )
            elif is_undecided:
                sequel.later.append((key, _UNDECIDED_SECONDS))
            else:
                sequel.settled.append(key)
                if binding.condition(WRITE_REFUSED):  # With nothing pending, the next look takes that off.
                    sequel.concerned.append(key)
            if update.row.role == "Decided" and update.row.evicting:
                sequel.later.append((key, _EVICTING_SECONDS))
            updates.append(update._replace(is_written=delivery is None and not is_undecided))
        store_updates(tx, updates)
        sequel.concerned += _dependencies_to_pin(tx, updates)
        sequel.reconciled += [pair.remote.key for pair in pairs]
        return sequel

    def _pairs(
        self, tx: Transaction, keys: Sequence[Key], pending: Mapping[Key, Pending], sequel: Sequel
    ) -> list[_Pair]:
        """Delete the copies of bindings that are gone, and return the bindings that can be mirrored now."""
        stored, rows = bindings.states(tx, keys), karmada.load(tx, keys)
        remotes = {key: remote for key in keys if (remote := self._remote(key))}
        gone = [stored.pop(key) for key in rows if not _is_a_copy_of(stored[key].binding, remotes.get(key))]
        delete_mirrored(tx, gone, self._members.summarised)
        for key in {state.key for state in gone}.union(set(keys) - remotes.keys()):
            self._reading.forget(key)
            self._name_clashes.discard(key)
            sequel.settled.append(key)

        pairs = []
        for key, remote in remotes.items():
            old = stored.get(key)
            if old and key not in rows:
                self._report_a_clash(remote, sequel)
            elif (translated := self._reading.read(remote, old.binding if old else None)) is None:
                sequel.later.append((key, _CATCHING_UP_SECONDS))
            elif translated.binding is None:
                self._report(remote, translated.problem, sequel)
            else:
                row, its_pending = (rows[key], pending.get(key)) if old else (None, None)
                pairs.append(_Pair(remote, translated.binding, translated.problem, old, row, its_pending))
        return pairs

    def _remote(self, key: Key) -> RemoteBinding | None:
        copy = self._plane.bindings.items.get(key)
        remote = RemoteBinding(key, copy) if copy else None
        return remote if remote and not remote.is_being_deleted else None

    def _report_a_clash(self, remote: RemoteBinding, sequel: Sequel) -> None:
        if remote.key not in self._name_clashes:
            fields = {"binding": str(remote.key)}
            logger.warning("A binding of Karmada's is not mirrored, since one here has its name", extra=fields)
        self._name_clashes.add(remote.key)
        self._report(remote, "a binding that was applied to the scheduler itself has its name; delete that", sequel)

    def _report(self, remote: RemoteBinding, problem: str, sequel: Sequel) -> None:
        delivery = lacking.complaint(remote, problem) if self._reading.role_of(remote) == "Decided" else None
        if delivery:
            sequel.deliveries.append(delivery)
        else:
            sequel.settled.append(remote.key)

    def _updated(self, pair: _Pair, usage: Mapping[str, Usage], now: datetime, sequel: Sequel) -> Update:
        """`usage` is for a binding that is not stored yet."""
        remote, role = pair.remote, pair.given.spec.extensions.mirrored or "ReadOnly"
        if pair.old and pair.row:
            merged, sighted = self._merged(pair, pair.old, pair.row, now)
        else:
            merged = merging.created(pair.given, remote, pair.problem, usage, now)
            sighted = self._sightings.sight(merged.state, remote, pair.delivered, now, is_new=True)
        self._warn_if_stranded(pair)
        if sighted.again_in:
            sequel.later.append((remote.key, sighted.again_in))

        awaits_a_new_decision = merged.cause is not None and merged.state.binding.edited
        if awaits_a_new_decision:
            sequel.settled.append(remote.key)
        new, may_preempt_now = self._after_karmadas_answer(
            sighted.state, pair, None if awaits_a_new_decision else pair.pending, now
        )
        is_concerned = (sighted.concerns_planning or may_preempt_now) and role != "ReadOnly"
        return Update(
            old=pair.old,
            new=new,
            old_usage=pair.old.usage if pair.old else usage,
            old_row=pair.row,
            row=Mirror(role, remote.scheduler_name, pair.delivered, remote.evicting),
            cause=merged.cause or (Cause.OBSERVED if is_concerned else None),
            history=merged.history,
        )

    def _warn_if_stranded(self, pair: _Pair) -> None:
        name, row = pair.remote.scheduler_name, pair.row
        was_ours_by_that_name = row is not None and (row.role, row.scheduler_name) == ("Decided", name)
        if was_ours_by_that_name and name != self._settings.scheduler_name:
            fields = {"binding": str(pair.remote.key), "schedulerName": name}
            logger.warning(
                "A binding that was ours is left undecided, since this daemon has another name", extra=fields
            )

    def _merged(self, pair: _Pair, old: BindingState, row: Mirror, now: datetime) -> tuple[merging.Merged, Sighted]:
        """A result that is ahead is judged by the latest reports, and merged again as overtaken if it fails."""
        remote, delivered = pair.remote, pair.delivered

        def merged_as(how: Standing) -> tuple[merging.Merged, Sighted]:
            merged = merging.merged(old, pair.given, remote, pair.problem, how, now)
            return merged, self._sightings.sight(merged.state, remote, delivered, now, is_new=False)

        wanted = patches.deliverable(old.binding, delivered, self._members.names)
        how = standing.by_targets(old, wanted, delivered, row.delivered, remote.evicted, pair.pending)
        merged, sighted = merged_as(how)
        if how is not Standing.AHEAD or row.role != "Decided":
            return merged, sighted

        on_members = {name: replicas for name, replicas in delivered.items() if name in self._members.names}
        takes_away = patches.takes_replicas_away(on_members, wanted)
        is_outdated = standing.is_outdated(old, takes_away, pair.pending, is_doubted=old.key in self.doubted)
        waits_out_an_outage = self._plane.failure() is not None and old.key not in self.doubted
        has_lost_its_footing = standing.has_lost_its_footing(sighted.state, wanted, delivered, _rests_on(pair))
        # Say a scale-up was never written, and a drain now waits to replace those replicas.
        # Once Karmada has a record of the move, deciding again would only go on from that.
        began_on_an_unwritten_result = pair.pending is not None and MOVE not in remote.annotations
        began_in_vain = began_on_an_unwritten_result and patches.leaves_what_never_ran(old.binding, delivered)
        if has_lost_its_footing or began_in_vain or (is_outdated and not waits_out_an_outage):
            return merged_as(Standing.OVERTAKEN)
        return merged, sighted

    def _after_karmadas_answer(
        self, state: BindingState, pair: _Pair, pending: Pending | None, now: datetime
    ) -> tuple[BindingState, bool]:
        """With what follows from a refusal or a dry run. Also says whether it has just been given leave to preempt."""
        refusal = pending.refusal if pending else None
        state, binding = _with_refusal(state, refusal, now), state.binding
        if refusal and quotas.only_grows(binding, binding.listed, pair.delivered):
            state = quotas.without_undelivered_room(state, pair.delivered)
        if not binding.awaits_leave_to_preempt:
            return state, False
        has_its_size = quotas.size_to_try(binding, pair.delivered, self._members.names) is None
        may_preempt = has_its_size or (pending is not None and pending.is_admitted)
        return (quotas.with_leave_to_preempt(state) if may_preempt else state), may_preempt

    def _lacking(
        self, pair: _Pair, binding: Binding, parents: Mapping[Key, Mirror], failure: str, now: datetime
    ) -> Delivery | None:
        """`failure` is why the scheduler has given up on the binding, if it has."""
        remote = pair.remote
        if self._settings.shadow:
            return None
        if pair.problem:
            return lacking.complaint(remote, pair.problem)
        if binding.spec.is_read_only:
            its_parents = [parents[key] for key in listed_parents(binding) if key in parents]
            name = self._settings.scheduler_name
            return None if remote.is_claimed else lacking.pins(remote, its_parents, name, self._members)
        if binding.edited:
            return lacking.complaint(remote, failure) if failure else None
        return lacking.result(binding, remote, pair.delivered, self._members, now)


def _is_a_copy_of(stored: Binding, remote: RemoteBinding | None) -> bool:
    """One that cannot be read is made anew from Karmada's."""
    return remote is not None and stored.metadata.uid == remote.copy.uid and not stored.unreadable


def _rests_on(pair: _Pair) -> dict[str, int]:
    """By cluster, the most that a decision which is not written yet can have seen serving.

    The scheduler may have gone on from any report since the binding became pending, so this only rises until it is not.
    """
    earlier = pair.pending.rests_on if pair.pending else {}
    latest = standing.serving(pair.old) if pair.old else {}
    return {name: max(earlier.get(name, 0), latest.get(name, 0)) for name in earlier.keys() | latest.keys()}


def _row_once_written(update: Update, delivery: Delivery) -> Mirror | None:
    old, row = update.old, update.row
    is_stored_as_it_is = old is not None and old.binding is update.new.binding and old.targets == update.new.targets
    is_first_placement = len(delivery.changes) == 1 and row.role == "Decided" and not (row.delivered or row.evicting)
    if not (is_stored_as_it_is and is_first_placement) or delivery.is_trial:
        return None
    revision = int(update.new.binding.metadata.resource_version)
    return row._replace(delivered=delivery.changes[0].targets, written_revision=revision)


def _with_refusal(state: BindingState, refusal: Refusal | None, now: datetime) -> BindingState:
    binding, conditions = state.binding, state.binding.status.conditions
    if refusal:
        conditions = with_condition(conditions, WRITE_REFUSED, True, refusal.reason, refusal.message, now)
    else:
        conditions = without_condition(conditions, WRITE_REFUSED)
    binding = binding.updated(status=binding.status.updated(conditions=conditions))
    return BindingState(binding, state.targets, state.usage)


def _dependencies_to_pin(tx: Transaction, updates: Sequence[Update]) -> list[Key]:
    """Those of the bindings for which Karmada has begun or ended an eviction, or that changed hands during one."""

    def eviction(row: Mirror | None) -> tuple[str, ...]:
        return (row.scheduler_name, *sorted(row.evicting)) if row and row.evicting else ()

    changed = [each.new.key for each in updates if eviction(each.old_row) != eviction(each.row)]
    return [key for keys in dependencies.listing(tx, changed).values() for key in keys]
