"""Plans a rebalance, stores it for the scheduler, and says how far that has come."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from placement.model.binding import Binding
from placement.model.errors import ConflictError
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.rebalancing import Rebalance, RebalanceStep
from placement.model.selectors import LabelSelector
from placement.model.work import Cause
from placement.planning.situation import Situation
from placement.rebalance.planner import plan_rebalance
from placement.service.loop_options import build_engine, preview_options
from placement.service.rebalance_warnings import of_missing_prices, of_uncounted_targets
from placement.service.rehearsal import Rehearsal
from placement.settings import Settings
from placement.store import karmada, queue, rebalances
from placement.store.db.database import Store

_ABORTED = "the rebalance was aborted"


@dataclass(frozen=True, slots=True)
class Selection:
    """The bindings that a rebalance may change. No namespace means all of them, and the cluster-scoped ones."""

    namespace: str | None = None
    labels: LabelSelector | None = None

    def has(self, binding: Binding) -> bool:
        is_within = self.namespace is None or binding.key.namespace == self.namespace
        return is_within and (self.labels is None or self.labels.matches(binding.metadata.labels))


class Proposal(NamedTuple):
    report: Rebalance
    steps: Sequence[RebalanceStep]
    selected: int
    """How many bindings were."""
    warnings: Sequence[str]


class Standing(NamedTuple):
    """How far the stored rebalance has come."""

    pending: int
    """Steps that have yet to start."""
    moving: Sequence[tuple[Key, bool, str]]
    """The bindings whose step is under way, each with whether it has stalled and what it waits for."""

    @property
    def steps_left(self) -> int:
        return self.pending + len(self.moving)

    def without_stalled_moves(self) -> "Standing":
        return self._replace(moving=[(key, False, awaited) for key, stalled, awaited in self.moving if not stalled])


def propose(store: Store, settings: Settings, selection: Selection, max_moves: int | None = None) -> Proposal:
    """It writes nothing. What is queued is decided first, and steps that are pending count as aborted."""
    with store.read() as tx:
        world = Rehearsal.of_store(settings, build_engine(settings), preview_options(settings), tx)
    world.fleet.earmarks.replace_all(())
    return _proposal(world, settings, selection, max_moves)


def propose_for(
    objects: Iterable[Object], settings: Settings, selection: Selection, max_moves: int | None = None
) -> Proposal:
    """As `propose`, for the fleet that these objects make once they are scheduled."""
    world = Rehearsal.of_objects(settings, build_engine(settings), preview_options(settings), objects)
    return _proposal(world, settings, selection, max_moves)


def begin(store: Store, steps: Sequence[RebalanceStep], actor: str) -> None:
    """Store the steps in place of the last rebalance. The scheduler takes it from there."""
    with store.write() as tx:
        if rebalances.progress(tx).pending:
            raise ConflictError("another rebalance has begun meanwhile, so this one was not stored; run it again")
        rebalances.replace_all(tx, steps, actor)


def abort(store: Store, actor: str) -> int:
    """Drop the steps that have not started, and say how many there were. Moves that are under way go on."""
    with store.write() as tx:
        waiting = {step.key for step in rebalances.load(tx) if step.state == "Pending"}
        queue.add(
            tx, waiting, Cause.RETRIED, actor, retry=True
        )  # One that waited for its step waits for any room again.
        return rebalances.drop(tx, _ABORTED)


def standing(store: Store) -> Standing:
    with store.read() as tx:
        return Standing(rebalances.progress(tx).pending, rebalances.moving(tx))


def dropped_steps(store: Store) -> list[RebalanceStep]:
    with store.read() as tx:
        return rebalances.dropped(tx)


def is_in_shadow(store: Store) -> bool:
    with store.read() as tx:
        bridge = karmada.bridge(tx)
    return bridge is not None and bridge.shadow


def _proposal(world: Rehearsal, settings: Settings, selection: Selection, max_moves: int | None) -> Proposal:
    world.settle()
    backend = world.backend
    selected = [state for state in backend.states() if selection.has(state.binding)]
    situation = Situation(
        build_engine(settings), backend.fleet, preview_options(settings).planning, backend.outlook, backend
    )
    plan = plan_rebalance(situation, selected, max_moves)
    states = {state.key: state for state in backend.states()}
    warnings = of_uncounted_targets(world.fleet, states.values())
    warnings += of_missing_prices(world.fleet, states, plan.report.moves)
    return Proposal(plan.report, plan.steps, len(selected), warnings)
