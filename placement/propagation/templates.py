"""Searches a manifest of any kind, above all for its pod templates, and gives them as they were written."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from placement.model.objects import Path


@dataclass(frozen=True, slots=True)
class RawTemplate:
    """A pod template that has not been validated: any field of `spec` may hold anything."""

    path: Path
    """Where it is in its manifest."""
    labels: Mapping[str, str]
    spec: Mapping[str, Any]


def raw_template(path: Path, template: Mapping[str, Any]) -> RawTemplate:
    """`template` is a mapping with `metadata` and `spec`, as a Pod is."""
    labels = _mapping(_mapping(template.get("metadata")).get("labels"))
    return RawTemplate(path, {key: as_typed(value) for key, value in labels.items()}, _mapping(template.get("spec")))


def find_templates(manifest: Mapping[str, Any]) -> tuple[RawTemplate, ...]:
    """Whatever has the shape of a pod, in the order of the manifest. Its status is not searched."""
    wanted = {field: value for field, value in manifest.items() if field != "status"}
    return tuple(_templates_in(wanted, ()))


def fields_in(manifest: Mapping[str, Any]) -> Iterator[tuple[Path, Any]]:
    """Every field at any depth, outside its metadata and status."""
    for field, value in manifest.items():
        if field not in ("metadata", "status"):
            yield from _fields_from(value, (field,))


def as_typed(scalar: Any) -> str:
    """The text of a scalar that was read as a number or a flag."""
    return str(scalar).lower() if isinstance(scalar, bool) else str(scalar)


def _fields_from(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    yield path, value
    if isinstance(value, list | dict):
        for step, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _fields_from(item, (*path, step))


def _templates_in(value: Any, path: Path) -> Iterator[RawTemplate]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from _templates_in(item, (*path, index))
    elif isinstance(value, dict):
        if _is_pod_spec(value.get("spec")):
            yield raw_template(path, value)
        elif _is_pod_spec(value):
            yield RawTemplate(path, {}, value)
        else:
            for field, item in value.items():
                yield from _templates_in(item, (*path, field))


def _is_pod_spec(value: Any) -> bool:
    containers = _mapping(value).get("containers")
    return isinstance(containers, list) and any(isinstance(each, dict) for each in containers)


def _mapping(value: Any) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}
