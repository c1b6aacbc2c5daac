"""Lets the binding that replaces an unreadable one carry on from its targets.

The scheduler keeps notes in a binding's status, and without them it would move a workload that is well placed. Those
that were lost with the document are worked out again here.
"""

from placement.engine.fleet.matching import matched
from placement.engine.fleet.snapshot import Fleet
from placement.model.binding import Binding
from placement.model.placement import AffinityTerm
from placement.store import bindings, clusters
from placement.store.db.database import Transaction


def resumed(tx: Transaction, stand_in: Binding, admitted: Binding) -> Binding:
    """The admitted replacement, with the notes that it needs."""
    if not admitted.spec.clusters:
        return admitted
    spec, status, notes = admitted.spec, admitted.status, admitted.status.extensions
    last_rules = bindings.eligibility_digest(tx, admitted.key)
    same_rules = last_rules == spec.eligibility_digest

    if not notes.scheduled_placement:
        # Any digest but its own tells the scheduler that the placement was edited.
        notes = notes.replace(scheduled_placement=spec.placement_digest if same_rules else last_rules)
    was_adopted = 0 < notes.adopted_generation == stand_in.metadata.generation
    if was_adopted and same_rules and spec.replica_count == stand_in.spec.replica_count:
        notes = notes.replace(adopted_generation=admitted.metadata.generation)
    if spec.rules.cluster_affinities and not status.scheduler_observing_affinity_name:
        status = status.replace(scheduler_observing_affinity_name=_group_of_targets(tx, admitted))
    return admitted.replace(status=status.replace(extensions=notes))


def _group_of_targets(tx: Transaction, binding: Binding) -> str:
    """The first of the fallback groups that have the most of its targets."""
    fleet = Fleet(clusters.load(tx, binding.spec.held))

    def targets_in(group: AffinityTerm) -> int:
        members = matched(fleet, group)
        for overflow in group.overflow_affinities:
            members = members | matched(fleet, overflow)
        return int(members.sum())

    return max(binding.spec.rules.cluster_affinities, key=targets_in).affinity_name
