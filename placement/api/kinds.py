"""What the API derives from the registry of stored kinds: their paths, and how Kubernetes clients refer to them.

Every kind in `model/kinds.py` is served, so a new one needs nothing here.
"""

from placement.model.kinds import KINDS, StoredKind

API_VERSIONS = tuple(dict.fromkeys(kind.api_version for kind in KINDS.values()))
"""Each `group/version` that has a kind, once."""


def kinds_in(api_version: str) -> list[StoredKind]:
    return [kind for kind in KINDS.values() if kind.api_version == api_version]


def group_version_kind(kind: StoredKind) -> dict[str, str]:
    """The mark by which kubectl finds a kind's schema and routes in an OpenAPI document."""
    return {"group": kind.group, "version": kind.version, "kind": kind.name}


def all_namespaces_path(kind: StoredKind) -> str:
    """Where all objects of the kind are listed, whatever their namespace."""
    return f"/apis/{kind.api_version}/{kind.plural}"


def collection_path(kind: StoredKind) -> str:
    """Where objects of the kind are created and listed. It has a `{namespace}` parameter if the kind does."""
    if kind.namespaced:
        return f"/apis/{kind.api_version}/namespaces/{{namespace}}/{kind.plural}"
    return all_namespaces_path(kind)


def object_path(kind: StoredKind) -> str:
    return f"{collection_path(kind)}/{{name}}"
