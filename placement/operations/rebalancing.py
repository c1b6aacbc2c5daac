"""Operations that plan, begin, follow and abort a rebalance. There is one for the whole fleet at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

from placement.model.base import Count, DnsLabel
from placement.model.errors import InputError
from placement.model.meta import Key
from placement.model.rebalancing import Rebalance
from placement.model.selectors import parse_label_selector
from placement.operations.base import Cost, Operation, Workplace
from placement.operations.simulating import failing_discreetly
from placement.service import rebalancing
from placement.service.rebalancing import Proposal, Selection, Standing


@dataclass(frozen=True, slots=True)
class Scope:
    """A `Selection`, with its selector as it was typed."""

    namespace: DnsLabel | None = None
    labels: str | None = None

    def selection(self) -> Selection:
        return Selection(self.namespace, parse_label_selector(self.labels) if self.labels else None)


@dataclass(frozen=True, slots=True)
class Planned:
    """A `Proposal` with only a count of its steps. Those never pass through a client."""

    report: Rebalance
    steps: int
    selected: int
    warnings: Sequence[str]

    @classmethod
    def of(cls, proposal: Proposal, *more_warnings: str) -> "Planned":
        return cls(proposal.report, len(proposal.steps), proposal.selected, [*more_warnings, *proposal.warnings])


@dataclass(frozen=True)
class PreviewRebalance(Operation[Planned]):
    cost = Cost.HEAVY
    scope: Scope
    max_moves: Count | None = None

    def run(self, at: Workplace) -> Planned:
        at.caller.require_read(self.scope.namespace or "")
        under_way = "a rebalance is under way; this plan leaves its moving bindings alone, and ignores its other steps"
        warnings = [under_way] if rebalancing.standing(at.store).steps_left else []
        with failing_discreetly(at.caller):
            proposal = rebalancing.propose(at.store, at.settings, self.scope.selection(), self.max_moves)
        return Planned.of(proposal, *warnings)


@dataclass(frozen=True)
class BeginRebalance(Operation[Planned]):
    """It plans, and stores the steps if there are any."""

    cost, least_role = Cost.HEAVY, "writer"
    scope: Scope
    max_moves: Count | None = None

    def run(self, at: Workplace) -> Planned:
        _require_able_to_move(at)
        proposal = rebalancing.propose(at.store, at.settings, self.scope.selection(), self.max_moves)
        if proposal.steps:
            rebalancing.begin(at.store, proposal.steps, at.caller.actor)
        return Planned.of(proposal)


@dataclass(frozen=True)
class FollowRebalance(Operation[Standing]):
    """For a command that is to carry one out, so it is refused wherever that would be."""

    least_role = "writer"

    def run(self, at: Workplace) -> Standing:
        _require_able_to_move(at)
        return rebalancing.standing(at.store)


@dataclass(frozen=True)
class ListDroppedSteps(Operation[list[tuple[Key, str]]]):
    """Each one's binding, and why."""

    def run(self, at: Workplace) -> list[tuple[Key, str]]:
        at.caller.require_read()
        return [(step.key, step.why) for step in rebalancing.dropped_steps(at.store)]


@dataclass(frozen=True, slots=True)
class RebalanceAborted:
    dropped: int
    still_moving: int


@dataclass(frozen=True)
class AbortRebalance(Operation[RebalanceAborted]):
    least_role = "writer"

    def run(self, at: Workplace) -> RebalanceAborted:
        at.caller.require_read()
        dropped = rebalancing.abort(at.store, at.caller.actor)
        return RebalanceAborted(dropped, len(rebalancing.standing(at.store).moving))


def _require_able_to_move(at: Workplace) -> None:
    at.caller.require_read()
    if rebalancing.is_in_shadow(at.store):
        raise InputError("in shadow nothing is written to Karmada, so nothing could move; give --dry-run")
