"""Finds the writes that take a namespace past its quota without the scheduler: given targets, and larger replicas.

An admin's are stored with a warning, since they describe what runs already. A team's own token is refused.
"""

from collections.abc import Mapping, Sequence

from placement.model.binding import FINISHED, Binding
from placement.model.errors import QuotaError
from placement.model.federated_quota import OVERALL
from placement.model.meta import Key
from placement.model.quota_accounts import NO_HOLDING, Account, Excess, Holding, describe
from placement.store import clusters, quotas
from placement.store.db.database import Transaction


def quota_warnings(tx: Transaction, written: Sequence[tuple[Binding | None, Binding]]) -> dict[Key, str]:
    """For bindings as they were and as they have just been stored."""
    with_targets = [(old, new) for old, new in written if new.spec.clusters]
    accounts = quotas.accounts(tx, {new.key.namespace for _, new in with_targets}) if with_targets else {}
    passed = {new.key: _passed_caps(accounts, old, new) for old, new in with_targets}
    return {key: f"it takes its namespace past a quota: {describe(each)}" for key, each in passed.items() if each}


def require_within_quota(tx: Transaction, old: Binding | None, new: Binding) -> None:
    """Call it once `new` is stored. It raises QuotaError, which takes the write back."""
    accounts = quotas.accounts(tx, [new.key.namespace])
    if not accounts:
        return
    if loophole := _loophole(tx, accounts[new.key.namespace], old, new):
        raise QuotaError(f"{new.kind} {new.key} {loophole}, or have an admin write it")
    excesses = _passed_caps(accounts, old, new)
    if excesses:
        way_out = "leave out spec.clusters, and it waits for quota" if old is None else "lower its replicas with it"
        raise QuotaError(f"{new.kind} {new.key} would exceed its quota: {describe(excesses)}; {way_out}")


def _loophole(tx: Transaction, account: Account, old: Binding | None, new: Binding) -> str:
    """How the write would bring replicas that a cap does not stop, and what to do instead."""
    if old is not None:
        is_reused = old.condition(FINISHED) is not None and old.workload != new.workload
        return "has ended and holds no quota; make another binding" if is_reused else ""
    if new.spec.graceful_eviction_tasks or new.status.extensions.moving:
        return "comes with a move under way, which no quota counts; leave out spec.gracefulEvictionTasks and status"
    unknown = sorted(new.spec.held.keys() - clusters.names(tx)) if account.assigns_clusters else []
    return f"has a target on {unknown[0]}, which is no cluster; leave out spec.clusters" if unknown else ""


def _passed_caps(accounts: Mapping[str, Account], old: Binding | None, new: Binding) -> list[Excess]:
    account, counted = accounts.get(new.key.namespace), Holding.of(new)
    if account is None:
        return []
    if old is None:
        return account.excesses(counted, NO_HOLDING, counted)

    def has_grown(excess: Excess) -> bool:
        """A scale-down that is still to be applied can be taken back, so what it pays for is not granted yet."""
        scope = excess.cap.scope
        return excess.asked > _once_scaled_down(old, scope.cluster).units(scope)

    places = (OVERALL, *sorted(counted.replicas)) if account.assigns_clusters else (OVERALL,)
    return [
        excess
        for place in places
        for excess in account.excesses(counted, Holding.as_granted(old), _once_scaled_down(new, place))
        if excess.cap.scope.cluster == place and has_grown(excess)
    ]


def _once_scaled_down(binding: Binding, place: str) -> Holding:
    """The most that it can then hold on one cluster, or OVERALL. The scheduler always applies a scale-down."""
    spec, holding = binding.spec, Holding.of(binding)
    if spec.suspended:
        return holding
    left, replicas = spec.replica_count, {}
    for name in sorted(holding.replicas, key=lambda name: name != place):
        replicas[name] = min(holding.replicas[name], left)
        if spec.divided:
            left -= replicas[name]
    return Holding(holding.request, replicas)
