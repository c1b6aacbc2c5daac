"""A cluster affinity taken apart into its single tests, for saying which of them a cluster fails."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from placement.engine.arrays import Mask
from placement.engine.fleet.snapshot import Fleet
from placement.model.cluster import Cluster
from placement.model.dependencies import some_of
from placement.model.placement import ClusterAffinity


class Criterion(NamedTuple):
    """One test of a label, of a field such as `region`, or of the cluster's name."""

    source: Literal["label", "field", "name"]
    key: str
    operator: str
    values: tuple[str, ...]

    def __str__(self) -> str:
        """As kubectl's selectors are written."""
        values = some_of(self.values)
        if self.source == "name":
            return f"the name {values}" if self.operator == "In" else f"a name other than {values}"
        if not self.values:
            return f"the label {self.key}" if self.operator == "Exists" else f"no label {self.key}"
        if len(self.values) == 1:
            return f"{self.key}={values}" if self.operator == "In" else f"{self.key}!={values}"
        return f"{self.key} {self.operator.lower()} ({values})"

    @property
    def topic(self) -> str:
        """What the fleet indexes its values under."""
        return f"label {self.key}" if self.source == "label" else self.key

    def met(self, fleet: Fleet) -> Mask:
        having = fleet.named(self.values) if self.source == "name" else fleet.having(self.topic, self.values or None)
        return having if self.operator in ("In", "Exists") else ~having

    def values_of(self, cluster: Cluster) -> Iterable[str]:
        """What a cluster has in the place that is tested. Only zones give more than one."""
        if self.source == "name":
            return [cluster.name]
        if self.source == "label":
            return [cluster.metadata.labels[self.key]] if self.key in cluster.metadata.labels else []
        by_field = {"provider": (cluster.provider,), "region": (cluster.region,), "zone": cluster.zones}
        return filter(None, by_field[self.key])


def criteria(affinity: ClusterAffinity) -> list[Criterion]:
    """A cluster matches the affinity if it meets them all."""
    labels = affinity.label_selector.requirements if affinity.label_selector else ()
    fields = affinity.field_selector.match_expressions if affinity.field_selector else ()
    found = [Criterion("label", test.key, test.operator, test.values) for test in labels]
    found += [Criterion("field", test.key, test.operator, test.values) for test in fields]
    if affinity.cluster_names:
        found.append(Criterion("name", "name", "In", affinity.cluster_names))
    if affinity.exclude:
        found.append(Criterion("name", "name", "NotIn", affinity.exclude))
    return found
