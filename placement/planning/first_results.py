"""The status of a binding that is simply placed at its first decision.

Thousands in one batch get the same one, so it is made once and encoded once. That takes a tenth off `schedule`.
"""

from datetime import datetime
from functools import lru_cache

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED, Binding, BindingStatus
from placement.model.extensions import BindingStatusExtensions
from placement.model.meta import with_condition


def is_plain_success(binding: Binding, decision: Decision) -> bool:
    """Whether it had no status and no targets, and the decision leaves nothing to note but the placement."""
    spec = binding.spec
    is_new = not (binding.status.model_fields_set or spec.clusters or spec.graceful_eviction_tasks)
    is_whole = decision.placed and not (decision.shortfall or decision.below_minimum or decision.waits_for)
    return is_new and is_whole and spec.reschedule_triggered_at is None and spec.extensions.fail_back is None


@lru_cache(maxsize=4096)
def first_notes(placement_digest: str) -> BindingStatusExtensions:
    return BindingStatusExtensions().replace(scheduled_placement=placement_digest)


@lru_cache(maxsize=4096)
def first_status(placement_digest: str, group: str, message: str, generation: int, second: datetime) -> BindingStatus:
    return BindingStatus().updated(
        extensions=first_notes(placement_digest),
        scheduler_observed_generation=generation,
        scheduler_observing_affinity_name=group,
        last_scheduled_time=second,
        conditions=with_condition((), SCHEDULED, True, "Success", message, second, generation),
    )
