"""One world kept twice, in the SQL store and in memory, each with a scheduling loop of its own."""

from placement.backends.sql import health
from placement.model.cluster import ClusterStatus
from placement.model.inventory import Workload
from placement.model.meta import Key
from placement.model.objects import parse_object
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.service import aborting, maintenance
from placement.service.loop_options import build_engine, daemon_options
from placement.service.rehearsal import Rehearsal
from placement.store import bindings, clusters, inventory, queue, wakeups, workloads


class Twins:
    """What a user writes goes through each side's own admission. What the collector writes is copied from the store."""

    def __init__(self, live, **settings):
        self.live, self._settings = live, settings
        live.restart(**settings)
        self.engine, self.options = build_engine(live.settings), daemon_options(live.settings)
        self.memory = Rehearsal.empty(live.settings, self.engine, self.options, live.clock())
        self.latest_time = live.clock()
        """The furthest that the clock had come when a loop ran."""

    def apply(self, given):
        self.live.apply(given, settle=False)
        self.memory.apply([given])

    def edit_cluster(self, name, labels=None, **spec):
        """Apply the cluster as it is, with these changes and with no status."""
        document = self.cluster(name).document()
        metadata = {"name": name, "labels": document["metadata"].get("labels") if labels is None else labels}
        self.apply(parse_object(document | {"metadata": metadata, "spec": document["spec"] | spec, "status": {}}))

    def maintain(self, name, state):
        self.edit_cluster(name, extensions={"maintenance": state})

    def abort(self, name):
        ((written, unfinished),) = aborting.abort_drains(self.live.store, self.live.settings, [name], "tester")
        if written.outcome != "unchanged":
            self.memory.apply([written.object.replace(status=ClusterStatus())])
        stored, backend = self.stored_states(), self.memory.backend
        for key in unfinished:
            state = backend.state(key)
            marked = state.binding.replace(status=stored[key].binding.status)
            backend.put_binding(BindingState(marked, state.targets, state.usage))
            backend.enqueue(key, Cause.DRAIN_ABORTED)

    def reschedule(self, name):
        (written,) = maintenance.reschedule(self.live.store, self.live.settings, [Key("default", name)], "tester")
        self.memory.apply([written.object])

    def delete_binding(self, name):
        self.live.delete("ResourceBinding", name, settle=False)
        self.memory.delete(Key("default", name))

    def delete_quota(self, name):
        self.live.delete("FederatedResourceQuota", name, settle=False)
        self.memory.backend.put_caps(Key("default", name), ())

    def delete_cluster(self, name):
        self.live.delete("Cluster", name, settle=False)
        self.memory.backend.delete_cluster(name)

    def collected(self, name):
        """Copy what a probe or a listing of this cluster has just stored."""
        backend = self.memory.backend
        with self.live.store.read() as tx:
            backend.put_cluster(clusters.get(tx, name), inventory.load(tx, [name]).get(name))
            self.memory.usage = workloads.usage(tx, self._workloads())
            for key, stored in self.stored_states().items():
                backend.put_binding(BindingState(backend.state(key).binding, stored.targets, stored.usage))
            for queued in queue.head(tx, 1000):
                backend.enqueue(queued.key, queued.cause)

    def advance(self, seconds):
        self.live.clock.advance(seconds)
        self._share_the_outlook()

    def restart(self, downtime):
        self.live.restart(downtime, **self._settings)
        # Both load now. Reservations are packed onto nodes in the order in which they are learnt of.
        self.live.scheduler.step()
        self.copy_the_store()

    def copy_the_store(self):
        with self.live.store.read() as tx:
            self.memory = Rehearsal.of_store(self.live.settings, self.engine, self.options, tx)
            self.memory.usage = workloads.usage(tx, self._workloads())

    def settle(self):
        self.latest_time = max(self.latest_time, self.live.clock())
        self.live.settle()
        self._share_the_outlook()
        self.memory.settle()

    def cluster(self, name):
        with self.live.store.read() as tx:
            return clusters.get(tx, name)

    def stored_states(self):
        with self.live.store.read() as tx:
            return bindings.states(tx, wakeups.of_all(tx))

    def stored_wakeups(self):
        with self.live.store.read() as tx:
            return wakeups.of_all(tx)

    def _share_the_outlook(self):
        """Memory has no lease and no collector, so it is told the blind spells and which figures are too old."""
        with self.live.store.read() as tx:
            self.memory.backend.outlook, outdated = health.observe(tx, self.live.settings.capacity_max_age_seconds)
        self.memory.fleet.set_outdated(outdated)

    def _workloads(self):
        return [Workload(*row) for row in self.live.sql("SELECT namespace, name, api_group, kind FROM workloads")]
