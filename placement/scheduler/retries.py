"""When waiting bindings are tried again.

Freed room is not offered each time that a little comes free. It is collected, and offered at two moments only: when
the queue has run dry, and just before a binding of lower priority would take it. So a thousand scale-downs cost a
waiting binding one retry, freed room still goes to the highest priority, and the result does not depend on where a
batch happens to end. Freed quota is offered in the same way.
"""

import copy
from typing import Self

from placement.engine.decide import Engine
from placement.engine.fleet.trials import Openings
from placement.engine.lacks import RoomCheck
from placement.model.meta import Key
from placement.model.work import SCHEDULER, Cause, Wake
from placement.planning.plans import Plan
from placement.scheduler.backend import View, Waiter
from placement.scheduler.rules import RuleBook
from placement.scheduler.waiting import WaitingRoom, waiter_of


class Retries:
    """The waiting bindings, and the openings that they have not been offered yet."""

    def __init__(self, engine: Engine, rules: RuleBook) -> None:
        self._engine, self._rules = engine, rules
        self._waiting = WaitingRoom()
        self._unoffered = Openings()
        self._lowest_arrivals: dict[int, int] = {}
        """For each slot where a binding arrived or was edited, the lowest priority among those that did."""
        self._unclaimed = Openings()
        """The room and the quota on which a waiter of higher priority may have first claim. Nobody has looked yet."""
        self._yielding: Key | None = None
        """The binding that stood back for such a waiter, until it has been planned after all."""
        self._doubtful: list[Key] = []
        """Waiters that are retried once at the start, because their lack does not tell whether that is worthwhile."""
        self._is_time = True
        """One of the two moments for an offer has come."""

    @property
    def has_something_to_offer(self) -> bool:
        return bool(self._unoffered or self._lowest_arrivals)

    def start(self, view: View) -> None:
        """Learn who waits. Nothing is known of what changed while no scheduler looked, so all room counts as freed."""
        self._waiting = WaitingRoom()
        self._lowest_arrivals = {}
        self._unoffered = Openings(roomier=set(view.fleet.clusters))
        self._doubtful = []
        for waiter in view.waiters():
            if _only_room_can_help(waiter):
                self._waiting.add(waiter)
            else:
                self._doubtful.append(waiter.key)
        self._unoffered.namespaces = self._waiting.namespaces
        self._is_time = True

    def notice(self, view: View) -> None:
        """Take in what others have changed since the last view."""
        openings = view.fleet.take_openings()
        self._unoffered.include(openings)
        # With reports coming in all the time, a binding that stood back for every one would never get its turn.
        if self._yielding is None:
            self._unclaimed.include(openings)

    def forget(self, key: Key) -> None:
        self._waiting.discard(key)

    def record(self, view: View, plan: Plan) -> None:
        """Take in a plan that was just booked: what it freed, and whether its binding now waits."""
        if self._yielding == plan.new.key:
            self._yielding = None
        if plan.wakeups.waits_for == "capacity":
            self._rules.learn(plan.new.binding)
            self._waiting.add(waiter_of(plan.new.binding, plan.wakeups))
        elif self._waiting:
            self._waiting.discard(plan.new.key)
        if self._waiting.has_preemptors:
            self._note_victim(view, plan)
        openings = view.fleet.take_openings()
        if openings:
            self._unoffered.include(openings)
            self._unclaimed.include(openings)

    def may_be_outranked(self, plan: Plan) -> bool:
        """Whether the plan takes room while a binding of higher priority waits, and some room is unclaimed."""
        return self.has_a_claim_above(plan.new.binding.spec.priority) and plan.takes_room

    @property
    def must_see_every_plan(self) -> bool:
        """Whether even a first placement has to be recorded: it may be a victim, or have stood back for another."""
        return self._waiting.has_preemptors or self._yielding is not None

    def has_a_claim_above(self, priority: int) -> bool:
        is_any_unclaimed = bool(self._unclaimed.roomier or self._unclaimed.namespaces)
        return is_any_unclaimed and self._waiting.outranks(priority)

    def must_yield(self, view: View, plan: Plan) -> bool:
        """Whether such a binding could use that room. Ask with the plan taken back, so that the room is still free."""
        unclaimed, self._unclaimed = self._unclaimed, Openings()
        if not self._helped_by(view, unclaimed, above_priority=plan.new.binding.spec.priority):
            return False
        self._yielding, self._is_time = plan.new.key, True
        return True

    def queue_ran_dry(self) -> None:
        self._yielding, self._is_time = None, True

    def queue_is_busy(self) -> None:
        self._is_time = False

    def wakes(self, view: View) -> list[Wake]:
        """The retries to queue now, if it is time for any. Say `offered` once they are queued."""
        if not self._is_time:
            return []
        keys = set(self._doubtful)
        if self._waiting:
            keys |= self._helped_by(view, self._unoffered)
        if self._waiting and self._lowest_arrivals:
            known = self._rules.representatives(view, self._waiting.digests)
            keys |= self._waiting.helped_by_victims(self._engine, view.fleet, known, self._lowest_arrivals)

        wakes = [Wake(Cause.RETRIED, SCHEDULER, retry=True, keys=keys)] if keys else []
        if self._unoffered.groups:
            wakes.append(Wake(Cause.RETRIED, SCHEDULER, retry=True, groups=self._unoffered.groups, unsatisfied=True))
        return wakes

    def offered(self, wakes: list[Wake]) -> None:
        """Those that were woken are in the queue now. They come back here if they still wait after their turn."""
        if not self._is_time:
            return
        for wake in wakes:
            for key in wake.keys or ():
                self._waiting.discard(key)
        self._unoffered, self._lowest_arrivals, self._unclaimed, self._doubtful = Openings(), {}, Openings(), []

    def copy(self) -> Self:
        twin = copy.copy(self)
        twin._waiting = self._waiting.copy()
        twin._unoffered = copy.deepcopy(self._unoffered)
        twin._lowest_arrivals, twin._unclaimed = dict(self._lowest_arrivals), copy.deepcopy(self._unclaimed)
        return twin

    def _helped_by(self, view: View, openings: Openings, above_priority: int | None = None) -> set[Key]:
        helped: set[Key] = set()
        if openings.roomier:
            known = self._rules.representatives(view, self._waiting.digests)
            check = RoomCheck(self._engine, view.fleet, openings.roomier, known)
            helped |= self._waiting.helped_by_room(check, above_priority)
        if openings.namespaces:
            helped |= self._waiting.helped_by_quota(view.fleet, openings.namespaces, above_priority)
        return helped

    def _note_victim(self, view: View, plan: Plan) -> None:
        """A preemption may become possible with no room freed: a binding arrives, loses priority or is resumed."""
        old, new = plan.old.binding, plan.new.binding
        if not old.edited and old.spec.held == new.spec.held:
            return
        priority = new.spec.priority
        for name in plan.new.targets.keys() & view.fleet.slots.keys():
            slot = view.fleet.slots[name]
            self._lowest_arrivals[slot] = min(priority, self._lowest_arrivals.get(slot, priority))


def _only_room_can_help(waiter: Waiter) -> bool:
    """Others may have been helped by what leaves no trace: changed settings, a new victim, a member of their group."""
    return waiter.wakeups.lack is not None and not (waiter.preempts or waiter.in_a_group)
