"""Decides and explains from objects alone, with no database."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import SCHEDULED, Binding
from placement.model.cluster import Cluster
from placement.model.errors import InputError, NotFoundError
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.reports import Explanation
from placement.model.targets import BindingState
from placement.model.work import Cause
from placement.planning.explanations import explanation
from placement.planning.planner import Planner
from placement.planning.plans import SCHEDULER
from placement.settings import Settings


def schedule(
    objects: Iterable[Object],
    settings: Settings | None = None,
    *,
    profile: str | None = None,
    fresh: bool = False,
    independent: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> list[Binding]:
    """Decide every binding against the clusters, and return them with their results, in the order given.

    They go by priority and then in that order, each counting those before it unless `independent`. `profile` stands
    in for the default one; a binding's `schedulerName` still picks its own.
    """
    planner, states = _world(objects, settings, profile)
    results = {}
    for done, key in enumerate(_in_order(states), 1):
        results[key] = _decide(planner, states, key, fresh, independent)
        if progress:
            progress(done, len(states))
    return [results[key] for key in states]


def explain(
    objects: Iterable[Object], key: Key, settings: Settings | None = None, *, profile: str | None = None
) -> Explanation:
    """One binding's decision, cluster by cluster, at its turn in `schedule`."""
    planner, states = _world(objects, settings, profile)
    for other in _in_order(states):
        if other == key:
            return explanation(planner, states[key])
        _decide(planner, states, other)
    raise NotFoundError(f"no binding {key} is among the objects")


def is_placed(binding: Binding) -> bool:
    """False for a binding that wants a placement and has none."""
    scheduled = binding.condition(SCHEDULED)
    return binding.spec.suspended or (scheduled is not None and scheduled.status == "True")


def _world(
    objects: Iterable[Object], settings: Settings | None, profile: str | None
) -> tuple[Planner, dict[Key, BindingState]]:
    settings = settings or Settings.model_construct()
    clusters: dict[Key, Cluster] = {}
    states: dict[Key, BindingState] = {}
    for each in objects:
        if each.key in (clusters if isinstance(each, Cluster) else states):
            raise InputError(f"{each.kind} {each.key} is given twice")
        if isinstance(each, Cluster):
            clusters[each.key] = each
        else:
            states[each.key] = BindingState.as_given(each)
    fleet = Fleet(clusters.values())
    for state in states.values():
        if state.targets:
            fleet.book(state)
    engine = Engine(settings.profiles, profile or settings.default_profile)
    return Planner(engine, fleet, settings, datetime.now(UTC), residents=lambda _: states.values()), states


def _in_order(states: dict[Key, BindingState]) -> list[Key]:
    return sorted(states, key=lambda key: -states[key].binding.spec.priority)


def _decide(
    planner: Planner, states: dict[Key, BindingState], key: Key, fresh: bool = False, independent: bool = False
) -> Binding:
    plan = planner.plan(states[key], Cause.CREATED, SCHEDULER, fresh)
    if independent:
        planner.undo(plan)
    else:
        for each in (plan, *plan.victims):
            states[each.new.key] = each.new
    return plan.new.binding
