"""The stand-in for a federated quota. Its caps are rebuilt from their rows, so it goes on capping."""

from collections import defaultdict

from sqlalchemy import select

from placement.model import kinds
from placement.model.binding import NamespacedMeta
from placement.model.federated_quota import OVERALL, FederatedQuotaSpec, FederatedResourceQuota, Scope
from placement.model.meta import Key
from placement.model.quantity import quantity
from placement.store import documents, unreadable
from placement.store.db.transaction import Transaction
from placement.store.salvage import valid_part
from placement.store.stand_ins.metadata import rebuilt_metadata
from placement.store.tables import quota_caps, quota_labels, quotas


def quota_stand_in(tx: Transaction, key: Key, cause: str) -> FederatedResourceQuota:
    columns = (quotas.c.revision, quotas.c.generation, quotas.c.mirrored)
    query = select(*columns, documents.raw(quotas.c.document).label("document"))
    row = tx.execute(query.where(tx.among_keys(quotas, [key]))).one()
    labels = tx.execute(select(quota_labels).where(tx.among_keys(quota_labels, [key]))).all()
    caps = tx.execute(
        select(quota_caps).where(tx.among_keys(quota_caps, [key])).order_by(*quota_caps.primary_key)
    ).all()

    hard: dict[str, dict[str, str]] = defaultdict(dict)
    for cap in caps:
        hard[cap.cluster][cap.resource] = quantity(cap.resource, cap.hard)
    overall = hard.pop(OVERALL, {})
    assignments = [{"clusterName": name, "hard": figures} for name, figures in hard.items()]
    condition = unreadable.report(tx, kinds.FEDERATED_QUOTA.name, key, row.revision, cause)
    stand_in = FederatedResourceQuota.model_validate(
        {
            "apiVersion": kinds.FEDERATED_QUOTA.api_version,
            "kind": kinds.FEDERATED_QUOTA.name,
            "metadata": rebuilt_metadata(NamespacedMeta, key, row, {label.key: label.value for label in labels}),
            "spec": valid_part(FederatedQuotaSpec, {"overall": overall, "staticAssignments": assignments}) or {},
            "status": {"conditions": [condition], "extensions": {"mirrored": row.mirrored or None}},
        }
    )
    return stand_in.showing({Scope(cap.cluster, cap.resource): cap.used for cap in caps})
