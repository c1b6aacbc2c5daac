"""Room that victims have given up, and that their cluster's figures do not show as free yet.

A cluster goes on reporting a victim's pods until the deployer has removed them, and a declared cluster may report that
much later still. Without a record, each further look would find the cluster full and take more victims.

Say that a cluster reports 12 CPUs as used, and victims give up 4. The preemptor records those 4, and an expected use of
8. While the cluster reports 12, all 4 are on their way. When it reports 9, one is, and from 8 down none.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.demand import Demand
from placement.model.preemption import AwaitedRoom
from placement.model.quantity import PODS, Amounts, amounts, excess, quantities, times
from placement.model.targets import BindingState
from placement.planning.plans import Plan

RoomByCluster = Mapping[str, Amounts]


def on_its_way(fleet: Fleet, preemptors: Iterable[Binding]) -> RoomByCluster:
    """What all these preemptors' victims have given up and their clusters still report as used."""
    records: dict[str, list[AwaitedRoom]] = defaultdict(list)
    for binding in preemptors:
        for record in awaited_by(binding):
            records[record.cluster].append(record)
    return {name: _not_yet_reported(fleet, name, records[name]) for name in records if name in fleet.slots}


def less_visible_surplus(room: RoomByCluster, residents: Sequence[BindingState]) -> RoomByCluster:
    """Without the pods that the search for victims sees for itself, as those that exceed their binding's replicas."""
    left = dict(room)
    for state in residents if left else ():
        for name in left.keys() & state.targets.keys():
            if state.targets[name].state == "Active":
                left[name] = excess(left[name], _traced_surplus(state, name))
    return {name: units for name, units in left.items() if units}


def given_up(victim: Plan, cluster: str) -> Amounts:
    """What a victim's plan gives up on one cluster, beyond reservations, which end at once."""
    traced = excess(_traced_surplus(victim.new, cluster), _traced_surplus(victim.old, cluster))
    return traced or given_up_untraced(victim, cluster)


def given_up_untraced(victim: Plan, cluster: str) -> Amounts:
    """The part that no traced pod stands for, such as all of it on a declared cluster."""
    before, after = victim.old.targets[cluster], victim.new.targets[cluster]
    if before.not_observed:  # Replicas that never showed up hold nothing.
        return {}
    return excess(before.assumed, after.assumed)


def awaited_by(binding: Binding) -> tuple[AwaitedRoom, ...]:
    record = binding.status.extensions.preemption
    return record.awaited if record else ()


def still_owed(fleet: Fleet, binding: Binding) -> tuple[AwaitedRoom, ...]:
    """Its records that a declared cluster has not reported yet. Where pods are traced, a search sees them itself."""
    owed = []
    for record in awaited_by(binding):
        cluster = fleet.get(record.cluster)
        if cluster and not cluster.joined and _not_yet_reported(fleet, record.cluster, [record]):
            owed.append(record)
    return tuple(owed)


def awaited_after(
    fleet: Fleet, earlier: Sequence[AwaitedRoom], coming: RoomByCluster, victims: Sequence[Plan]
) -> tuple[AwaitedRoom, ...]:
    """A preemptor's records with these further victims added. `coming` is what was on its way before they went."""
    added: dict[str, Counter[str]] = defaultdict(Counter)
    for victim in victims:
        for name in victim.old.binding.spec.held.keys() & fleet.slots.keys():
            added[name].update(given_up(victim, name))

    records = {record.cluster: record for record in earlier}
    for name, freed in added.items():
        if not freed:
            continue
        used = _reported_use(fleet, name)
        leaving = freed + Counter(coming.get(name, {}))
        expected = {resource: max(0, used.get(resource, 0) - units) for resource, units in leaving.items()}
        total = freed + Counter(amounts(records[name].resources)) if name in records else freed
        records[name] = AwaitedRoom(cluster=name, resources=quantities(total), expected_use=quantities(expected))
    return tuple(records[name] for name in sorted(records))


def _not_yet_reported(fleet: Fleet, cluster: str, records: Sequence[AwaitedRoom]) -> Amounts:
    """How far the cluster's use is above the lowest that any record expects, and at most what was given up."""
    total: Counter[str] = Counter()
    expected: dict[str, int] = {}
    for record in records:
        total.update(amounts(record.resources))
        for resource, units in amounts(record.expected_use).items():
            expected[resource] = min(units, expected.get(resource, units))
    above = excess(_reported_use(fleet, cluster), expected)
    return {resource: min(units, above[resource]) for resource, units in total.items() if resource in above}


def _reported_use(fleet: Fleet, name: str) -> Amounts:
    """What the cluster's own figures say that its pods request, whatever is reserved."""
    slot = fleet.slots[name]
    used: Counter[str] = Counter()
    nodes, summary = fleet.inventories[slot].nodes, fleet.clusters[slot].status.resource_summary
    for node in nodes:
        used.update(node.requested)
    if summary and not nodes:
        used.update(amounts(summary.allocated))
        used.update(amounts(summary.allocating))
    return used


def _traced_surplus(state: BindingState, cluster: str) -> Amounts:
    """What its traced pods use beyond the replicas that it has there, taking them all to be of one size."""
    usage = state.usage.get(cluster)
    pods = usage.requested.get(PODS, 0) if usage else 0
    wanted = state.targets[cluster].replicas
    if usage and Demand.of(state.binding).is_set:  # It goes whole or stays whole.
        return {} if wanted else usage.requested
    if usage is None or pods <= wanted:
        return {}
    one_pod = {resource: units // pods for resource, units in usage.requested.items()}
    return times(one_pod, pods - wanted)
