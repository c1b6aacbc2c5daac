"""A binding goes only where no other member of its anti-affinity group is."""

from collections.abc import Iterator, Sequence

from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Cycle
from placement.engine.framework.interfaces import DetailedFilter, Refusal
from placement.engine.framework.reads import OfBinding, OfCluster, Reads
from placement.model.work import Group


class WorkloadAntiAffinity(DetailedFilter):
    reads = Reads(OfBinding.GROUPS, OfCluster.NOTHING)

    def key(self, cycle: Cycle) -> frozenset[str] | None:
        """The clusters that have another member."""
        groups, key = cycle.spec.workload_affinity_groups, cycle.key
        if not (groups and groups.anti_affinity_group):
            return None
        _, counts = cycle.fleet.groups.others(Group("anti-affinity", key.namespace, groups.anti_affinity_group), key)
        return frozenset(counts)

    def filter(self, key: frozenset[str], fleet: Fleet) -> Iterator[Refusal]:
        yield Refusal(fleet.named(key), "cluster(s) ran a workload of the same anti-affinity group", sticky=True)

    def detail(self, cycle: Cycle, slots: Sequence[int]) -> str:
        groups = cycle.spec.workload_affinity_groups
        assert groups is not None
        return f"group {groups.anti_affinity_group}"
