"""Explains decisions against the live fleet, and writes nothing."""

import threading

from placement.backends.sql.snapshot import News, Snapshot
from placement.model.binding import Binding
from placement.model.errors import NotFoundError
from placement.model.meta import Key
from placement.model.reports import Explanation
from placement.model.targets import BindingState
from placement.planning.explanations import explanation
from placement.service.admission import admit_binding
from placement.service.objects import binding_kind
from placement.settings import Settings
from placement.store import bindings, inventory
from placement.store.db.database import Store


class Preview:
    """Safe to share between threads. It loads the fleet at first use, and then follows it."""

    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._snapshot, self._lock = store, Snapshot(store, settings), threading.Lock()

    def explain(self, key: Key) -> Explanation:
        return self._explain(key, None)

    def decide(self, binding: Binding) -> Explanation:
        """What would be decided if this binding were applied."""
        return self._explain(binding.key, binding)

    def _explain(self, key: Key, given: Binding | None) -> Explanation:
        snapshot = self._snapshot
        with self._lock:
            with self._store.read() as tx:
                snapshot.refresh(tx)
                state = stored = bindings.states(tx, [key]).get(key)
                if given:
                    binding = admit_binding(stored.binding if stored else None, given, tx.now).binding
                    targets = (stored or BindingState.as_given(binding)).targets
                    usage = inventory.usage(tx, [binding.workload]).get(binding.workload, {})
                    state = BindingState(binding, targets, usage)
            if state is None:
                raise NotFoundError(f"{binding_kind(key)} {key} not found")
            revision, snapshot.revision = snapshot.revision, None  # A failure would leave the fleet half booked.
            explained = explanation(snapshot.planner(nominates=False), state)
            if stored:
                snapshot.fleet.book(stored, state.targets)
            else:
                snapshot.fleet.unbook(key)
            snapshot.fleet.groups.changed.clear()
            snapshot.revision, snapshot.news = revision, News()
            return explained
