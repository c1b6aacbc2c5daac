"""Says how the targets that a workload was found on break its policy."""

from collections.abc import Iterator, Mapping

from placement.engine.arrays import where
from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle, Request
from placement.engine.stages.candidates import candidates
from placement.engine.stages.filtering import eligibility
from placement.engine.stages.spread.constraints import Spread
from placement.model.binding import Binding
from placement.model.reports import Adoption
from placement.model.targets import BindingState


def in_best_group(engine: Engine, fleet: Fleet, binding: Binding) -> Adoption:
    """Record the first of the fallback groups whose rules the targets break least."""
    group_names = [term.affinity_name for term in binding.spec.rules.cluster_affinities] or [""]
    options = []
    for name in group_names:
        in_group = binding.replace(status=binding.status.replace(scheduler_observing_affinity_name=name))
        options.append(Adoption(binding=in_group, adopted=True, warnings=tuple(breaches(engine, fleet, in_group))))
    return min(options, key=lambda option: len(option.warnings))


def unheld_spread(fleet: Fleet, binding: Binding, targets: Mapping[str, int]) -> str:
    """A sentence for each constraint that these targets do not meet. One with no replica spreads nothing."""
    spec = binding.spec
    running = {name for name, replicas in targets.items() if replicas or not spec.replica_count}
    is_scaled_to_zero = spec.is_workload and not spec.replica_count
    if not (spec.rules.spread_constraints and running) or is_scaled_to_zero or not running <= fleet.slots.keys():
        return ""
    slots, sentences = {fleet.slots[name] for name in running}, []
    for constraint in spec.rules.spread_constraints:
        domain, least, most = constraint.domain, constraint.min_groups or 1, constraint.max_groups
        groups = {slot: {slot} for slot in slots} if domain == "cluster" else fleet.values(domain)
        present = sum(not slots.isdisjoint(members) for members in groups.values())
        if present < (min(least, spec.replica_count) if spec.divided else least):
            sentences.append(f"Its spread by {domain} asks for at least {least} groups, and it runs in {present}.")
        elif most and present > most:
            sentences.append(f"Its spread by {domain} allows at most {most} group(s), and it runs in {present}.")
    return " ".join(sentences)


def breaches(engine: Engine, fleet: Fleet, binding: Binding) -> Iterator[str]:
    """Each way in which the targets break the policy, within the fallback group that the status names."""
    spec = binding.spec
    profile = engine.profile(spec.profile_name)
    if profile is None:
        yield f"schedulerName {spec.profile_name!r} is not a profile"
        return
    cycle = Cycle(fleet, Request(BindingState.as_given(binding)))
    for term in spec.rules.cluster_affinities:
        if term.affinity_name == binding.status.scheduler_observing_affinity_name:
            cycle.affinity = term

    eligible = eligibility(profile, cycle)
    for name in sorted(cycle.held.keys() & fleet.slots.keys()):
        for plugin, refusal in eligible.refusals:
            if refusal.clusters[fleet.slots[name]]:
                fault = refusal.reason.replace("cluster(s) were", "it was").replace("cluster(s)", "it")
                yield f"{name} breaks {plugin}: {fault}"

    passed = candidates(profile, cycle, eligible, None)
    if spec.rules.spread_constraints and passed.listed is not None:
        spread, targets = Spread(passed), where(passed.listed)
        needed = cycle.replicas if cycle.divided else spread.widest
        if not (spread.within(targets) and spread.enough(targets, needed)):
            yield f"its targets do not meet spread by {spread.describe()}"

    if not spec.extensions.autoscaled:
        yield from _wrong_count(cycle)


def _wrong_count(cycle: Cycle) -> Iterator[str]:
    if cycle.divided:
        counts, scope = {sum(cycle.held.values())}, "in all"
    else:
        counts, scope = set(cycle.held.values()), "on each"
    if counts != {cycle.replicas}:
        yield f"the manifest asks for {cycle.replicas} replicas {scope}, and {', '.join(map(str, sorted(counts)))} run"
