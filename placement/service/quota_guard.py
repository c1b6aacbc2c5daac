"""Finds the writes that take a namespace past its quota without the scheduler: given targets, and larger replicas.

An admin's are stored with a warning, since they describe what runs already. A team's own token is refused.
"""

from collections.abc import Mapping, Sequence

from placement.model.binding import Binding
from placement.model.errors import QuotaError
from placement.model.meta import Key
from placement.model.quota_accounts import NO_HOLDING, Account, Excess, Holding, describe
from placement.store import quotas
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
    if old is None and (new.spec.graceful_eviction_tasks or new.status.extensions.moving):
        raise QuotaError(
            f"{new.kind} {new.key} comes with a move under way, whose replicas no quota counts; "
            "leave out spec.gracefulEvictionTasks and status, or create it with an admin token"
        )
    excesses = _passed_caps(accounts, old, new)
    if excesses:
        way_out = "leave out spec.clusters, and it waits for quota" if old is None else "lower its replicas with it"
        raise QuotaError(f"{new.kind} {new.key} would exceed its quota: {describe(excesses)}; {way_out}")


def _passed_caps(accounts: Mapping[str, Account], old: Binding | None, new: Binding) -> list[Excess]:
    if new.key.namespace not in accounts:
        return []
    if old is None:
        return accounts[new.key.namespace].excesses(Holding.of(new), NO_HOLDING, Holding.of(new))
    return accounts[new.key.namespace].excesses(Holding.of(new), Holding.of(old), _once_scaled_down(new))


def _once_scaled_down(binding: Binding) -> Holding:
    """Fewer and larger replicas may take no more than before. The scheduler always applies a scale-down."""
    spec, holding = binding.spec, Holding.of(binding)
    if spec.suspended:
        return holding
    left, replicas = spec.replica_count, {}
    for name, held in sorted(holding.replicas.items()):
        replicas[name] = min(held, left)
        if spec.divided or not spec.replica_count:
            left -= replicas[name]
    return Holding(holding.request, replicas)
