"""What must hold each time that the scheduler has settled."""

import dataclasses

from placement.model.demand import Demand
from placement.model.work import Cause
from placement.planning.evictions import outstayed
from placement.planning.planner import plan_binding
from placement.planning.situation import Situation
from placement.scheduler.pacing import is_paced
from placement.service.offline import is_placed


def both_backends_agree(twins):
    for key, stored in twins.stored_states().items():
        assert _result(twins.memory.backend.state(key)) == _result(stored), f"memory and SQL differ on {key}"


def _result(state):
    spec, status = state.binding.spec, state.binding.status
    return {
        "held": spec.held,
        "parents": [entry.document() for entry in spec.required_by],
        "tasks": [task.document() for task in spec.graceful_eviction_tasks],
        "conditions": {each.type: (each.status, each.reason) for each in status.conditions},
        "group": status.scheduler_observing_affinity_name,
        "extensions": status.extensions.model_dump(exclude_defaults=True, exclude={"given_up"}),  # Any retry tidies it.
        "targets": dict(state.targets),
    }


def loads(twins, pods):
    """The CPUs that each cluster has to find: for each workload, the more of what runs there and what is to."""
    states = {key.name: state for key, state in twins.stored_states().items()}
    found = {}
    for name, present in pods.items():
        found[name] = 0
        for workload in {*states, *(pod[0] for pod in present)}:
            running = sum(cpu for owner, node, cpu, _ in present if owner == workload and node is not None)
            found[name] += max(running, _promised(states.get(workload), name))
    return found


def _promised(state, cluster):
    target = state and state.targets.get(cluster)
    if not target or target.not_observed or not target.replicas:
        return 0
    return target.replicas * Demand.of(state.binding).request["cpu"] // 1000


def nothing_is_overbooked(twins, operations, loads_before):
    """A cluster can be over for other reasons, such as a larger request. The scheduler never makes it so, or worse."""
    resized = {
        name
        for state in twins.stored_states().values()
        if state.binding.condition("Overcommitted")
        for name in state.targets
    }
    for name, load in loads(twins, operations.pods).items():
        if load > loads_before[name] and name not in resized:
            assert load <= operations.capacity(name), f"{name} is overbooked"


def nothing_is_lost(twins, before, preempted):
    """Only a scale-down or a preemption leaves a binding with fewer replicas, and a Success holds them all."""
    for key, state in twins.stored_states().items():
        spec = state.binding.spec
        if key.name not in preempted:
            held = before[key].binding.spec.held
            if not spec.divided:  # A copy that went with its cluster is not the scheduler's loss.
                held = {name: count for name, count in held.items() if name in twins.memory.fleet.slots}
            had = _replicas(held, spec)
            assert _replicas(spec.held, spec) >= min(had, spec.replica_count), f"{key} has lost replicas"
        if spec.divided and is_placed(state.binding):
            assert sum(spec.held.values()) == spec.replica_count, f"{key} is a Success in name only"


def _replicas(held, spec):
    return sum(held.values()) if spec.divided else max(held.values(), default=0)


def no_move_costs_capacity(twins, before, preempted):
    """Ready replicas are taken off the list only beyond the workload's size, less what it allows to be unavailable."""
    for key, state in twins.stored_states().items():
        spec, old = state.binding.spec, before[key]
        is_scaled_down = _replicas(old.binding.spec.held, spec) > spec.replica_count
        if key.name in preempted or is_scaled_down or not spec.is_workload:
            continue
        allowed = spec.extensions.disruption.allowance(spec.replica_count) if spec.extensions.disruption else 0
        # Replicas that are down where nothing is taken over are not the move's doing, and do not hold it up.
        earlier, serving = old.binding.spec.held, _serving(twins, state)
        steady = {name for name, share in spec.held.items() if share <= earlier.get(name, 0)}
        steady -= set(old.binding.status.extensions.arriving)
        down = sum(max(0, spec.held[name] - serving.get(name, 0)) for name in steady)
        may_have_lacked_quota = twins.memory.fleet.quotas.accounts and not is_placed(state.binding)
        has_its_size = spec.divided and not may_have_lacked_quota
        size = spec.replica_count if has_its_size else _replicas(spec.held, spec)  # A copy may go with no replacement.
        needed = min(sum(_serving(twins, old).values()), size - max(allowed, down))
        assert sum(serving.values()) >= needed, f"{key} has given up replicas that were needed"


def _is_over_quota(state):
    scheduled = state.binding.condition("Scheduled")
    return scheduled is not None and scheduled.reason == "QuotaExceeded"


def _serving(twins, state):
    """Its listed replicas that are Ready. A declared cluster shows no pods, so there all count."""
    serving = {}
    for name, target in state.targets.items():
        cluster, usage = twins.memory.fleet.get(name), state.usage.get(name)
        if cluster and cluster.ready:
            serving[name] = min(target.replicas, usage.ready if usage else 0) if cluster.joined else target.replicas
    return serving


def every_move_ends_or_is_reported(twins):
    timers = twins.stored_wakeups()
    in_the_view = {name for (name,) in twins.live.sql("SELECT binding FROM moves")}
    for key, state in twins.stored_states().items():
        binding = state.binding
        rows = {name: row.replicas for name, row in state.targets.items() if row.state != "Nominated"}
        assert rows == binding.listed, f"the rows and the document of {key} differ"
        is_moving = binding.listed != binding.spec.held
        assert is_moving == (key.name in in_the_view), f"the view of moves is wrong about {key}"
        if is_moving:
            assert binding.condition("MoveStalled") or timers[key].review_at, f"{key} could wait for ever, unreported"


def no_group_is_split(twins, before, preempted):
    """Members that shared a cluster still share one, unless that cluster was lost."""
    after = twins.stored_states()
    members = [key for key, state in before.items() if _is_in_the_group(state) and key.name not in preempted]
    if len(members) > 1:
        had, have = ({*states[members[0]].binding.spec.held} for states in (before, after))
        for key in members:
            had &= before[key].binding.spec.held.keys()
            have &= after[key].binding.spec.held.keys()
        clusters = map(twins.memory.fleet.get, had)
        assert have or not any(cluster and cluster.ready for cluster in clusters), "the affinity group was split"


def _is_in_the_group(state):
    groups = state.binding.spec.workload_affinity_groups
    return bool(groups and groups.affinity_group and state.binding.spec.clusters)


def dependencies_are_where_their_parents_are(twins):
    states = {key.name: state for key, state in twins.stored_states().items()}
    wanted = {name: set() for name, state in states.items() if not state.binding.spec.is_workload}
    for state in states.values():
        deployed = {name for name, target in state.targets.items() if target.state != "Nominated"}
        for dependency in state.binding.spec.extensions.dependencies or ():
            wanted.get(dependency.name, set()).update(deployed)
    existing = twins.memory.fleet.slots.keys()
    for name, clusters in wanted.items():
        held = states[name].binding.spec.held.keys()
        assert held >= clusters & existing, f"default/{name} is missing somewhere"
        awaits_a_parent = states[name].binding.spec.required_by and not clusters
        if states[name].binding.spec.only_follows and not awaits_a_parent:
            assert held <= clusters, f"default/{name} was left behind"


def no_decision_has_failed(twins):
    assert twins.live.sql("SELECT binding, message FROM unscheduled_bindings WHERE reason = 'SchedulerError'") == []


def nothing_waits_in_vain(twins):
    """Deciding any binding again now would change nothing, unless its move waits for a turn under the rate limit."""
    backend, timers = twins.memory.backend, twins.stored_wakeups()
    situation = Situation(twins.engine, backend.fleet, twins.options.planning, backend.outlook, backend)
    for key in timers:
        state = backend.state(key)
        with backend.fleet.trial():
            plan = plan_binding(situation, state, Cause.RETRIED, "test")
        waits_its_turn = is_paced(plan) and timers[key].review_at is not None
        move = state.binding.status.extensions.moving
        lacks_room_where_it_may_not_be = move and move.partners and not is_placed(state.binding)
        looks_for_partners_soon = (plan.companions or lacks_room_where_it_may_not_be) and timers[key].review_at
        lacks_quota_now_too = timers[key].waits_for and _is_over_quota(plan.new) and not _is_over_quota(state)
        is_excused = waits_its_turn or looks_for_partners_soon or lacks_quota_now_too
        if not (is_excused or _revives_a_toleration(twins, state, plan)):
            assert _outcome(plan.new) == _outcome(state), f"{key} should have been decided again"
            assert not plan.victims, f"{key} could preempt"


def _revives_a_toleration(twins, state, plan):
    """With the clock set back, a toleration that has truly run out looks good again. That is no reason for a retry."""
    backend = twins.memory.backend
    at_its_latest = dataclasses.replace(backend.outlook, now=twins.latest_time)
    then, now = (
        outstayed(Situation(twins.engine, backend.fleet, twins.options.planning, outlook, backend), state.binding)
        for outlook in (at_its_latest, backend.outlook)
    )
    return not (then - now).isdisjoint(plan.new.targets)


def _outcome(state):
    spec = state.binding.spec
    return spec.held, state.binding.listed, is_placed(state.binding)


def nothing_flaps_or_stays_queued(twins):
    revision = twins.live.revision
    twins.settle()
    assert twins.live.revision == revision
    assert twins.live.sql("SELECT binding FROM pending_bindings") == []
    assert len(twins.memory.backend.queue) == 0
