"""A workload's *companions*: its Services, their Ingresses, its autoscaler and its disruption budget.

The workload does not name them. They select or name it, so they are known only if they are among the resources.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from placement.model.objects import InvalidObjectError, validate
from placement.model.selectors import LabelSelector
from placement.propagation import kubernetes as k8s
from placement.propagation.kinds import group_kind
from placement.propagation.references import INGRESS_KINDS, names_at, values_at
from placement.propagation.resources import Resource
from placement.propagation.templates import as_typed

_BACKEND_PATHS = (
    "spec.defaultBackend.service.name",
    "spec.rules.http.paths.backend.service.name",
    "spec.backend.serviceName",  # This and the next are those of v1beta1.
    "spec.rules.http.paths.backend.serviceName",
)
_POD_NAME = "statefulset.kubernetes.io/pod-name"
_LABELS_OF_ONE_POD = (_POD_NAME, "apps.kubernetes.io/pod-index", "batch.kubernetes.io/job-completion-index")


class _Pod(NamedTuple):
    owner: Resource
    labels: Mapping[str, str]


class Companions:
    """Indexes the pods by label, so that a selector is tried only against those that could match it."""

    def __init__(self, resources: Sequence[Resource]) -> None:
        self._named: dict[tuple[str, str, str], list[Resource]] = defaultdict(list)  # By namespace, kind and name.
        self._pods: dict[str, list[_Pod]] = defaultdict(list)  # By namespace.
        self._labelled: dict[tuple[str, str, str], list[_Pod]] = defaultdict(list)  # By namespace, key and value.
        for resource in resources:
            self._named[resource.namespace, resource.kind, resource.name].append(resource)
            for pod in _pods_of(resource):
                self._pods[resource.namespace].append(pod)
                for key, value in pod.labels.items():
                    self._labelled[resource.namespace, key, value].append(pod)

        self._companions: dict[Resource, list[Resource]] = defaultdict(list)
        for resource in resources:
            for accompanied in self._accompanied_by(resource):
                self._companions[accompanied].append(resource)

    def of(self, workload: Resource) -> list[Resource]:
        """Its Services, autoscalers and disruption budgets."""
        governing = self._services(workload, "spec.serviceName") if workload.kind == "StatefulSet" else []
        return list(dict.fromkeys([*self._companions.get(workload, ()), *governing]))

    def ingresses_for(self, service: Resource) -> list[Resource]:
        return list(dict.fromkeys(self._companions.get(service, ()))) if service.group_kind == "Service" else []

    def _accompanied_by(self, resource: Resource) -> Iterator[Resource]:
        """The workloads that it serves or, for an Ingress, the Services."""
        if resource.group_kind == "Service":
            for labels in values_at(resource.document, "spec.selector"):
                if labels:  # A Service with an empty selector selects nothing, unlike a disruption budget.
                    yield from self._selected(resource.namespace, {"matchLabels": labels})
        elif resource.group_kind == "PodDisruptionBudget.policy":
            for selector in values_at(resource.document, "spec.selector"):
                yield from self._selected(resource.namespace, selector)
        elif resource.group_kind in INGRESS_KINDS:
            for path in _BACKEND_PATHS:
                yield from self._services(resource, path)
        elif resource.group_kind == "HorizontalPodAutoscaler.autoscaling":
            assert isinstance(resource.excerpt, k8s.Autoscaler)
            yield from self._scaled(resource.namespace, resource.excerpt.spec.scale_target_ref)

    def _services(self, resource: Resource, path: str) -> list[Resource]:
        """Those that the resource names at this path."""
        names = names_at(resource.document, path)
        named = [each for name in names for each in self._named.get((resource.namespace, "Service", name), ())]
        return [each for each in named if each.group_kind == "Service"]

    def _scaled(self, namespace: str, target: k8s.Reference) -> Iterator[Resource]:
        for resource in self._named.get((namespace, target.kind, target.name), ()):
            if not target.api_version or group_kind(target.api_version, target.kind) == resource.group_kind:
                yield resource

    def _selected(self, namespace: str, written: Any) -> Iterator[Resource]:
        selector = _selector(written)
        if selector is None:
            return
        having_a_label = [self._labelled.get((namespace, *label), []) for label in selector.match_labels.items()]
        for pod in min(having_a_label, key=len, default=self._pods.get(namespace, [])):
            if selector.matches(pod.labels):
                yield pod.owner


def _pods_of(resource: Resource) -> Iterator[_Pod]:
    """One for each template, with the labels that Kubernetes' own controllers add."""
    added: dict[str, str] = {}
    if resource.group_kind == "Job.batch":
        added = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), resource.name)
    elif resource.kind == "StatefulSet":
        added = {_POD_NAME: resource.name}  # `_selector` takes the ordinal off.
    for template in resource.pod_templates:
        yield _Pod(resource, {**added, **template.labels})


def _selector(written: Any) -> LabelSelector | None:
    """One that selects a single pod is widened to that pod's workload. None if a member would refuse it."""
    try:
        selector = validate(LabelSelector, _as_text(written))
    except InvalidObjectError:
        return None
    labels = {key: value for key, value in selector.match_labels.items() if key not in _LABELS_OF_ONE_POD}
    if _POD_NAME in selector.match_labels:
        labels[_POD_NAME] = selector.match_labels[_POD_NAME].rpartition("-")[0]
    if selector.match_labels and not labels:
        return None
    return LabelSelector(match_labels=labels, match_expressions=selector.match_expressions)


def _as_text(value: Any) -> Any:
    """A copy with no null field, in which every scalar is text."""
    if isinstance(value, dict):
        return {key: _as_text(value[key]) for key in value if value[key] is not None}  # A lookup counts as a read.
    if isinstance(value, list):
        return [_as_text(item) for item in value]
    return as_typed(value)
