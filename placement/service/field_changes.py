"""Says field by field how an object would change, for a dry run."""

import json
from collections.abc import Iterator
from typing import Any

from placement.model.objects import Object
from placement.propagation.kinds import group_kind

_SET_BY_EVERY_WRITE = ("generation", "resourceVersion")
_FIELDS_OF_A_REFERENCE = {"apiVersion", "kind", "name"}
_LONGEST_VALUE = 200
_SHOWN_BEFORE_A_DIFFERENCE = 40
_ABSENT: Any = object()


def field_changes(old: Object, new: Object) -> list[str]:
    """Lines such as `spec.replicas: 2 -> 3`, in the order of the document."""
    return list(_changes("", _comparable(old), _comparable(new)))


def _comparable(stored: Object) -> dict[str, Any]:
    document = stored.document()
    metadata = {name: value for name, value in document["metadata"].items() if name not in _SET_BY_EVERY_WRITE}
    return document | {"metadata": metadata, "spec": document.get("spec", {}), "status": document.get("status", {})}


def _changes(path: str, old: Any, new: Any) -> Iterator[str]:
    if old == new:
        return
    if old is _ABSENT and _is_reference(new):
        yield f"{path.removeprefix('.')}: added"
        return
    if new is _ABSENT and _is_reference(old):
        yield f"{path.removeprefix('.')}: removed"
        return
    old_parts, new_parts = _parts(old), _parts(new)
    has_parts = old_parts is not None and new_parts is not None and (old_parts or new_parts)
    if has_parts and old_parts != new_parts:
        assert old_parts is not None and new_parts is not None
        for step in old_parts | new_parts:
            yield from _changes(path + step, old_parts.get(step, _ABSENT), new_parts.get(step, _ABSENT))
    elif has_parts:
        yield f"{path.removeprefix('.')}: the same entries in another order"
    else:
        yield f"{path.removeprefix('.')}: {_before_and_after(old, new)}"


def _parts(value: Any) -> dict[str, Any] | None:
    """What a value holds, by the step of the path that leads there. None for a value that is shown whole."""
    if value is _ABSENT:
        return {}
    if isinstance(value, dict):
        return {f".{name}" if name.isidentifier() else f"[{json.dumps(name)}]": part for name, part in value.items()}
    if not (isinstance(value, list) and all(isinstance(item, dict) for item in value)):
        return None
    # By name where there is one, so that a new entry does not show as a change to all that follow it.
    by_name = {f"[{_name_of(item)}]": item for item in value if "name" in item}
    return by_name if len(by_name) == len(value) else {f"[{index}]": item for index, item in enumerate(value)}


def _is_reference(value: Any) -> bool:
    """Whether it only names a resource, as a dependency does. Its step in a path then says all there is to it."""
    return isinstance(value, dict) and value.keys() == _FIELDS_OF_A_REFERENCE


def _name_of(entry: dict[str, Any]) -> str:
    """Resources of several kinds often share a name."""
    if _is_reference(entry):
        return f"{group_kind(entry['apiVersion'], entry['kind'])}/{entry['name']}"
    return str(entry["name"])


def _before_and_after(old: Any, new: Any) -> str:
    """Long values are cut to the part where they begin to differ."""
    before, after = ("(none)" if value is _ABSENT else json.dumps(value, ensure_ascii=False) for value in (old, new))
    start = 0
    if max(len(before), len(after)) > _LONGEST_VALUE:
        differing = (index for index, (one, other) in enumerate(zip(before, after, strict=False)) if one != other)
        start = max(0, next(differing, 0) - _SHOWN_BEFORE_A_DIFFERENCE)
    return f"{_excerpt(before, start)} -> {_excerpt(after, start)}"


def _excerpt(text: str, start: int) -> str:
    end = start + _LONGEST_VALUE
    return ("..." if start else "") + text[start:end] + ("..." if end < len(text) else "")
