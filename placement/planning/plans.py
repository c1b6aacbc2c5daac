"""What planning one binding gives."""

from dataclasses import dataclass
from datetime import datetime

from placement.engine.framework.cycle import Decision
from placement.model.binding import SCHEDULED
from placement.model.quantity import excess
from placement.model.targets import BindingState
from placement.model.work import Cause, HistoryEntry, Wakeups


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
    """Its dependencies, where they change with it."""

    @property
    def changes_binding(self) -> bool:
        return self.new is not self.old

    @property
    def parts(self) -> tuple["Plan", ...]:
        """Every plan that is committed with it, and itself, in the order in which they were booked."""
        return (*self.victims, self, *self.followers)

    @property
    def makes_way(self) -> bool:
        """Whether later plans may have counted on it: it frees room, or it moves a member of an affinity group."""
        if self.victims or any(part.old.binding.spec.workload_affinity_groups for part in self.parts):
            return True
        return _reserves_more(self.old, self.new)

    @property
    def takes_replicas_away(self) -> bool:
        """Whether any target is dropped or loses replicas."""
        before = self.old.binding.spec.clusters
        if not before:
            return False
        after = self.new.binding.spec.held
        return any(target.name not in after or after[target.name] < target.replicas for target in before)

    @property
    def takes_room(self) -> bool:
        """Whether it reserves more than before on any cluster."""
        return _reserves_more(self.new, self.old)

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
        return HistoryEntry(new.key, now, self.cause, self.actor, scheduled.reason, message, before, after)


def _reserves_more(one: BindingState, other: BindingState) -> bool:
    """Whether `one` reserves more of anything than `other` does, on any cluster."""
    for name, target in one.targets.items():
        its_counterpart = other.targets.get(name)
        if excess(target.reserved, its_counterpart.reserved if its_counterpart else {}):
            return True
    return False
