"""The registry of stored kinds: what each is called, whether it has a namespace, and which model reads it.

What the store and the service do with each kind is in `store/kinds.py` and `service/kinds.py`. The command line reads
this module before it knows what it will run, so no model is imported until it is needed.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

import orjson

from placement.caching import cached_property

if TYPE_CHECKING:
    from placement.model.meta import Key
    from placement.model.objects import Object


class UnregisteredKindError(LookupError):
    """Code asked for a kind that one of the tables of kinds lacks. That is a bug, and never a user's mistake."""

    def __init__(self, kind: str, table: str) -> None:
        super().__init__(f"the kind {kind!r} is not registered in {table}")


@dataclass(frozen=True)
class StoredKind:
    """One kind of object that users write and the store keeps."""

    name: str
    """As a document's `kind` spells it."""
    api_version: str
    plural: str
    short_names: tuple[str, ...]
    namespaced: bool
    noun: str
    """What commands and messages call it. Kinds that differ only in scope share one."""
    model_path: str
    """Where its model is, as `module:Class`."""

    @property
    def singular(self) -> str:
        return self.name.lower()

    @property
    def group(self) -> str:
        return self.api_version.partition("/")[0]

    @property
    def version(self) -> str:
        return self.api_version.partition("/")[2]

    @cached_property
    def model(self) -> "type[Object]":
        model: type[Object] = resolve_name(self.model_path)
        return model

    def decode(self, stored: str | bytes) -> "Object":
        """The object that a stored document holds. Raises ValueError if it holds none of this kind."""
        return self.model.model_validate(orjson.loads(stored))


CLUSTER = StoredKind(
    name="Cluster",
    api_version="cluster.karmada.io/v1alpha1",
    plural="clusters",
    short_names=(),
    namespaced=False,
    noun="cluster",
    model_path="placement.model.cluster:Cluster",
)
RESOURCE_BINDING = StoredKind(
    name="ResourceBinding",
    api_version="work.karmada.io/v1alpha2",
    plural="resourcebindings",
    short_names=("rb",),
    namespaced=True,
    noun="binding",
    model_path="placement.model.binding:ResourceBinding",
)
CLUSTER_RESOURCE_BINDING = StoredKind(
    name="ClusterResourceBinding",
    api_version="work.karmada.io/v1alpha2",
    plural="clusterresourcebindings",
    short_names=("crb",),
    namespaced=False,
    noun="binding",
    model_path="placement.model.binding:ClusterResourceBinding",
)

FEDERATED_QUOTA = StoredKind(
    name="FederatedResourceQuota",
    api_version="policy.karmada.io/v1alpha1",
    plural="federatedresourcequotas",
    short_names=("frq",),
    namespaced=True,
    noun="quota",
    model_path="placement.model.federated_quota:FederatedResourceQuota",
)

KINDS = {kind.name: kind for kind in (CLUSTER, RESOURCE_BINDING, CLUSTER_RESOURCE_BINDING, FEDERATED_QUOTA)}
"""Every stored kind, by name."""
BINDING_KINDS = (RESOURCE_BINDING, CLUSTER_RESOURCE_BINDING)
"""Those that are placed. Only they can be explained, and written by a token of role writer."""


def named(name: str) -> StoredKind:
    """For a name that code supplies. To test one that a user typed, look in `KINDS`."""
    if name not in KINDS:
        raise UnregisteredKindError(name, __name__)
    return KINDS[name]


def of_binding(key: "Key") -> StoredKind:
    """Which of the two kinds of binding has this key."""
    return RESOURCE_BINDING if key.namespace else CLUSTER_RESOURCE_BINDING


def label(stored: "Object") -> str:
    """How messages name an object, as in `resourcebinding shop/web-deployment`."""
    return f"{KINDS[stored.kind].singular} {stored.key}"
