"""Whether a binding may be sent to targets that a rebalance proposes. The optimiser and the scheduler both ask here."""

from collections.abc import Mapping

from placement.engine.framework.cycle import Decision, Request
from placement.engine.verifying import Objection, objection_to
from placement.model.jobs import runs_once
from placement.model.quota_accounts import Holding, counted_request, describe
from placement.model.targets import BindingState
from placement.planning.finished_jobs import has_fixed_shares
from placement.planning.moves.live_size import taking_over
from placement.planning.moves.readiness import is_up
from placement.planning.situation import Situation


def is_left_alone(situation: Situation, state: BindingState) -> bool:
    """Whether a rebalance has no business with the binding, wherever it would go."""
    binding, spec, noted = state.binding, state.binding.spec, state.binding.status.extensions
    profile = situation.engine.profile(spec.profile_name)
    would_be_divided_anew = profile is None or not profile.options.keep_held_replicas
    is_not_ours = binding.unreadable or spec.suspended or spec.is_read_only or bool(spec.required_by)
    is_in_trouble = noted.nomination is not None or noted.relaxed_spread is not None
    if not (spec.replica_count and counted_request(binding)) or would_be_divided_anew or is_not_ours or is_in_trouble:
        return True
    return bool(spec.clusters) and _would_lose_something(state)


def _would_lose_something(state: BindingState) -> bool:
    """A Job would start again, and `purgeMode: Directly` ends the old replicas before the new ones run."""
    binding, spec = state.binding, state.binding.spec
    would_rerun = runs_once(binding.workload) and spec.extensions.move != "Allowed"
    purge = (spec.failover.cluster or spec.failover.application) if spec.failover else None
    would_dip = purge is not None and purge.purge_mode == "Directly"
    return would_rerun or would_dip or has_fixed_shares(state)


def is_moving(state: BindingState) -> bool:
    return state.binding.status.extensions.moving is not None


def objection_to_proposal(
    situation: Situation, request: Request, targets: Mapping[str, int], group: str
) -> Objection | None:
    """What the engine has against the targets, or what the rules that know other bindings and live pods have."""
    state, fleet = request.state, situation.fleet
    binding, held = state.binding, state.binding.spec.held
    growing = [name for name, count in sorted(targets.items()) if count > held.get(name, 0)]
    down = [name for name in growing if not is_up(situation, name)]
    if down:
        return Objection(f"{down[0]} is not ready")
    deserted = sorted(shared_with_its_group(situation, state) - targets.keys())
    if deserted:
        return Objection(f"its affinity group is on {deserted[0]}")

    objection = objection_to(situation.engine, fleet, request, targets, group)
    if objection:
        return objection
    excesses = fleet.quotas.excesses(state.key, Holding.as_granted(binding), Holding(counted_request(binding), targets))
    if excesses:
        return Objection(describe(excesses))
    runs_more_than_its_share = binding.spec.extensions.autoscaled and state.usage
    if runs_more_than_its_share and taking_over(situation, state, Decision("Success", "", dict(targets))).homeless:
        return Objection("there is no room for the pods that its autoscaler runs", tuple(growing))
    return None


def shared_with_its_group(situation: Situation, state: BindingState) -> set[str]:
    """The targets on which another member of its affinity group is too. It cannot leave those by itself."""
    groups = situation.fleet.groups
    together = [group for group in groups.of(state.key) if group.relation == "affinity"]
    return {
        name for group in together for name in groups.others(group, state.key)[1] if name in state.binding.spec.held
    }
