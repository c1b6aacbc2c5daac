"""Reads files into objects of the stored kinds, and reports everything that is wrong with them at once."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import orjson

from placement.manifests.document import Document
from placement.manifests.omissions import Unbound, read_omissions
from placement.manifests.parsing import items, parse_manifests
from placement.manifests.repeats import Repeat, problems_of_read
from placement.manifests.sources import display_name, find_files, read_text
from placement.manifests.typed import read_as
from placement.model.binding import Binding
from placement.model.cautions import Caution, object_cautions, rule_cautions
from placement.model.errors import InputError, Problem
from placement.model.kinds import KINDS
from placement.model.meta import Key
from placement.model.objects import InvalidObjectError, Object, parse_object, parse_object_with
from placement.propagation.findings import Finding
from placement.propagation.kinds import WorkloadKind, nearest_kind
from placement.propagation.policies import POLICY_GROUP, POLICY_KINDS, Policy, PolicyManifest, policy_of
from placement.propagation.propagate import Propagation, propagate
from placement.propagation.resources import Resource, in_namespaces, read_resource

_OWN_GROUPS = {POLICY_GROUP, *(kind.group for kind in KINDS.values())}
_OWN_KINDS = (*KINDS, *POLICY_KINDS)
_OTHER_KARMADA_KINDS = ("Work", "ClusterTaintPolicy")
_KUSTOMIZE_FILES = ("kustomization.yaml", "kustomization.yml")


@dataclass(frozen=True, slots=True)
class Loaded:
    """Objects in file order. `unsized` names the bindings of workloads that give no replica count; each has 1."""

    objects: list[Object]
    warnings: list[Problem]
    unsized: set[Key]
    notes: Sequence[str] = ()
    """Summaries of what may well be meant. Unlike warnings, they call for no change."""
    unbound: Sequence[Unbound] = ()
    """The resources that got no binding."""
    gaps: Sequence[Problem] = ()
    """The files that were empty or were skipped, and so may have been meant to give more bindings."""
    render_warnings: Sequence[Problem] = ()
    """The warnings that `render` gave when it wrote these files."""


def load(
    paths: Iterable[str | Path],
    *,
    namespace: str = "default",
    workload_kinds: Mapping[str, WorkloadKind] | None = None,
    cluster_scoped_kinds: Collection[str] = (),
) -> Loaded:
    """Read files, folders and `-` for standard input. Raises InputError with every problem that was found."""
    files, problems = find_files(paths)
    loader = _Loader(namespace, workload_kinds or {}, cluster_scoped_kinds, problems)
    for file in files:
        loader.read(file)
    if loader.found_nothing():
        raise InputError(f"no objects in {', '.join(map(display_name, files))}")
    return loader.finish()


class _Loader:
    """Gathers what the files hold, and remembers the document of each thing so that a problem can name its line."""

    def __init__(
        self,
        namespace: str,
        workload_kinds: Mapping[str, WorkloadKind],
        cluster_scoped_kinds: Collection[str],
        problems: Iterable[Problem],
    ) -> None:
        self._namespace = namespace
        self._workload_kinds = workload_kinds
        self._cluster_scoped_kinds = cluster_scoped_kinds
        self._problems = list(problems)
        self._warnings: list[Problem] = []
        self._repeats: list[Repeat] = []
        self._cautions: dict[Caution, list[Document]] = defaultdict(list)  # Those of the objects.
        self._unbound: list[Unbound] = []
        self._gaps: list[Problem] = []
        self._render_warnings: list[Problem] = []
        self._objects: dict[Document, Object] = {}
        self._resources: dict[Document, Resource] = {}
        self._policies: dict[Document, Policy] = {}
        self._in_file_order: list[Document] = []  # Those of the objects and of the resources.
        self._first_seen: dict[tuple[str, Key], tuple[Document, Any]] = {}

    def read(self, file: str) -> None:
        if Path(file).name in _KUSTOMIZE_FILES:
            self._warnings.append(Problem("skipped; to apply it, pipe `kustomize build` to -f -", place=file))
            self._gaps.append(Problem("is not read, so what it adds to the other files is not known", place=file))
            return
        for item in self._items_of(file):
            try:
                self._take(item)
            except InvalidObjectError as error:
                self._problems += item.problems(error)

    def _items_of(self, file: str) -> list[Document]:
        try:
            text = read_text(file)
            parsed = parse_manifests(text, display_name(file))
        except InputError as error:
            self._problems += error.problems
            return []
        self._problems += parsed.problems
        self._repeats += [repeat for document in parsed.documents for repeat in document.origin.repeats]
        found = [item for document in parsed.documents for item in items(document)]
        omissions = read_omissions(file, text, parsed.documents, has_objects=bool(found))
        self._unbound += omissions.unbound
        self._gaps += omissions.gaps
        self._render_warnings += omissions.render_warnings
        return found

    def found_nothing(self) -> bool:
        return not (self._in_file_order or self._policies or self._problems or self._warnings)

    def finish(self) -> Loaded:
        """Make the bindings, now that every policy and every resource is known."""
        # With a document missing, what follows from its absence would only mislead.
        every_document_was_read = not self._problems
        resources = self._distinct_resources()
        propagation = self._propagate(resources) if every_document_was_read else Propagation()

        objects = []
        for document in self._in_file_order:
            found = self._objects.get(document)
            if document in resources:
                found = propagation.bindings.get(resources[document])
            if found is not None and self._is_first(document, found.kind, found.key, found):
                objects.append(found)
        # Only now is it known which fields were read.
        problems = [*problems_of_read(self._repeats), *self._problems]
        if problems:
            raise InputError(dict.fromkeys(problems))
        self._warnings += [_said_once(caution, documents) for caution, documents in self._cautions.items()]
        unbound = [
            Unbound(each.api_version, each.kind, each.namespace, each.name, document.place())
            for document, each in resources.items()
            if each not in propagation.bindings
        ]
        return Loaded(
            objects,
            self._warnings,
            propagation.unsized,
            notes=propagation.notes,
            unbound=self._unbound + unbound,
            gaps=self._gaps,
            render_warnings=self._render_warnings,
        )

    def _take(self, document: Document) -> None:
        """Sort a document into an object, a policy or a resource. Raises InvalidObjectError."""
        api_version, kind = _type_of(document.value)
        group = api_version.rpartition("/")[0]
        # Other projects have a kind called Cluster too. One with no such project's group has a wrong apiVersion.
        is_meant_for_us = group in _OWN_GROUPS or "." not in group or "karmada" in group
        if is_meant_for_us and kind in KINDS:
            self._take_object(document)
        elif is_meant_for_us and kind in POLICY_KINDS:
            self._take_policy(document)
        elif group in _OWN_GROUPS:
            self._pass_over(document, kind)
        else:
            validate = partial(read_as, is_yaml=document.origin.is_yaml)
            self._resources[document] = read_resource(document.value, self._workload_kinds, validate)
            self._in_file_order.append(document)

    def _take_object(self, document: Document) -> None:
        found = self._objects[document] = _read_object(document, self._namespace)
        document.value = None  # Only its place is needed from now on, so the memory is let go.
        self._in_file_order.append(document)
        for caution in object_cautions(found):
            self._cautions[caution].append(document)

    def _take_policy(self, document: Document) -> None:
        policy = policy_of(read_as(PolicyManifest, document.value, is_yaml=document.origin.is_yaml), self._namespace)
        if self._is_first(document, policy.kind, policy.key, policy.spec):
            self._policies[document] = policy
            for field, message in rule_cautions(policy.spec.placement, policy.spec.failover):
                self._warnings.append(document.problem(message, field))
            if policy.spec.activation_preference == "Lazy":
                message = "has no effect: an edited policy moves its workloads as soon as the files are applied"
                self._warnings.append(document.problem(message, ("spec", "activationPreference")))

    def _pass_over(self, document: Document, kind: str) -> None:
        """For a kind in one of Karmada's groups that is neither stored nor a propagation policy."""
        if kind.endswith("OverridePolicy"):
            self._warnings.append(document.problem(f"{kind} skipped: it changes what is delivered, not where"))
        elif kind in _OTHER_KARMADA_KINDS:
            self._warnings.append(document.problem(f"{kind} skipped: that kind is not supported"))
        else:
            meant = nearest_kind(kind, _OWN_KINDS)
            way_out = f"did you mean {meant}?" if meant else f"use one of {', '.join(_OWN_KINDS)}"
            self._problems.append(document.problem(f"unknown kind; {way_out}", ("kind",)))

    def _distinct_resources(self) -> dict[Document, Resource]:
        """Each named resource once, in its namespace."""
        resources = in_namespaces(list(self._resources.values()), self._namespace, self._cluster_scoped_kinds)
        distinct = {}
        for document, resource in zip(self._resources, resources, strict=True):
            if not resource.name:
                self._warnings.append(_nameless(document, resource))
            elif self._is_first(document, resource.group_kind, Key(resource.namespace, resource.name), document.value):
                distinct[document] = resource
        return distinct

    def _propagate(self, resources: Mapping[Document, Resource]) -> Propagation:
        """Have the bindings made, and give each finding the place of the resource or policy that it is about."""
        bindings = [each for each in self._objects.values() if isinstance(each, Binding)]
        propagation = propagate(list(resources.values()), list(self._policies.values()), bindings)
        document_of: dict[Resource | Policy, Document] = {each: document for document, each in resources.items()}
        document_of |= {policy: document for document, policy in self._policies.items()}

        def placed(finding: Finding) -> Problem:
            return document_of[finding.subject].problem(finding.message, finding.field)

        if propagation.errors:  # No warning is shown with an error, and these may be its cause.
            self._problems += [_nameless(document, each) for document, each in self._resources.items() if not each.name]
        self._problems += map(placed, propagation.errors)
        self._warnings += map(placed, propagation.warnings)
        return propagation

    def _is_first(self, document: Document, kind: str, key: Key, content: Any) -> bool:
        """Whether nothing of this kind and key came before. A repeat is a problem unless it says the same."""
        first, first_content = self._first_seen.setdefault((kind, key), (document, content))
        if first is document:
            return True
        if content == first_content:
            self._warnings.append(document.problem(f"{kind} {key} repeats {first.place()}, and is read once"))
        else:
            self._problems.append(document.problem(f"{kind} {key} is also at {first.place()}, and differs; keep one"))
        return False


def _nameless(document: Document, resource: Resource) -> Problem:
    return document.problem(f"{resource.kind} skipped: it has only a generateName")


def _said_once(caution: Caution, documents: list[Document]) -> Problem:
    """One warning for all the bindings that it is true of, since an export has thousands that are alike."""
    field, message = caution
    others = f" (the same goes for {len(documents) - 1:,} more)" if len(documents) > 1 else ""
    return documents[0].problem(message + others, field)


def _read_object(document: Document, namespace: str) -> Object:
    """An object of a namespaced kind that names no namespace gets this one. Raises InvalidObjectError."""
    value, origin = document.value, document.origin
    if not (origin.is_yaml or origin.repeats or _may_hold_null(value)):
        # Such JSON has nothing for `read_as` to mend or to note, and without its walk it loads twice as fast.
        with suppress(InvalidObjectError):
            return parse_object(value, namespace)
    return parse_object_with(partial(read_as, is_yaml=origin.is_yaml), value, namespace)


def _may_hold_null(value: Any) -> bool:
    """Also true where some text merely has the word, which only costs the slower way."""
    return b"null" in orjson.dumps(value)


def _type_of(value: Any) -> tuple[str, str]:
    """A document's apiVersion and kind. Raises InvalidObjectError."""
    if not isinstance(value, dict):
        raise InvalidObjectError([((), "must be a mapping with apiVersion, kind and metadata")])
    api_version, kind = value.get("apiVersion"), value.get("kind")
    if not (isinstance(api_version, str) and api_version and isinstance(kind, str) and kind):
        raise _untyped(value)
    if kind.endswith("List") and kind.removesuffix("List") in ("", *_OWN_KINDS):
        raise InvalidObjectError([(("items",), "must be a list of objects")])  # A proper list has been opened.
    return api_version, kind


def _untyped(value: dict[str, Any]) -> InvalidObjectError:
    stored = KINDS.get(str(value.get("kind")))
    examples = {"apiVersion": stored.api_version if stored else "apps/v1", "kind": "Deployment"}
    faults = []
    for field, example in examples.items():
        if field not in value:
            faults.append(((field,), "required field is missing"))
        elif not (isinstance(value[field], str) and value[field]):
            faults.append(((field,), f"must be text such as {example}"))
    return InvalidObjectError(faults)
