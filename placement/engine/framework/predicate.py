"""Makes a filter of a plain test of one cluster."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any, NamedTuple

from placement.engine.answers import Answers
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import Plugin, Refusal
from placement.model.binding import Binding
from placement.model.cluster import Cluster


class Objection(NamedTuple):
    """A reason to refuse a cluster. A plain string stands for an unresolvable one that is not sticky."""

    reason: str
    resolvable: bool = False
    sticky: bool = False


class Predicate(Plugin):
    """Subclasses give `read` and `check`. Answers are remembered by key and by cluster revision."""

    def read(self, binding: Binding) -> Hashable:
        """What `check` needs of the binding, or None to pass every cluster."""
        raise NotImplementedError

    def check(self, key: Any, cluster: Cluster) -> Iterable[Objection | str]:
        """Every reason to refuse the cluster."""
        raise NotImplementedError

    def key(self, cycle: Cycle) -> Hashable:
        key = self.read(cycle.binding)
        # It may read anything of a cluster, so any change to one outdates the combined answer.
        hash(key)  # A key that cannot be one fails here, where the fault is known to be this plugin's.
        return None if key is None else (key, cycle.fleet.revision)

    def filter(self, key: tuple[Hashable, int], fleet: Fleet) -> Iterator[Refusal]:
        """Check only the clusters that have changed since this key was last asked about."""
        of_binding, _ = key

        def ask(slot: int) -> tuple[list[Objection], int]:
            if slot not in fleet.clusters:
                return [], 0
            found = self.check(of_binding, fleet.clusters[slot])
            if isinstance(found, str | Objection):  # One reason, returned where it might have been yielded.
                found = [found] if found else []
            return [Objection(each) if isinstance(each, str) else each for each in found], 0

        cells = 4 * fleet.size  # Two columns of numbers, and some masks.
        answers = fleet.plugin_answers.get((self, of_binding, fleet.size), cells, lambda: Answers(fleet.size))
        answers.refresh(fleet.revisions, ask)
        for objection, mask in sorted(answers.reasons.items()):
            yield Refusal(mask.copy(), objection.reason, objection.resolvable, objection.sticky)
