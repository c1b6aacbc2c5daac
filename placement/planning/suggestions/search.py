"""Tries remedies by planning the binding again, and keeps the fewest and smallest that place it."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import islice
from typing import NamedTuple

from placement.model.base import Document
from placement.model.binding import Binding, BindingSpec
from placement.model.reports import SuggestedChange, Suggestion
from placement.model.states import lacks_placement
from placement.model.targets import BindingState
from placement.model.work import SCHEDULER, Cause
from placement.planning.planner import plan_binding
from placement.planning.plans import Plan
from placement.planning.situation import Situation
from placement.planning.suggestions import clusters, pods, room, rules, selection
from placement.planning.suggestions.remedies import Case, Remedy, Severity

MOST_SUGGESTIONS = 3
_MOST_REMEDIES_TOGETHER = 60


class _Dose(NamedTuple):
    """A remedy at one of its sizes."""

    remedy: Remedy
    size: int

    @classmethod
    def full(cls, remedy: Remedy) -> "_Dose":
        return cls(remedy, remedy.largest)


class _OutOfTimeError(Exception):
    """Ends the search, which keeps what it has found."""


def suggestions(situation: Situation, plan: Plan, has_time: Callable[[], bool]) -> list[Suggestion]:
    """Single changes, each of another kind, and a set of changes where that is milder than any of those."""
    binding = plan.new.binding
    is_ours_to_place = plan.decision is not None and not binding.spec.only_follows
    awaits_its_victims = binding.status.extensions.nomination is not None
    if not (is_ours_to_place and lacks_placement(binding)) or awaits_its_victims:
        return []
    search = _Search(situation, plan.old, has_time)
    found: list[Suggestion] = []
    mildest = None
    with suppress(_OutOfTimeError):
        for severity, suggestion in islice(search.single_changes(), MOST_SUGGESTIONS):
            mildest = mildest or severity
            found.append(suggestion)
        if (mildest is None or mildest >= Severity.LOOSER_RULE) and (several := search.several_changes(mildest)):
            found.insert(0, several)
    return found[:MOST_SUGGESTIONS]


class _Search:
    def __init__(self, situation: Situation, state: BindingState, has_time: Callable[[], bool]) -> None:
        self._situation, self._state, self._has_time = situation, state, has_time

    def single_changes(self) -> Iterator[tuple[Severity, Suggestion]]:
        """The mildest first."""
        kinds_that_work = set()
        for remedy in self._remedies_after([]):
            doses = [_Dose.full(remedy)]
            if remedy.kind not in kinds_that_work and self._tried(doses):
                kinds_that_work.add(remedy.kind)
                yield remedy.severity, self._at_least_size(doses)

    def several_changes(self, milder_than: Severity | None) -> Suggestion | None:
        """A pile may have taken a detour, so it is made again without each kind of remedy that widens a rule."""

        def is_mild(remedy: Remedy) -> bool:
            return milder_than is None or remedy.severity < milder_than

        best = self._piled_up(is_mild)
        if best is None:
            return None
        for kind in sorted({dose.remedy.kind for dose in best if dose.remedy.severity > Severity.ROOM}):
            other = self._piled_up(partial(_is_allowed_and_not, kind, is_mild))
            if other and _weight(other) < _weight(best):
                best = other
        return self._at_least_size(best)

    def _piled_up(self, is_allowed: Callable[[Remedy], bool]) -> list[_Dose] | None:
        """Add remedies, the mildest first, until they work. Then leave out each one that is not needed."""
        doses: list[_Dose] = []
        while not (doses and self._tried(doses)):
            used = {dose.remedy.name for dose in doses}
            unused = [each for each in self._remedies_after(doses) if each.name not in used and is_allowed(each)]
            if not unused or len(doses) == _MOST_REMEDIES_TOGETHER:
                return None
            doses.append(_Dose.full(unused[0]))
        for dose in sorted(doses, key=lambda dose: dose.remedy.severity)[::-1]:
            others = [each for each in doses if each is not dose]
            if self._tried(others):
                doses = others
        return doses

    def _at_least_size(self, doses: list[_Dose]) -> Suggestion:
        """For doses that work. Later ones are made smaller first."""
        for index in reversed(range(len(doses))):
            doses = self._with_least_size_at(doses, index)
        suggestion = self._tried(doses)
        assert suggestion is not None
        return suggestion

    def _with_least_size_at(self, doses: list[_Dose], index: int) -> list[_Dose]:
        def resized(size: int) -> list[_Dose]:
            return [*doses[:index], doses[index]._replace(size=size), *doses[index + 1 :]]

        smaller = range(1, doses[index].size)
        return resized(1 + bisect_left(smaller, True, key=lambda size: self._tried(resized(size)) is not None))

    def _remedies_after(self, doses: Sequence[_Dose]) -> list[Remedy]:
        """The mildest first."""
        with self._made(doses) as made:
            if made is None:
                return []
            case = Case(self._situation, made[0])
            found = [remedy for part in (selection, rules, pods, clusters, room) for remedy in part.remedies(case)]
        return sorted(found, key=lambda remedy: remedy.severity)

    def _tried(self, doses: Sequence[_Dose]) -> Suggestion | None:
        """The suggestion that these make, if the binding is placed with them."""
        with self._made(doses) as made:
            if made is None:
                return None
            binding, changes = made
            state = BindingState(_without_preemption(binding), self._state.targets, self._state.usage)
            result = plan_binding(self._situation, state, Cause.EDITED, SCHEDULER).new.binding
        if lacks_placement(result):
            return None
        return Suggestion(
            description=_sentence(changes),
            changes=tuple(changes),
            patch=_merge_patch({"spec": self._state.binding.spec.document()}, {"spec": binding.spec.document()}),
            targets=result.spec.held,
        )

    @contextmanager
    def _made(self, doses: Sequence[_Dose]) -> Iterator[tuple[Binding, list[SuggestedChange]] | None]:
        """A trial of the fleet with these changes made. It gives None if they do not go together."""
        if not self._has_time():
            raise _OutOfTimeError
        binding = self._state.binding
        with self._situation.fleet.trial():
            written = binding.spec.document()
            try:
                changes = [remedy.make(written, size) for remedy, size in doses]
                if any(change.action == "EditBinding" for change in changes):
                    metadata = binding.metadata.replace(generation=binding.metadata.generation + 1)
                    binding = binding.replace(metadata=metadata, spec=BindingSpec.model_validate(written))
            except (LookupError, ValueError):
                made = None
            else:
                made = binding, changes
            yield made


def _is_allowed_and_not(kind: str, is_allowed: Callable[[Remedy], bool], remedy: Remedy) -> bool:
    return is_allowed(remedy) and remedy.kind != kind


def _weight(doses: Sequence[_Dose]) -> tuple[int, int]:
    """The most drastic remedy counts first, and then their number."""
    return max(dose.remedy.severity for dose in doses), len(doses)


def _without_preemption(binding: Binding) -> Binding:
    """A suggestion must not count on taking others' replicas, and searching for victims each time would be slow."""
    extensions = binding.spec.extensions.updated(preemption_policy="Never")
    return binding.updated(spec=binding.spec.updated(extensions=extensions))


def _sentence(changes: Sequence[SuggestedChange]) -> str:
    text = "; and ".join(change.description for change in changes)
    return f"{text[0].upper()}{text[1:]}."


def _merge_patch(old: Document, new: Document) -> Document:
    patch: Document = dict.fromkeys(key for key in old if key not in new)
    for key, value in new.items():
        if value != old.get(key):
            are_mappings = isinstance(value, dict) and isinstance(old.get(key), dict)
            patch[key] = _merge_patch(old[key], value) if are_mappings else value
    return patch
