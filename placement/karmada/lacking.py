"""Works out what Karmada lacks of one stored binding, as a delivery."""

from collections.abc import Iterable, Mapping
from datetime import datetime

from placement.karmada import patches, quotas
from placement.karmada.deliveries import Delivery
from placement.karmada.membership import Membership
from placement.karmada.pins import pinning
from placement.karmada.remote import RemoteBinding
from placement.karmada.statuses import SCHEDULER_ERROR, Verdict, says_the_same, status_patch, verdict_of
from placement.model.binding import Binding
from placement.model.mirroring import WRITE_REFUSED
from placement.store.karmada import Mirror


def result(
    binding: Binding, remote: RemoteBinding, delivered: Mapping[str, int], members: Membership, now: datetime
) -> Delivery | None:
    """For a binding of ours that has been decided."""
    wanted = patches.deliverable(binding, delivered, members.names)
    changes = patches.changes(binding, remote, delivered, wanted, members.down)
    verdict = verdict_of(binding, remote, wanted, now)
    if changes or (verdict and status_patch(remote, verdict, now)):
        is_trial = binding.condition(WRITE_REFUSED) is not None and quotas.only_grows(binding, wanted, delivered)
        return Delivery(remote.key, remote.copy, changes, verdict, binding.spec.priority, is_trial)

    whole = quotas.size_to_try(binding, delivered, members.names) if binding.awaits_leave_to_preempt else None
    if whole is None:
        return None
    trial = patches.changes(binding, remote, delivered, whole, ())[:1]
    return Delivery(remote.key, remote.copy, trial, None, binding.spec.priority, is_trial=True)


def complaint(remote: RemoteBinding, problem: str) -> Delivery | None:
    """Tells Karmada why a binding that is ours is not decided. Its targets stay, but for a scale-down."""
    verdict, change = Verdict(SCHEDULER_ERROR, problem), patches.scale_down(remote)
    if change is None and says_the_same(remote, verdict):
        return None
    return Delivery(remote.key, remote.copy, (change,) if change else (), verdict)


def pins(remote: RemoteBinding, parents: Iterable[Mirror], scheduler_name: str, members: Membership) -> Delivery | None:
    """For a dependency that no policy claims."""
    evicting = {name for parent in parents if parent.scheduler_name == scheduler_name for name in parent.evicting}
    change = pinning(remote, scheduler_name, evicting & members.names)
    return Delivery(remote.key, remote.copy, (change,), None) if change else None
