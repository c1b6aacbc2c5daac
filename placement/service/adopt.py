"""Takes over workloads that already run: their targets come from the collected pods, and nothing moves."""

from collections.abc import Iterator, Mapping, Sequence

from placement.backends.sql.snapshot import Snapshot
from placement.engine.arrays import where
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.stages.candidates import candidates
from placement.engine.stages.filtering import eligibility
from placement.engine.stages.spread.constraints import Spread
from placement.model.binding import Binding
from placement.model.errors import ConflictError
from placement.model.inventory import Usage
from placement.model.reports import Adoption
from placement.model.targets import BindingState
from placement.service.admission import admit_binding
from placement.service.writing import write_bindings
from placement.settings import Settings
from placement.store import inventory, scheduling
from placement.store.db.database import Store


def adopt(
    store: Store, settings: Settings, bindings: Sequence[Binding], actor: str, *, dry_run: bool = False
) -> list[Adoption]:
    """Store a binding for each workload that has pods somewhere. The others, and those already bound, are reported."""
    snapshot, keys = Snapshot(store, settings), [binding.key for binding in bindings]
    with store.read() as tx:
        snapshot.refresh(tx)
        usage = inventory.usage(tx, {binding.workload for binding in bindings})
        bound = scheduling.versions(tx, keys).keys()
    # A workload may be running in a cluster whose pods are not known, and a binding that left it out would remove it.
    fleet = snapshot.fleet
    unseen = sorted(
        cluster.name
        for slot, cluster in fleet.clusters.items()
        if cluster.joined and (fleet.capacity.unknown[slot] or not cluster.figures_current)
    )
    if unseen:
        raise ConflictError(
            f"cannot tell what runs on {', '.join(unseen)}: there is no current listing of pods; "
            "run `placement sync`, or see `placement get clusters` for the cause"
        )

    results = []
    for binding in bindings:
        running = {name: seen for name, seen in usage.get(binding.workload, {}).items() if seen.replicas}
        if binding.key in bound:
            results.append(Adoption(binding=binding, adopted=False, warnings=("it has a binding already",)))
        elif not running:
            results.append(Adoption(binding=binding, adopted=False, warnings=("no pod of it was found; use apply",)))
        else:
            results.append(_adoption(snapshot, binding, running))
    if not dry_run:
        with store.write() as tx:
            taken = [each.binding for each in results if each.adopted]
            if raced := scheduling.versions(tx, [binding.key for binding in taken]):
                raise ConflictError(f"{', '.join(map(str, raced))} got a binding meanwhile; nothing was adopted")
            write_bindings(tx, [(None, binding) for binding in taken], actor)
    return results


def _adoption(snapshot: Snapshot, binding: Binding, running: Mapping[str, Usage]) -> Adoption:
    held = {name: seen.replicas for name, seen in running.items()}
    extensions = binding.status.extensions.replace(adopted_generation=1)
    binding = binding.replace(
        spec=binding.spec.with_targets(held), status=binding.status.replace(extensions=extensions)
    )
    binding = admit_binding(None, binding, snapshot.watch.now).binding
    groups = [term.affinity_name for term in binding.spec.rules.cluster_affinities] or [""]
    options = [
        binding.replace(status=binding.status.replace(scheduler_observing_affinity_name=name)) for name in groups
    ]
    breaches = [tuple(_breaches(snapshot, option)) for option in options]
    best = min(range(len(options)), key=lambda index: len(breaches[index]))
    snapshot.fleet.book(BindingState.as_given(options[best]))
    return Adoption(binding=options[best], adopted=True, warnings=breaches[best])


def _breaches(snapshot: Snapshot, binding: Binding) -> Iterator[str]:
    """Each way in which the targets break the policy, within the fallback group that the status names."""
    spec, fleet = binding.spec, snapshot.fleet
    cycle = Cycle(fleet, Request(BindingState.as_given(binding)))
    named = (
        each
        for each in spec.rules.cluster_affinities
        if each.affinity_name == binding.status.scheduler_observing_affinity_name
    )
    cycle.affinity = next(named, cycle.affinity)
    if (profile := snapshot.engine.profile(spec.scheduler_name)) is None:
        yield f"schedulerName {spec.scheduler_name!r} is not a profile"
        return
    eligible = eligibility(profile, cycle)
    for name in sorted(cycle.held):
        for plugin, refusal in eligible.refusals:
            if refusal.clusters[fleet.slots[name]]:
                fault = refusal.reason.replace("cluster(s) were", "it was").replace("cluster(s)", "it")
                yield f"{name} breaks {plugin}: {fault}"
    passed = candidates(profile, cycle, eligible, None)
    if spec.rules.spread_constraints and passed.listed is not None:
        spread, targets = Spread(passed), where(passed.listed)
        if not (spread.within(targets) and spread.enough(targets, cycle.replicas if cycle.divided else spread.widest)):
            yield f"its targets do not meet spread by {spread.describe()}"
    counts = {sum(cycle.held.values())} if cycle.divided else set(cycle.held.values())
    if counts != {cycle.replicas} and not spec.extensions.autoscaled:
        scope = "in all" if cycle.divided else "on each"
        yield f"the manifest asks for {cycle.replicas} replicas {scope}, and {', '.join(map(str, sorted(counts)))} run"
