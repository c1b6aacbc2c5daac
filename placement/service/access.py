"""What a caller may do. `api/authentication.py` finds out who the caller is."""

from dataclasses import dataclass

from placement.model.binding import Binding
from placement.model.dependencies import listed_parents
from placement.model.errors import ForbiddenError
from placement.model.kinds import BINDING_KINDS, StoredKind
from placement.model.objects import Object
from placement.store.tokens import Role, Token


@dataclass(frozen=True, slots=True)
class Caller:
    """The bearer of a token or, with none, a local user who may do everything. A refusal is a ForbiddenError."""

    token: Token | None = None
    without_token: str = "api"
    """What to call a local user."""

    @property
    def actor(self) -> str:
        """What the history and the refusals call this caller."""
        return f"token:{self.token.name}" if self.token else self.without_token

    @property
    def namespaces(self) -> tuple[str, ...]:
        """The namespaces that the caller is limited to. It is empty when there is no limit."""
        return self.token.namespaces if self.token else ()

    @property
    def role(self) -> str:
        return self.token.role if self.token else "admin"

    def reaches(self, namespace: str) -> bool:
        return not self.namespaces or namespace in self.namespaces

    def require_role(self, least: Role) -> None:
        if self.role == "reader" and least != "reader":
            raise self._refusal("is read-only")
        if self.role != "admin" and least == "admin":
            raise self._refusal("cannot do this; it needs an admin token")

    def require_read(self, namespace: str = "") -> None:
        """Require the right to read a namespace or, with none given, the whole fleet.

        A token that is limited to namespaces is refused the whole fleet. It is not given a filtered list, which could
        be taken for the whole.
        """
        if self.reaches(namespace):
            return
        asked = f'namespace "{namespace}"' if namespace else "the whole fleet"
        raise self._refusal(f"is limited to {', '.join(self.namespaces)} and cannot reach {asked}")

    def require_write(self, kind: StoredKind, namespace: str) -> None:
        """Require the right to write objects of a kind. A writer may write bindings; all else needs an admin."""
        self.require_read(namespace)
        self.require_role("writer")
        if kind not in BINDING_KINDS and self.role != "admin":
            raise self._refusal(f"cannot write {kind.plural}; that needs an admin token")

    def require_reach(self, given: Object, old: Object | None = None) -> None:
        """Require the right to read every namespace that an object draws on. That is all that a preview needs."""
        self.require_read(given.key.namespace)
        if isinstance(given, Binding):
            # These pick whose quota the binding uses and whose pods and claims it is matched with.
            for namespace in filter(None, (given.spec.resource.namespace, given.spec.requirements.namespace)):
                self.require_read(namespace)
            # A dependency shows where its parents are, and they go only where its kind is served.
            parents_so_far = listed_parents(old) if isinstance(old, Binding) else set()
            for parent in sorted(listed_parents(given) - parents_so_far):
                self.require_read(parent.namespace)

    def require_content(self, old: Object | None, new: Object) -> None:
        """Refuse the fields through which a binding would reach beyond the caller's rights."""
        if not isinstance(new, Binding):
            return
        highest = self.token.max_priority if self.token else None
        if highest is not None and new.spec.priority > highest and not _only_keeps_its_priority(old, new):
            raise self._refusal(
                f"may give a priority of at most {highest}, and spec.schedulePriority.priority is {new.spec.priority}"
            )
        if self.role == "admin":
            return
        self.require_reach(new, old)
        if _gains_power_to_preempt(old, new):
            raise self._refusal("cannot set preemption or raise a preemptor's priority; that needs an admin token")

    def _refusal(self, why: str) -> ForbiddenError:
        return ForbiddenError(f"{self.actor} {why}")


def _only_keeps_its_priority(old: Object | None, new: Binding) -> bool:
    """A team may go on editing a workload to which an admin gave a higher priority, but not hand that to another."""
    return isinstance(old, Binding) and new.spec.priority <= old.spec.priority and new.workload == old.workload


def _gains_power_to_preempt(old: Object | None, new: Binding) -> bool:
    """Whether the new binding could evict something that the stored one could not."""
    if not _preempts(new):
        return False
    if isinstance(old, Binding) and _preempts(old):
        return new.spec.priority > old.spec.priority
    return True


def _preempts(binding: Binding) -> bool:
    return binding.spec.extensions.preemption_policy != "Never"
