"""Keeps a fleet in step with the store, by following the revision log."""

from collections.abc import Collection, Iterable, Iterator
from datetime import UTC, datetime

from placement.backends.sql import health
from placement.engine.fleet.snapshot import Fleet
from placement.garbage import collection_paused
from placement.model import kinds
from placement.model.errors import ExpiredError
from placement.model.meta import Key
from placement.model.quota_accounts import NO_HOLDING
from placement.model.targets import Reservation
from placement.planning.outlook import Outlook
from placement.store import bindings, clusters, inventory, log, quotas, rebalances, scheduling, targets
from placement.store.db.database import Transaction

_BINDING_KINDS = tuple(kind.name for kind in kinds.BINDING_KINDS)


class Snapshot:
    """The fleet and the outlook as of one revision. Not safe to share between threads."""

    def __init__(self, capacity_max_age_seconds: float) -> None:
        self._capacity_max_age_seconds = capacity_max_age_seconds
        self.fleet = Fleet()
        self.outlook = Outlook(datetime.min.replace(tzinfo=UTC))
        self.revision: int | None = None
        """None before it is loaded, and after a refresh has failed half-way."""
        self.touched_clusters: set[str] | None = None
        """Those that were written since the caller last emptied this. None where it is not known which were."""
        self.deleted_bindings: set[Key] = set()
        """Likewise."""
        self._already_booked = range(0)

    def refresh(self, tx: Transaction) -> None:
        since, self.revision = self.revision, None
        try:
            was_restored = since is not None and since > tx.revision
            if since is None or was_restored or self.fleet.is_damaged:
                self._load(tx)
            elif since < tx.revision:
                self._catch_up(tx, since)
        except ExpiredError:
            self._load(tx)
        self._follow_the_rebalance(tx)
        self.revision, self._already_booked = tx.revision, range(0)
        self.outlook, outdated = health.observe(tx, self._capacity_max_age_seconds)
        self.fleet.set_outdated(outdated)

    def generation_of(self, cluster: str) -> int | None:
        found = self.fleet.get(cluster)
        return found.metadata.generation if found else None

    def forget_changes(self) -> None:
        """For a reader that follows no changes, so that they do not pile up."""
        self.touched_clusters, self.deleted_bindings = None, set()
        self.fleet.take_openings()

    def wrote(self, revisions: range) -> None:
        """These revisions hold plans that are booked already, so they need not be read back."""
        if revisions and revisions.start - 1 == self.revision:
            self.revision = revisions[-1]
        else:
            self._already_booked = revisions

    def _load(self, tx: Transaction) -> None:
        self.fleet = Fleet()  # This lets go of the old one before the new one is built.
        self.fleet = fleet = Fleet(clusters.load(tx), inventory.load(tx))
        with collection_paused():  # It would scan millions of reservations again and again.
            fleet.capacity.enter_stored(
                ([fleet.slots[name] for name in names if name in fleet.slots], key, reservation)
                for key, names, reservation in targets.reservations(tx)
            )
        self._regroup(tx, None)
        self._reload_quotas(tx, None)
        self.touched_clusters = None

    def _catch_up(self, tx: Transaction, since: int) -> None:
        names: set[str] = set()
        namespaces: set[str] = set()
        written: set[Key] = set()
        rewritten: set[Key] = set()  # A binding that is only added has no reservation yet, unless it is mirrored.
        for event in self._events(tx, since):
            if event.kind == kinds.CLUSTER.name:
                names.add(event.key.name)
            elif event.kind == kinds.FEDERATED_QUOTA.name:
                namespaces.add(event.key.namespace)
            elif event.kind in _BINDING_KINDS:
                written.add(event.key)
                if event.event != "ADDED":
                    rewritten.add(event.key)
                if event.event == "DELETED":
                    self.deleted_bindings.add(event.key)
        if names:
            self._reload_clusters(tx, names, since)
        may_reserve = written if written and self.fleet.having("mirrored").any() else rewritten
        if may_reserve:
            booked = {(slot, key) for key in rewritten for slot in self.fleet.capacity.reserving(key)}
            self._rebook(booked, targets.reservations(tx, keys=may_reserve))
        if written:
            self._regroup(tx, written)
            self._reload_holdings(tx, written)
        if namespaces:
            self._reload_quotas(tx, namespaces)

    def _events(self, tx: Transaction, since: int) -> Iterator[log.Event]:
        return (event for event in log.changes_since(tx, since) if event.revision not in self._already_booked)

    def _reload_clusters(self, tx: Transaction, names: set[str], since: int) -> None:
        """Their reservations too: the collector changes those in the write that stores a cluster's figures."""
        fleet = self.fleet
        # A busy member is written every few seconds, with few of its nodes changed. Only those are read again.
        known = {name: fleet.inventories[fleet.slots[name]] for name in names if name in fleet.slots}
        inventories = inventory.load(tx, names, known=known, since=since)
        found = {cluster.name: cluster for cluster in clusters.load(tx, names)}
        for name in sorted((names - found.keys()) & fleet.slots.keys()):
            fleet.remove(name)
        for name, cluster in found.items():
            fleet.put(cluster, inventories.get(name))

        slots = [fleet.slots[name] for name in found]
        booked = {(slot, key) for slot in slots for key in fleet.capacity.holders(slot)}
        self._rebook(booked, targets.reservations(tx, clusters=found.keys()))
        if self.touched_clusters is not None:
            self.touched_clusters |= names

    def _rebook(self, booked: set[tuple[int, Key]], stored: Iterable[tuple[Key, list[str], Reservation]]) -> None:
        """Replace these entries of the ledger with the stored reservations."""
        slots = self.fleet.slots
        current = {(slots[name], key): each for key, names, each in stored for name in names if name in slots}
        for slot, key in sorted(booked - current.keys()):
            self.fleet.reserve(slot, key, None)
        for (slot, key), reservation in current.items():
            self.fleet.reserve(slot, key, reservation)

    def _regroup(self, tx: Transaction, keys: Collection[Key] | None) -> None:
        """Read the affinity groups of these bindings again, or of all."""
        members = bindings.by_key(tx, scheduling.group_members(tx, keys))
        for key in set(keys or ()) - members.keys():
            self.fleet.regroup(key, None)
        for key, binding in members.items():
            self.fleet.regroup(key, binding)

    def _reload_quotas(self, tx: Transaction, namespaces: set[str] | None) -> None:
        """Most writes of a quota only change its status, and then nothing has to be read again."""
        ledger, stored = self.fleet.quotas, quotas.accounts(tx, namespaces)
        for namespace in sorted(stored if namespaces is None else namespaces):
            caps = stored[namespace].all_caps if namespace in stored else ()
            known = ledger.accounts[namespace].all_caps if namespace in ledger.accounts else ()
            if set(caps) != set(known):
                ledger.put_caps(namespace, caps, quotas.holdings(tx, namespaces=[namespace]) if caps else {})

    def _reload_holdings(self, tx: Transaction, keys: set[Key]) -> None:
        ledger = self.fleet.quotas
        capped = [key for key in keys if key.namespace in ledger.accounts]
        stored = quotas.holdings(tx, keys=capped) if capped else {}
        for key in capped:
            ledger.hold(key, stored.get(key, NO_HOLDING))

    def _follow_the_rebalance(self, tx: Transaction) -> None:
        pending = self.fleet.earmarks.pending
        if rebalances.progress(tx) != (len(pending), max(pending, default=None)):
            self.fleet.earmarks.replace_all(rebalances.load(tx))
