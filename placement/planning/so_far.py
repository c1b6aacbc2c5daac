"""The bindings as they are in the middle of a batch: a view, with the plans made so far laid over it."""

from collections.abc import Collection, Sequence

from placement.model.binding import Binding
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.planning.plans import Plan
from placement.planning.situation import Neighbours


class SoFar:
    """A dependency that many workloads share changes with each of their plans, before any of them is committed."""

    def __init__(self, stored: Neighbours) -> None:
        self._stored = stored
        self._latest: dict[Key, BindingState] = {}

    def add(self, plan: Plan) -> None:
        for part in plan.parts:
            self._latest[part.new.key] = part.new

    def latest(self, state: BindingState) -> BindingState:
        return self._latest.get(state.key, state)

    def residents(self, clusters: Collection[str], below_priority: int) -> Sequence[BindingState]:
        return [self.latest(state) for state in self._stored.residents(clusters, below_priority)]

    def unsettled(self, clusters: Collection[str]) -> Sequence[BindingState]:
        return [self.latest(state) for state in self._stored.unsettled(clusters)]

    def named(self, keys: Sequence[Key]) -> Sequence[BindingState]:
        return [self.latest(state) for state in self._stored.named(keys)]

    def preemptors(self) -> Sequence[Binding]:
        return self._as_now(self._stored.preemptors())

    def parents(self, binding: Binding) -> Sequence[Binding]:
        stored = self._stored.parents(binding)
        return self._as_now(stored) if stored else stored

    def dependencies(self, binding: Binding) -> Sequence[BindingState]:
        stored = self._stored.dependencies(binding)
        return [self.latest(state) for state in stored] if stored else stored

    def _as_now(self, bindings: Sequence[Binding]) -> list[Binding]:
        return [self._latest[each.key].binding if each.key in self._latest else each for each in bindings]
