"""Compares Karmada's placements with what is right, and with what we would do if we took over now."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from placement.engine.decide import Engine
from placement.engine.fleet.snapshot import Fleet
from placement.engine.framework.cycle import Request
from placement.model.binding import SCHEDULED, Binding
from placement.model.comparisons import Difference, DifferenceKind
from placement.model.errors import PlacementError
from placement.model.meta import Key
from placement.model.targets import BindingState
from placement.service.breaches import breaches, unheld_spread
from placement.service.loop_options import build_engine
from placement.service.overbooking import Overbooking, Surplus
from placement.service.scheduling import load_fleet
from placement.settings import Settings
from placement.store import bindings, karmada
from placement.store.db.database import Store, Transaction
from placement.store.db.transaction import chunks
from placement.store.karmada import BridgeRow, Mirror

_SHORTEST_INTERVAL_SECONDS = 10
_RESTS_FOR = 50
"""Times as long as a comparison took, so that on any fleet it costs the scheduler a fiftieth of its time."""


class KarmadaComparison(NamedTuple):
    now: datetime
    bridge: BridgeRow
    differences: list[Difference]
    """The gravest first."""
    compared: int
    undecided: int
    """Bindings that we have yet to decide since they changed. Only what is wrong today is known of them."""


def compare_with_karmada(store: Store, settings: Settings) -> KarmadaComparison:
    """From the mirror, as it is now. Raises PlacementError if there is none."""
    with store.read() as tx:
        bridge = karmada.bridge(tx)
        if bridge is None:
            raise PlacementError(
                "this database mirrors no Karmada yet; start `placement serve --karmada-kubeconfig FILE --shadow`, "
                "and wait until it logs that Karmada is mirrored"
            )
        judge = _Judge(build_engine(settings), load_fleet(tx, settings), tx.now, bridge.shadow)
        overbooking, found, compared, undecided = Overbooking(judge.fleet), {}, 0, 0
        for state, row in _mirrored(tx, karmada.mirrored_keys(tx)):
            overbooking.add(state, row.delivered)
            found[state.key] = judge.difference(state, row)
            compared, undecided = compared + 1, undecided + state.binding.edited

        surpluses = overbooking.surpluses(judge.engine)
        for state, row in _mirrored(tx, list(surpluses)):
            found[state.key] = judge.overbooked(state, row, surpluses[state.key])
        differences = sorted(filter(None, found.values()), key=lambda each: each.rank)
        return KarmadaComparison(tx.now, bridge, differences, compared, undecided)


class Comparer:
    """Keeps the view `karmada_differences` up to date while this daemon leads. Call `tick` often."""

    def __init__(self, store: Store, settings: Settings, is_leading: Callable[[], bool]) -> None:
        self._store, self._settings, self._is_leading = store, settings, is_leading
        self._due_at = 0.0

    def tick(self) -> None:
        began = time.monotonic()
        if began < self._due_at or not (self._is_leading() and self._has_a_whole_mirror()):
            return
        found = compare_with_karmada(self._store, self._settings).differences
        with self._store.read() as tx:
            stored = {each.key: each for each in karmada.load_differences(tx)}
        changed = [each for each in found if not _is_the_same(each, stored.get(each.key))]
        ended = stored.keys() - {each.key for each in found}
        if changed or ended:
            with self._store.write() as tx:
                karmada.put_differences(tx, changed, ended)
        self._due_at = began + max(_SHORTEST_INTERVAL_SECONDS, _RESTS_FOR * (time.monotonic() - began))

    def _has_a_whole_mirror(self) -> bool:
        with self._store.read() as tx:
            bridge = karmada.bridge(tx)
        return bridge is not None and bridge.current_at is not None


def _is_the_same(found: Difference, stored: Difference | None) -> bool:
    return stored is not None and found._replace(found_at=stored.found_at) == stored


def _mirrored(tx: Transaction, keys: Sequence[Key]) -> Iterator[tuple[BindingState, Mirror]]:
    for chunk in chunks(keys, bindings.BINDINGS_A_STEP):
        rows = karmada.load(tx, chunk)
        yield from ((x, rows[key]) for key, x in bindings.states(tx, chunk).items() if not x.binding.unreadable)


class _Judge(NamedTuple):
    engine: Engine
    fleet: Fleet
    now: datetime
    is_in_shadow: bool

    def difference(self, state: BindingState, row: Mirror) -> Difference | None:
        """The gravest, but for replicas that do not fit: that depends on other bindings."""
        binding, scheduled = state.binding, state.binding.condition(SCHEDULED)
        is_between_placements = binding.status.extensions.moving or binding.spec.graceful_eviction_tasks or row.evicting
        unheld = "" if is_between_placements else unheld_spread(self.fleet, binding, row.delivered)
        if unheld:
            return self._found(state, row, "SpreadNotHeld", f"{unheld} {self._remedy(state, row)}")
        if not self.is_in_shadow or scheduled is None or binding.edited:
            return None
        if binding.spec.is_read_only:
            has_a_problem = scheduled.reason == "SchedulerError"
            return self._found(state, row, "CannotDecide", scheduled.message) if has_a_problem else None
        if scheduled.status != "True" and _is_placed_whole(binding, row.delivered):
            return self._found(state, row, "CannotPlace", scheduled.message)
        if binding.listed != row.delivered:
            return self._found(state, row, "OtherTargets", self._why_other_targets(binding, row))
        return None

    def overbooked(self, state: BindingState, row: Mirror, surpluses: Sequence[Surplus]) -> Difference:
        sentences = [
            f"{each.cluster} has room for {each.fitting} of the {each.not_running} replica(s) that do not run there."
            for each in surpluses
        ]
        return self._found(state, row, "DoesNotFit", " ".join([*sentences, self._remedy(state, row)]))

    def _remedy(self, state: BindingState, row: Mirror) -> str:
        binding = state.binding
        if row.role == "Shadowed" and binding.listed != row.delivered:
            return "Taking over would move it."
        if binding.spec.placement is None:
            return ""
        decision = self.engine.decide(self.fleet, Request(state, fresh=True))
        if not decision.placed:
            return f"Decided afresh, it would wait: {decision.message}"
        if decision.targets == row.delivered:
            return "No other cluster would take them."
        return f"Decided afresh, it would go to {_in_words(decision.targets)}."

    def _why_other_targets(self, binding: Binding, row: Mirror) -> str:
        if not row.delivered:
            return "Karmada has not placed it, and we would."
        as_delivered = binding.replace(spec=binding.spec.with_targets(row.delivered))
        reasons = [f"{name} is no member any more" for name in sorted(row.delivered.keys() - self.fleet.slots.keys())]
        reasons += breaches(self.engine, self.fleet, as_delivered)
        if reasons:
            return f"In Karmada, {'; '.join(reasons)}."
        if binding.spec.extensions.replica_limits:
            return "Karmada's scheduler does not know the replicaLimits in its policy's extensions."
        if row.delivered.items() < binding.listed.items():
            return "More clusters qualify than Karmada has chosen."
        return "A failover, an edit or a rebalancer that Karmada has not acted on; `placement history` says which."

    def _found(self, state: BindingState, row: Mirror, kind: DifferenceKind, why: str) -> Difference:
        ours = None if state.binding.spec.is_read_only else state.binding.listed
        return Difference(state.key, kind, row.delivered, ours, why.strip(), self.now)


def _is_placed_whole(binding: Binding, delivered: Mapping[str, int]) -> bool:
    spec = binding.spec
    return bool(delivered) and (not spec.divided or sum(delivered.values()) == spec.replica_count)


def _in_words(targets: Mapping[str, int]) -> str:
    return ", ".join(f"{name} ({count})" if count else name for name, count in sorted(targets.items()))
