"""Takes over workloads that already run: their targets come from the collected pods, and nothing moves."""

from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from datetime import datetime

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.dependencies import declared_resources, listed_parents, needs
from placement.model.errors import ConflictError, Problem, WarningsError
from placement.model.inventory import Workload
from placement.model.kinds import label
from placement.model.meta import Key
from placement.model.reports import Adoption
from placement.model.targets import BindingState
from placement.planning.dependencies import Parents, following, own_part
from placement.service.admission import admit_binding
from placement.service.binding_writer import write_bindings
from placement.service.breaches import in_best_group
from placement.service.loop_options import build_engine
from placement.service.scheduling import load_fleet
from placement.service.sight import Sight
from placement.settings import Settings
from placement.store import bindings as stored_bindings
from placement.store import scheduling, workloads
from placement.store.db.database import Store


def adopt(
    store: Store,
    settings: Settings,
    bindings: Sequence[Binding],
    actor: str,
    *,
    dry_run: bool = False,
    warnings_as_errors: bool = False,
) -> list[Adoption]:
    """Store a binding for each workload that has pods somewhere, and for its dependencies.

    The others, and those already bound, are reported.
    """
    engine = build_engine(settings)
    with store.read() as tx:
        Sight.read(tx, settings).require_every_listing()
        fleet, now = load_fleet(tx, settings), tx.now
        usage = workloads.usage(tx, {binding.workload for binding in bindings})
        bound = stored_bindings.by_key(tx, [binding.key for binding in bindings])

    results = []
    for binding in bindings:
        running = {name: pods.replicas for name, pods in usage.get(binding.workload, {}).items() if pods.replicas}
        if binding.key in bound:
            results.append(Adoption(binding=binding, adopted=False, warnings=("it has a binding already",)))
        elif not running:
            results.append(Adoption(binding=binding, adopted=False, warnings=("no pod of it was found; use apply",)))
        else:
            adoption = in_best_group(engine, fleet, _as_running(binding, running, now))
            # Later bindings are judged with this one in place, as their workload affinity needs.
            fleet.book(BindingState.as_given(adoption.binding))
            results.append(adoption)
    parents = [*bound.values(), *(each.binding for each in results if each.adopted)]
    results = _with_dependencies(results, parents, bound, fleet, now)
    if warnings_as_errors and any(each.warnings for each in results):
        raise WarningsError(Problem(text, place=label(each.binding)) for each in results for text in each.warnings)
    if not dry_run:
        _store(store, settings, [each.binding for each in results if each.adopted], actor)
    return results


def _with_dependencies(
    results: Sequence[Adoption], parents: Sequence[Binding], bound: Container[Key], fleet: Fleet, now: datetime
) -> list[Adoption]:
    """A dependency has no pods to be found by. It is taken to be wherever its parents are."""
    by_key = {parent.key: parent for parent in parents}
    declaring: dict[Workload, list[Binding]] = defaultdict(list)
    for parent in parents:
        for resource in declared_resources(parent):
            declaring[resource].append(parent)

    amended = []
    for result in results:
        binding = result.binding
        listed = [by_key[key] for key in listed_parents(binding) if key in by_key]
        its_parents = [parent for parent in (*declaring.get(binding.workload, ()), *listed) if needs(parent, binding)]
        is_left_over = not (result.adopted or binding.key in bound or binding.spec.is_workload)
        amended.append(_following(binding, its_parents, fleet, now) if is_left_over and its_parents else result)
    return amended


def _following(dependency: Binding, parents: Sequence[Binding], fleet: Fleet, now: datetime) -> Adoption:
    """Where else it is cannot be seen, so a placement of its own is decided as usual. That removes it from nowhere."""
    state = BindingState.as_given(admit_binding(None, dependency, now).binding)
    needed_by = Parents.as_recorded(state.binding).brought_up_to_date(state.binding, parents)
    binding = following(state, own_part(state), needed_by, fleet.slots, now).binding
    warnings = () if binding.spec.only_follows else ("it also goes where its own policy places it",)
    return Adoption(binding=binding, adopted=True, warnings=warnings)


def _store(store: Store, settings: Settings, adopted: Sequence[Binding], actor: str) -> None:
    with store.write() as tx:
        bound_meanwhile = scheduling.versions(tx, [binding.key for binding in adopted])
        if bound_meanwhile:
            raise ConflictError(f"{', '.join(map(str, bound_meanwhile))} got a binding meanwhile; nothing was adopted")
        write_bindings(tx, settings, [(None, binding) for binding in adopted], actor)


def _as_running(binding: Binding, running: Mapping[str, int], now: datetime) -> Binding:
    """The binding as it will be stored: with these targets, and marked so that the scheduler leaves them."""
    if binding.spec.is_indivisible:
        running = dict.fromkeys(running, 1)  # All the pods of a set are one replica.
    marked = binding.status.replace(extensions=binding.status.extensions.replace(adopted_generation=1))
    return admit_binding(None, binding.replace(spec=binding.spec.with_targets(running), status=marked), now).binding
