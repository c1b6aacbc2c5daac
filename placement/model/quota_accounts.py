"""The arithmetic of federated quotas: what a binding holds, what a namespace holds, and whether more would pass a cap.

A binding holds its request times the replicas in `spec.clusters`. Replicas that only run until their replacements do
are free, which is why a move needs no quota.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Final, NamedTuple

from placement.model.binding import FINISHED, Binding
from placement.model.demand import Demand
from placement.model.federated_quota import OVERALL, Cap, Scope
from placement.model.quantity import Amounts, amounts, quantities, quantity
from placement.model.targets import BindingState

QUOTA_EXCEEDED: Final = "QuotaExceeded"

_MOST_NAMED = 3


class Holding(NamedTuple):
    """What one replica requests, and the replicas by cluster."""

    request: Amounts
    replicas: Mapping[str, int]

    @classmethod
    def of(cls, binding: Binding) -> "Holding":
        return cls(counted_request(binding), binding.spec.held)

    @classmethod
    def as_claimed(cls, state: BindingState) -> "Holding":
        """As `of`, with the replicas that it has preempted room for. Its victims must not take that quota back."""
        held = state.binding.spec.held
        awaited = {name: row.nominated for name, row in state.targets.items() if row.nominated and row.desired is None}
        replicas = {name: held.get(name, 0) + awaited.get(name, 0) for name in held | awaited} if awaited else held
        return cls(counted_request(state.binding), replicas)

    @classmethod
    def as_granted(cls, binding: Binding) -> "Holding":
        """As `of`, at the size that the replicas had before an edit which no quota has granted yet."""
        earlier = binding.status.extensions.resized_from
        return cls.of(binding) if earlier is None else cls(amounts(earlier), binding.spec.held)

    @property
    def total(self) -> int:
        return sum(self.replicas.values())

    def units(self, scope: Scope) -> int:
        count = self.total if scope.cluster == OVERALL else self.replicas.get(scope.cluster, 0)
        return count * self.request.get(scope.resource, 0)

    def exceeds(self, other: "Holding") -> bool:
        """Whether it has more of anything on any cluster."""
        scopes = (Scope(cluster, resource) for cluster in self.replicas for resource in self.request)
        return any(self.units(scope) > other.units(scope) for scope in scopes)


NO_HOLDING = Holding({}, {})


def counted_request(binding: Binding) -> Amounts:
    """What each of its replicas counts for. That is nothing for a plain resource, or a Job that has ended."""
    is_counted = binding.spec.is_workload and binding.condition(FINISHED) is None
    return Demand.of(binding).request if is_counted else {}


def with_resize_noted(old: Binding, new: Binding) -> Binding:
    """The edited binding, with a note of its earlier size if the edit makes the replicas that it holds larger."""
    if not new.spec.clusters:
        return new
    granted = Holding.as_granted(old).request
    has_grown = any(units > granted.get(resource, 0) for resource, units in counted_request(new).items())
    noted = new.status.extensions.updated(resized_from=quantities(granted) if has_grown else None)
    return new.updated(status=new.status.updated(extensions=noted))


class Excess(NamedTuple):
    """A cap that a binding would pass."""

    cap: Cap
    held_by_others: int
    asked: int

    def __str__(self) -> str:
        quota, (cluster, resource), hard = self.cap
        where = "in all" if cluster == OVERALL else f"on {cluster}"
        allowed, others, asked = (quantity(resource, units) for units in (hard, self.held_by_others, self.asked))
        return (
            f"FederatedResourceQuota {quota} allows {allowed} {resource} {where}, other bindings hold {others}, "
            f"and this one asks for {asked}"
        )


def describe(excesses: Sequence[Excess]) -> str:
    more = f"; and {len(excesses) - _MOST_NAMED} more" if len(excesses) > _MOST_NAMED else ""
    return "; ".join(map(str, excesses[:_MOST_NAMED])) + more


class Account:
    """One namespace's caps, and what its bindings hold under each."""

    def __init__(self, caps: Iterable[Cap], used: Mapping[Scope, int] | None = None) -> None:
        self.all_caps = tuple(caps)
        self.caps: dict[Scope, Cap] = {}
        """For each scope, the lowest that any quota of the namespace sets."""
        for cap in sorted(self.all_caps, key=lambda cap: (cap.scope, cap.hard, cap.quota)):
            self.caps.setdefault(cap.scope, cap)
        self.used: Counter[Scope] = Counter(used or {})
        self.assigns_clusters = any(scope.cluster != OVERALL for scope in self.caps)

    def add(self, holding: Holding, sign: int = 1) -> None:
        for scope in self._capped(holding):
            self.used[scope] += sign * holding.units(scope)

    def left(self, scope: Scope) -> int:
        """It is negative where a quota was lowered below what is held."""
        return self.caps[scope].hard - self.used[scope]

    def excesses(self, counted: Holding, granted: Holding, wanted: Holding) -> list[Excess]:
        """The caps that a binding would pass by growing from `granted` to `wanted`. `used` has it as `counted`."""
        found = []
        for scope in self._capped(wanted):
            asked, others = wanted.units(scope), self.used[scope] - counted.units(scope)
            if asked > granted.units(scope) and others + asked > self.caps[scope].hard:
                found.append(Excess(self.caps[scope], others, asked))
        return found

    def _capped(self, holding: Holding) -> list[Scope]:
        clusters = (OVERALL, *sorted(holding.replicas)) if self.assigns_clusters else (OVERALL,)
        scopes = (Scope(cluster, resource) for cluster in clusters for resource in sorted(holding.request))
        return [scope for scope in scopes if scope in self.caps]
