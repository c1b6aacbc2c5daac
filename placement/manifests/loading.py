"""Reads files into clusters and bindings, and reports everything that is wrong with them at once."""

import dataclasses
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson

from placement.manifests.document import Document
from placement.manifests.parsing import items, parse
from placement.manifests.sources import display_name, find_files, read_text
from placement.manifests.typed import read_as
from placement.model.errors import InputError, Problem
from placement.model.meta import Key
from placement.model.objects import API_VERSIONS, KINDS, InvalidObjectError, Object, parse_object
from placement.propagation import kubernetes as k8s
from placement.propagation.kinds import CLUSTER_SCOPED, WorkloadKind, group_kind, nearest_kind
from placement.propagation.policies import POLICY_KINDS, Matcher, Policy, PolicyManifest
from placement.propagation.rendering import Renderer
from placement.propagation.resources import Pods, Resource, read_resource

_OWN_GROUPS = ("cluster.karmada.io", "work.karmada.io", "policy.karmada.io")
_OTHER_KARMADA_KINDS = ("Work", "FederatedResourceQuota", "ClusterTaintPolicy")
_KUSTOMIZE_FILES = ("kustomization.yaml", "kustomization.yml")


@dataclass(frozen=True, slots=True)
class Loaded:
    """Objects in file order. `unsized` names the bindings of workloads that give no replica count; each has 1."""

    objects: list[Object]
    warnings: list[Problem]
    unsized: set[Key]


def load(
    paths: Iterable[str | Path],
    *,
    namespace: str = "default",
    workload_kinds: Mapping[str, WorkloadKind] | None = None,
    cluster_scoped_kinds: Collection[str] = (),
) -> Loaded:
    """Read files, folders and `-` for standard input. Raises InputError with every problem that was found."""
    loader = _Loader(namespace, workload_kinds or {}, cluster_scoped_kinds)
    files = find_files(paths, loader.problems)
    for file in files:
        loader.read(file)
    if not (loader.problems or loader.entries or loader.policies or loader.warnings):
        raise InputError(f"no objects in {', '.join(map(display_name, files))}")
    return loader.finish()


class _Loader:
    def __init__(self, namespace: str, workload_kinds: Mapping[str, WorkloadKind], scoped: Collection[str]) -> None:
        self._namespace, self._workload_kinds = namespace, workload_kinds
        self._cluster_scoped = {*CLUSTER_SCOPED, *scoped}
        self._first: dict[tuple[str, str, str], tuple[Document, Any]] = {}
        self.entries: list[tuple[Document, Object | Resource]] = []
        self.policies: list[Policy] = []
        self.problems: list[Problem] = []
        self.warnings: list[Problem] = []

    def read(self, file: str) -> None:
        if Path(file).name in _KUSTOMIZE_FILES:
            self.warnings.append(Problem("skipped; to apply it, pipe `kustomize build` to -f -", place=file))
            return
        try:
            documents = parse(read_text(file), display_name(file), self.problems)
        except InputError as error:
            self.problems += error.problems
            return
        for document in documents:
            for item in items(document):
                try:
                    self._take(item)
                except InvalidObjectError as error:
                    self.problems += item.problems(error)

    def _take(self, document: Document) -> None:
        api_version, kind = _type_of(document.value)
        group = api_version.rpartition("/")[0]
        # Other projects have a kind called Cluster too. One with no such group has a wrong apiVersion.
        ours = group in _OWN_GROUPS or "." not in group or "karmada" in group
        if ours and kind in KINDS:
            self.entries.append((document, self._object(document, kind)))
        elif ours and kind in POLICY_KINDS:
            self._policy(document)
        elif group in _OWN_GROUPS:
            self._skip(document, kind)
        else:
            resource = read_resource(document, self._workload_kinds)
            self.entries.append((document, resource))
            if isinstance(resource.detail, k8s.Definition) and resource.detail.spec.scope == "Cluster":
                self._cluster_scoped.add(f"{resource.detail.spec.names.kind}.{resource.detail.spec.group}")

    def _object(self, document: Document, kind: str) -> Object:
        value, origin = document.value, document.origin
        if not origin.is_yaml and b"null" not in orjson.dumps(value):
            with suppress(InvalidObjectError):  # Plain, valid JSON does not need the walk that read_as makes.
                return parse_object(value, self._namespace)
        metadata = value.get("metadata")
        if kind == "ResourceBinding" and isinstance(metadata, dict) and metadata.get("namespace") in (None, ""):
            value = value | {"metadata": metadata | {"namespace": self._namespace}}
        model: type[Object] = KINDS[kind]
        return read_as(model, value, is_yaml=origin.is_yaml)

    def _policy(self, document: Document) -> None:
        manifest = read_as(PolicyManifest, document.value, is_yaml=document.origin.is_yaml)
        namespace = (manifest.metadata.namespace or self._namespace) if manifest.kind == "PropagationPolicy" else ""
        for index, selector in enumerate(manifest.spec.resource_selectors):
            if namespace and selector.namespace not in ("", namespace):
                message = f"must be {namespace}, the policy's own; a ClusterPropagationPolicy can reach others"
                self.problems.append(document.problem(message, ("spec", "resourceSelectors", index, "namespace")))
        policy = Policy(document, manifest.kind, Key(namespace, manifest.metadata.name), manifest.spec)
        if self._is_first(document, policy.kind, policy.key, policy.spec):
            self.policies.append(policy)

    def _skip(self, document: Document, kind: str) -> None:
        if kind.endswith("OverridePolicy"):
            self.warnings.append(document.problem(f"{kind} skipped: it changes what is delivered, not where"))
        elif kind in _OTHER_KARMADA_KINDS:
            self.warnings.append(document.problem(f"{kind} skipped: that kind is not supported"))
        else:
            meant = nearest_kind(kind, (*KINDS, *POLICY_KINDS))
            way_out = f"did you mean {meant}?" if meant else f"use one of {', '.join((*KINDS, *POLICY_KINDS))}"
            self.problems.append(document.problem(f"unknown kind; {way_out}", ("kind",)))

    def _is_first(self, document: Document, kind: str, key: Key, content: Any) -> bool:
        """Whether the object has not been seen. A repeat is a problem unless it says the same."""
        first, first_content = self._first.setdefault((kind, *key), (document, content))
        if first is document:
            return True
        if content == first_content:
            self.warnings.append(document.problem(f"{kind} {key} repeats {first.place()}, and is read once"))
        else:
            self.problems.append(document.problem(f"{kind} {key} is also at {first.place()}, and differs; keep one"))
        return False

    def finish(self) -> Loaded:
        # With a document missing, what follows from its absence would only mislead.
        complete = not self.problems
        resources = self._resources()
        renderer, matcher = Renderer(list(resources.values()), self.warnings), Matcher(self.policies)
        objects, unsized = [], set()
        for document, entry in self.entries:
            if not isinstance(entry, Resource):
                found: Object | None = entry
            elif complete and (resource := resources.get(id(document))):
                found = self._bind(resource, matcher, renderer)
                if found and renderer.is_unsized(resource):
                    unsized.add(found.key)
            else:
                continue
            if found and self._is_first(document, found.kind, found.key, found):
                objects.append(found)
        if complete:
            self._report_idle_policies(matcher, resources.values())
        if self.problems:
            raise InputError(dict.fromkeys(self.problems))
        return Loaded(objects, self.warnings, unsized)

    def _resources(self) -> dict[int, Resource]:
        """By the id of its document, each resource once and in its namespace, less those that another one makes."""
        found = {}
        for document, entry in self.entries:
            if not isinstance(entry, Resource):
                continue
            namespace = "" if entry.group_kind in self._cluster_scoped else entry.metadata.namespace or self._namespace
            resource = dataclasses.replace(entry, namespace=namespace)
            if not resource.name:
                self.warnings.append(document.problem(f"{resource.kind} skipped: it has only a generateName"))
            elif self._is_first(document, resource.group_kind, Key(namespace, resource.name), document.value):
                found[id(document)] = resource
        workloads = {(r.namespace, r.group_kind, r.name) for r in found.values() if isinstance(r.detail, Pods)}
        for resource in list(found.values()):
            for owner in resource.metadata.owner_references:
                made_by = (resource.namespace, group_kind(owner.api_version, owner.kind), owner.name)
                if owner.controller and made_by in workloads:
                    found.pop(id(resource.document), None)
                    message = f"{resource} skipped: it is part of {owner.kind} {owner.name}"
                    self.warnings.append(resource.document.problem(message))
        return found

    def _bind(self, resource: Resource, matcher: Matcher, renderer: Renderer) -> Object | None:
        if policy := matcher.policy_for(resource):
            try:
                return renderer.binding(resource, policy)
            except InputError as error:
                self.problems += error.problems
        elif not isinstance(resource.detail, k8s.Excerpt):  # An autoscaler or the like has had its use.
            self.warnings.append(resource.document.problem(f"no policy matches {resource}, so it has no binding"))
        return None

    def _report_idle_policies(self, matcher: Matcher, resources: Collection[Resource]) -> None:
        idle = [policy for policy in self.policies if policy not in matcher.matched]
        if idle and not matcher.matched and all(isinstance(each.detail, k8s.Excerpt) for each in resources):
            message = (
                f"{idle[0]} comes with no workload. Policies are not stored, only the bindings made from them, "
                "so give the workloads' manifests in the same command"
            )
            self.problems.append(idle[0].document.problem(message))
        self.warnings += [policy.document.problem(f"{policy} matches nothing in these files") for policy in idle]


def _type_of(value: Any) -> tuple[str, str]:
    if not isinstance(value, dict):
        raise InvalidObjectError([((), "must be a mapping with apiVersion, kind and metadata")])
    api_version, kind = value.get("apiVersion"), value.get("kind")
    if isinstance(api_version, str) and isinstance(kind, str) and api_version and kind:
        if kind.endswith("List") and kind.removesuffix("List") in ("", *KINDS, *POLICY_KINDS):
            raise InvalidObjectError([(("items",), "must be a list of objects")])
        return api_version, kind
    expected = {"apiVersion": API_VERSIONS.get(str(kind), "apps/v1"), "kind": "Deployment"}
    raise InvalidObjectError(
        [
            ((field,), f"must be text such as {example}" if field in value else "required field is missing")
            for field, example in expected.items()
            if not (isinstance(value.get(field), str) and value[field])
        ]
    )
