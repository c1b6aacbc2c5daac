"""A life under a quota, with bursts and races, and an auditor who counts before and after every commit."""

from collections import Counter

from placement.backends.sql.backend import SqlBackend
from placement.model.demand import Demand
from placement.service.scheduling import StoredScheduler
from tests.builders import EQUAL, binding, quota
from tests.scheduler.stateful.operations import WORKLOADS, Operations

OVERALL = ""


class Auditor:
    """It counts from the bindings' documents, and so shares nothing with the product's own accounts."""

    def __init__(self, twins, monkeypatch):
        self.twins = twins
        self.caps = {}
        """CPUs by cluster, or OVERALL."""
        self.meanwhile = []
        """Things that happen between the planning of the next batch and its commit."""
        commit = SqlBackend.commit

        def audited_commit(backend, batch):
            while batch and self.meanwhile:
                self.meanwhile.pop()()
            before = self._held()
            committed = commit(backend, batch)
            self._no_cap_was_passed(before, self._held())
            return committed

        monkeypatch.setattr(SqlBackend, "commit", audited_commit)

    def the_status_shows_what_is_held(self):
        used = sum(self._held().values(), Counter())
        shown = self.twins.live.sql("SELECT coalesce(cluster, ''), hard, used FROM quota_usage")
        assert sorted(shown) == sorted((place, hard, used[place]) for place, hard in self.caps.items())

    def _no_cap_was_passed(self, before, after):
        """Only replicas that leave a cluster may pass an assignment."""
        had, has = sum(before.values(), Counter()), sum(after.values(), Counter())
        for place, hard in self.caps.items():
            if has[place] > max(hard, had[place]):
                assert place != OVERALL, f"the namespace went from {had[place]} to {has[place]} CPUs of {hard}"
                for name in (name for name in after if after[name][place] > before[name][place]):
                    has_left_a_cluster = bool(before[name].keys() - after[name].keys())
                    is_innocent = has[place] - after[name][place] + before[name][place] > hard
                    assert has_left_a_cluster or is_innocent, f"{name} passed the assignment of {place}"

    def _held(self):
        held = {}
        for key, state in self.twins.stored_states().items():
            cpu = Demand.of(state.binding).request.get("cpu", 0) // 1000
            held[key.name] = Counter({name: cpu * count for name, count in state.binding.spec.held.items() if count})
            held[key.name][OVERALL] = held[key.name].total()
        return held


class UnderQuota(Operations):
    def __init__(self, twins, rng, auditor):
        super().__init__(twins, rng)
        self.auditor = auditor
        self.cap()

    def weighted(self):
        return super().weighted() | {self.cap: 4, self.lift: 1, self.burst: 3, self.race: 5}

    def cap(self):
        overall = self.rng.choice([6, 12, 20, 30])
        assigned = {name: self.rng.choice([0, 3, 6]) for name in self.rng.sample("abd", self.rng.choice([0, 0, 1, 2]))}
        self.twins.apply(quota(cpu=overall, assignments=assigned))
        self.auditor.caps = {OVERALL: overall, **assigned}

    def lift(self):
        if self.auditor.caps:
            self.twins.delete_quota("team")
            self.auditor.caps = {}

    def burst(self):
        """Many bindings are created or grow before the scheduler sees any of them."""
        for name in self.rng.sample(WORKLOADS, 5):
            spec = self.specs.get(name) or {"cpu": 1, "strategy": EQUAL}
            self._apply(name, spec | {"replicas": self.rng.randint(3, 8)})

    def race(self):
        """The daemon plans a burst. Before it commits, the quota is lowered or used up, or a rival takes over."""
        self.burst()
        self.auditor.meanwhile.append(self.rng.choice([self.cap, self._import_running_replicas, self._rival_decides]))
        self.twins.live.settle()
        self.auditor.meanwhile.clear()
        self.twins.restart(downtime=0)

    def _import_running_replicas(self):
        for name in sorted(set(WORKLOADS) - self.specs.keys())[:1]:
            self.specs[name] = {"replicas": 4, "cpu": 1, "strategy": EQUAL}
            self.twins.apply(binding(name, on={"elsewhere": 4}, **self.specs[name]))

    def _rival_decides(self):
        """It sees further bindings, so the two daemons would each spend the same quota on different ones."""
        live = self.twins.live
        live.clock.advance(live.settings.lease_seconds + 1)
        self.burst()
        rival = StoredScheduler(live.store, live.settings, "rival")
        rival.settle()
        rival.close()
