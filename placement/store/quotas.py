"""Federated quotas: the document, and a row for each cap with what is held under it.

Whatever changes a binding's holding calls `recount` in the same transaction, so the rows are always exact.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from sqlalchemy import ColumnElement, Table, case, func, literal, select, true

from placement.model import kinds
from placement.model.federated_quota import Cap, FederatedResourceQuota, Scope
from placement.model.meta import Key
from placement.model.objects import require_readable
from placement.model.quantity import MAX_AMOUNT
from placement.model.quota_accounts import Account, Holding
from placement.store import documents, log
from placement.store.db.dialects import Row
from placement.store.db.transaction import Transaction
from placement.store.stand_ins.quotas import quota_stand_in
from placement.store.tables import bindings, quota_caps, quota_labels, quotas, targets

_SHARE = func.coalesce(targets.c.desired, targets.c.replicas)
_IS_HELD = (targets.c.state == "Active") & bindings.c.request.is_not(None)


def by_key(tx: Transaction, keys: Iterable[Key]) -> dict[Key, FederatedResourceQuota]:
    return {quota.key: quota for quota in _load(tx, tx.among_keys(quotas, keys))}


def mirrored(tx: Transaction) -> list[FederatedResourceQuota]:
    return _load(tx, quotas.c.mirrored)


def put(tx: Transaction, old: FederatedResourceQuota | None, new: FederatedResourceQuota) -> FederatedResourceQuota:
    """Store it under the next revision, with a status that shows what is held now. `old` must be what is stored."""
    require_readable(new)
    used = _counted(tx, new.key.namespace, new.caps)
    stored = _put_document(tx, old, new.showing(used))
    labels = [{"key": key, "value": value} for key, value in new.metadata.labels.items()]
    _replace_rows(tx, quota_labels, new.key, labels)
    _replace_rows(tx, quota_caps, new.key, [_cap_row(cap, used[cap.scope]) for cap in new.caps])
    return stored


def delete(tx: Transaction, gone: Sequence[FederatedResourceQuota]) -> None:
    tx.delete_many(quotas, [quota.key for quota in gone])
    log.add_deletions(tx, gone)


def accounts(tx: Transaction, namespaces: Collection[str] | None = None) -> dict[str, Account]:
    """As last counted, for those of the namespaces that have a cap. None stands for all."""
    query = select(quota_caps).where(true() if namespaces is None else tx.among(quota_caps.c.namespace, namespaces))
    caps: dict[str, list[Cap]] = defaultdict(list)
    used: dict[str, dict[Scope, int]] = defaultdict(dict)
    for row in tx.execute(query).all():
        scope = Scope(row.cluster, row.resource)
        caps[row.namespace].append(Cap(row.name, scope, row.hard))
        used[row.namespace][scope] = row.used
    return {namespace: Account(caps[namespace], used[namespace]) for namespace in caps}


def capped(tx: Transaction, namespaces: Collection[str]) -> set[str]:
    """Those of the namespaces that have a quota."""
    return set(tx.execute(select(quotas.c.namespace).where(tx.among(quotas.c.namespace, namespaces))).scalars())


def holdings(
    tx: Transaction, *, namespaces: Collection[str] | None = None, keys: Collection[Key] | None = None
) -> dict[Key, Holding]:
    """As `Holding.as_claimed`, for the bindings that claim anything. No document is decoded."""
    held = case((targets.c.state == "Active", _SHARE), else_=0)
    awaited = case((targets.c.desired.is_(None), targets.c.nominated), else_=0)
    request = documents.raw(bindings.c.request)
    query = select(*bindings.c["namespace", "name"], request, targets.c.cluster, held + awaited)
    query = query.join_from(bindings, targets).where(_IS_HELD | (bindings.c.request.is_not(None) & (awaited > 0)))
    if namespaces is not None:
        query = query.where(tx.among(bindings.c.namespace, namespaces))
    if keys is not None:
        query = query.where(tx.among_keys(bindings, keys))
    requests, replicas = {}, defaultdict[Key, dict[str, int]](dict)
    for namespace, name, its_request, cluster, share in tx.execute(query).all():
        requests[Key(namespace, name)] = documents.amounts_in(its_request) or {}
        replicas[Key(namespace, name)][cluster] = share
    return {key: Holding(amounts, replicas[key]) for key, amounts in requests.items()}


def recount(tx: Transaction, namespaces: Collection[str]) -> None:
    """Bring the use of these namespaces' quotas up to date. A quota whose status changes takes a revision."""
    for quota in _load(tx, tx.among(quotas.c.namespace, namespaces)) if namespaces else ():
        used = _counted(tx, quota.key.namespace, quota.caps)
        shown = quota.showing(used)
        if shown is quota:
            continue
        _replace_rows(tx, quota_caps, quota.key, [_cap_row(cap, used[cap.scope]) for cap in quota.caps])
        if not quota.unreadable:
            _put_document(tx, quota, shown)


def _counted(tx: Transaction, namespace: str, caps: Sequence[Cap]) -> dict[Scope, int]:
    """The database adds up the replicas of each size. Clusters that no cap names are added up together."""
    account = Account(caps)
    named = {cap.scope.cluster for cap in caps}
    place = case((tx.among(targets.c.cluster, named), targets.c.cluster), else_=literal("(others)"))
    rows = select(documents.raw(bindings.c.request).label("request"), place.label("place"), _SHARE.label("share"))
    held = rows.join_from(bindings, targets).where(bindings.c.namespace == namespace, _IS_HELD).subquery()
    query = select(held.c.request, held.c.place, func.sum(held.c.share)).group_by(held.c.request, held.c.place)
    for request, cluster, replicas in tx.execute(query).all():
        account.add(Holding(documents.amounts_in(request) or {}, {cluster: int(replicas)}))
    return {cap.scope: min(account.used[cap.scope], MAX_AMOUNT) for cap in caps}


def _load(tx: Transaction, test: ColumnElement[bool]) -> list[FederatedResourceQuota]:
    query = select(quotas.c.namespace, quotas.c.name, documents.raw(quotas.c.document)).where(test)
    rows = tx.execute(query.order_by(quotas.c.namespace, quotas.c.name)).all()
    return [_decoded(tx, Key(namespace, name), document) for namespace, name, document in rows]


def _decoded(tx: Transaction, key: Key, document: documents.Stored) -> FederatedResourceQuota:
    try:
        quota = documents.decode(kinds.FEDERATED_QUOTA, key, document)
    except documents.UndecodableError as error:
        return quota_stand_in(tx, key, str(error))
    assert isinstance(quota, FederatedResourceQuota)
    return quota


def _put_document(
    tx: Transaction, old: FederatedResourceQuota | None, new: FederatedResourceQuota
) -> FederatedResourceQuota:
    new = log.with_next_revision(tx, new)
    document = new.encode().decode()
    row = {
        **new.key._asdict(),
        "revision": tx.revision,
        "generation": new.metadata.generation,
        "mirrored": new.mirrored,
        "document": document,
        "checksum": documents.checksum(document),
    }
    tx.upsert_many(quotas, [row])
    log.add(tx, [log.entry(tx, old, new, document)])
    return new


def _cap_row(cap: Cap, used: int) -> Row:
    return {**cap.scope._asdict(), "hard": cap.hard, "used": used}


def _replace_rows(tx: Transaction, table: Table, key: Key, rows: Sequence[Row]) -> None:
    tx.execute(table.delete().where(tx.among_keys(table, [key])))
    tx.insert_many(table, [{**key._asdict(), **row} for row in rows])
