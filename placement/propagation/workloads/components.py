"""Reads a kind that is made of components, putting each one's pod together as its operator would."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from placement.model.base import MAX_INT32
from placement.model.binding import MAX_COMPONENTS
from placement.model.objects import InvalidObjectError, Path
from placement.propagation import kubernetes as k8s
from placement.propagation.templates import raw_template
from placement.propagation.workloads import formulas
from placement.propagation.workloads.description import ClaimRule, ComponentRule, ContainerRule, WorkloadKind
from placement.propagation.workloads.paths import KEY, Found, Scope
from placement.propagation.workloads.pods import Component, ComponentSet, NamedClaim
from placement.propagation.workloads.reader import Reader

_EMPTY_TEMPLATE: dict[str, Any] = {"spec": {"containers": []}}


def read_components(description: WorkloadKind, scope: Scope, reader: Reader) -> ComponentSet | None:
    """None if the manifest has none of them. What it gives is of no use if the reader then has faults."""
    components: list[Component | None] = []
    shared_claims: list[NamedClaim] = []
    with reader.keeping_faults():
        wanted = [(rule, inner) for rule in description.components or () for inner in rule.scopes(scope)]
        if len(wanted) > MAX_COMPONENTS:
            raise InvalidObjectError([((), f"has {len(wanted)} components, and at most {MAX_COMPONENTS} are counted")])
        for rule, inner in wanted:
            with reader.keeping_faults():
                components.append(_component(rule, inner, reader))
        shared_claims += _claims(description.volume_claims, scope, reader)
    present = tuple(_named_apart(component for component in components if component is not None))
    return ComponentSet(present, tuple(shared_claims)) if present else None


def _named_apart(components: Iterable[Component]) -> Iterator[Component]:
    """A user's name for a group may be one that the description gives another, such as `ray-head`."""
    taken: set[str] = set()
    for component in components:
        name, number = component.name, 1
        while name in taken:
            number += 1
            name = f"{component.name}-{number}"
        taken.add(name)
        yield replace(component, name=name)


def _component(rule: ComponentRule, scope: Scope, reader: Reader) -> Component | None:
    """None if it is not valid, or if it has neither pods nor a template. Raises InvalidObjectError."""
    name = _name(rule, scope)
    replicas = _replicas(rule, name, scope)
    own_template = scope.first(rule.pod_template_path) if rule.pod_template_path else Found(_place(scope), None)
    containers = [each for each in rule.containers if each.applies(scope)]
    if own_template.value is None and not containers:
        if replicas == 0:
            return None
        raise own_template.fault(f"is missing, and workload_kinds says that the pod of {name} is here")

    faults_before = len(reader.faults)
    layers = [
        *_templates(rule, own_template, scope, reader, may_lack_containers=bool(containers)),
        *_pod_fields(rule, scope, reader),
        *(_container(each, scope, reader) for each in containers),
    ]
    if len(reader.faults) > faults_before:
        return None
    merged = _EMPTY_TEMPLATE
    for layer in layers:
        merged = _laid_over(merged, layer.value)
    template = reader.part(k8s.PodTemplate, merged, own_template.path)
    if template is None:
        return None
    read_from = tuple(layer.path for layer in layers if layer.path)
    claims = tuple(_claims(rule.volume_claims, scope, reader))
    return Component(name, replicas, template, raw_template(own_template.path, merged), read_from, claims)


def _place(scope: Scope) -> Path:
    return scope.item.path if scope.item else ()


def _name(rule: ComponentRule, scope: Scope) -> str:
    """An entry that has no name goes by its key in lower case, or by its index."""
    name = scope.text(rule.name) if rule.name else None
    return name or (scope.text(f"{{{KEY}}}") or "main").lower()


def _replicas(rule: ComponentRule, name: str, scope: Scope) -> int:
    replicas = formulas.count(rule.replicas, scope)
    first_field = next(formulas.fields_of(rule.replicas, scope), Found(_place(scope), None))
    if replicas is None:
        raise first_field.fault(f"is missing, and workload_kinds counts the pods of {name} by it, with no default")
    if replicas > MAX_INT32:
        raise first_field.fault(f"gives {name} more than {MAX_INT32} pods")
    return replicas


def _templates(
    rule: ComponentRule, own: Found, scope: Scope, reader: Reader, *, may_lack_containers: bool
) -> Iterator[Found]:
    """The base template and the component's own. Each is checked by itself, so that a fault has its right place."""
    templates = [scope.find(rule.base_template_path), own] if rule.base_template_path else [own]
    is_partial = may_lack_containers or len(templates) > 1
    for path, template in templates:
        if template is not None:
            reader.part(k8s.PodTemplate, _laid_over(_EMPTY_TEMPLATE, template) if is_partial else template, path)
            yield Found(path, template)


def _pod_fields(rule: ComponentRule, scope: Scope, reader: Reader) -> Iterator[Found]:
    """Each field of the pod that the manifest keeps elsewhere, as a template that holds only that."""
    for field, paths in rule.pod_fields.items():
        for found in map(scope.find, paths):
            if found.value is not None:
                reader.field(k8s.PodSpec, field, found, containers=[])
                yield Found(found.path, {"spec": {field: found.value}})


def _container(rule: ContainerRule, scope: Scope, reader: Reader) -> Found:
    """A template that holds only this container."""
    path, resources = scope.find(rule.resources_path) if rule.resources_path else Found((), None)
    if resources is None:
        resources = {"requests": _quantities(rule.requests, scope), "limits": _quantities(rule.limits, scope)}
    else:
        reader.part(k8s.Resources, resources, path)
    return Found(path, {"spec": {"containers": [{"name": rule.name, "resources": resources}]}})


def _quantities(by_resource: Mapping[str, Any], scope: Scope) -> dict[str, str]:
    """Those for which the manifest gives both a name and an amount."""
    found = {}
    for pattern, formula in by_resource.items():
        resource = scope.text(pattern)
        quantity = formulas.resource_quantity(resource, formula, scope) if resource else None
        if resource and quantity is not None:
            found[resource] = quantity
    return found


def _laid_over(base: Any, layer: Any) -> Any:
    """Mappings are merged by key, and lists by the `name` of their entries. Otherwise the layer wins."""
    if isinstance(base, dict) and isinstance(layer, dict):
        return base | {key: _laid_over(base.get(key), value) for key, value in layer.items()}
    if isinstance(base, list) and isinstance(layer, list):
        return _merged_by_name(base, layer)
    return base if layer is None else layer


def _merged_by_name(base: list[Any], layer: list[Any]) -> list[Any]:
    def name_of(entry: Any) -> str | None:
        return str(entry["name"]) if isinstance(entry, dict) and "name" in entry else None

    index_of = {name_of(entry): index for index, entry in enumerate(base) if name_of(entry) is not None}
    merged = list(base)
    for entry in layer:
        index = index_of.get(name_of(entry))
        if index is None:
            merged.append(entry)
        else:
            merged[index] = _laid_over(merged[index], entry)
    return merged


def _claims(rules: Iterable[ClaimRule], outer: Scope, reader: Reader) -> Iterator[NamedClaim]:
    """There is no claim where the manifest lacks a part of its name, or the size or spec that the rule looks for."""
    for rule in rules:
        only_mounts = rule.spec_path is None and rule.size is None
        for scope in rule.scopes(outer):
            name, spec = scope.text(rule.name), _claim_spec(rule, scope, reader)
            if name and (spec or only_mounts):
                yield NamedClaim(name, spec)


def _claim_spec(rule: ClaimRule, scope: Scope, reader: Reader) -> k8s.ClaimSpec | None:
    if rule.spec_path:
        path, spec = scope.find(rule.spec_path)
        return None if spec is None else reader.part(k8s.ClaimSpec, spec, path)
    size = None if rule.size is None else formulas.resource_quantity("storage", rule.size, scope)
    if size is None:
        return None
    storage_class = None if rule.storage_class is None else scope.text(rule.storage_class)
    spec = {"resources": {"requests": {"storage": size}}, "storageClassName": storage_class}
    return reader.part(k8s.ClaimSpec, spec, _place(scope))
