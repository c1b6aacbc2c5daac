"""Writes and deletes federated quotas. The scheduler follows the log, and retries the bindings that wait for one."""

from collections.abc import Collection, Sequence

from placement.model.federated_quota import FederatedResourceQuota
from placement.model.meta import Key
from placement.model.mirrored_objects import require_not_mirrored
from placement.service.admission import admit_quota, of_unregistered_assignments
from placement.service.writing import Writer, Written, reads_the_same
from placement.settings import Settings
from placement.store import clusters, quotas
from placement.store.db.database import Transaction


class QuotaWriter(Writer[FederatedResourceQuota]):
    def apply(
        self,
        tx: Transaction,
        settings: Settings,
        given: Sequence[FederatedResourceQuota],
        actor: str,
        unsized: Collection[Key],
    ) -> list[Written]:
        stored = quotas.by_key(tx, [quota.key for quota in given])
        return [_write(tx, stored.get(new.key), new) for new in given]

    def update(
        self,
        tx: Transaction,
        settings: Settings,
        old: FederatedResourceQuota,
        new: FederatedResourceQuota,
        actor: str,
        *,
        status: bool,
    ) -> Written:
        return _write(tx, old, new)

    def delete(self, tx: Transaction, stored: Sequence[FederatedResourceQuota], actor: str, *, force: bool) -> None:
        require_not_mirrored(*stored)
        quotas.delete(tx, stored)


def _write(tx: Transaction, old: FederatedResourceQuota | None, new: FederatedResourceQuota) -> Written:
    admitted, warnings = admit_quota(old, new, tx.now)
    if new.spec.static_assignments:
        warnings += of_unregistered_assignments(new, clusters.names(tx))
    if old is None:
        return Written(quotas.put(tx, None, admitted), "created", warnings)
    require_not_mirrored(old)
    if reads_the_same(old, admitted):
        return Written(old, "unchanged", warnings, old.metadata.resource_version)
    return Written(quotas.put(tx, old, admitted), "configured", warnings, old.metadata.resource_version)
