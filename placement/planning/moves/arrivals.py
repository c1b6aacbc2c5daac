"""The targets that take over in a move, and how far they are from running all that they should."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import NamedTuple

from placement.model.binding import BindingSpec
from placement.model.targets import BindingState
from placement.planning.moves.readiness import (
    awaits_karmadas_word,
    dependable_replicas,
    is_in_sight,
    is_traced,
    is_up,
    ready_replicas,
    settled_at,
    still_going,
)
from placement.planning.situation import Situation


class Arrival(NamedTuple):
    """One target that takes over."""

    established: int
    """The replicas that it has been running all through the move."""
    unready: int
    """Those that it should run and does not."""
    unproven: int
    """Those that cannot be seen, and are taken to run once the grace period has passed."""
    awaited: str = ""
    """What it still has to do, in words."""
    risen_at: datetime | None = None
    """When it was last given more to run. The grace period of its unproven replicas counts from then."""


class Arrivals(NamedTuple):
    """All that old replicas wait for."""

    by_cluster: Mapping[str, Arrival]
    unplaced: int
    """The replicas that the decision has no cluster for."""
    timers: tuple[datetime, ...]

    @property
    def unready(self) -> int:
        return self.unplaced + sum(arrival.unready for arrival in self.by_cluster.values())

    @property
    def unproven(self) -> int:
        return sum(arrival.unproven for arrival in self.by_cluster.values())


def in_replicas(spec: BindingSpec, counts: Mapping[str, int]) -> Mapping[str, int]:
    """A plain resource is listed with 0 replicas. In a move, each of its copies counts as one."""
    return counts if spec.is_workload else dict.fromkeys(counts, 1)


def arrivals(
    situation: Situation, state: BindingState, targets: Mapping[str, int], listed_as: Mapping[str, int], is_a_move: bool
) -> Arrivals:
    """`listed_as` has the targets that are to run more or fewer replicas than their share.

    `is_a_move` says that the decision is more than a change of size, even if no target grows.
    """
    spec = state.binding.spec
    shares = in_replicas(spec, targets)
    by_cluster = {}
    for name, established in sorted(_arriving(situation, state, targets, listed_as, is_a_move).items()):
        now = listed_as.get(name, shares[name])
        arrival = _arrival(situation, state, name, established, shares[name], now)
        by_cluster[name] = arrival._replace(risen_at=_risen_at(situation, state, name, now))
    doubted = [entry for entry in still_going(situation, state) if entry.cluster in by_cluster]
    return Arrivals(
        by_cluster, _unplaced(spec, shares, by_cluster), tuple(settled_at(situation, entry) for entry in doubted)
    )


def _arriving(
    situation: Situation, state: BindingState, targets: Mapping[str, int], listed_as: Mapping[str, int], is_a_move: bool
) -> dict[str, int]:
    """The targets that grow now or grew earlier in this move, each with its established replicas."""
    binding, noted = state.binding, state.binding.status.extensions
    held, listed = binding.spec.held, in_replicas(binding.spec, binding.listed)
    growing = {name for name, count in targets.items() if name not in held or count > held[name]}
    names = growing | listed_as.keys() | (targets.keys() & set(noted.arriving))
    if is_a_move and binding.spec.divided and sum(held.values()) > sum(targets.values()):
        names |= targets.keys()  # It held more than it wants, so any target may be what stands in for the others.
    if not names:
        # Nothing replaces a dropped target, yet it may be the only one that serves, as while the others are starting.
        dropped = [name for name in held if name not in targets and listed[name]]
        is_needed = any(_may_serve_alone(situation, state, name, targets) for name in dropped)
        return dict.fromkeys(targets, 0) if is_needed else {}

    on_record = dict.fromkeys(noted.arriving, 0)
    if noted.moving:
        on_record |= {target.cluster: target.established for target in noted.moving.targets}
    # A cluster that was draining starts afresh, unless its drain is being aborted: nothing was wrong with it then.
    returning = names - held.keys() - set(noted.moving.take_back_to if noted.moving else ())
    on_record |= dict.fromkeys(returning, 0)
    return {name: min(listed.get(name, 0), on_record.get(name, listed.get(name, 0))) for name in names}


def _risen_at(situation: Situation, state: BindingState, name: str, now: int) -> datetime | None:
    binding, move = state.binding, state.binding.status.extensions.moving
    if name not in binding.spec.held or now > in_replicas(binding.spec, binding.listed)[name]:
        return situation.now
    noted = move.by_cluster.get(name) if move else None
    times = noted.since if noted else None, binding.status.extensions.karmada.healthy_since(name, 0)
    return max(filter(None, times), default=None)


def _arrival(situation: Situation, state: BindingState, name: str, established: int, share: int, now: int) -> Arrival:
    """It has this `share`, and is listed with `now` replicas."""
    held_back = max(0, share - now)
    awaits_room = f"room for {held_back} more on {name}" if held_back else ""
    if not is_traced(situation, state, name):
        if not is_up(situation, name):
            return Arrival(established, share, 0, f"cluster {name} to be ready")
        if awaits_karmadas_word(state, name, now if state.binding.spec.is_workload else 0):
            return Arrival(established, share, 0, f"Karmada to report {name} Healthy")
        return Arrival(established, held_back, max(0, now - established), awaits_room)
    if not is_in_sight(situation, state, name):
        return Arrival(established, max(share, now), 0, f"a current listing of {name}'s pods")

    ready = dependable_replicas(situation, state, name)
    usage = state.usage.get(name)
    # A consumer that ignores `minReplicas` never makes the pods beyond the share.
    ignores_the_raise = now > share and (usage is None or usage.replicas < now)
    wanted = share if ignores_the_raise else max(share, now)
    unproven = now - max(share, ready) if ignores_the_raise else 0
    awaited = awaits_room if ready >= min(now, wanted) else _pods_awaited(state, name, ready, wanted)
    return Arrival(established, max(0, wanted - ready), unproven, awaited)


def _pods_awaited(state: BindingState, name: str, ready: int, wanted: int) -> str:
    usage = state.usage.get(name)
    if usage is None or not usage.replicas:
        remark = ", no pod was created"
    elif usage.unbound:
        remark = f", {usage.unbound} without a node"
    elif usage.pending:
        remark = f", {usage.pending} Pending"
    else:
        remark = ""
    return f"replicas on {name} to be Ready ({ready} of {wanted}{remark})"


def _unplaced(spec: BindingSpec, shares: Mapping[str, int], arriving: Iterable[str]) -> int:
    """Of a Duplicated binding, each copy that takes over has to be whole, and one copy in any case."""
    if spec.divided:
        placed = sum(shares.values())
    else:
        placed = min([max(shares.values(), default=0), *(shares[name] for name in arriving)])
    return max(0, max(1, spec.replica_count) - placed)


def _may_serve_alone(situation: Situation, state: BindingState, leaving: str, targets: Mapping[str, int]) -> bool:
    usage = state.usage.get(leaving)
    serves_nothing = is_traced(situation, state, leaving) and not (usage and usage.ready)
    if serves_nothing:
        return False
    return not any(_can_stand_in(situation, state, name, count, leaving) for name, count in targets.items())


def _can_stand_in(situation: Situation, state: BindingState, name: str, replicas: int, leaving: str) -> bool:
    """Whether a target serves already. Where its pods cannot be seen, its age has to tell."""
    if is_traced(situation, state, name):
        return is_in_sight(situation, state, name) and ready_replicas(state, name) >= max(1, replicas)
    if not is_up(situation, name) or awaits_karmadas_word(state, name, replicas):
        return False
    chosen_at, leaving_chosen_at = state.targets[name].grown_at, state.targets[leaving].grown_at
    if chosen_at is None:
        return True
    no_younger = leaving_chosen_at is not None and chosen_at <= leaving_chosen_at
    return no_younger or situation.outlook.due(chosen_at, situation.options.grace_period_seconds) <= situation.now
