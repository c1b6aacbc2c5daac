"""Operations that play changes on a copy of the store, and the one that hands a copy out."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from placement.model.errors import Problem, UnfinishedError, WarningsError
from placement.model.meta import Key
from placement.model.objects import Object
from placement.model.reports import BindingChange, Simulation
from placement.model.selectors import parse_label_selector
from placement.operations.base import CheckedKey, Cost, GivenObject, Operation, Workplace
from placement.operations.writing import CheckedSetRequest, within_reach
from placement.service import exporting, simulate
from placement.service.access import Caller
from placement.service.loop_options import decides_as_by_default
from placement.service.simulate import ClusterChoice, Each


@dataclass(frozen=True, slots=True)
class Clusters:
    """A `ClusterChoice`, with its selector as it was typed."""

    names: tuple[str, ...] = ()
    regions: tuple[str, ...] = ()
    providers: tuple[str, ...] = ()
    labels: str | None = None

    def choice(self) -> ClusterChoice:
        labels = None if self.labels is None else parse_label_selector(self.labels)
        return ClusterChoice(self.names, self.regions, self.providers, labels)


@dataclass(frozen=True, slots=True)
class Simulated:
    """The counts are of the bindings that the caller may not see, over all scenarios."""

    results: list[Simulation]
    warnings: list[Problem] = field(default_factory=list)
    hidden_changes: int = 0
    hidden_unplaced: int = 0


@dataclass(frozen=True)
class Simulate(Operation[Simulated]):
    cost = Cost.HEAVY
    objects: list[GivenObject] = field(default_factory=list)
    unsized: frozenset[Key] = frozenset()
    lose: Clusters | None = None
    drain: Clusters | None = None
    each: Each | None = None
    profile: str | None = None
    as_set: CheckedSetRequest | None = None
    warnings_as_errors: bool = False

    def run(self, at: Workplace) -> Simulated:
        for each in self.objects:
            at.caller.require_reach(each)
        warnings: list[Problem] = []

        def note_warnings(found: Sequence[Problem]) -> None:
            if found and self.warnings_as_errors:
                raise WarningsError(found)
            warnings.extend(found)

        with failing_discreetly(at.caller):
            results = simulate.simulate(
                at.store,
                at.settings,
                objects=self.objects,
                unsized=self.unsized,
                lose=self.lose.choice() if self.lose else None,
                drain=self.drain.choice() if self.drain else None,
                each=self.each,
                profile=self.profile,
                progress=at.progress,
                as_set=within_reach(self.as_set, at.caller) if self.as_set else None,
                on_warnings=note_warnings,
                may_fork=at.may_fork,
            )
        return _as_seen_by(at.caller, results, warnings)


@dataclass(frozen=True)
class SimulateReschedule(Operation[Simulated]):
    cost = Cost.HEAVY
    keys: list[CheckedKey]

    def run(self, at: Workplace) -> Simulated:
        for key in self.keys:
            at.caller.require_read(key.namespace)
        with failing_discreetly(at.caller):
            return _as_seen_by(at.caller, [simulate.simulate_reschedule(at.store, at.settings, self.keys)], [])


@dataclass(frozen=True, slots=True)
class Exported:
    objects: list[Object]
    has_own_settings: bool
    """The settings change how bindings are decided, so the objects alone do not give the same results."""


@dataclass(frozen=True)
class Export(Operation[Exported]):
    cost = Cost.HEAVY

    def run(self, at: Workplace) -> Exported:
        at.caller.require_read()
        return Exported(exporting.export(at.store, at.settings), not decides_as_by_default(at.settings))


@contextmanager
def failing_discreetly(caller: Caller) -> Iterator[None]:
    """A preview that cannot finish names the binding at fault, which may be another team's."""
    try:
        yield
    except UnfinishedError:
        if not caller.namespaces:
            raise
        raise UnfinishedError("the preview could not finish; a token with no limit is told at which binding") from None


def _as_seen_by(caller: Caller, results: list[Simulation], warnings: list[Problem]) -> Simulated:
    if not caller.namespaces:
        return Simulated(results, warnings)

    def is_own(change: BindingChange) -> bool:
        return caller.reaches(change.namespace)

    hidden = [change for each in results for change in each.changes if not is_own(change)]
    own = [
        Simulation(scenario=each.scenario, changes=tuple(filter(is_own, each.changes)), capacity=()) for each in results
    ]
    return Simulated(own, warnings, len(hidden), sum(not change.placed for change in hidden))
