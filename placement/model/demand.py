"""What a workload asks of a cluster, as one value."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import orjson

from placement.model.base import Document
from placement.model.binding import Binding
from placement.model.binding_parts import ReplicaRequirements
from placement.model.extensions import VolumeClaim
from placement.model.pod_details import NO_DETAILS, POD_ANNOTATION, REQUESTS_ONLY, ContainerResources, PodDetails
from placement.model.quantity import MAX_AMOUNT, PODS, Amounts, times, total

_NO_REQUIREMENTS = ReplicaRequirements()


class PodSet(NamedTuple):
    """One component of a replica: a number of pods that are alike."""

    requirements: ReplicaRequirements
    details: PodDetails = NO_DETAILS
    pods: int = 1
    name: str = ""
    """Given only in a set of components."""

    @property
    def containers_are_known(self) -> bool:
        """False too where `resourceRequest` was edited by hand, so that the containers no longer add up to it."""
        return bool(self.details.containers) and {**self.details.request, PODS: 1} == self.requirements.request


@dataclass(frozen=True, slots=True)
class Demand:
    """What one replica of a binding takes up in a cluster. Equal demands hash alike, so one can key a cache."""

    namespace: str
    components: tuple[PodSet, ...]
    """One or more. A cluster holds a replica only if it holds all of them."""
    claims: tuple[VolumeClaim, ...] = ()

    @classmethod
    def of(cls, binding: Binding) -> "Demand":
        spec = binding.spec
        extensions, requirements = spec.extensions, spec.requirements
        if spec.components and spec.is_indivisible:
            return cls(binding.workload_namespace, _component_set(binding), extensions.volume_claims)
        # The spec checks that the one entry is about the one component.
        details = extensions.pods[0] if extensions.pods else _implied_details(binding, requirements)
        return cls(binding.workload_namespace, (PodSet(requirements, details),), extensions.volume_claims)

    @property
    def request(self) -> Amounts:
        """The resources of one replica, with the number of its pods under `pods`, before a member adds to them."""
        first = self.components[0]
        if len(self.components) == 1 and first.pods == 1:
            return first.requirements.request
        return sum_over_pods((each.requirements.request, each.pods) for each in self.components)

    @property
    def is_set(self) -> bool:
        """Whether one replica has several pods."""
        return len(self.components) > 1 or self.components[0].pods > 1

    @property
    def keeps_pods_apart(self) -> bool:
        """Whether host ports or anti-affinity make the room for more replicas depend on where the present ones are."""
        return any(each.details.host_ports or each.details.anti_affinity_topology_keys for each in self.components)

    @property
    def requirements(self) -> ReplicaRequirements:
        """Those of the first component. Plugins may read this; the engine reads `components`."""
        return self.components[0].requirements

    def __iter__(self) -> Iterator[Any]:
        """Plugins may unpack `cycle.demand` into these three."""
        return iter((self.namespace, self.requirements, self.claims))


def sum_over_pods(sizes: Iterable[tuple[Amounts, int]]) -> dict[str, int]:
    """What pods of several sizes ask for together, given each size with its number of pods."""
    summed = total(times(size, pods) for size, pods in sizes)
    return {resource: min(units, MAX_AMOUNT) for resource, units in summed.items()}


def components_of(binding: Binding) -> list[PodSet]:
    """Every component as it is written, with its pod. One with no requirements has those of the binding."""
    described = {details.component: details for details in binding.spec.extensions.pods}
    components = []
    for component in binding.spec.components:
        requirements = component.replica_requirements or binding.spec.replica_requirements or _NO_REQUIREMENTS
        details = described.get(component.name) or described.get("") or _implied_details(binding, requirements)
        components.append(PodSet(requirements, details, component.replicas, component.name))
    return components


def _component_set(binding: Binding) -> tuple[PodSet, ...]:
    """The components that have pods. If none has, the binding has no replica, and one pod stands for its size."""
    components = components_of(binding)
    return tuple(each for each in components if each.pods) or (components[0]._replace(pods=1),)


def _implied_details(binding: Binding, requirements: ReplicaRequirements) -> PodDetails:
    """For a pod that `extensions.pods` does not describe."""
    if binding.metadata.annotations.get(POD_ANNOTATION) == REQUESTS_ONLY:
        return _one_container(requirements)
    return NO_DETAILS


@lru_cache(maxsize=16384)
def _one_container(requirements: ReplicaRequirements) -> PodDetails:
    return PodDetails(containers=(ContainerResources(requests=requirements.resource_request),))


@lru_cache(maxsize=16384)
def encode_demand(demand: Demand) -> str:
    """As the column `bindings.footprint` holds it. The first component's fields are at the top."""
    first, *others = (_component_document(each) for each in demand.components)
    document = {"namespace": demand.namespace, "claims": [claim.document() for claim in demand.claims], **first}
    if others:
        document["others"] = others
    return orjson.dumps(document, option=orjson.OPT_SORT_KEYS).decode()


def _component_document(component: PodSet) -> Document:
    document: Document = {"requirements": component.requirements.document()}
    if component.details != NO_DETAILS:
        document["details"] = component.details.document()
    if component.pods != 1:
        document["pods"] = component.pods
    if component.name:
        document["name"] = component.name
    return document


@lru_cache(maxsize=16384)
def decode_demand(stored: str) -> Demand:
    document = orjson.loads(stored)
    namespace, claims, others = document.pop("namespace"), document.pop("claims"), document.pop("others", ())
    components = tuple(_decode_component(orjson.dumps(each)) for each in (document, *others))
    return Demand(namespace, components, tuple(VolumeClaim.model_validate(claim) for claim in claims))


@lru_cache(maxsize=16384)  # Demands in different namespaces share these.
def _decode_component(stored: bytes) -> PodSet:
    document = orjson.loads(stored)
    details = PodDetails.model_validate(document["details"]) if "details" in document else NO_DETAILS
    requirements = ReplicaRequirements.model_validate(document["requirements"])
    return PodSet(requirements, details, document.get("pods", 1), document.get("name", ""))
