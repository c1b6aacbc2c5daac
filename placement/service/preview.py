"""Explains decisions against the live fleet, and writes nothing."""

import threading
from collections.abc import Sequence

from placement.backends.sql.snapshot import Snapshot
from placement.backends.sql.view import SqlView
from placement.model import kinds
from placement.model.binding import Binding
from placement.model.errors import ConflictError, NotFoundError, Problem
from placement.model.meta import UNREADABLE, Key
from placement.model.objects import Object
from placement.model.reports import Explanation
from placement.model.targets import BindingState
from placement.planning.explanations import explanation
from placement.planning.situation import Situation
from placement.service.admission import admit_binding
from placement.service.foresight import foreseen_warnings
from placement.service.loop_options import build_engine, preview_options, time_for_suggestions
from placement.settings import Settings
from placement.store import bindings, workloads
from placement.store.db.database import Store, Transaction


class Preview:
    """Safe to share between threads. It loads the fleet at first use, and then follows it."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store = store
        self._engine, self._options = build_engine(settings), preview_options(settings).planning
        self._snapshot = Snapshot(settings.capacity_max_age_seconds)
        self._lock = threading.Lock()

    def explain(self, key: Key) -> Explanation:
        """What would be decided for a stored binding now."""
        with self._lock, self._store.read() as tx:
            return self._explain(tx, _stored(tx, key))

    def decide(self, binding: Binding) -> Explanation:
        """What would be decided if this binding were applied."""
        with self._lock, self._store.read() as tx:
            return self._explain(tx, _as_if_applied(tx, binding))

    def warnings(self, objects: Sequence[Object]) -> list[Problem]:
        """Those that applying these would give."""
        with self._lock, self._store.read() as tx:
            self._snapshot.refresh(tx)
            fleet = {cluster.name: cluster for cluster in self._snapshot.fleet.clusters.values()}
            stored = bindings.by_key(tx, [each.key for each in objects if isinstance(each, Binding)])
        return foreseen_warnings(objects, stored, fleet)

    def _explain(self, tx: Transaction, state: BindingState) -> Explanation:
        self._snapshot.refresh(tx)
        self._snapshot.forget_changes()
        view = SqlView(tx, self._snapshot)
        situation = Situation(self._engine, view.fleet, self._options, view.outlook, view)
        return explanation(situation, state, time_for_suggestions())


def _stored(tx: Transaction, key: Key) -> BindingState:
    state = bindings.states(tx, [key]).get(key)
    if state is None:
        raise NotFoundError(f"{kinds.of_binding(key).name} {key} not found")
    unreadable = state.binding.condition(UNREADABLE)
    if unreadable:
        raise ConflictError(f"{kinds.of_binding(key).name} {key}: {unreadable.message}")
    return state


def _as_if_applied(tx: Transaction, given: Binding) -> BindingState:
    stored = bindings.states(tx, [given.key]).get(given.key)
    binding = admit_binding(stored.binding if stored else None, given, tx.now).binding
    targets = (stored or BindingState.as_given(binding)).targets
    usage = workloads.usage(tx, [binding.workload]).get(binding.workload, {})
    return BindingState(binding, targets, usage)
