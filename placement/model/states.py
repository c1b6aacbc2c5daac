"""A binding's state: one word for what is most worth knowing of it. The CLI, the views and the web page all show this.

The store keeps `own_state` in a column. Whether a target's cluster is down changes with no write to the binding, so
`state_of` adds that, and the view `binding_overview` does the same in SQL.
"""

from collections.abc import Container

from placement.model.binding import FINISHED, OVERCOMMITTED, SCHEDULED, Binding
from placement.model.meta import UNREADABLE
from placement.model.mirroring import WRITE_REFUSED
from placement.model.moves import MOVE_STALLED

SHORTFALL = "Shortfall"
NOT_OBSERVED = "NotObserved"
EVICTION_BLOCKED = "EvictionBlocked"
SPREAD_RELAXED = "SpreadRelaxed"
SUSPENDED = "Suspended"
PENDING = "Pending"
"""It is new or was edited, and has not been decided since."""
CLUSTER_DOWN = "ClusterDown"
"""One of its targets is on a cluster that is not ready, or no longer exists."""
MOVING = "Moving"

TROUBLES = (WRITE_REFUSED, EVICTION_BLOCKED, MOVE_STALLED, OVERCOMMITTED, SHORTFALL, NOT_OBSERVED, SPREAD_RELAXED)
"""The conditions that a scheduled binding can have, the gravest first."""

GIVE_WAY_TO_CLUSTER_DOWN = (
    SCHEDULED,
    MOVING,
    SUSPENDED,
    PENDING,
    OVERCOMMITTED,
    SHORTFALL,
    NOT_OBSERVED,
    SPREAD_RELAXED,
)

CALM = (MOVING, PENDING, SUSPENDED, FINISHED, SCHEDULED)
"""The states in which nothing is wrong. Lists have them last, in this order."""


def state_of(binding: Binding, ready_clusters: Container[str]) -> str:
    own = own_state(binding)
    is_on_a_dead_cluster = any(target.name not in ready_clusters for target in binding.spec.clusters)
    return CLUSTER_DOWN if is_on_a_dead_cluster and own in GIVE_WAY_TO_CLUSTER_DOWN else own


def own_state(binding: Binding) -> str:
    """As far as its document tells. For a decision that failed it is the reason, such as `Unschedulable`."""
    conditions = {condition.type: condition for condition in binding.status.conditions}
    scheduled = conditions.get(SCHEDULED)
    if UNREADABLE in conditions:  # This comes first, since a stand-in is suspended too.
        return UNREADABLE
    if binding.spec.suspended:
        return SUSPENDED
    # A condition that came from a file may name no generation, and is then taken as it is.
    if scheduled is None or 0 < scheduled.observed_generation < binding.metadata.generation:
        return PENDING
    if scheduled.status != "True":
        return scheduled.reason or "Unschedulable"
    if len(conditions) > 1:
        for kind in (*TROUBLES, FINISHED):
            if kind in conditions and conditions[kind].status == "True":
                return kind
    return MOVING if binding.status.extensions.moving or binding.spec.graceful_eviction_tasks else SCHEDULED


def lacks_placement(binding: Binding) -> bool:
    """Whether its last decision failed, gave it less than it asks for, or left it where it must not stay."""
    scheduled = binding.condition(SCHEDULED)
    has_failed = scheduled is not None and scheduled.status != "True"
    return has_failed or any(binding.condition(kind) for kind in (SHORTFALL, EVICTION_BLOCKED))
