"""Mirrors Karmada's FederatedResourceQuotas. Their status here is our own count, and is never written back."""

import logging
from collections.abc import Collection, Mapping

from placement.karmada.control_plane import Copy
from placement.model import kinds
from placement.model.federated_quota import FederatedResourceQuota
from placement.model.meta import Key
from placement.service.admission import admit_quota
from placement.service.writing import reads_the_same
from placement.store import quotas
from placement.store.db.database import Transaction
from placement.store.salvage import valid_part

logger = logging.getLogger(__name__)


def mirror_quotas(tx: Transaction, keys: Collection[Key], copies: Mapping[Key, Copy]) -> None:
    """Karmada's takes the place of one here that has its name."""
    stored = quotas.by_key(tx, keys)
    for key in sorted(keys):
        old, given = stored.get(key), _translated(key, copies[key]) if key in copies else None
        if given is None:
            if old and old.mirrored:
                quotas.delete(tx, [old])
            continue
        admitted, _ = admit_quota(old, given, tx.now)
        extensions = admitted.status.extensions.updated(mirrored=True)
        new = admitted.updated(status=admitted.status.updated(extensions=extensions))
        if old is None or not reads_the_same(old, new):
            quotas.put(tx, old, new)


def _translated(key: Key, copy: Copy) -> FederatedResourceQuota | None:
    """Whatever a newer Karmada adds is left out."""
    document = copy.document()
    kept = {
        "apiVersion": kinds.FEDERATED_QUOTA.api_version,
        "kind": kinds.FEDERATED_QUOTA.name,
        "metadata": {**key._asdict(), "labels": document["metadata"].get("labels") or {}},
        "spec": document.get("spec") or {},
    }
    quota = valid_part(FederatedResourceQuota, kept)
    if quota is None:
        logger.warning("A quota of Karmada's cannot be read, and caps nothing here", extra={"quota": str(key)})
    return quota
