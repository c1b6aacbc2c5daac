"""Has a new binding wait a moment for clusters that were only just joined.

The collector finishes a small cluster before a large one. A Divided workload that was placed in between would have
all its replicas on the small one, and nothing would move them later.
"""

from datetime import datetime

from placement.engine.reach import reachable_names
from placement.model.binding import Binding
from placement.model.cluster import CAPACITY_CURRENT
from placement.planning.situation import Situation

MOST_SECONDS = 20
"""Of the scheduler's running time since the join. A member that hangs holds nothing up for longer."""


def awaited_listings(situation: Situation, binding: Binding) -> dict[str, datetime]:
    """The clusters that it could use and whose first listing has neither ended nor failed, each with its deadline."""
    fleet = situation.fleet
    unlisted = [fleet.clusters[slot] for slots in fleet.values("unlocated").values() for slot in slots]
    if not (unlisted and choice_is_final(binding)):
        return {}
    deadlines = {
        cluster.name: situation.outlook.due(cluster.metadata.creation_timestamp, MOST_SECONDS)
        for cluster in unlisted
        if cluster.condition(CAPACITY_CURRENT) is None and cluster.metadata.creation_timestamp
    }
    pending = {name: deadline for name, deadline in deadlines.items() if deadline > situation.now}
    if not pending:
        return {}
    return {name: pending[name] for name in sorted(pending.keys() & reachable_names(situation.engine, fleet, binding))}


def choice_is_final(binding: Binding) -> bool:
    """Any other binding goes to every cluster that qualifies, and so extends to a late one by itself."""
    spec = binding.spec
    has_an_upper_limit = any(constraint.max_groups for constraint in spec.rules.spread_constraints)
    return spec.divided or has_an_upper_limit or bool(spec.rules.cluster_affinities)
