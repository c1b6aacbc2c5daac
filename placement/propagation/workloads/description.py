"""The form in which a workload kind is described, by the setting `workload_kinds` and by `built_in.yaml` alike."""

import re
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, model_validator

from placement.propagation.workloads.formulas import check_condition, check_formula
from placement.propagation.workloads.paths import EVERY, ITEM, KEY, PLACEHOLDER, Scope, check_path

_STARTS_FROM_ITEM = re.compile(rf"(?:^|\{{)\.?{ITEM}(?:[.}}]|$)|\{{{KEY}\}}").search


def _check_collection_path(text: str) -> str:
    for part in text.split(f".{EVERY}."):
        check_path(part)
    return text


def _check_paths(paths: Any) -> tuple[str, ...]:
    listed = [paths] if isinstance(paths, str) else paths
    if not (isinstance(listed, list | tuple) and all(isinstance(path, str) for path in listed)):
        raise ValueError("must be a path or a list of paths")
    return tuple(check_path(path).removeprefix(".") for path in listed)


def _check_pattern(text: str) -> str:
    for path in PLACEHOLDER.findall(text):
        check_path(path)
    if {"{", "}"} & set(PLACEHOLDER.sub("", text)):
        raise ValueError(f"{text[:80]!r} has a brace without its partner; write it like data-{{metadata.name}}")
    return text


FieldPath = Annotated[str, AfterValidator(check_path)]
CollectionPath = Annotated[str, AfterValidator(_check_collection_path)]
FieldPaths = Annotated[tuple[str, ...], BeforeValidator(_check_paths)]
Pattern = Annotated[str, AfterValidator(_check_pattern)]
"""Text in which `{path}` stands for that field."""
Formula = Annotated[Any, AfterValidator(check_formula)]
Condition = Annotated[Any, AfterValidator(check_condition)]
PodField = Literal[
    "affinity",
    "containers",
    "hostNetwork",
    "imagePullSecrets",
    "initContainers",
    "nodeSelector",
    "priorityClassName",
    "runtimeClassName",
    "serviceAccountName",
    "tolerations",
    "volumes",
]


class _Form(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


class _Conditional(_Form):
    """Something that only some manifests of the kind have."""

    when: Condition | None = None
    unless: Condition | None = None

    def applies(self, scope: Scope) -> bool:
        is_wanted = self.when is None or scope.holds(self.when)
        is_ruled_out = self.unless is not None and scope.holds(self.unless)
        return is_wanted and not is_ruled_out


class _Repeatable(_Conditional):
    """Something that a manifest has once, or if the mapping `at` is there, or for each entry of `for_each`."""

    at: FieldPath | None = None
    for_each: CollectionPath | None = None

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.at and self.for_each:
            raise ValueError("give at or for_each, not both")
        return self

    @property
    def needs_an_item(self) -> bool:
        """Whether its paths start from an `item` that it does not set itself."""
        source = self.at or self.for_each
        return _mentions_item(source or self.model_dump(exclude={"volume_claims"}))

    def scopes(self, outer: Scope) -> list[Scope]:
        """One for each time that the manifest has it. Raises InvalidObjectError."""
        if self.for_each:
            candidates = outer.each(self.for_each)
        elif self.at:
            candidates = outer.at(self.at)
        else:
            candidates = [outer]
        return [scope for scope in candidates if self.applies(scope)]


class ContainerRule(_Conditional):
    """A container that the operator adds, or whose resources it sets if the template has one of this name."""

    name: str = "main"
    resources_path: FieldPath | None = None
    """Kubernetes' `requests` and `limits`. Where the manifest has them, the two formulas are not used."""
    requests: dict[Pattern, Formula] = {}
    limits: dict[Pattern, Formula] = {}


class ClaimRule(_Repeatable):
    """A volume claim that the operator makes. With neither `spec_path` nor `size`, one that it only mounts."""

    name: Pattern
    spec_path: FieldPath | None = None
    size: Formula | None = None
    storage_class: Pattern | None = None

    @model_validator(mode="after")
    def _is_described_once(self) -> Self:
        if self.spec_path and self.size is not None:
            raise ValueError("give spec_path or size, not both")
        if self.storage_class is not None and self.size is None:
            raise ValueError("storage_class needs a size")
        return self


class ComponentRule(_Repeatable):
    """Pods that are alike. Their template is put together in the order of these fields, each laid over the last."""

    name: Pattern | None = None
    replicas: Formula = 1
    base_template_path: FieldPath | None = None
    pod_template_path: FieldPaths = ()
    """The first of them that is there."""
    pod_fields: dict[PodField, FieldPaths] = {}
    """All of them that are there."""
    containers: tuple[ContainerRule, ...] = ()
    volume_claims: tuple[ClaimRule, ...] = ()
    """Each pod has its own."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.name or self.for_each):
            raise ValueError("give the component a name")
        if not (self.pod_template_path or self.containers):
            raise ValueError("give pod_template_path or containers, to say what its pods ask for")
        if not (self.at or self.for_each):
            for claim in self.volume_claims:
                _without_a_stray_item(claim)
        return self


Rule = TypeVar("Rule", ComponentRule, ClaimRule)


def _without_a_stray_item(rule: Rule) -> Rule:
    """For a rule that is inside no other's `item`. Its paths would lead nowhere, and its pods would ask for nothing."""
    if not rule.needs_an_item:
        return rule
    noun = "claim" if isinstance(rule, ClaimRule) else "component"
    subject = f"the {noun} {rule.name[:80]}" if rule.name else f"this {noun}"
    raise ValueError(f"a path of {subject} starts with {ITEM}, but no at or for_each says what the {ITEM} is")


class WorkloadKind(_Form):
    """Where a kind keeps its replica count and its pod template, or else what its `components` are."""

    replicas_path: FieldPath = "spec.replicas"
    pod_template_path: FieldPath = "spec.template"
    claim_templates_path: FieldPath | None = None
    template_reference_path: FieldPath | None = None
    """Where a manifest may name another workload, whose pod template it runs."""

    components: tuple[Annotated[ComponentRule, AfterValidator(_without_a_stray_item)], ...] | None = None
    """With an empty list, the kind is a plain resource, and gets no warning for that."""
    volume_claims: tuple[Annotated[ClaimRule, AfterValidator(_without_a_stray_item)], ...] = ()
    """Those that the components share."""

    dependency_paths: dict[Literal["ConfigMap", "Secret"], FieldPaths] = {}
    """Where a manifest names what its pods need, outside their templates. A path goes on in each item of a list."""

    @model_validator(mode="after")
    def _has_one_form(self) -> Self:
        if self.components is None:
            if self.volume_claims:
                raise ValueError("volume_claims needs components; for a claim in each replica use claim_templates_path")
            return self
        allowed = {"components", "volume_claims", "dependency_paths"}
        misplaced = list(self.model_dump(exclude_defaults=True, exclude=allowed))
        if misplaced:
            raise ValueError(f"{misplaced[0]} is for a kind without components; describe each component instead")
        return self


def _mentions_item(part: Any) -> bool:
    if isinstance(part, dict):
        return any(map(_mentions_item, (*part, *part.values())))
    if isinstance(part, list | tuple):
        return any(map(_mentions_item, part))
    return isinstance(part, str) and bool(_STARTS_FROM_ITEM(part))
