"""Which writer serves each registered kind."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from placement.model import kinds
from placement.model.objects import Object
from placement.service.binding_writer import BindingWriter
from placement.service.cluster_writer import ClusterWriter
from placement.service.quota_writer import QuotaWriter
from placement.service.writing import Writer

_BINDING_WRITER = BindingWriter()

# Kinds are applied in this order and deleted in the reverse. So bindings find the clusters that came with them, and a
# fleet can be deleted together with what runs on it.
_WRITERS: dict[str, Writer[Any]] = {
    kinds.CLUSTER.name: ClusterWriter(),
    kinds.FEDERATED_QUOTA.name: QuotaWriter(),
    kinds.RESOURCE_BINDING.name: _BINDING_WRITER,
    kinds.CLUSTER_RESOURCE_BINDING.name: _BINDING_WRITER,
}


def writer_of(kind: str) -> Writer[Any]:
    if kind not in _WRITERS:
        raise kinds.UnregisteredKindError(kind, __name__)
    return _WRITERS[kind]


def by_writer(objects: Iterable[Object]) -> list[tuple[Writer[Any], list[Object]]]:
    """The objects in groups, in the order in which to apply those. Each group keeps the order given."""
    groups = defaultdict(list)
    for each in objects:
        groups[writer_of(each.kind)].append(each)
    return [(writer, groups[writer]) for writer in dict.fromkeys(_WRITERS.values()) if writer in groups]
