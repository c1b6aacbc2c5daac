"""What a member looks at in a pod, beyond what Karmada's `replicaRequirements` can say."""

from typing import Annotated

from pydantic import Field

from placement.caching import cached_property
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
    """What is set aside for it on its node."""
    limits: ResourceList = Field(default_factory=dict)
    """The most that it may use. Quotas and LimitRanges bound these too."""


class InitContainerResources(ContainerResources):
    """The `resources` of an init container. A sidecar is one with `restartPolicy: Always`."""

    sidecar: Flag = False
    """It keeps running beside the pod's containers."""


class ApartFrom(Value):
    """Required anti-affinity to the pods of other components: none of those may share this node label's value."""

    topology_key: LabelKey
    """The node label."""
    components: Annotated[tuple[Word, ...], Field(max_length=64)]
    """The other components, by name."""


class PodDetails(Value):
    """More about the pod of one component. With no `containers`, its limits are not known."""

    component: Word = ""
    """The component that it is about. With only one, it may be left out."""
    containers: tuple[ContainerResources, ...] = ()
    """The resources of each container."""
    init_containers: tuple[InitContainerResources, ...] = ()
    """The resources of each init container."""
    resources: ContainerResources | None = None
    """The pod's own resources, as in Kubernetes."""
    overhead: ResourceList = Field(default_factory=dict)
    """The pod's overhead, as in Kubernetes."""
    runtime_class_name: Word = ""
    """The RuntimeClass that a cluster must have."""
    host_ports: tuple[HostPort, ...] = ()
    """The ports that it takes on its node."""
    anti_affinity_topology_keys: Annotated[tuple[LabelKey, ...], Field(max_length=64)] = ()
    """The node labels in whose value any two of its pods must differ."""
    apart_from: Annotated[tuple[ApartFrom, ...], Field(max_length=64)] = ()
    """The other components that its pods must keep away from."""
    has_active_deadline: Flag = False
    """It is in the quota scope `Terminating`."""
    has_cross_namespace_affinity: Flag = False
    """It is in the quota scope `CrossNamespacePodAffinity`."""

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
