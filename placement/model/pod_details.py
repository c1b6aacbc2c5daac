"""What a member looks at in a pod, beyond what Karmada's `replicaRequirements` can say."""

from functools import cached_property
from typing import Annotated

from pydantic import Field

from placement.model.base import Flag, LabelKey, Value, Word
from placement.model.pods import pod_requests
from placement.model.ports import HostPort
from placement.model.quantity import Amounts, ResourceList

POD_ANNOTATION, REQUESTS_ONLY = "placement/pod", "RequestsOnly"
"""On a binding, says that its pod is one container with `resourceRequest` and no limits.

The spec of such a binding needs nothing that Karmada lacks. Without the mark it could not be told from one whose
author left the limits out.
"""


class ContainerResources(Value):
    """The `resources` of a container, or of a pod as a whole."""

    requests: ResourceList = Field(default_factory=dict)
    limits: ResourceList = Field(default_factory=dict)


class InitContainerResources(ContainerResources):
    """The `resources` of an init container. A sidecar is one with `restartPolicy: Always`."""

    sidecar: Flag = False


class ApartFrom(Value):
    """Required anti-affinity to the pods of other components: none of those may share this node label's value."""

    topology_key: LabelKey
    components: Annotated[tuple[Word, ...], Field(max_length=64)]


class PodDetails(Value):
    """More about the pod of one component. With no `containers`, its limits are not known."""

    component: Word = ""
    containers: tuple[ContainerResources, ...] = ()
    init_containers: tuple[InitContainerResources, ...] = ()
    resources: ContainerResources | None = None
    overhead: ResourceList = Field(default_factory=dict)
    runtime_class_name: Word = ""
    host_ports: tuple[HostPort, ...] = ()
    anti_affinity_topology_keys: Annotated[tuple[LabelKey, ...], Field(max_length=64)] = ()
    apart_from: Annotated[tuple[ApartFrom, ...], Field(max_length=64)] = ()
    has_active_deadline: Flag = False
    has_cross_namespace_affinity: Flag = False

    @cached_property
    def request(self) -> Amounts:
        """What the containers and the overhead add up to, without `pods`."""
        init_containers = [
            {"resources": each.document(), "restartPolicy": "Always" if each.sidecar else ""}
            for each in self.init_containers
        ]
        spec = {
            "containers": [{"resources": each.document()} for each in self.containers],
            "initContainers": init_containers,
            "resources": self.resources.document() if self.resources else None,
            "overhead": self.overhead,
        }
        return pod_requests(spec)


NO_DETAILS = PodDetails()
