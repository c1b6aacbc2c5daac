"""Where a binding's recorded targets and its collected pods differ."""

from datetime import datetime
from typing import Literal, NamedTuple

from placement.model.meta import Key

Difference = Literal["NoTarget", "NoPods", "MorePods", "FewerPods", "Unknown"]
"""Unknown is for a cluster whose figures are not current."""


class Drift(NamedTuple):
    """One binding on one cluster: a row of the view `drift`."""

    namespace: str
    binding: str
    kind: str
    workload: str
    cluster: str
    difference: Difference
    replicas: int | None
    """What must run there now. None where the cluster is no target."""
    pods: int
    ready_pods: int
    collected_at: datetime | None

    @property
    def key(self) -> Key:
        return Key(self.namespace, self.binding)
