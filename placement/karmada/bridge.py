"""The bridge's loop. It takes turns with the scheduling loop, in one thread, for as long as one lease is held.

A turn finds out what has changed on either side, mirrors those clusters, and reconciles those bindings. Reconciling
goes by state and not by event, so a binding can be looked at any number of times, and a new leader looks at them all.
"""

import logging
import math
import time
from collections.abc import Callable, Sequence
from datetime import datetime
from fnmatch import fnmatchcase
from http import HTTPStatus

from placement.backends.sql.lease import Lease, LeaseLostError
from placement.karmada.agenda import Agenda
from placement.karmada.clusters import mirror_cluster
from placement.karmada.control_plane import ControlPlane
from placement.karmada.federated_quotas import mirror_quotas
from placement.karmada.membership import Membership
from placement.karmada.outbox import Outbox
from placement.karmada.reading import Reading
from placement.karmada.reconciling import Reconciler, Sequel
from placement.karmada.sightings import Sightings
from placement.karmada.writer import Writer
from placement.model import kinds
from placement.model.errors import ExpiredError, UnavailableError
from placement.model.meta import Key
from placement.settings import Settings
from placement.store import karmada, log, members, quotas
from placement.store.db.database import Store, Transaction
from placement.store.karmada import BridgeRow

logger = logging.getLogger(__name__)

_TURN_SECONDS = 1
_OBJECTS_A_WRITE = 200
_RECORD_SECONDS = 5
_AFTER_A_FAULT_SECONDS = 60
_IN_AN_OUTAGE_SECONDS = 2


class Bridge:
    """`heartbeat` tells the lease's keeper that work goes on."""

    def __init__(self, store: Store, settings: Settings, lease: Lease, heartbeat: Callable[[], None]) -> None:
        self._store, self._settings, self._lease, self._heartbeat = store, settings, lease, heartbeat
        self._plane = ControlPlane(settings)
        self._members = Membership()
        self._reading = Reading(self._plane, settings)
        self._sightings = Sightings(self._members, settings.reservation_timeout_seconds)
        self._reconciler = Reconciler(self._plane, settings, self._reading, self._sightings, self._members)
        writer = Writer(self._plane.connection, settings.karmada_writes_per_second, self._may_write)
        self._outbox = Outbox(writer, settings.scheduler_name)
        self._due_clusters: set[str] = set()
        self._due_quotas: set[Key] = set()
        self._lacks_right_to_quotas = False
        self._due_bindings = Agenda()
        self._passed_over: set[Key] = set()
        """Bindings that fell due while a write of theirs was on its way. Its receipt brings them back."""
        self._revision: int | None = None
        """Up to which the store's log has been followed."""
        self._own_revisions: list[range] = []
        self._has_caught_up = False
        self._fault, self._recorded_at = "", -math.inf

    @property
    def holds_up_decisions(self) -> bool:
        """Until all of Karmada is mirrored, room looks free that is not. An outage must not stop other bindings."""
        return not (self._has_caught_up or self._fault)

    @property
    def has_news(self) -> bool:
        return self._plane.has_news or self._outbox.has_receipts or (self._plane.is_listed and bool(self._due_bindings))

    def turn(self) -> bool:
        """Do about a second's work at most, and say whether more is due."""
        self._follow_karmada()
        if self._plane.is_listed:
            self._follow_the_store()
            self._mirror_quotas()
            end = time.monotonic() + _TURN_SECONDS
            while (self._due_clusters or self._due_bindings) and time.monotonic() < end:
                self._heartbeat()
                if self._due_clusters:
                    self._mirror_clusters(sorted(self._due_clusters)[:_OBJECTS_A_WRITE])
                else:
                    self._reconcile(self._due_bindings.take(_OBJECTS_A_WRITE))
        is_behind = bool(self._due_clusters or self._due_bindings)
        if self._plane.is_listed and not (is_behind or self._has_caught_up):
            self._note_that_it_has_caught_up()
        self._record_state()
        return self._plane.is_listed and is_behind

    def close(self) -> None:
        self._outbox.close()
        self._plane.close()

    def _may_write(self) -> bool:
        return not self._settings.shadow and self._lease.is_surely_held

    def _follow_karmada(self) -> None:
        plane = self._plane
        self._take_receipts()
        self._due_bindings.add(sorted(plane.bindings.refresh(), key=plane.age_of))
        self._due_bindings.add(self._reading.concerned_by(plane.policies.refresh()))
        names = {key.name for key in plane.clusters.refresh()}
        self._reading.clusters_changed(names)
        self._due_clusters |= names
        self._due_quotas |= plane.quotas.refresh()

    def _take_receipts(self) -> None:
        rows = {}
        for receipt in self._outbox.take_receipts():
            key, row = receipt.delivery.key, receipt.delivery.row_once_written
            self._plane.learn(key, receipt.copy)
            if row and receipt.outcome == "written" and key not in self._passed_over:
                rows[key] = row
            else:
                self._due_bindings.add([key])
            self._passed_over.discard(key)
        if not rows:
            return
        try:
            with self._lease.write() as tx:
                karmada.put(tx, rows)
        except UnavailableError:
            self._due_bindings.add(rows)
            raise
        for key in rows:
            self._outbox.settle(key)
            self._due_bindings.add_later(key, self._settings.reservation_timeout_seconds)

    def _follow_the_store(self) -> None:
        """What the scheduler has decided shows in the log, as does whatever a user does to a cluster."""
        with self._store.read() as tx:
            try:
                self._read_log(tx)
            except ExpiredError:  # This is also how every leader starts.
                self._due_clusters.update(karmada.mirrored_clusters(tx))
                self._due_quotas.update(quota.key for quota in quotas.mirrored(tx))
                stored = karmada.mirrored_keys(tx)
                self._due_bindings.add(stored)
                self._reconciler.doubted = set(stored)
            self._revision, self._own_revisions = tx.revision, []

    def _read_log(self, tx: Transaction) -> None:
        since = self._revision
        if since is None or since > tx.revision:
            raise ExpiredError("nothing has been read of this database yet")
        a_cluster_was_written = False
        for event in log.changes_since(tx, since):
            if event.kind == kinds.CLUSTER.name:
                a_cluster_was_written = True
                if event.event == "DELETED":
                    self._due_clusters.add(event.key.name)
            elif event.kind == kinds.FEDERATED_QUOTA.name:
                if event.event == "DELETED":  # One that could not be read was ours to delete.
                    self._due_quotas.add(event.key)
            elif event.key in self._plane.bindings.items and not self._is_our_own(event.revision):
                self._due_bindings.add([event.key])
        if a_cluster_was_written:
            self._due_clusters |= self._members.joined_or_unjoined(members.names(tx))

    def _is_our_own(self, revision: int) -> bool:
        return any(revision in own for own in self._own_revisions)

    def _mirror_quotas(self) -> None:
        """While they cannot be listed, those that were mirrored earlier stay in force."""
        catalogue, lacked_the_right = self._plane.quotas, self._lacks_right_to_quotas
        self._lacks_right_to_quotas = catalogue.is_forbidden
        if self._lacks_right_to_quotas and not lacked_the_right:
            logger.warning("Karmada's quotas may not be listed, so they are not mirrored; apply reader-rbac.yaml again")
        if self._due_quotas and catalogue.has_been_read:
            with self._lease.write() as tx:
                mirror_quotas(tx, self._due_quotas, catalogue.items)
            self._due_quotas = set()

    def _mirror_clusters(self, names: Sequence[str]) -> None:
        with self._lease.write() as tx:
            copies = self._plane.clusters.items
            results = {name: mirror_cluster(tx, self._settings, name, copies.get(Key("", name))) for name in names}
            collected, known = members.names(tx), self._members.names.intersection(names)
            has_left = {name for name in known if not results[name].is_a_member}
            went_down = {name for name in known - self._members.down if not results[name].is_ready}
            on_lost_members = _bindings_on(tx, has_left | went_down)
            seen_otherwise = _bindings_on(tx, self._members.joined_or_unjoined(collected) & known)

        self._due_clusters.difference_update(names)
        self._due_bindings.add(on_lost_members + seen_otherwise)
        self._reconciler.doubted.update(on_lost_members)  # An unwritten step may count on their replicas there.
        for name, mirrored in results.items():
            if mirrored.is_a_member:
                self._members.put(name, is_collected=name in collected, is_ready=mirrored.is_ready)
            else:
                self._members.remove(name)
            if mirrored.has_new_figures:
                self._due_bindings.add(self._sightings.take_summary(name))

    def _reconcile(self, due: Sequence[Key]) -> None:
        self._passed_over.update(filter(self._outbox.is_in_flight, due))
        keys = [key for key in due if key not in self._passed_over]
        if not keys:
            return
        try:
            with self._lease.write() as tx:
                first_revision = tx.revision + 1
                sequel = self._reconciler.reconcile(tx, keys, self._outbox.pending)
        except (UnavailableError, LeaseLostError):
            self._due_bindings.add(keys)
            raise
        except Exception:
            self._single_out(keys)
        else:
            self._own_revisions.append(range(first_revision, tx.revision + 1))
            self._carry_out(sequel)

    def _single_out(self, keys: Sequence[Key]) -> None:
        """Call it while the fault is being handled. One binding that breaks our code must not stop the others."""
        if len(keys) == 1:
            logger.exception("A binding of Karmada's cannot be mirrored", extra={"binding": str(keys[0])})
            self._due_bindings.add_later(keys[0], _AFTER_A_FAULT_SECONDS)
            return
        for key in keys:
            self._due_bindings.add_later(key, _AFTER_A_FAULT_SECONDS)  # In case the database fails half-way.
        for key in keys:
            self._reconcile([key])

    def _carry_out(self, sequel: Sequel) -> None:
        self._reconciler.doubted.difference_update(sequel.reconciled)
        for key in sequel.settled:
            self._outbox.settle(key)
        is_out_of_touch = self._plane.failure() is not None
        for delivery in sequel.deliveries:
            if is_out_of_touch:
                self._outbox.hold(delivery)
                self._due_bindings.add_later(delivery.key, _IN_AN_OUTAGE_SECONDS)
            elif pause := self._outbox.send(delivery):
                self._due_bindings.add_later(delivery.key, pause)
        for key, seconds in sequel.later:
            self._due_bindings.add_later(key, seconds)
        self._due_bindings.add(sequel.concerned)

    def _note_that_it_has_caught_up(self) -> None:
        if self._reading.is_waiting:
            return
        self._has_caught_up, self._recorded_at = True, -math.inf
        for pattern in self._settings.karmada_proxied_clusters:
            if not any(fnmatchcase(name, pattern) for name in self._members.names):
                logger.warning("An entry of karmada_proxied_clusters matches no cluster", extra={"entry": pattern})
        counts = {"clusters": len(self._members.names), "bindings": len(self._plane.bindings.items)}
        logger.info("Karmada is mirrored", extra=counts | {"shadow": self._settings.shadow})

    def _record_state(self) -> None:
        """For the web page, the metrics and `compare`, which may run in another process."""
        failure = self._plane.failure()
        fault, now = str(failure) if failure else "", time.monotonic()
        if failure and failure.status == HTTPStatus.NOT_FOUND:
            fault += "; does the kubeconfig lead to Karmada's own API server?"
        if fault == self._fault and now - self._recorded_at < _RECORD_SECONDS:
            return
        with self._lease.write() as tx:
            if self._has_caught_up and not fault:
                current_at: datetime | None = tx.now
            else:
                last = karmada.bridge(tx)
                current_at = last.current_at if last else None
            karmada.put_bridge(tx, BridgeRow(self._settings.shadow, current_at, fault))
        if fault != self._fault and fault:
            logger.warning("Cannot follow Karmada, so nothing is written to it", extra={"cause": fault})
        elif fault != self._fault:
            logger.info("Karmada is back")
        self._fault, self._recorded_at = fault, now


def _bindings_on(tx: Transaction, clusters: set[str]) -> list[Key]:
    return [key for name in sorted(clusters) for key in karmada.on_cluster(tx, name)]
