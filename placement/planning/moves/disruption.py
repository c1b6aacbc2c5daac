"""How many replicas a move may give up before their replacements are Ready."""

from collections.abc import Container, Mapping

from placement.model.targets import BindingState
from placement.planning.moves.readiness import dependable_replicas, is_traced, is_up
from placement.planning.situation import Situation


def allowance(state: BindingState, live_replicas: int | None = None) -> int:
    """Its `maxUnavailable`, in replicas."""
    spec = state.binding.spec
    disruption = spec.extensions.disruption
    return disruption.allowance(max(spec.replica_count, live_replicas or 0)) if disruption else 0


def allowance_left(
    situation: Situation,
    state: BindingState,
    targets: Mapping[str, int],
    arriving: Container[str],
    live_replicas: int | None = None,
) -> int:
    """Replicas that are down on the targets which take nothing over use the allowance up too."""
    allowed = allowance(state, live_replicas)
    if not allowed:
        return 0
    down = sum(_down(situation, state, name, share) for name, share in targets.items() if name not in arriving)
    return max(0, allowed - down)


def _down(situation: Situation, state: BindingState, name: str, share: int) -> int:
    if is_traced(situation, state, name):
        return max(0, share - dependable_replicas(situation, state, name))
    return 0 if is_up(situation, name) else share
