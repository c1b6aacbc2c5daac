"""Sends one result to Karmada: the object first, then its status.

Each patch names the version that it builds on. So a second try can never write twice, or over someone else's change.
"""

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Literal, NamedTuple

import orjson

from placement.karmada.control_plane import OBJECT, Copy, binding_path
from placement.karmada.patches import Change
from placement.karmada.remote import RemoteBinding
from placement.karmada.statuses import Verdict, says_the_same, status_patch
from placement.kube.faults import ReadError, expecting, status_fault
from placement.kube.transport import Reply
from placement.model.base import MAX_TEXT, Document
from placement.model.meta import Key
from placement.model.quota_accounts import QUOTA_EXCEEDED
from placement.store.karmada import Mirror

Send = Callable[[Literal["GET", "PATCH"], str, Document | None], Reply]

_AS_US = "?fieldManager=placement"
_PASSING = (HTTPStatus.UNAUTHORIZED, HTTPStatus.NOT_FOUND, HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS)
"""The answers from 400 to 499 that say nothing about the result itself."""


class Delivery(NamedTuple):
    """`changes` are alternatives, of which the first is the whole result."""

    key: Key
    copy: Copy
    changes: tuple[Change, ...]
    verdict: Verdict | None
    priority: int = 0
    is_trial: bool = False
    """Karmada is only asked whether it would take the change."""
    rests_on: Mapping[str, int] = {}
    """By cluster, how many replicas served when it was decided."""
    row_once_written: Mirror | None = None
    """For a first placement, where nothing but this row follows from the write. That saves a third of the work."""


class Refusal(NamedTuple):
    """Why Karmada will not take a result."""

    reason: str
    message: str


class Receipt(NamedTuple):
    """What came of a delivery. `copy` is the latest state of the binding that a reply showed."""

    delivery: Delivery
    copy: Copy
    outcome: Literal["written", "admitted", "conflict", "refused", "failed"]
    refusal: Refusal | None = None
    fault: str = ""
    announced: Verdict | None = None
    """What has become true in Karmada and is worth an event."""


def deliver(delivery: Delivery, send: Send) -> Receipt:
    receipt = Receipt(delivery, delivery.copy, "written")
    try:
        receipt, is_whole = _write_object(receipt, send)
        verdict = delivery.verdict if is_whole else None
        if receipt.refusal and receipt.refusal.reason == QUOTA_EXCEEDED and delivery.verdict:
            verdict = Verdict(*receipt.refusal)
        return _write_status(receipt, verdict, send) if verdict else receipt
    except ReadError as error:
        return receipt._replace(outcome="failed", fault=str(error))


def _write_object(receipt: Receipt, send: Send) -> tuple[Receipt, bool]:
    """Also says whether Karmada has the whole result now."""
    delivery = receipt.delivery
    route = f"{_AS_US}&dryRun=All" if delivery.is_trial else _AS_US
    for change in delivery.changes:
        receipt = _patch(Receipt(delivery, delivery.copy, "written"), route, change.patch(delivery.copy.version), send)
        if delivery.is_trial and receipt.outcome == "written":
            return Receipt(delivery, delivery.copy, "admitted"), False
        is_over_quota = receipt.refusal is not None and receipt.refusal.reason == QUOTA_EXCEEDED
        if not is_over_quota:
            return receipt, receipt.outcome == "written" and change is delivery.changes[0]
    return receipt, not delivery.changes


def _write_status(receipt: Receipt, verdict: Verdict, send: Send) -> Receipt:
    delivery = receipt.delivery
    remote = RemoteBinding(delivery.key, receipt.copy)
    has_moved = receipt.outcome == "written" and any(change.clusters is not None for change in delivery.changes)
    if has_moved:
        receipt = receipt._replace(announced=verdict)
    patch = status_patch(remote, verdict, datetime.now(UTC))
    if patch is None:
        return receipt
    after = _patch(receipt, f"/status{_AS_US}", patch, send)
    is_written = after.outcome == receipt.outcome and after.copy != receipt.copy
    is_another_failure = not verdict.is_success and not says_the_same(remote, verdict)
    return after._replace(announced=verdict) if is_written and is_another_failure else after


def _patch(receipt: Receipt, route: str, patch: Document, send: Send) -> Receipt:
    path = binding_path(receipt.delivery.key)
    reply = send("PATCH", path + route, patch)
    if reply.status == HTTPStatus.OK:
        return receipt._replace(copy=_copy_in(reply))
    if reply.status == HTTPStatus.CONFLICT:
        return receipt._replace(copy=_copy_in(send("GET", path, None)), outcome="conflict")
    if HTTPStatus.BAD_REQUEST <= reply.status < HTTPStatus.INTERNAL_SERVER_ERROR and reply.status not in _PASSING:
        return receipt._replace(outcome="refused", refusal=_refusal(reply))
    raise status_fault(reply.status)


def _copy_in(reply: Reply) -> Copy:
    with expecting("a binding"):
        return Copy.of(OBJECT.decode(reply.body))


def _refusal(reply: Reply) -> Refusal:
    """Only the words of the quota check are copied. What else answers, such as a proxy, may quote a credential."""
    with expecting(f"a refusal ({reply.status})"):
        status = orjson.loads(reply.body)
        if status.get("reason") == QUOTA_EXCEEDED:
            return Refusal(QUOTA_EXCEEDED, str(status.get("message", ""))[:MAX_TEXT])
    if reply.status == HTTPStatus.FORBIDDEN:
        cause = "we lack the right to patch it, which scheduler-rbac.yaml grants, or a webhook denies that"
        return Refusal("Forbidden", f"Karmada answered 403: {cause}.")
    return Refusal("Invalid", f"Karmada answered {reply.status}. Its API server's audit log has the cause.")
