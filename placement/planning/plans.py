"""What planning one binding gives."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED
from placement.model.meta import Key
from placement.model.quantity import excess
from placement.model.rebalancing import RebalanceStep
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry, Wakeups

_SOON = timedelta(minutes=2)


@dataclass(slots=True)
class Plan:
    """What one binding is to become, and what should wake it next. `new` is `old` itself where nothing changes."""

    old: BindingState
    new: BindingState
    cause: Cause
    actor: str
    wakeups: Wakeups
    decision: Decision | None = None
    """None where the binding was not decided, as when it is suspended."""
    note: str = ""
    """For history: whom it preempted, or who preempted it."""
    victims: tuple["Plan", ...] = ()
    followers: tuple["Plan", ...] = ()
    """Its dependencies and those of its companions, where they change with it."""
    companions: tuple["Plan", ...] = ()
    """Other bindings that move with it: its affinity group, or its partners in an exchange of room."""
    also_queued: tuple[Key, ...] = ()
    """Bindings to look at again once it is committed. That is also how companions get their own wake-ups."""
    may_pass_assignments: bool = False
    """It has to leave a cluster, so no static assignment binds it."""
    rebalance_steps: tuple[RebalanceStep, ...] = ()
    """The binding's steps of a rebalance that it starts or drops."""

    @property
    def changes_binding(self) -> bool:
        return self.new is not self.old

    @property
    def parts(self) -> tuple["Plan", ...]:
        """Every plan that is committed with it, and itself, in the order in which they were booked."""
        return (*self.victims, self, *self.companions, *self.followers)

    @property
    def makes_way(self) -> bool:
        """Whether later plans may have counted on it: it frees room, or it moves a member of an affinity group."""
        is_in_a_group = any(part.old.binding.spec.workload_affinity_groups for part in self.parts)
        if self.victims or self.companions or self.rebalance_steps or is_in_a_group:
            return True
        return _reserves_more(self.old, self.new)

    @property
    def takes_replicas_away(self) -> bool:
        """Whether any target is dropped or loses replicas."""
        before = self.old.binding.spec.held
        if not before:
            return False
        after = self.new.binding.spec.held
        return any(name not in after or after[name] < replicas for name, replicas in before.items())

    @property
    def takes_room(self) -> bool:
        """Whether it reserves more than before on any cluster."""
        return _reserves_more(self.new, self.old)

    def retried_soon(self, now: datetime) -> "Plan":
        """For a binding that depends on others' plans: it is retried on any new room, and after a while in any case."""
        on_any_room = Wakeups("capacity", self.wakeups.extends, self.wakeups.review_at)
        return replace(self, wakeups=on_any_room).reviewed_by(now + _SOON)

    def reviewed_by(self, latest: datetime) -> "Plan":
        """With its binding looked at again at this time, unless it is to be sooner."""
        return replace(self, wakeups=self.wakeups._replace(review_at=min(self.wakeups.review_at or latest, latest)))

    def history(self, now: datetime) -> HistoryEntry | None:
        """The entry that it leaves in history, if its targets or its reason change or there is something to note."""
        old, new = self.old.binding, self.new.binding
        was, scheduled = old.condition(SCHEDULED), new.condition(SCHEDULED)
        if scheduled is None:
            return None
        before, after = old.spec.held, new.spec.held
        if was is None and old.status.last_scheduled_time is None:
            # What it inherited before its first decision left no entry, so this one tells of it.
            before = {name: count for name, count in before.items() if name not in old.status.extensions.inherited}
        same_result = was is not None and was.reason == scheduled.reason and before == after
        if same_result and not self.note:
            return None
        message = scheduled.message if self.note in scheduled.message else f"{scheduled.message} {self.note}"
        return HistoryEntry(self.new.key, now, self.cause, self.actor, scheduled.reason, message, before, after)


def joined(plans: Sequence[Plan], leader: Key) -> Plan:
    """The leader's plan, with the others as its companions. They are committed together or not at all."""
    (own,) = (plan for plan in plans if plan.new.key == leader)
    companions = tuple(plan for plan in plans if plan is not own)
    return replace(own, companions=companions, also_queued=(*own.also_queued, *(each.new.key for each in companions)))


def _reserves_more(one: BindingState, other: BindingState) -> bool:
    """Whether `one` reserves more of anything than `other` does, on any cluster."""
    for name, target in one.targets.items():
        its_counterpart = other.targets.get(name)
        if excess(target.reserved, its_counterpart.reserved if its_counterpart else {}):
            return True
    return False
