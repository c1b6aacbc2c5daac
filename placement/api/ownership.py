"""Server-side apply: which manager owns which field, as `metadata.managedFields` records it.

Mappings are owned key by key, and a list is one value. Only managers that apply are recorded by name. Whatever was
written some other way belongs to the manager `other-writers`.
"""

import copy
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from typing import Any

import orjson

from placement.api.status import ApiError
from placement.model.base import Document

APPLY_PATCH = "application/apply-patch+yaml"

Path = tuple[str, ...]

_LAST_APPLIED: Path = ("metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration")
OWNABLE_METADATA = ("labels", "annotations", "finalizers", "ownerReferences")
_WRITTEN_BY_THE_SCHEDULER = ("clusters", "gracefulEvictionTasks")
_OTHER_WRITERS = "other-writers"
_MOST_CONFLICTS_NAMED = 20
_ABSENT = object()


def owned_fields(document: Document) -> dict[Path, Any]:
    """The values that applying this document lays claim to. An empty mapping is a value too."""
    metadata, spec = document.get("metadata", {}), document.get("spec", {})
    ownable = {
        "metadata": {name: metadata[name] for name in OWNABLE_METADATA if metadata.get(name)},
        "spec": {name: value for name, value in spec.items() if name not in _WRITTEN_BY_THE_SCHEDULER},
    }
    return {path: value for path, value in _leaves(ownable) if len(path) > 1}


def merged(live: Document, applied: Document, manager: str) -> Document:
    """The live document with the applied fields set, and without those that the manager alone has given up."""
    owners, given = _owners(live, manager), owned_fields(applied)
    still_owned = set(given).union(*(paths for name, paths in owners.items() if name != manager))
    result = copy.deepcopy(live)
    for path in sorted(owners.get(manager, set()) - still_owned):
        _remove(result, path, still_owned)
    for path, value in given.items():
        _set(result, path, value)
    return result


def with_owner(live: Document, result: Document, paths: Set[Path], manager: str, *, force: bool) -> list[Document]:
    """The `managedFields` once the manager has applied these paths. Changing another's field needs `force`."""
    owners = _owners(live, manager)
    owners.pop(manager, None)
    taken = sorted(path for path in paths if _was_replaced(_at(live, path), _at(result, path)))
    rivals = {path: [name for name in owners if path in owners[name]] for path in taken}
    conflicts = {path: names for path, names in rivals.items() if names}
    if conflicts and not force:
        raise _conflict(conflicts)
    return _entries(live, {name: theirs.difference(taken) for name, theirs in owners.items()} | {manager: set(paths)})


def after_update(old: Document, new: Document) -> list[Document]:
    """The `managedFields` after a write that is no apply, which takes the fields that it changes from their owners."""
    owners = _recorded_owners(old)
    kept = {
        name: {path for path in paths if not _was_replaced(_at(old, path), _at(new, path))}
        for name, paths in owners.items()
    }
    return _entries(old, kept)


def _was_replaced(old: Any, new: Any) -> bool:
    """A mapping that gains or loses keys is still that mapping."""
    return old is not _ABSENT and old != new and not (isinstance(old, dict) and isinstance(new, dict))


def _owners(live: Document, manager: str) -> dict[str, set[Path]]:
    """As in Kubernetes, kubectl takes over what its client-side apply wrote, and nobody has changed since."""
    owners = _recorded_owners(live)
    last_applied = _at(live, _LAST_APPLIED)
    if manager == "kubectl" and isinstance(last_applied, str):
        with suppress(orjson.JSONDecodeError, AttributeError):  # Anybody may have written the annotation.
            fields = owned_fields(orjson.loads(last_applied))
            unchanged = {path for path, value in fields.items() if _reads_the_same(_at(live, path), value)}
            owners[manager] = {*owners.get(manager, ()), *unchanged, _LAST_APPLIED}
    unowned = set(owned_fields(live)).difference(*owners.values())
    return owners | {_OTHER_WRITERS: owners.get(_OTHER_WRITERS, set()) | unowned}


def _reads_the_same(stored: Any, given: Any) -> bool:
    """A quantity that was given as a number is stored as text."""
    return bool(stored == given or stored == str(given))


def _recorded_owners(live: Document) -> dict[str, set[Path]]:
    """An imported object may have any entries. Those of its plain writers come under `other-writers` anyway."""
    owners = {}
    for entry in live["metadata"].get("managedFields", ()):
        manager, fields = entry.get("manager"), entry.get("fieldsV1")
        is_ours = entry.get("operation") == "Apply" or manager == _OTHER_WRITERS
        if is_ours and isinstance(manager, str) and isinstance(fields, dict):
            owners[manager] = {path for path in _paths_in(fields) if len(path) > 1}
    return owners


def _paths_in(fields: Document, above: Path = ()) -> Iterator[Path]:
    inner = {name[2:]: each for name, each in fields.items() if name.startswith("f:") and isinstance(each, dict)}
    if not inner or "." in fields:
        yield above
    for name, each in inner.items():
        yield from _paths_in(each, (*above, name))


def _entries(live: Document, owners: Mapping[str, Set[Path]]) -> list[Document]:
    """They have no time, so that applying the same again changes nothing."""
    entries = []
    for manager, paths in sorted(owners.items()):
        fields: Document = {}
        for path in sorted(paths, reverse=True):
            node = fields
            for name in path:
                node = node.setdefault(f"f:{name}", {})
            if node:  # It owns the mapping itself, beside some of its keys.
                node["."] = {}
        if fields:
            operation = "Update" if manager == _OTHER_WRITERS else "Apply"
            entry = {"manager": manager, "operation": operation, "apiVersion": live["apiVersion"]}
            entries.append(entry | {"fieldsType": "FieldsV1", "fieldsV1": fields})
    return entries


def _conflict(conflicts: Mapping[Path, list[str]]) -> ApiError:
    causes = [
        {
            "reason": "FieldManagerConflict",
            "message": "conflict with " + ", ".join(f'"{name}"' for name in names),
            "field": "." + ".".join(path),
        }
        for path, names in list(conflicts.items())[:_MOST_CONFLICTS_NAMED]
    ]
    named = "; ".join(f"{cause['message']}: {cause['field']}" for cause in causes)
    count = f"{len(conflicts)} conflict{'s' if len(conflicts) > 1 else ''}"
    return ApiError(409, f"Apply failed with {count}: {named}", details={"causes": causes})


def _leaves(value: Any, above: Path = ()) -> Iterator[tuple[Path, Any]]:
    """A null is a field that was not given."""
    inner = {name: each for name, each in value.items() if each is not None} if isinstance(value, dict) else None
    if not inner:
        yield above, value if inner is None else {}
    for name, each in (inner or {}).items():
        yield from _leaves(each, (*above, name))


def _at(document: Any, path: Path) -> Any:
    for name in path:
        document = document.get(name, _ABSENT) if isinstance(document, dict) else _ABSENT
    return document


def _set(document: Document, path: Path, value: Any) -> None:
    for name in path[:-1]:
        if not isinstance(document.get(name), dict):
            document[name] = {}
        document = document[name]
    keeps_the_keys_of_others = value == {} and isinstance(document.get(path[-1]), dict)
    if not keeps_the_keys_of_others:
        document[path[-1]] = value


def _remove(document: Document, path: Path, still_owned: Set[Path]) -> None:
    """With the mappings that this leaves empty, since one such as `failover: {cluster: {}}` has a meaning."""
    while len(path) > 1 and path not in still_owned:
        value = _at(document, path)
        if value is _ABSENT or (isinstance(value, dict) and value):
            return
        del _at(document, path[:-1])[path[-1]]
        path = path[:-1]
