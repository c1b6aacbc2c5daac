"""One representative binding for each distinct set of rules, so that a change is judged once for all that share it."""

from collections.abc import Collection

from placement.engine.reach import Representatives, representative
from placement.model.binding import Binding
from placement.model.targets import BindingState
from placement.scheduler.backend import View

_MOST_KEPT = 20_000


class RuleBook:
    """Remembers representatives by eligibility digest. A digest's rules never change, so none goes out of date."""

    def __init__(self) -> None:
        self._known: dict[str, BindingState] = {}

    def learn(self, binding: Binding) -> None:
        """For a binding that was just planned, and that a view may not show yet."""
        if binding.spec.eligibility_digest not in self._known:
            self._known[binding.spec.eligibility_digest] = representative(binding)

    def representatives(self, view: View, digests: Collection[str]) -> Representatives:
        """A digest is left out if no binding that has it can be read."""
        if len(self._known) > max(_MOST_KEPT, 2 * len(digests)):
            self._known = {digest: self._known[digest] for digest in digests if digest in self._known}
        missing = [digest for digest in digests if digest not in self._known]
        if missing:
            for digest, binding in view.examples(missing).items():
                self._known[digest] = representative(binding)
        return {digest: self._known[digest] for digest in digests if digest in self._known}
