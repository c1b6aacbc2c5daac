"""Decides and explains from objects alone: the scheduling loop over a backend in memory, with no database."""

import dataclasses
from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from placement.backends.memory.backend import MemoryBackend
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.errors import InputError, NotFoundError
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.reports import Explanation
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause, Queued
from placement.planning.explanations import explanation
from placement.planning.outlook import Outlook
from placement.planning.planner import plan_binding
from placement.planning.situation import Situation
from placement.planning.so_far import SoFar
from placement.scheduler.batches import Observer
from placement.scheduler.loop import Scheduler
from placement.service.export_reading import restore_health, restored_state
from placement.service.loop_options import build_engine, preview_options, time_for_suggestions
from placement.settings import Settings

_Progress = Callable[[int, int], None]


def schedule(
    objects: Iterable[Object],
    settings: Settings | None = None,
    *,
    profile: str | None = None,
    fresh: bool = False,
    independent: bool = False,
    progress: _Progress | None = None,
) -> list[Binding]:
    """Decide every binding against the clusters, and return them with their results, in the order given.

    They go by priority and then in that order, each counting those before it unless `independent`. `profile` stands
    in for the default one; a binding's `schedulerName` still picks its own.
    """
    run = _Run(objects, settings, profile)
    if independent:
        return run.each_alone(fresh, progress)
    run.settle(fresh, progress)
    return [state.binding for state in run.states()]


def explain(
    objects: Iterable[Object], key: Key, settings: Settings | None = None, *, profile: str | None = None
) -> Explanation:
    """One binding's decision, cluster by cluster, at its last turn in `schedule`."""
    run = _Run(objects, settings, profile)
    if key not in run.keys:
        raise NotFoundError(f"no binding {key} is among the objects")
    turns: list[Explanation] = []

    def explain_its_turn(situation: Situation, state: BindingState) -> None:
        if state.key == key:
            turns.append(explanation(situation, state, time_for_suggestions()))

    run.settle(observer=explain_its_turn)
    return run.explain_as_a_dependency(key) or turns[-1]


def is_placed(binding: Binding) -> bool:
    """False for a binding that wants a placement and has none."""
    scheduled = binding.condition(SCHEDULED)
    return binding.spec.suspended or (scheduled is not None and scheduled.status == "True")


class _Run:
    """The objects as a fleet and its bindings, none of them decided yet."""

    def __init__(self, objects: Iterable[Object], settings: Settings | None, profile: str | None) -> None:
        settings = settings or Settings.model_construct()
        clusters, quotas, bindings = _sorted_out(objects)
        self.keys = [binding.key for binding in bindings]
        self._engine = build_engine(settings, profile)
        self._options = preview_options(settings, as_karmada_alone=True)
        self._backend = MemoryBackend(Fleet(clusters), Outlook(datetime.now(UTC)))
        restore_health(self._backend, clusters)
        self._backend.judge_readiness()
        for quota in quotas:
            self._backend.put_caps(quota.key, quota.caps)
        for binding in bindings:
            self._backend.put_binding(restored_state(_as_imported(binding)))

    def states(self) -> list[BindingState]:
        return list(filter(None, map(self._backend.state, self.keys)))

    def settle(self, fresh: bool = False, progress: _Progress | None = None, observer: Observer | None = None) -> None:
        backend = self._backend
        for key in self.keys:
            backend.queue.put(
                Queued(key, Cause.CREATED, SCHEDULER, backend.outlook.now, fresh=fresh), backend.place(key)
            )
        loop = Scheduler(self._engine, backend, self._options, observer)
        while loop.step():
            if progress and self.keys:
                progress(len(self.keys) - len(backend.queue), len(self.keys))

    def explain_as_a_dependency(self, key: Key) -> Explanation | None:
        """A dependency goes on changing after its own turn, with each of its parents. So it is explained at the end."""
        backend = self._backend
        state = backend.state(key)
        if state is None or not state.binding.spec.required_by:
            return None
        situation = Situation(self._engine, backend.fleet, self._options.planning, backend.outlook, backend)
        return explanation(situation, state, time_for_suggestions())

    def each_alone(self, fresh: bool, progress: _Progress | None) -> list[Binding]:
        """Each plan is taken back before the next, so there is nothing to queue or to retry."""
        backend, states = self._backend, self.states()
        # Dependencies go last, and see their parents' results. They take no room, so no plan depends on theirs.
        dependencies = {state.key for state in states if backend.parents(state.binding)}
        results: dict[Key, Binding] = {}
        placed = SoFar(backend)
        for state in sorted(states, key=lambda state: state.key in dependencies):
            neighbours = placed if state.key in dependencies else backend
            situation = Situation(self._engine, backend.fleet, self._options.planning, backend.outlook, neighbours)
            with backend.fleet.trial():
                plan = plan_binding(situation, state, Cause.CREATED, SCHEDULER, fresh)
            placed.add(dataclasses.replace(plan, victims=(), followers=()))
            results[state.key] = plan.new.binding
            if progress:
                progress(len(results), len(self.keys))
        return [results[key] for key in self.keys]


def _sorted_out(objects: Iterable[Object]) -> tuple[list[Cluster], list[FederatedResourceQuota], list[Binding]]:
    clusters, quotas, bindings = [], [], []
    seen: set[tuple[str, Key]] = set()
    for each in objects:
        identity = each.kind, each.key
        if identity in seen:
            raise InputError(f"{each.kind} {each.key} is given twice")
        seen.add(identity)
        if isinstance(each, Cluster):
            clusters.append(each)
        elif isinstance(each, Binding):
            bindings.append(each)
        else:
            quotas.append(each)
    return clusters, quotas, bindings


def _as_imported(binding: Binding) -> Binding:
    """As `apply` takes them, given targets were chosen under the given placement, unless the status says otherwise."""
    extensions = binding.status.extensions
    if not binding.spec.clusters or extensions.scheduled_placement:
        return binding
    extensions = extensions.replace(scheduled_placement=binding.spec.placement_digest)
    return binding.replace(status=binding.status.replace(extensions=extensions))
