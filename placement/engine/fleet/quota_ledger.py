"""What the bindings of each namespace hold under its federated quotas. A namespace with none costs nothing."""

from collections.abc import Iterable, Mapping

from placement.engine.fleet.trials import Journal
from placement.model.federated_quota import OVERALL, Cap
from placement.model.meta import Key
from placement.model.quantity import Amounts
from placement.model.quota_accounts import NO_HOLDING, Account, Excess, Holding


class QuotaLedger:
    """It is part of the fleet, so its changes are taken back with a trial, and those that free quota are openings."""

    def __init__(self, journal: Journal) -> None:
        self.accounts: dict[str, Account] = {}
        self._holdings: dict[str, dict[Key, Holding]] = {}
        self._journal = journal

    def put_caps(self, namespace: str, caps: Iterable[Cap], holdings: Mapping[Key, Holding]) -> None:
        """Replace the caps of a namespace. `holdings` has all of its bindings that hold anything."""
        account = Account(caps)
        for holding in holdings.values():
            account.add(holding)
        self._journal.on_undo(self._set, namespace, self.accounts.get(namespace), self._holdings.get(namespace, {}))
        self._set(namespace, account, dict(holdings))
        self._journal.openings.namespaces.add(namespace)

    def replace_caps(self, namespace: str, caps: Iterable[Cap]) -> None:
        """As `put_caps`, for a namespace that has some already."""
        self.put_caps(namespace, caps, self._holdings[namespace])

    def hold(self, key: Key, new: Holding) -> None:
        """Record what one binding holds."""
        old = self.holding(key)
        if key.namespace not in self.accounts or old == new:
            return
        self._enter(key, new)
        self._journal.on_undo(self._enter, key, old)
        if old.exceeds(new):
            self._journal.openings.namespaces.add(key.namespace)

    def holding(self, key: Key) -> Holding:
        return self._holdings[key.namespace].get(key, NO_HOLDING) if key.namespace in self.accounts else NO_HOLDING

    def assigns_clusters(self, namespace: str) -> bool:
        """Whether a quota of the namespace has `staticAssignments`."""
        return namespace in self.accounts and self.accounts[namespace].assigns_clusters

    def excesses(self, key: Key, granted: Holding, wanted: Holding) -> list[Excess]:
        """The caps that a binding would pass by growing from `granted` to `wanted`."""
        account = self.accounts.get(key.namespace)
        return account.excesses(self.holding(key), granted, wanted) if account else []

    def assigned_replicas(self, key: Key, request: Amounts) -> dict[str, int]:
        """For each cluster that is assigned, how many of a binding's replicas fit beside what the others hold."""
        account, own = self.accounts[key.namespace], self.holding(key)
        most: dict[str, int] = {}
        for scope in account.caps:
            if scope.cluster != OVERALL and scope.resource in request:
                fitting = max(0, account.left(scope) + own.units(scope)) // request[scope.resource]
                most[scope.cluster] = min(fitting, most.get(scope.cluster, fitting))
        return most

    def _set(self, namespace: str, account: Account | None, holdings: dict[Key, Holding]) -> None:
        if account and account.caps:
            self.accounts[namespace], self._holdings[namespace] = account, holdings
        elif namespace in self.accounts:
            del self.accounts[namespace], self._holdings[namespace]

    def _enter(self, key: Key, new: Holding) -> None:
        account, holdings = self.accounts[key.namespace], self._holdings[key.namespace]
        account.add(holdings.pop(key, NO_HOLDING), -1)
        account.add(new)
        if new.replicas:
            holdings[key] = new
