"""What a caller may do. `authentication` finds out who the caller is."""

import ipaddress
from dataclasses import dataclass

from placement.api.kinds import is_binding
from placement.api.status import ApiError
from placement.model.binding import Binding
from placement.model.kinds import StoredKind
from placement.model.objects import Object
from placement.service.tokens import Token


@dataclass(frozen=True, slots=True)
class Caller:
    """The bearer of a token or, with none, a local user who may do everything. Each `require_` method raises a 403."""

    token: Token | None = None

    @property
    def actor(self) -> str:
        """What the history and the refusals call this caller."""
        return f"token:{self.token.name}" if self.token else "api"

    @property
    def namespaces(self) -> tuple[str, ...]:
        """The namespaces that the caller is limited to. It is empty when there is no limit."""
        return self.token.namespaces if self.token else ()

    @property
    def role(self) -> str:
        return self.token.role if self.token else "admin"

    def require_read(self, namespace: str = "") -> None:
        """Require the right to read a namespace or, with none given, the whole fleet.

        A token that is limited to namespaces is refused the whole fleet. It is not given a filtered list, which could
        be taken for the whole.
        """
        if not self.namespaces or namespace in self.namespaces:
            return
        asked = f'namespace "{namespace}"' if namespace else "the whole fleet"
        raise self._refusal(f"is limited to {', '.join(self.namespaces)} and cannot reach {asked}")

    def require_write(self, kind: StoredKind, namespace: str) -> None:
        """Require the right to write objects of a kind. A writer may write bindings; all else needs an admin."""
        self.require_read(namespace)
        if self.role == "reader":
            raise self._refusal("is read-only")
        if not is_binding(kind) and self.role != "admin":
            raise self._refusal(f"cannot write {kind.plural}; that needs an admin token")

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
        # These pick whose quota the binding uses and whose pods and claims it is matched with.
        for namespace in (new.spec.resource.namespace, new.spec.requirements.namespace):
            if namespace:
                self.require_read(namespace)
        if _gains_power_to_preempt(old, new):
            raise self._refusal("cannot set preemption or raise a preemptor's priority; that needs an admin token")

    def _refusal(self, why: str) -> ApiError:
        return ApiError(403, f"{self.actor} {why}")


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


def is_loopback(host: str) -> bool:
    """Whether only this machine can reach a host. That is where callers may go without a token."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False
