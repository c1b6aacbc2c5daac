"""A rebalance: the steps that the scheduler carries out, and the report that the user reads."""

from collections.abc import Mapping
from datetime import datetime
from typing import Literal, NamedTuple

from placement.model.base import Model
from placement.model.meta import Key
from placement.model.quantity import Amounts

MoveReason = Literal["Placed", "Weights", "Cost", "MakesRoom"]
"""What a change is good for. One that `MakesRoom` has no merit of its own."""

StepState = Literal["Pending", "Started", "Dropped"]

DELETED, CANNOT_BE_DECIDED = "the binding was deleted", "the binding cannot be decided"
"""Why a step is dropped without being planned."""


class RebalanceStep(NamedTuple):
    """One change of one binding's targets. Given the steps with lower numbers, there is room for it."""

    number: int
    key: Key
    generation: int
    """Of the binding that it was planned for. An edit overtakes the step."""
    before: Mapping[str, int]
    after: Mapping[str, int]
    group: str
    """The fallback group that `after` is in."""
    reason: MoveReason
    request: Amounts
    """The room that one replica takes."""
    actor: str = ""
    state: StepState = "Pending"
    since: datetime | None = None
    """When it entered that state."""
    why: str = ""
    """Why it was dropped."""

    def change_on(self, cluster: str) -> int:
        return self.after.get(cluster, 0) - self.before.get(cluster, 0)

    @property
    def grows_on(self) -> list[str]:
        return [name for name in self.after if self.change_on(name) > 0]

    @property
    def shrinks_on(self) -> list[str]:
        return [name for name in self.before if self.change_on(name) < 0]


class RebalanceMove(Model):
    """One binding whose targets change, in one step or several."""

    namespace: str
    name: str
    before: dict[str, int]
    after: dict[str, int]
    reason: MoveReason
    message: str
    steps: int


class Rebalance(Model):
    """What a rebalance changes. Costs are hourly, and are those of the bindings that were selected."""

    moves: tuple[RebalanceMove, ...]
    placed: tuple[str, ...]
    """The waiting bindings that it places, as `namespace/name`."""
    still_waiting: tuple[str, ...]
    replicas_moved: int
    cost_before: float
    cost_after: float
    cost_bound: float
    """No placement that places the same bindings, and follows static weights as closely, costs less."""

    @property
    def gap(self) -> float:
        """The share of `cost_after` that a better plan could at most save."""
        return (self.cost_after - self.cost_bound) / self.cost_after if self.cost_after else 0.0
