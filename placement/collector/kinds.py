"""Every kind that is read of a member, grouped by what its absence means."""

from http import HTTPStatus
from typing import Any

from placement.collector.admission import read_limit_range, read_runtime_class
from placement.collector.nodes import NODE_KIND
from placement.collector.owners import OWNER_KINDS
from placement.collector.pods import POD_KIND
from placement.collector.quotas import read_quota
from placement.collector.storage import CAPACITY_KIND, CLAIM_KIND, CLASS_KIND, DRIVER_KIND, VOLUME_KIND
from placement.kube.faults import ReadError
from placement.kube.lists import Kind
from placement.model.base import Document
from placement.model.inventory import Quota

AnyKind = Kind[Any]


def _read_limiting_quota(document: Document) -> Quota | None:
    """One that limits only other things, such as Services, is left out."""
    quota = read_quota(document)
    return quota if quota.hard else None


QUOTA_KIND = Kind("/api/v1/resourcequotas", _read_limiting_quota)
LIMIT_RANGE_KIND = Kind("/api/v1/limitranges", read_limit_range)
RUNTIME_CLASS_KIND = Kind("/apis/node.k8s.io/v1/runtimeclasses", read_runtime_class)

RULE_KINDS: tuple[AnyKind, ...] = (QUOTA_KIND, LIMIT_RANGE_KIND, RUNTIME_CLASS_KIND)
"""What a member admits."""

STORAGE_KINDS: tuple[AnyKind, ...] = (CLAIM_KIND, VOLUME_KIND, CLASS_KIND, CAPACITY_KIND, DRIVER_KIND)
"""Claims come first, so that the volume of each one that is bound is in the list that follows."""

ALL_KINDS: tuple[AnyKind, ...] = (NODE_KIND, POD_KIND, *OWNER_KINDS.values(), *RULE_KINDS, *STORAGE_KINDS)


def spoils_figures(kind: AnyKind, error: ReadError) -> bool:
    """Whether the figures are worthless when this kind cannot be read.

    A kind of owner that we may not read only ends the chains there. After a passing fault, though, the last good
    figures are better than some in which workloads seem gone.
    """
    if kind in OWNER_KINDS.values():
        return not error.is_lasting
    return kind in (NODE_KIND, POD_KIND)


def spoils_storage(kind: AnyKind, error: ReadError) -> bool:
    if kind is DRIVER_KIND:
        return not error.is_lasting  # Without the drivers, what is published still counts.
    return kind in STORAGE_KINDS and not is_not_served(kind, error)


def leaves_a_gap(kind: AnyKind, error: ReadError) -> bool:
    """Whether figures that lack this kind are only partial."""
    is_expected = is_not_served(kind, error) or is_an_optional_right(kind, error)
    return kind in (*OWNER_KINDS.values(), *RULE_KINDS) and not is_expected


def is_not_served(kind: AnyKind, error: ReadError) -> bool:
    """Older servers lack these kinds, and so have none of them."""
    return kind in (CAPACITY_KIND, RUNTIME_CLASS_KIND) and error.status == HTTPStatus.NOT_FOUND


def is_an_optional_right(kind: AnyKind, error: ReadError) -> bool:
    return kind in (LIMIT_RANGE_KIND, RUNTIME_CLASS_KIND) and error.status == HTTPStatus.FORBIDDEN
