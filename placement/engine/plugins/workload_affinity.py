"""A binding goes only where every other placed member of its affinity group is.

No member could leave by itself, so `planning/moves/together.py` moves a whole group at once.
"""

from collections.abc import Iterator, Sequence

from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import DetailedFilter, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model.work import Group


class WorkloadAffinity(DetailedFilter):
    reads = Reads(OfBinding.GROUPS | OfBinding.TARGETS, OfCluster.NOTHING)

    def key(self, cycle: Cycle) -> frozenset[str] | None:
        """The clusters that have every other member, or None while no other member is placed."""
        groups, key = cycle.spec.workload_affinity_groups, cycle.key
        if not (groups and groups.affinity_group):
            return None
        group = Group("affinity", key.namespace, groups.affinity_group)
        members, counts = cycle.fleet.groups.others(group, key)
        if not members:
            return None
        return frozenset(name for name, count in counts.items() if count == members)

    def filter(self, key: frozenset[str], fleet: Fleet) -> Iterator[Refusal]:
        yield Refusal(~fleet.named(key), "cluster(s) did not run the workload's affinity group", sticky=True)

    def detail(self, cycle: Cycle, slots: Sequence[int]) -> str:
        groups = cycle.spec.workload_affinity_groups
        assert groups is not None
        return f"group {groups.affinity_group}"
