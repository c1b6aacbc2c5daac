"""What a binding is planned with, beside its own state."""

from collections.abc import Mapping
from typing import NamedTuple

from placement.engine.framework.cycle import Decision
from placement.model.binding import Binding
from placement.model.moves import GroupObstacle, Partner
from placement.model.work import Cause


class Occasion(NamedTuple):
    """Why it was queued, and by whom."""

    cause: Cause
    actor: str
    fresh: bool = False
    """It is to be divided anew, as `schedule --fresh` asks."""


def occasion_of(binding: Binding, cause: Cause, actor: str, fresh: bool) -> Occasion:
    # A binding that was never placed has no time to compare its reschedule trigger with.
    is_an_early_reschedule = cause is Cause.RESCHEDULED and binding.status.last_scheduled_time is None
    return Occasion(cause, actor, fresh or is_an_early_reschedule)


class Orders(NamedTuple):
    """What a move of several bindings, a rebalance or a quota asks of one binding."""

    leave: Mapping[str, Cause | None] = {}
    """Targets to leave, each with the cause for history if that is not the occasion's."""
    stay: Mapping[str, str] = {}
    """Targets to keep, each with the reason."""
    avoid: frozenset[str] = frozenset()
    may_preempt: bool = True
    with_its_group: bool = False
    """The other members of its affinity group leave in the same plan."""
    group_obstacle: GroupObstacle | None = None
    """To be recorded, where its group cannot leave."""
    decision: Decision | None = None
    """One that stands in for the engine's, as when it was made together with those of the `partners`."""
    answer: Decision | None = None
    """What the engine has just said of this very binding and fleet, so that it need not be asked again."""
    partners: tuple[Partner, ...] = ()
    most_copies: int | None = None
    over_quota: str = ""
    """Why it waits for quota, which is what its Scheduled condition is to say whatever is decided."""


NO_ORDERS = Orders()
