"""A fleet in memory that is scheduled, rebalanced, and then lets the scheduler carry the plan out."""

from datetime import UTC, datetime

from placement.model.meta import Key
from placement.planning.situation import Situation
from placement.rebalance.planner import plan_rebalance
from placement.service.loop_options import build_engine, preview_options
from placement.service.offline import is_placed
from placement.service.rehearsal import Rehearsal
from placement.settings import Settings
from tests.builders import DYNAMIC, binding, cluster

GPU = "nvidia.com/gpu"


def offering(name, allocatable, **fields):
    return cluster(name, status={"resourceSummary": {"allocatable": allocatable}}, **fields)


def asking(name, replicas, request, strategy=DYNAMIC, **fields):
    return binding(name, replicas, None, strategy, replicaRequirements={"resourceRequest": request}, **fields)


def gpu_case():
    """Dynamic weight spends the GPU cluster's CPUs on workloads that need no GPU."""
    fleet = [offering("gpu", {"cpu": 128, GPU: 16}), offering("a", {"cpu": 100}), offering("b", {"cpu": 100})]
    web = [binding(f"web-{number:02}", 4, 1, DYNAMIC) for number in range(48)]
    return [*fleet, *web, *(asking(f"train-{number:02}", 1, {"cpu": 8, GPU: 1}) for number in range(16))]


class World:
    """Its clusters are declared and it has no grace period, so a move ends as soon as it begins."""

    def __init__(self, *objects):
        settings = Settings(grace_period_seconds=0)
        self._engine, self._options = build_engine(settings), preview_options(settings)
        self.rehearsal = Rehearsal.empty(settings, self._engine, self._options, datetime.now(UTC))
        self.apply(*objects)

    def apply(self, *objects):
        self.rehearsal.apply(objects)
        self.rehearsal.settle()

    def plan(self, max_moves=None):
        backend = self.rehearsal.backend
        situation = Situation(self._engine, backend.fleet, self._options.planning, backend.outlook, backend)
        return plan_rebalance(situation, backend.states(), max_moves)

    def rebalance(self, max_moves=None):
        """Plan, carry the plan out, check that it came true, and give its report."""
        report, steps = self.plan(max_moves)
        earmarks = self.rehearsal.fleet.earmarks
        last = max(earmarks.steps, default=0)
        earmarks.replace_all([step._replace(number=last + step.number) for step in steps])
        self.rehearsal.settle()
        assert [(step.key, step.why) for step in earmarks.steps.values() if step.state != "Started"] == []
        for move in report.moves:
            assert self.binding(move.name, move.namespace).spec.held == move.after
        return report

    def binding(self, name, namespace="default"):
        return self.rehearsal.backend.state(Key(namespace, name)).binding

    def held(self, name):
        return self.binding(name).spec.held

    @property
    def bindings(self):
        return [state.binding for state in self.rehearsal.backend.states()]

    @property
    def placed(self):
        return {each.metadata.name for each in self.bindings if is_placed(each)}
